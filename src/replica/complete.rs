//! The end of a stretch: its steps are booked, requests finish, and prompts yield their first token.

use super::sequence::{Sequence, State};
use super::stretch::Stretch;
use super::{EngineEvent, EngineOutputs, PoolContext, Replica};
use crate::scenario::Role;
use crate::units::Time;

impl Sequence {
    /// Notes a token that was sampled outside a decode step.
    fn emit(&mut self, now: Time, outputs: &mut EngineOutputs) {
        if self.generated == 0 {
            self.timing.first_token = now;
            outputs.events.push((self.ticket, EngineEvent::FirstToken));
        } else {
            // After a preemption the client sees one long gap, not a second first token.
            let gap = now - self.timing.last_token;
            outputs.gaps.iter_mut().for_each(|gaps| gaps.add(gap, 1));
            self.timing.stalled += gap;
            self.timing.longest_gap = self.timing.longest_gap.max(gap);
        }
        self.generated += 1;
        self.timing.last_token = now;
        if self.generated > self.request.reasoning {
            self.timing.first_answer = self.timing.first_answer.min(now);
        }
    }
}

impl Replica {
    #[inline]
    pub(super) fn complete(&mut self, stretch: &Stretch, shared: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        self.account(stretch, stretch.steps, shared, outputs);
        self.pass_marks(stretch.end, shared, outputs);
        if stretch.work.all_prefill == 0 {
            return;
        }
        for index in 0..self.ranks.len() {
            let mut position = 0;
            while let Some(&slot) = self.ranks[index].prefilling.get(position) {
                let sequence = &mut self.sequences[slot as usize];
                sequence.computed += std::mem::take(&mut sequence.chunk);
                if sequence.computed < sequence.known() {
                    position += 1;
                    continue;
                }
                self.ranks[index].prefilling.remove(position);
                if sequence.generated == 0 {
                    sequence.timing.lag = stretch.lag;
                }
                if sequence.role == Role::Prefill {
                    sequence.state = State::Parked;
                    sequence.timing.first_token = stretch.end;
                    self.ranks[index].running -= 1;
                    outputs.events.push((sequence.ticket, EngineEvent::Prefilled(sequence.timing)));
                } else {
                    self.sample_token(slot, stretch.end, shared, outputs);
                }
            }
        }
    }

    /// A request whose KV is whole yields a token, and then decodes or ends.
    #[inline]
    pub(super) fn sample_token(
        &mut self,
        slot: u32,
        now: Time,
        shared: &mut PoolContext<'_>,
        outputs: &mut EngineOutputs,
    ) {
        let sequence = &mut self.sequences[slot as usize];
        sequence.emit(now, outputs);
        if sequence.generated < sequence.request.output {
            return self.join(slot, &shared.config);
        }
        sequence.state = State::AwaitingKv;
        self.vacate(slot, shared);
        let sequence = self.sequences.remove(slot as usize);
        outputs.events.push((sequence.ticket, EngineEvent::Finished(sequence.timing)));
    }

    /// Books the first `steps` steps of a stretch, and moves the step counter.
    #[inline]
    pub(super) fn account(
        &mut self,
        stretch: &Stretch,
        steps: u64,
        shared: &mut PoolContext<'_>,
        outputs: &mut EngineOutputs,
    ) {
        let (work, span) = (&stretch.work, stretch.span(steps));
        let activity = &mut shared.stats.activity;
        activity.blocked[stretch.blocked as usize] += u128::from(span.0);
        let sums = &mut activity.phases[usize::from(work.all_prefill > 0)];
        sums.steps += steps;
        sums.time += u128::from(span.0);
        if work.all_prefill > 0 {
            sums.prefill += u64::from(work.prefill);
            sums.all_prefill += u64::from(work.all_prefill);
            sums.prompts += u64::from(work.prompts);
            sums.pairs += work.pairs;
            sums.capped_pairs += work.capped_pairs;
            self.stalled += stretch.stall;
            self.stalled_since_decode += stretch.stall;
        }
        if work.all_decodes == 0 {
            return;
        }
        let [context, capped] = stretch
            .context
            .map(|sum| (sum.at(self.step) + sum.at(self.step + steps - 1)) as u128 * u128::from(steps) / 2);
        sums.context += context;
        sums.capped_context += capped;
        sums.decodes += u64::from(work.decodes) * steps;
        sums.all_decodes += u64::from(work.all_decodes) * steps;
        sums.speculating += u64::from(work.speculating) * steps;
        self.record_gaps(stretch, steps, shared.config.track_gaps, outputs);
        self.step += steps;
        self.last_decode_end = stretch.start + span;
        self.stalled_since_decode = Time::ZERO;
    }

    /// A request's first gap runs from its own last token. All later gaps are the steps' times.
    #[inline]
    fn record_gaps(&mut self, stretch: &Stretch, steps: u64, track: bool, outputs: &mut EngineOutputs) {
        let (first, first_end) = (Time(stretch.first), stretch.start + Time(stretch.first));
        let everyone = u64::from(self.decoding);
        let earlier = everyone - self.fresh.len() as u64;
        let earlier_gap = first_end - self.last_decode_end;
        // Those whose first gap is just the first step.
        let mut plain = if earlier_gap == first { earlier } else { 0 };
        if let Some(gaps) = outputs.gaps.as_mut().filter(|_| plain < earlier) {
            gaps.add(earlier_gap, earlier);
        }
        for slot in self.fresh.drain(..) {
            let sequence = &mut self.sequences[slot as usize];
            let timing = &mut sequence.timing;
            if timing.first_token == Time::NEVER {
                timing.first_token = first_end;
                sequence.stint.stalled_before = self.stalled;
                outputs.events.push((sequence.ticket, EngineEvent::FirstToken));
                continue;
            }
            let gap = first_end - timing.last_token;
            timing.longest_gap = timing.longest_gap.max(gap);
            if gap == first {
                plain += 1;
            } else if let Some(gaps) = &mut outputs.gaps {
                gaps.add(gap, 1);
            }
        }
        match &mut outputs.gaps {
            Some(gaps) if plain == everyone => gaps.add_run(first, stretch.growth, steps, everyone),
            Some(gaps) => {
                gaps.add_run(first, 0, plain.min(1), plain);
                gaps.add_run(first + Time(stretch.growth), stretch.growth, steps - 1, everyone);
            }
            None => {}
        }
        if track && earlier > 0 {
            self.gaps.add(self.step, earlier_gap);
        }
        if track && steps > 1 {
            self.gaps.add(self.step + steps - 1, first + Time(stretch.growth * (steps - 1)));
        }
    }
}
