//! The gaps between tokens: their histogram, and each request's first token, stalls and longest gap.
//!
//! All members of a batch see the same steps, so only a request's first gap after it joins is its own.

use super::outputs::{EngineEvent, EngineOutputs};
use super::sequence::{Sequence, SequenceId, Sequences};
use super::span::StepSpan;
use crate::units::Time;

#[derive(Debug, Clone, Copy)]
struct Gap {
    /// The decode step that ended it.
    step: u64,
    length: Time,
}

/// The gaps that could still be some request's longest: later steps with ever shorter gaps.
#[derive(Debug, Default)]
struct LongestGaps(Vec<Gap>);

impl LongestGaps {
    fn add(&mut self, gap: Gap) {
        while self.0.pop_if(|earlier| earlier.length <= gap.length).is_some() {}
        self.0.push(gap);
    }

    fn longest_after(&self, step: u64) -> Time {
        self.0.get(self.0.partition_point(|gap| gap.step <= step)).map_or(Time::ZERO, |gap| gap.length)
    }
}

#[derive(Debug)]
pub(super) struct GapRecorder {
    /// Members that have not had a decode step yet.
    joining: Vec<SequenceId>,
    /// Members that have had a decode step.
    num_established: u64,
    last_step_end: Time,
    /// Time that decodes have lost to prompts so far.
    stalled: Time,
    /// The same when the last decode step ended. What came later lies within a gap that is still open.
    stalled_at_last_step: Time,
    /// `None` unless requests' longest gaps are wanted.
    longest: Option<LongestGaps>,
}

impl GapRecorder {
    pub(super) fn new(track_longest: bool) -> Self {
        Self {
            joining: Vec::new(),
            num_established: 0,
            last_step_end: Time::ZERO,
            stalled: Time::ZERO,
            stalled_at_last_step: Time::ZERO,
            longest: track_longest.then(LongestGaps::default),
        }
    }

    /// Records a request's next token, which was sampled outside the decode batch.
    #[inline]
    pub(super) fn record_token(sequence: &mut Sequence, now: Time, outputs: &mut EngineOutputs) {
        let timing = &mut sequence.timing;
        if sequence.num_output_tokens == 0 {
            timing.first_token = now;
            outputs.events.push((sequence.attempt, EngineEvent::FirstToken));
        } else {
            // After a preemption the client sees one long gap, not a second first token.
            let gap = now - timing.last_token;
            if let Some(histogram) = &mut outputs.gaps {
                histogram.add(gap, 1);
            }
            timing.stalled += gap;
            timing.longest_gap = timing.longest_gap.max(gap);
        }
        timing.last_token = now;
        if sequence.num_output_tokens >= sequence.request.reasoning {
            timing.first_answer = timing.first_answer.min(now);
        }
    }

    #[inline]
    pub(super) fn join(&mut self, sequence: &mut Sequence) {
        sequence.stalled_before = self.stalled;
        self.joining.push(sequence.handle.id);
    }

    /// Brings the times of a request that leaves the batch at `step` up to date.
    #[inline]
    pub(super) fn leave(&mut self, sequence: &mut Sequence, step: u64) {
        let joined_at = sequence.decode.joined_at();
        if step == joined_at {
            self.joining.retain(|&id| id != sequence.handle.id);
            return;
        }
        self.num_established -= 1;
        let timing = &mut sequence.timing;
        timing.last_token = self.last_step_end;
        timing.stalled += self.stalled_at_last_step - sequence.stalled_before;
        if let Some(longest) = &self.longest {
            timing.longest_gap = timing.longest_gap.max(longest.longest_after(joined_at));
        }
    }

    /// Whether the next decode step makes some request's first token, which must be reported as it happens.
    #[inline]
    pub(super) fn is_first_token_due(&self, sequences: &Sequences) -> bool {
        self.joining.iter().any(|&id| sequences[id].num_output_tokens == 0)
    }

    /// Records time that the batch loses to prompts, before the step that they share is recorded.
    #[inline]
    pub(super) fn record_stall(&mut self, stall: Time) {
        self.stalled += stall;
    }

    /// Records the first `num_steps` steps of a span, which starts at the step count `step`.
    #[inline]
    pub(super) fn record_steps(
        &mut self,
        span: &StepSpan,
        step: u64,
        num_steps: u64,
        sequences: &mut Sequences,
        outputs: &mut EngineOutputs,
    ) {
        let first_step = span.step_time(0);
        let established_gap = span.end_of(1) - self.last_step_end;
        let num_members = self.num_established + self.joining.len() as u64;
        // Members whose first gap is just the first step go into the histogram with the later steps, as one run.
        let mut num_in_step = self.record_first_gaps(span, sequences, outputs);
        if let Some(histogram) = &mut outputs.gaps {
            if established_gap == first_step {
                num_in_step += self.num_established;
            } else if self.num_established > 0 {
                histogram.add(established_gap, self.num_established);
            }
            if num_in_step == num_members {
                histogram.add_run(first_step, span.growth().0, num_steps, num_members);
            } else {
                if num_in_step > 0 {
                    histogram.add(first_step, num_in_step);
                }
                histogram.add_run(span.step_time(1), span.growth().0, num_steps - 1, num_members);
            }
        }
        if let Some(longest) = &mut self.longest {
            if self.num_established > 0 {
                longest.add(Gap { step, length: established_gap });
            }
            // Steps never get shorter within a span.
            if num_steps > 1 {
                longest.add(Gap { step: step + num_steps - 1, length: span.step_time(num_steps - 1) });
            }
        }
        self.num_established = num_members;
        self.last_step_end = span.end_of(num_steps);
        self.stalled_at_last_step = self.stalled;
    }

