//! Joining and leaving the decoding batch. In between, a request is touched only at its milestones.

use std::cmp::Reverse;

use super::batch::Growth;
use super::sequence::{Handle, State, Stint};
use super::{EngineEvent, EngineOutputs, PoolContext, Replica, SchedulerConfig};
use crate::deployment::LinearStepTime;
use crate::random::combine;
use crate::units::Time;

/// The step count at which a request next needs attention, its stint's stamp, and its slot.
pub(super) type Mark = (u64, u32, u32);

/// The gaps that could still be some request's longest: later steps with ever shorter gaps.
#[derive(Debug, Default)]
pub(super) struct GapHistory(Vec<(u64, Time)>);

impl GapHistory {
    pub(super) fn add(&mut self, step: u64, gap: Time) {
        while self.0.pop_if(|(_, shorter)| *shorter <= gap).is_some() {}
        self.0.push((step, gap));
    }

    fn longest_after(&self, step: u64) -> Time {
        self.0.get(self.0.partition_point(|&(other, _)| other <= step)).map_or(Time::ZERO, |&(_, gap)| gap)
    }
}

impl Stint {
    fn next_mark(&self, slot: u32) -> Reverse<Mark> {
        Reverse((self.ends_at.min(self.answers_at).min(self.capped_at), self.stamp, slot))
    }
}

impl Replica {
    /// Starts a stint: settles how many steps the rest of the output takes, and adds the request to the sums.
    #[inline]
    pub(super) fn join(&mut self, slot: u32, config: &SchedulerConfig<'_>) {
        let sequence = &mut self.sequences[slot as usize];
        let rank = &mut self.ranks[sequence.rank as usize];
        let (request, step) = (&sequence.request, self.step);
        let left = request.output - sequence.generated;
        let (steps, rate) = match config.acceptance.as_ref().filter(|_| self.speculating) {
            Some(acceptance) => {
                // A first token has no drafts in front of it.
                let plain = u32::from(sequence.generated == 0);
                let steps = plain + acceptance.steps(left - plain, combine(request.key, sequence.generated.into()));
                (u64::from(steps), i64::from(left) * LinearStepTime::SUBTOKENS / i64::from(steps))
            }
            None => (left.into(), LinearStepTime::SUBTOKENS),
        };
        let context = i64::from(sequence.known()) * LinearStepTime::SUBTOKENS;
        let below_cap =
            config.cap.map(|cap| i64::from(cap) * LinearStepTime::SUBTOKENS - context).filter(|&room| room > 0);
        let hidden = (request.reasoning + 1).saturating_sub(sequence.generated);
        self.serial += 1;
        sequence.state = State::Decoding;
        sequence.stint = Stint {
            stamp: self.serial as u32,
            position: rank.decoding.len() as u32,
            joined: step,
            capped_at: below_cap.map_or(u64::MAX, |room| step + (room as u64).div_ceil(rate as u64)),
            answers_at: if hidden > 0 { step + (steps * u64::from(hidden)).div_ceil(left.into()) } else { u64::MAX },
            ends_at: step + steps,
            growth: Growth { offset: context - rate * step as i64, rate },
            capped: config.cap.is_some() && below_cap.is_none(),
            stalled_before: self.stalled,
        };
        rank.decoding.push(Handle { order: sequence.order, slot });
        rank.all.change(sequence.stint.growth, 1);
        if below_cap.is_some() {
            rank.uncapped.change(sequence.stint.growth, 1);
        }
        rank.charge(sequence, config);
        self.marks.push(sequence.stint.next_mark(slot));
        self.fresh.push(slot);
        self.decoding += 1;
    }

