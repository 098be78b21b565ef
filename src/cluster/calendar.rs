//! The future events. At equal times timers go first, in the order that they were set, then replicas by number.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use priority_queue::PriorityQueue;
use rustc_hash::FxBuildHasher;

use crate::replica::AttemptId;
use crate::units::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// A tenant's next task, or one of its clients being free for one.
    Arrival(u32),
    /// A session's next turn.
    Turn(u32),
    /// A call is sent again.
    Attempt(AttemptId),
    Gateway(AttemptId),
    Timeout(AttemptId),
    Hosted(AttemptId),
    /// A replica's link may have finished a transfer, unless its version has changed.
    Link(u32, u32),
    Sample,
    /// The measured part of the run opens or closes.
    Window,
    /// A pool, and one of its failures.
    Fail(u32, u32),
    /// A replica has started or recovered, unless its epoch has changed.
    Ready(u32, u32),
    Scale(u32),
}

pub(super) enum Due {
    Timer(Timer),
    Wake(u32),
}

pub(super) struct Calendar {
    timers: BinaryHeap<Reverse<(u128, Timer)>>,
    set: u64,
    /// Every replica, by its wake-up and its number. An idle one wakes never.
    wakes: PriorityQueue<u32, Reverse<(Time, u32)>, FxBuildHasher>,
    planned: Vec<Time>,
}

impl Calendar {
    pub(super) fn new(replicas: usize) -> Self {
        let wakes = (0..replicas as u32).map(|node| (node, Reverse((Time::NEVER, node)))).collect();
        Self { timers: BinaryHeap::new(), set: 0, wakes, planned: vec![Time::NEVER; replicas] }
    }

    #[inline]
    pub(super) fn schedule(&mut self, at: Time, timer: Timer) {
        self.set += 1;
        self.timers.push(Reverse((u128::from(at.0) << 64 | u128::from(self.set), timer)));
    }

    /// Moves a replica's wake-up.
    #[inline]
    pub(super) fn wake(&mut self, node: u32, at: Time) {
        if std::mem::replace(&mut self.planned[node as usize], at) != at {
            self.wakes.change_priority(&node, Reverse((at, node)));
        }
    }

    /// The earliest wake-up.
    #[inline]
    pub(super) fn next_wake(&self) -> (Time, u32) {
        self.wakes.peek().map_or((Time::NEVER, 0), |(_, Reverse(wake))| *wake)
    }

    /// The next event. A timer is removed; a replica has to be given its next wake-up.
    #[inline]
    pub(super) fn next(&mut self) -> Option<(Time, Due)> {
        let (wake, node) = self.next_wake();
        match self.timers.peek().map(|Reverse((key, _))| Time((key >> 64) as u64)) {
            Some(at) if at <= wake => self.timers.pop().map(|Reverse((_, timer))| (at, Due::Timer(timer))),
            _ => (wake != Time::NEVER).then_some((wake, Due::Wake(node))),
        }
    }
}