    /// Ends the gaps of joining members, which run from their own last tokens. Those that last exactly the span's
    /// first step are left out of the histogram, and counted.
    #[inline]
    fn record_first_gaps(&mut self, span: &StepSpan, sequences: &mut Sequences, outputs: &mut EngineOutputs) -> u64 {
        let mut num_in_step = 0;
        for &id in &self.joining {
            let sequence = &mut sequences[id];
            let timing = &mut sequence.timing;
            if timing.first_token == Time::NEVER {
                timing.first_token = span.end_of(1);
                sequence.stalled_before = self.stalled;
                outputs.events.push((sequence.attempt, EngineEvent::FirstToken));
                continue;
            }
            let gap = span.end_of(1) - timing.last_token;
            timing.longest_gap = timing.longest_gap.max(gap);
            if gap == span.step_time(0) {
                num_in_step += 1;
            } else if let Some(histogram) = &mut outputs.gaps {
                histogram.add(gap, 1);
            }
        }
        self.joining.clear();
        num_in_step
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Histogram;
    use crate::replica::decode_state::DecodeState;
    use crate::replica::fixtures::{attempt, request};
    use crate::scenario::Role;

    fn ms(milliseconds: u32) -> Time {
        Time::from_ms(milliseconds.into())
    }

    struct Bench {
        recorder: GapRecorder,
        sequences: Sequences,
        outputs: EngineOutputs,
        step: u64,
    }

    impl Bench {
        fn new() -> Self {
            let outputs = EngineOutputs { events: Vec::new(), gaps: Some(Histogram::default()) };
            Self { recorder: GapRecorder::new(true), sequences: Sequences::default(), outputs, step: 0 }
        }

        fn join(&mut self, first_token: Option<Time>) -> SequenceId {
            let id = self.sequences.insert(attempt(), request(10, 100), Role::Colocated, 0, Time::ZERO).id;
            let sequence = &mut self.sequences[id];
            if let Some(at) = first_token {
                GapRecorder::record_token(sequence, at, &mut self.outputs);
                sequence.num_output_tokens = 1;
            }
            sequence.decode = DecodeState::new(&sequence.request, sequence.num_output_tokens, self.step, None, None);
            self.recorder.join(sequence);
            id
        }

        fn decode(&mut self, start: Time, first: Time, growth: Time, num_steps: u64) {
            let span = StepSpan::new(start, first, growth, num_steps);
            self.recorder.record_steps(&span, self.step, num_steps, &mut self.sequences, &mut self.outputs);
            self.step += num_steps;
        }

        /// Its last token, stalled time and longest gap.
        fn leave(&mut self, id: SequenceId) -> [Time; 3] {
            self.recorder.leave(&mut self.sequences[id], self.step);
            let timing = self.sequences[id].timing;
            [timing.last_token, timing.stalled, timing.longest_gap]
        }

        fn assert_gaps(&self, milliseconds: &[u32]) {
            let mut expected = Histogram::default();
            for &gap in milliseconds {
                expected.add(ms(gap), 1);
            }
            assert_eq!(
                self.outputs.gaps.as_ref().unwrap().bins().collect::<Vec<_>>(),
                expected.bins().collect::<Vec<_>>()
            );
        }
    }

    #[test]
    fn a_prompt_lengthens_one_gap_of_those_who_decode_already() {
        let mut bench = Bench::new();
        let early = bench.join(Some(ms(100)));
        bench.decode(ms(100), ms(10), ms(1), 3);
        // A prompt runs alone from 133 ms to 183 ms.
        bench.recorder.record_stall(ms(50));
        let late = bench.join(Some(ms(183)));
        bench.decode(ms(183), ms(20), ms(2), 2);
        // Nobody has a token after this one, so it stalls nobody.
        bench.recorder.record_stall(ms(7));

        bench.assert_gaps(&[10, 11, 12, 50 + 20, 22, 20, 22]);
        assert_eq!(bench.leave(early), [ms(225), ms(50), ms(70)]);
        assert_eq!(bench.leave(late), [ms(225), ms(0), ms(22)]);
    }

    #[test]
    fn a_first_token_from_a_decode_step_ends_no_gap() {
        let mut bench = Bench::new();
        let id = bench.join(None);
        assert!(bench.recorder.is_first_token_due(&bench.sequences));
        bench.recorder.record_stall(ms(5));
        bench.decode(ms(100), ms(10), ms(1), 2);

        assert_eq!(bench.sequences[id].timing.first_token, ms(110));
        assert!(matches!(bench.outputs.events[..], [(_, EngineEvent::FirstToken)]));
        bench.assert_gaps(&[11]);
        assert_eq!(bench.leave(id), [ms(121), ms(0), ms(11)]);
    }

    #[test]
    fn a_preemption_is_one_long_gap() {
        let mut bench = Bench::new();
        let id = bench.join(Some(ms(100)));
        bench.leave(id);
        GapRecorder::record_token(&mut bench.sequences[id], ms(400), &mut bench.outputs);

        bench.assert_gaps(&[300]);
        let timing = bench.sequences[id].timing;
        assert_eq!([timing.first_token, timing.stalled, timing.longest_gap], [ms(100), ms(300), ms(300)]);
    }
}
