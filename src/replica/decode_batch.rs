//! The decoding requests of all ranks, which step together. Between joining and leaving, a request is touched only
//! at its milestones.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::context::{AttentionContext, LinearContext};
use super::decode_state::{DecodeState, Progress};
use super::sequence::{Handle, Membership, Sequence, SequenceId, Sequences, Status};
use super::speculation::Acceptance;
use crate::units::Time;

/// The step count at which a request next needs attention. Ties go to the request that joined first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Milestone {
    step: u64,
    join_number: u32,
    id: SequenceId,
}

/// A milestone that concerns other parts of the replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reached {
    /// Its context has reached the model's window or top-k.
    Cap(SequenceId),
    /// It has made its last token, and must leave.
    End(SequenceId),
}

#[derive(Debug, Clone, Default)]
struct RankBatch {
    members: Vec<Handle>,
    context: AttentionContext,
}

#[derive(Debug)]
pub(super) struct DecodeBatch {
    context_cap: Option<u32>,
    acceptance: Option<Acceptance>,
    is_speculating: bool,
    step: u64,
    num_members: u32,
    num_joins: u32,
    ranks: Vec<RankBatch>,
    /// Each member's next milestone. Those of requests that left early stay until they are due.
    milestones: BinaryHeap<Reverse<Milestone>>,
}

impl DecodeBatch {
    pub(super) fn new(num_ranks: usize, context_cap: Option<u32>, acceptance: Option<Acceptance>) -> Self {
        Self {
            context_cap,
            is_speculating: acceptance.is_some(),
            acceptance,
            step: 0,
            num_members: 0,
            num_joins: 0,
            ranks: vec![RankBatch::default(); num_ranks],
            milestones: BinaryHeap::new(),
        }
    }

    /// Decode steps so far. Contexts, and the KV that they take, are functions of it.
    pub(super) fn step(&self) -> u64 {
        self.step
    }

    pub(super) fn advance(&mut self, num_steps: u64) {
        self.step += num_steps;
    }

    pub(super) fn num_members(&self) -> u32 {
        self.num_members
    }

    pub(super) fn members(&self, rank: usize) -> &[Handle] {
        &self.ranks[rank].members
    }

    pub(super) fn all_members(&self) -> Vec<SequenceId> {
        self.ranks.iter().flat_map(|rank| &rank.members).map(|handle| handle.id).collect()
    }

    pub(super) fn is_speculating(&self) -> bool {
        self.is_speculating
    }

    /// Whether the size of the batch calls for speculation to be turned on or off.
    #[inline]
    pub(super) fn should_switch_speculation(&self) -> bool {
        self.acceptance
            .as_ref()
            .is_some_and(|acceptance| acceptance.applies_to(self.num_members) != self.is_speculating)
    }

    /// The batch must be empty, since a member's steps are drawn when it joins.
    pub(super) fn switch_speculation(&mut self) {
        debug_assert_eq!(self.num_members, 0);
        self.milestones.clear();
        self.is_speculating = !self.is_speculating;
    }

    #[inline]
    pub(super) fn join(&mut self, sequence: &mut Sequence) {
        let acceptance = self.acceptance.as_ref().filter(|_| self.is_speculating);
        let rank = &mut self.ranks[sequence.rank];
        self.num_members += 1;
        self.num_joins = self.num_joins.wrapping_add(1);
        sequence.status = Status::Decoding;
        sequence.decode =
            DecodeState::new(&sequence.request, sequence.num_output_tokens, self.step, self.context_cap, acceptance);
        sequence.membership = Some(Membership { join_number: self.num_joins, index: rank.members.len() as u32 });
        rank.members.push(sequence.handle);
        rank.context += sequence.decode.attention_context(self.context_cap);
        let step = sequence.decode.next_milestone();
        self.milestones.push(Reverse(Milestone { step, join_number: self.num_joins, id: sequence.handle.id }));
    }

    /// Takes a member out of the sums, and brings its token counts up to date.
    #[inline]
    pub(super) fn leave(&mut self, id: SequenceId, sequences: &mut Sequences) -> Progress {
        let sequence = &mut sequences[id];
        let progress = sequence.decode.progress(self.step);
        sequence.num_output_tokens += progress.num_tokens;
        // The last token that was sampled has no KV yet.
        sequence.num_computed_tokens = sequence.num_tokens() - 1;

        let Membership { index, .. } = sequence.membership.take().expect("only members leave");
        let rank = &mut self.ranks[sequence.rank];
        rank.context -= sequence.decode.attention_context(self.context_cap);
        rank.members.swap_remove(index as usize);
        if let Some(moved) = rank.members.get(index as usize)
            && let Some(membership) = &mut sequences[moved.id].membership
        {
            membership.index = index;
        }
        self.num_members -= 1;
        progress
    }

    /// Passes the milestones that are due, up to the next that the caller must act on. A first answer token is
    /// only noted, as made at `now`.
    #[inline]
    pub(super) fn pass_milestone(&mut self, now: Time, sequences: &mut Sequences) -> Option<Reached> {
        loop {
            let &Reverse(milestone) = self.milestones.peek().filter(|Reverse(next)| next.step <= self.step)?;
            self.milestones.pop();
            let Some(sequence) = sequences.get_mut(milestone.id) else { continue };
            if sequence.membership.is_none_or(|membership| membership.join_number != milestone.join_number) {
                continue;
            }
            let state = &mut sequence.decode;
            if state.pass_answer(self.step) {
                sequence.timing.first_answer = now;
            }
            if state.has_ended(self.step) {
                return Some(Reached::End(milestone.id));
            }
            let context_before = state.attention_context(self.context_cap);
            let reached_cap = state.pass_cap(self.step);
            self.milestones.push(Reverse(Milestone { step: state.next_milestone(), ..milestone }));
            if reached_cap {
                let context = &mut self.ranks[sequence.rank].context;
                *context -= context_before;
                *context += state.attention_context(self.context_cap);
                return Some(Reached::Cap(milestone.id));
            }
        }
    }

