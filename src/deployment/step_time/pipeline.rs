//! How a batch is cut into micro-batches, and how long they take to rotate through the stages.

use super::amount::{Amount, Step};
use super::operators::Operators;
use super::pass::{AttentionCosts, Passes, TargetTokens};
use crate::deployment::batch_shape::BatchShape;
use crate::deployment::pool::Deployment;
use crate::units::Seconds;

/// A replica without pipeline parallelism has one stage.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pipeline {
    pub stages: u32,
    /// Tokens in one micro-batch, per rank.
    pub max_batch_tokens: u32,
    /// Prompt tokens in one stage, if single tokens can follow each other down the pipeline.
    pub token_chunk: Option<u32>,
}

/// A step's decodes, as like micro-batches.
pub(super) struct DecodeBatches<T> {
    /// Of one micro-batch, without its context.
    pub pass: T,
    pub count: u32,
    /// The share of the step's context in each.
    pub context_share: f64,
}

/// A step's prompt tokens, as like micro-batches.
struct PromptChunks<T> {
    pass: T,
    count: u32,
}

impl Pipeline {
    pub(super) fn new(deployment: &Deployment) -> Self {
        let pool = &deployment.pool;
        let has_regions = pool.hardware.pipeline.is_some_and(|pipeline| pipeline.regions);
        Self {
            stages: if has_regions { pool.model.depth() } else { deployment.parallel().pp },
            max_batch_tokens: deployment.max_batch_tokens,
            token_chunk: pool.hardware.pipeline.map(|pipeline| pipeline.chunk),
        }
    }

    #[inline]
    pub(super) fn prefill_budget(&self, decode_tokens: u32) -> u32 {
        let budget = self.max_batch_tokens.saturating_mul(self.stages).saturating_sub(decode_tokens);
        let Some(chunk) = self.token_chunk else { return budget };
        // Prompts fill the room that decodes leave in the stages, but get a quarter of it, or as many tokens as decodes.
        let room = chunk.saturating_mul(self.stages);
        budget.min(room.saturating_sub(decode_tokens).max(room.div_ceil(4)).max(decode_tokens))
    }

    #[inline]
    pub(super) fn decode_batches<O: Operators>(
        &self,
        passes: &mut Passes<O>,
        shape: &BatchShape,
    ) -> DecodeBatches<O::Amount> {
        let (stages, BatchShape { decodes, all_decodes, speculating, .. }) = (self.stages, *shape);
        let alone = BatchShape { decodes, all_decodes, speculating, ..BatchShape::default() };
        if stages == 1 {
            return DecodeBatches { pass: passes.pass(&alone), count: 1, context_share: 1.0 };
        }
        let split =
            BatchShape { decodes: decodes.div_ceil(stages), all_decodes: all_decodes.div_ceil(stages), ..alone };
        let context_share = f64::from(split.decodes) / f64::from(decodes);
        if self.token_chunk.is_none() {
            return DecodeBatches { pass: passes.pass(&split), count: decodes.min(stages), context_share };
        }
        // A request's drafts trail each other down the pipeline, in a stage each.
        let width = passes.width(speculating);
        let rank = (decodes * width).div_ceil(stages);
        let tokens = TargetTokens { rank, all_ranks: (all_decodes * width).div_ceil(stages), sampled: rank };
        DecodeBatches {
            pass: passes.pass_with(&split, tokens).slowed(1.0 + f64::from(width - 1) / f64::from(stages)),
            count: (decodes * width).min(stages),
            context_share,
        }
    }