    /// Ends a stint: takes the request out of the sums, and brings its output and times up to date.
    #[inline]
    pub(super) fn leave(&mut self, slot: u32, shared: &mut PoolContext<'_>) {
        let sequence = &mut self.sequences[slot as usize];
        let (rank, stint) = (&mut self.ranks[sequence.rank as usize], sequence.stint);
        rank.all.change(stint.growth, -1);
        if shared.config.cap.is_some() && !stint.capped {
            rank.uncapped.change(stint.growth, -1);
        }
        let (done, steps) = (self.step - stint.joined, stint.ends_at - stint.joined);
        let left = u64::from(sequence.request.output - sequence.generated);
        let made = if done == steps { left } else { left * done / steps };
        sequence.generated += made as u32;
        sequence.stint.stamp = 0;
        if done == 0 {
            self.fresh.retain(|&other| other != slot);
        } else {
            sequence.timing.last_token = self.last_decode_end;
            sequence.timing.stalled += self.stalled - stint.stalled_before - self.stalled_since_decode;
            if shared.config.track_gaps {
                sequence.timing.longest_gap = sequence.timing.longest_gap.max(self.gaps.longest_after(stint.joined));
            }
        }
        if self.speculating {
            shared.stats.speculated_tokens += made;
            shared.stats.speculated_steps += done;
        }
        self.decoding -= 1;
        rank.decoding.swap_remove(stint.position as usize);
        if let Some(moved) = rank.decoding.get(stint.position as usize) {
            self.sequences[moved.slot as usize].stint.position = stint.position;
        }
    }

    /// Handles the milestones that the step counter has reached.
    #[inline]
    pub(super) fn pass_marks(&mut self, now: Time, shared: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        while let Some(&Reverse((_, stamp, slot))) = self.marks.peek().filter(|Reverse((due, ..))| *due <= self.step) {
            self.marks.pop();
            let Some(sequence) = self.sequences.get_mut(slot as usize).filter(|sequence| sequence.stint.stamp == stamp)
            else {
                continue;
            };
            if sequence.stint.answers_at <= self.step {
                sequence.stint.answers_at = u64::MAX;
                sequence.timing.first_answer = now;
            }
            if sequence.stint.ends_at <= self.step {
                self.vacate(slot, shared);
                let sequence = self.sequences.remove(slot as usize);
                outputs.events.push((sequence.ticket, EngineEvent::Finished(sequence.timing)));
                continue;
            }
            if sequence.stint.capped_at <= self.step {
                let rank = &mut self.ranks[sequence.rank as usize];
                (sequence.stint.capped, sequence.stint.capped_at) = (true, u64::MAX);
                rank.uncapped.change(sequence.stint.growth, -1);
                rank.charge(sequence, &shared.config);
            }
            self.marks.push(sequence.stint.next_mark(slot));
        }
    }

    /// Takes an admitted request off its rank, and frees its KV.
    #[inline]
    pub(super) fn vacate(&mut self, slot: u32, shared: &mut PoolContext<'_>) {
        let (index, state) = {
            let sequence = &self.sequences[slot as usize];
            (sequence.rank as usize, sequence.state)
        };
        self.ranks[index].evict(self.step.saturating_sub(1), &shared.config.kv);
        if state == State::Decoding {
            self.leave(slot, shared);
        }
        let (rank, sequence) = (&mut self.ranks[index], &mut self.sequences[slot as usize]);
        if state == State::Prefilling {
            rank.prefilling.retain(|&other| other != slot);
        }
        rank.running -= u32::from(state != State::Parked);
        // The last token that was sampled has no KV yet.
        let tokens = if state == State::Decoding { sequence.known() - 1 } else { sequence.computed };
        rank.free(sequence, tokens, &shared.config);
    }

    /// Turns speculation on or off by the size of the batch. Every request's remaining steps are drawn again.
    #[inline]
    pub(super) fn adapt_speculation(&mut self, shared: &mut PoolContext<'_>) {
        let wanted =
            shared.config.acceptance.as_ref().is_some_and(|acceptance| self.decoding <= acceptance.max_batch_size);
        if wanted != self.speculating {
            let slots: Vec<u32> = self.ranks.iter().flat_map(|rank| &rank.decoding).map(|handle| handle.slot).collect();
            slots.iter().for_each(|&slot| self.leave(slot, shared));
            self.marks.clear();
            self.speculating = wanted;
            slots.iter().for_each(|&slot| self.join(slot, &shared.config));
        }
    }
}
