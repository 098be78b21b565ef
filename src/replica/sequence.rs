//! Requests as one replica knows them.

use std::ops::{Index, IndexMut};

use slab::Slab;

use super::attempt::AttemptId;
use super::decode_state::DecodeState;
use super::kv_cache::Allocation;
use super::outputs::Timing;
use crate::deployment::KvUnits;
use crate::scenario::Role;
use crate::units::Time;
use crate::workload::Request;

/// A sequence's place in [`Sequences`]. It passes to another once the sequence is removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SequenceId(u32);

/// A replica's name for a request, which never passes to another. Handles sort by priority, then by submission.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle {
    order: u64,
    pub(super) id: SequenceId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// Submitted, and not yet seen by a scheduler.
    Arriving,
    Waiting,
    Prefilling,
    /// Admitted on a decode worker, with its KV still to come.
    WaitingForRemoteKv,
    Decoding,
    /// Done on a prefill worker. It no longer runs, but holds its KV until the transfer ends.
    SendingKv,
}

/// A sequence's place in the decode batch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Membership {
    /// Tells its milestones from those of earlier joins.
    pub join_number: u32,
    /// Among its rank's members.
    pub index: u32,
}

/// One request's record, which the parts of a replica pass among them.
#[derive(Debug)]
pub(super) struct Sequence {
    pub handle: Handle,
    pub attempt: AttemptId,
    pub request: Request,
    pub role: Role,
    pub status: Status,
    /// The data-parallel rank that queues it and holds its KV.
    pub rank: usize,
    /// While it decodes, this and `num_computed_tokens` stay as they were when it joined the batch.
    pub num_output_tokens: u32,
    /// Tokens whose KV exists.
    pub num_computed_tokens: u32,
    /// Prompt tokens in the step that is running.
    pub num_scheduled_tokens: u32,
    /// Its part of the scheduler's reserves.
    pub reserved: KvUnits,
    pub allocation: Allocation,
    pub decode: DecodeState,
    pub membership: Option<Membership>,
    /// The gap recorder's total of stalls, when they began to count for this request.
    pub stalled_before: Time,
    pub timing: Timing,
}

impl Sequence {
    /// The prompt and the output so far: what needs KV before the next token can be sampled.
    #[inline]
    pub(super) fn num_tokens(&self) -> u32 {
        self.request.input + self.num_output_tokens
    }
}

#[derive(Debug, Default)]
pub(super) struct Sequences {
    slab: Slab<Sequence>,
    num_submitted: u64,
}

impl Sequences {
    #[inline]
    pub(super) fn insert(
        &mut self,
        attempt: AttemptId,
        request: Request,
        role: Role,
        priority: u8,
        arrived: Time,
    ) -> Handle {
        self.num_submitted += 1;
        let order = u64::from(priority) << 56 | self.num_submitted;
        let handle = Handle { order, id: SequenceId(self.slab.vacant_key() as u32) };
        self.slab.insert(Sequence {
            handle,
            attempt,
            request,
            role,
            status: Status::Arriving,
            rank: 0,
            num_output_tokens: 0,
            num_computed_tokens: 0,
            num_scheduled_tokens: 0,
            reserved: KvUnits::ZERO,
            allocation: Allocation::default(),
            decode: DecodeState::default(),
            membership: None,
            stalled_before: Time::ZERO,
            timing: Timing { arrived, ..Timing::instant(Time::NEVER) },
        });
        handle
    }

    #[inline]
    pub(super) fn remove(&mut self, id: SequenceId) {
        self.slab.remove(id.0 as usize);
    }

    /// Removes every sequence. Their handles stay invalid.
    pub(super) fn clear(&mut self) {
        self.slab.clear();
    }

    /// Whichever sequence has this place now.
    #[inline]
    pub(super) fn get_mut(&mut self, id: SequenceId) -> Option<&mut Sequence> {
        self.slab.get_mut(id.0 as usize)
    }

    #[inline]
    pub(super) fn contains(&self, handle: Handle) -> bool {
        self.slab.get(handle.id.0 as usize).is_some_and(|sequence| sequence.handle.order == handle.order)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Sequence> {
        self.slab.iter().map(|(_, sequence)| sequence)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slab.is_empty()
    }
}

impl Index<SequenceId> for Sequences {
    type Output = Sequence;
    #[inline]
    fn index(&self, id: SequenceId) -> &Sequence {
        &self.slab[id.0 as usize]
    }
}

impl IndexMut<SequenceId> for Sequences {
    #[inline]
    fn index_mut(&mut self, id: SequenceId) -> &mut Sequence {
        &mut self.slab[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::fixtures::{attempt, request};

    fn submit(sequences: &mut Sequences, priority: u8) -> Handle {
        sequences.insert(attempt(), request(1, 1), Role::Colocated, priority, Time::ZERO)
    }

    #[test]
    fn handles_sort_by_priority_and_then_by_submission() {
        let mut sequences = Sequences::default();
        let [batch, first, second] = [1, 0, 0].map(|priority| submit(&mut sequences, priority));
        assert!(first < second && second < batch);
    }

    #[test]
    fn a_handle_does_not_pass_to_the_next_sequence_in_its_place() {
        let mut sequences = Sequences::default();
        let old = submit(&mut sequences, 0);
        sequences.clear();
        let new = submit(&mut sequences, 0);
        assert_eq!(old.id, new.id);
        assert!(sequences.contains(new) && !sequences.contains(old));
    }
}