    /// The larger of one pass, and of the occupied micro-batches times the stage time.
    pub(super) fn rotation<O: Operators>(
        &self,
        passes: &mut Passes<O>,
        shape: &BatchShape,
        attention: AttentionCosts<O::Amount>,
        launch: Seconds,
    ) -> Step<O::Amount> {
        let stages = f64::from(self.stages);
        let mut busy = O::Amount::default();
        let (mut longest_pass, mut prompts_drained) = (Seconds::ZERO, Seconds::ZERO);
        // Prompt tokens that can ride in the decodes' micro-batches, and the time that this saves.
        let (mut spare_tokens, mut saved) = (0, Seconds::ZERO);
        if shape.decodes > 0 {
            let batches = self.decode_batches(passes, shape);
            let pass = batches.pass + attention.context * batches.context_share;
            busy = pass * f64::from(batches.count);
            longest_pass = pass.seconds();
            if let Some(chunk) = self.token_chunk {
                let decode_tokens = shape.decodes * passes.width(shape.speculating);
                spare_tokens = chunk.saturating_mul(batches.count).saturating_sub(decode_tokens);
            }
        }
        if shape.prefill > 0 {
            let chunks = self.prompt_chunks(passes, shape, attention);
            let (pass, count) = (chunks.pass.at_least(launch), f64::from(chunks.count));
            busy = busy + pass * count;
            saved = pass.seconds() * count * f64::from(spare_tokens.min(shape.prefill)) / f64::from(shape.prefill);
            longest_pass = longest_pass.max(pass.seconds());
            prompts_drained = pass.seconds() * (1.0 + f64::from(chunks.count - 1) / stages);
        }
        let time = longest_pass.max((busy.seconds() - saved) / stages);
        Step {
            duration: busy.slowed(time / busy.seconds().max(Seconds(f64::MIN_POSITIVE))),
            lag: (prompts_drained - time).max(Seconds::ZERO),
        }
    }

    #[inline]
    fn prompt_chunks<O: Operators>(
        &self,
        passes: &mut Passes<O>,
        shape: &BatchShape,
        attention: AttentionCosts<O::Amount>,
    ) -> PromptChunks<O::Amount> {
        let size = match self.token_chunk {
            Some(chunk) => chunk.max(shape.decodes.div_ceil(self.stages)),
            None => self.max_batch_tokens,
        };
        let count = shape.prefill.div_ceil(size);
        let chunk = BatchShape {
            prefill: shape.prefill.div_ceil(count),
            all_prefill: shape.all_prefill.div_ceil(count),
            prompts: shape.prompts.div_ceil(count),
            ..BatchShape::default()
        };
        // If there are decodes, their micro-batches have paid for all of the context.
        let attention = if shape.decodes > 0 { attention.prefill } else { attention.prefill + attention.context };
        PromptChunks { pass: passes.pass(&chunk) + attention * (1.0 / f64::from(count)), count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::assert_close;
    use crate::deployment::step_time::fixtures::{decodes, passes};

    const GPUS: Pipeline = Pipeline { stages: 4, max_batch_tokens: 50, token_chunk: None };
    const DATAFLOW: Pipeline = Pipeline { token_chunk: Some(10), ..GPUS };

    fn rotation(pipeline: Pipeline, shape: BatchShape) -> Step<Seconds> {
        let mut passes = passes(3 * u32::from(shape.speculating));
        let attention = passes.attention(&shape);
        pipeline.rotation(&mut passes, &shape, attention, Seconds::ZERO)
    }

    #[test]
    fn a_decode_takes_one_pass_of_its_own_micro_batch() {
        assert_close(rotation(GPUS, decodes(1)).duration.0, 101.0);
        assert_close(rotation(GPUS, BatchShape { context: 80.0, ..decodes(8) }).duration.0, 102.0 + 0.5 * 20.0);
    }

    #[test]
    fn the_last_chunk_of_a_prompt_leaves_three_stage_times_after_a_full_rotation() {
        let step = rotation(GPUS, BatchShape { prefill: 200, all_prefill: 200, ..BatchShape::default() });
        assert_close(step.duration.0, 150.0);
        assert_close(step.lag.0, 3.0 * 150.0 / 4.0);
    }

    #[test]
    fn a_prompt_delays_a_full_pipeline_by_its_stage_time_unless_its_tokens_ride_with_the_decodes() {
        let shape = BatchShape { prefill: 10, all_prefill: 10, ..decodes(8) };
        assert_close(rotation(GPUS, shape).duration.0, 102.0 + 110.0 / 4.0);
        assert_close(rotation(DATAFLOW, shape).duration.0, 110.0);
    }

    #[test]
    fn drafts_trail_their_request_by_a_stage_each() {
        let step = rotation(DATAFLOW, BatchShape { speculating: true, ..decodes(1) });
        assert_close(step.duration.0, (101.0 + 3.0 * 10.0) * (1.0 + 3.0 / 4.0));
    }

    #[test]
    fn prompts_get_the_room_that_decodes_leave_in_the_stages() {
        assert_eq!(GPUS.prefill_budget(30), 170);
        assert_eq!([0, 15, 35, 150].map(|decode_tokens| DATAFLOW.prefill_budget(decode_tokens)), [40, 25, 35, 50]);
    }
}
