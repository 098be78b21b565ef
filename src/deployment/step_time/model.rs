//! The step times of one pool, as the scheduler, the metrics and the planner ask for them.

use super::attention::StepAttention;
use super::estimates::{LonePrompt, SteadyDecodes};
use super::formula::StepFormula;
use super::linear::LinearStepTime;
use super::memo::Memo;
use super::operators::ModelOperators;
use super::overheads::StepOverheads;
use super::pass::Passes;
use super::pipeline::Pipeline;
use crate::cost::Cost;
use crate::deployment::batch_shape::BatchShape;
use crate::deployment::demand::Demand;
use crate::deployment::pool::Deployment;
use crate::units::{Seconds, Time};

#[derive(Debug, Clone, Copy)]
pub(crate) struct StepTime {
    /// At least a tick, and at most a day.
    pub duration: Time,
    /// How much later than the step's end its last prompt token leaves the pipeline.
    pub lag: Time,
}

/// Its methods take `&mut self` only to remember operator times: no answer depends on an earlier question.
#[derive(Debug, Clone)]
pub(crate) struct StepTimeModel<'a> {
    deployment: &'a Deployment,
    in_seconds: StepFormula<Memo<ModelOperators<'a>>>,
    by_cause: StepFormula<ModelOperators<'a>>,
}

impl<'a> StepTimeModel<'a> {
    pub(crate) fn new(deployment: &'a Deployment) -> Self {
        let operators = ModelOperators { target: &deployment.target, drafter: deployment.drafter.as_ref() };
        let drafts = deployment.pool.speculation.as_ref().map_or(0, |speculation| speculation.drafts());
        let attention = StepAttention::of(operators.target, operators.drafter, drafts);
        let overheads = StepOverheads::new(&deployment.pool, &deployment.calibration);
        let pipeline = Pipeline::new(deployment);
        let remembered = Passes::new(Memo::new(operators), attention.in_seconds(), drafts, overheads.per_draft);
        let itemised = Passes::new(operators, attention, drafts, overheads.per_draft);
        Self {
            deployment,
            in_seconds: StepFormula { passes: remembered, pipeline, overheads },
            by_cause: StepFormula { passes: itemised, pipeline, overheads },
        }
    }

    /// Tokens that a decoding request brings to a step.
    #[inline]
    pub(crate) fn width(&self, speculating: bool) -> u32 {
        self.in_seconds.passes.width(speculating)
    }

    /// Prompt tokens that a rank may add to a step that already has `decode_tokens`.
    #[inline]
    pub(crate) fn prefill_budget(&self, decode_tokens: u32) -> u32 {
        self.in_seconds.pipeline.prefill_budget(decode_tokens)
    }

    /// The time of a step in which only the shape's decodes run, for any context.
    #[inline]
    pub(crate) fn linear_decode_time(&mut self, shape: &BatchShape) -> LinearStepTime {
        self.in_seconds.linear(shape)
    }

    #[inline]
    pub(crate) fn time(&mut self, shape: &BatchShape) -> StepTime {
        let step = self.in_seconds.step(shape);
        StepTime { duration: Time::from(step.duration).clamp(Time::TICK, Time::DAY), lag: Time::from(step.lag) }
    }

    /// A step's time by cause, with the FLOPs and bytes of one device per stage.
    pub(crate) fn explain(&mut self, shape: &BatchShape) -> Cost {
        self.by_cause.step(shape).duration
    }

    /// One request's decode step, without context or drafts.
    pub(crate) fn lone_step(&mut self) -> Seconds {
        self.in_seconds.step(&BatchShape { decodes: 1, all_decodes: 1, ..BatchShape::default() }).duration
    }

    /// One prompt of `tokens` on an idle replica.
    pub(crate) fn lone_prefill(&mut self, tokens: u32) -> Seconds {
        let pool = &self.deployment.pool;
        let max_chunk = if pool.engine.chunked_prefill { self.prefill_budget(0) } else { tokens };
        let prompt = LonePrompt::new(tokens, max_chunk, pool.model.context_cap());
        let step = self.in_seconds.step(&prompt.middle_chunk);
        step.duration * f64::from(prompt.num_steps) + step.lag
    }

    /// The time per output token with `batch` requests of the demand's mean length decoding on a replica.
    pub(crate) fn token_time(&mut self, batch: u32, demand: &Demand) -> Seconds {
        let decodes = SteadyDecodes::new(self.deployment, batch, demand);
        self.in_seconds.step(&decodes.shape).duration / decodes.tokens_per_step
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{HEAD_PARAMS, LAYER_PARAMS, assert_close, assert_near};
    use crate::deployment::step_time::fixtures::{decodes, deployment};

    #[test]
    fn a_lone_decode_takes_as_long_as_reading_the_weights_and_its_context() {
        let deployment = deployment(&[]);
        let mut model = StepTimeModel::new(&deployment);
        // Activations and a tile of keys add a quarter of a percent.
        assert_near(model.lone_step().0, 2.0 * (4.0 * LAYER_PARAMS + HEAD_PARAMS) / 1e12, 0.005);
        let demand = Demand { input_tokens: 9000.0, output_tokens: 2000.0, ..Demand::default() };
        assert_close((model.token_time(1, &demand) - model.lone_step()).0, 1e4 * 4.0 * 1024.0 / 1e12);
    }

    #[test]
    fn a_long_prompt_takes_as_long_as_its_flops() {
        let (tokens, deployment) = (32_768.0, deployment(&[]));
        let per_layer = 2.0 * tokens * LAYER_PARAMS + 4.0 * 8.0 * 128.0 * tokens * tokens / 2.0;
        // Each query's tile of keys and its bytes add about one and a half percent.
        assert_near(StepTimeModel::new(&deployment).lone_prefill(32_768).0, 4.0 * per_layer / 1e14, 0.02);
    }

    #[test]
    fn the_causes_of_a_step_add_up_to_its_time() {
        let deployment = deployment(&["pools.main.parallel={tp: 2, pp: 2}", "pools.main.speculation.method=mtp"]);
        let mut model = StepTimeModel::new(&deployment);
        let mut shape = BatchShape { speculating: true, context: 5000.0, ..decodes(7) };
        shape.add_chunk(100, 9000, None);
        assert_close(model.explain(&shape).seconds().0, model.time(&shape).duration.secs());
    }
}
