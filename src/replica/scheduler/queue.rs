//! Requests that wait to be admitted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::replica::sequence::{Handle, Sequences};

/// In the order of their handles, so a preempted request goes back in front of all that came after it.
#[derive(Debug, Default)]
pub(super) struct WaitingQueue {
    /// Cancelled requests stay until they come to the front.
    handles: BinaryHeap<Reverse<Handle>>,
    len: u32,
}

impl WaitingQueue {
    pub(super) fn len(&self) -> u32 {
        self.len
    }

    #[inline]
    pub(super) fn push(&mut self, handle: Handle) {
        self.handles.push(Reverse(handle));
        self.len += 1;
    }

    #[inline]
    pub(super) fn peek(&mut self, sequences: &Sequences) -> Option<Handle> {
        while let Some(&Reverse(handle)) = self.handles.peek() {
            if sequences.contains(handle) {
                return Some(handle);
            }
            self.handles.pop();
        }
        None
    }

    /// Removes the request that [`Self::peek`] gave.
    #[inline]
    pub(super) fn pop(&mut self) {
        self.handles.pop();
        self.len -= 1;
    }

    /// Counts out a waiting request, which the caller removes from the sequences.
    pub(super) fn note_cancelled(&mut self) {
        self.len -= 1;
    }
}
