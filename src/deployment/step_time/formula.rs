//! A step is the device's time, raised to the host's where they overlap, and then the engine's serial time.

use super::amount::{Amount, Step};
use super::linear::LinearStepTime;
use super::operators::Operators;
use super::overheads::StepOverheads;
use super::pass::Passes;
use super::pipeline::{DecodeBatches, Pipeline};
use crate::deployment::batch_shape::BatchShape;
use crate::units::{Seconds, Time};

#[derive(Debug, Clone)]
pub(super) struct StepFormula<O: Operators> {
    pub passes: Passes<O>,
    pub pipeline: Pipeline,
    pub overheads: StepOverheads,
}

impl<O: Operators> StepFormula<O> {
    #[inline]
    pub(super) fn step(&mut self, shape: &BatchShape) -> Step<O::Amount> {
        let attention = self.passes.attention(shape);
        let launch = if shape.prefill > 0 { self.overheads.launch } else { Seconds::ZERO };
        let device = if self.pipeline.stages == 1 {
            let pass = self.passes.pass(shape) + attention.context + attention.prefill;
            Step { duration: pass.at_least(launch), lag: Seconds::ZERO }
        } else {
            self.pipeline.rotation(&mut self.passes, shape, attention, launch)
        };
        let serial = O::Amount::overhead(self.serial(shape));
        Step { duration: device.duration.at_least(self.overheads.overlapped_host) + serial, ..device }
    }

    #[inline]
    fn serial(&self, shape: &BatchShape) -> Seconds {
        self.overheads.per_step + self.overheads.per_sequence * f64::from(self.passes.target_tokens(shape).sampled)
    }
}

impl<O: Operators<Amount = Seconds>> StepFormula<O> {
    /// The same formula for the decodes alone, with their context left open.
    #[inline]
    pub(super) fn linear(&mut self, shape: &BatchShape) -> LinearStepTime {
        let DecodeBatches { pass, context_share, .. } = self.pipeline.decode_batches(&mut self.passes, shape);
        let rates = self.passes.attention_rates().decode(shape.speculating);
        LinearStepTime {
            base: Time::from(pass + rates.per_query * f64::from(shape.decodes) * context_share).0,
            slope: LinearStepTime::slope_of(rates.per_key * context_share),
            capped_slope: LinearStepTime::slope_of(rates.per_capped_key * context_share),
            least: Time::from(self.overheads.overlapped_host).0,
            serial: Time::from(self.serial(shape)).0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deployment::step_time::fixtures::{RoundOperators, decodes, passes};

    fn formula(stages: u32, overheads: StepOverheads) -> StepFormula<RoundOperators> {
        let pipeline = Pipeline { stages, max_batch_tokens: 50, token_chunk: None };
        StepFormula { passes: passes(0), pipeline, overheads }
    }

    fn engine(overlapped_host: f64) -> StepOverheads {
        StepOverheads {
            per_step: Seconds(7.0),
            per_sequence: Seconds(2.0),
            overlapped_host: Seconds(overlapped_host),
            launch: Seconds(300.0),
            ..StepOverheads::default()
        }
    }

    #[test]
    fn the_slower_of_device_and_host_sets_the_pace_and_sampling_follows() {
        let shape = BatchShape { context: 40.0, ..decodes(4) };
        assert_eq!(formula(1, engine(50.0)).step(&shape).duration, Seconds(104.0 + 20.0 + 7.0 + 4.0 * 2.0));
        assert_eq!(formula(1, engine(200.0)).step(&shape).duration, Seconds(200.0 + 7.0 + 4.0 * 2.0));
    }

    #[test]
    fn a_short_prompt_waits_for_its_kernels_to_be_launched() {
        let step = |prefill| {
            let shape = BatchShape { prefill, all_prefill: prefill, prompts: 1, ..BatchShape::default() };
            formula(1, engine(0.0)).step(&shape).duration
        };
        assert_eq!([step(10), step(400)], [Seconds(300.0 + 7.0 + 2.0), Seconds(500.0 + 7.0 + 2.0)]);
    }

    #[test]
    fn the_linear_form_is_that_of_one_micro_batch() {
        let linear = formula(4, engine(50.0)).linear(&decodes(8));
        let second = Time::SECOND.0;
        assert_eq!([linear.base, linear.least, linear.serial], [102 * second, 50 * second, (7 + 8 * 2) * second]);
        // Half a second for each token, on a quarter of the context.
        assert_eq!([linear.slope, linear.capped_slope], [second / 2 / 4 / 16, 0]);
    }
}