    /// The context of the rank that has the most, and so sets the time of a step.
    #[inline]
    pub(super) fn slowest_context(&self) -> AttentionContext {
        if let [only] = &self.ranks[..] {
            return only.context;
        }
        let slowest = self.ranks.iter().max_by_key(|rank| (rank.context.full.at(self.step), rank.context.full.rate));
        slowest.expect("a replica has a rank").context
    }

    /// The steps up to the next milestone, or until another rank overtakes the `slowest`.
    #[inline]
    pub(super) fn steps_until_change(&self, slowest: LinearContext) -> u64 {
        let mut num_steps = self.milestones.peek().map_or(1, |Reverse(next)| next.step - self.step);
        for rank in &self.ranks {
            let context = rank.context.full;
            if context.rate > slowest.rate {
                let lead = slowest.at(self.step) - context.at(self.step);
                num_steps = num_steps.min((lead as u64).div_ceil((context.rate - slowest.rate) as u64));
            }
        }
        num_steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::fixtures::{attempt, request};
    use crate::scenario::Role;

    /// Adds a request that has its first token already.
    fn join(batch: &mut DecodeBatch, sequences: &mut Sequences, rank: usize, input: u32, output: u32) -> SequenceId {
        let id = sequences.insert(attempt(), request(input, output), Role::Colocated, 0, Time::ZERO).id;
        sequences[id].rank = rank;
        sequences[id].num_output_tokens = 1;
        batch.join(&mut sequences[id]);
        id
    }

    fn steps_until_change(batch: &DecodeBatch) -> u64 {
        batch.steps_until_change(batch.slowest_context().full)
    }

    #[test]
    fn the_sums_follow_members_as_they_join_and_leave() {
        let (mut batch, mut sequences) = (DecodeBatch::new(1, None, None), Sequences::default());
        let first = join(&mut batch, &mut sequences, 0, 100, 50);
        batch.advance(10);
        let second = join(&mut batch, &mut sequences, 0, 200, 50);
        batch.advance(5);
        assert_eq!(batch.slowest_context().full.tokens_at(15), (101 + 15) + (201 + 5));

        assert_eq!(batch.leave(first, &mut sequences), Progress { num_steps: 15, num_tokens: 15 });
        assert_eq!([sequences[first].num_tokens(), sequences[first].num_computed_tokens], [116, 115]);
        assert_eq!(batch.slowest_context().full.tokens_at(15), 201 + 5);
        batch.leave(second, &mut sequences);
        assert_eq!((batch.num_members(), batch.slowest_context()), (0, AttentionContext::default()));
    }

    #[test]
    fn a_context_stops_counting_at_the_cap_and_ends_with_its_output() {
        let (mut batch, mut sequences) = (DecodeBatch::new(1, Some(105), None), Sequences::default());
        let id = join(&mut batch, &mut sequences, 0, 100, 11);
        assert_eq!(steps_until_change(&batch), 4);
        batch.advance(4);
        assert_eq!(batch.pass_milestone(Time::ZERO, &mut sequences), Some(Reached::Cap(id)));
        assert_eq!(batch.pass_milestone(Time::ZERO, &mut sequences), None);
        assert_eq!(steps_until_change(&batch), 6);
        batch.advance(6);
        let context = batch.slowest_context();
        assert_eq!([context.full.tokens_at(10), context.capped.tokens_at(10)], [111, 105]);
        assert_eq!(batch.pass_milestone(Time::ZERO, &mut sequences), Some(Reached::End(id)));
    }

    #[test]
    fn a_milestone_from_before_a_preemption_is_ignored() {
        let (mut batch, mut sequences) = (DecodeBatch::new(1, None, None), Sequences::default());
        let id = join(&mut batch, &mut sequences, 0, 100, 11);
        batch.leave(id, &mut sequences);
        batch.advance(3);
        batch.join(&mut sequences[id]);
        batch.advance(10);
        assert_eq!(batch.pass_milestone(Time::ZERO, &mut sequences), Some(Reached::End(id)));
        assert_eq!(batch.pass_milestone(Time::ZERO, &mut sequences), None);
    }

    #[test]
    fn a_rank_with_more_members_overtakes_one_with_more_context() {
        let (mut batch, mut sequences) = (DecodeBatch::new(2, None, None), Sequences::default());
        join(&mut batch, &mut sequences, 0, 99, 1000);
        for _ in 0..3 {
            join(&mut batch, &mut sequences, 1, 19, 1000);
        }
        // 100 + k against 60 + 3k.
        assert_eq!(steps_until_change(&batch), 20);
        batch.advance(20);
        assert_eq!(batch.slowest_context().full.tokens_at(21), 60 + 3 * 21);
    }

    #[test]
    fn speculation_is_due_to_stop_above_its_batch_size() {
        let acceptance = Acceptance::from_survival(vec![1.0], 2.0, Some(1));
        let (mut batch, mut sequences) = (DecodeBatch::new(1, None, Some(acceptance)), Sequences::default());
        join(&mut batch, &mut sequences, 0, 100, 21);
        assert!(!batch.should_switch_speculation());
        assert_eq!(steps_until_change(&batch), 20 / 2);
        join(&mut batch, &mut sequences, 0, 100, 21);
        assert!(batch.should_switch_speculation());
    }
}
