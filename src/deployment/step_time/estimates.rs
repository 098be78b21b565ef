//! Single steps that stand for a whole prompt or a steady batch, for estimates made before any simulation.

use crate::deployment::batch_shape::BatchShape;
use crate::deployment::demand::Demand;
use crate::deployment::pool::Deployment;

/// A prompt on an idle replica, as equal chunks.
pub(super) struct LonePrompt {
    /// A chunk's time is linear in its place in the prompt, so the middle one takes the mean time.
    pub middle_chunk: BatchShape,
    pub num_steps: u32,
}

impl LonePrompt {
    pub(super) fn new(tokens: u32, max_chunk: u32, context_cap: Option<u32>) -> Self {
        let num_steps = tokens.div_ceil(max_chunk.max(1)).max(1);
        let chunk = tokens / num_steps;
        let mut middle_chunk = BatchShape { prompts: 1, ..BatchShape::default() };
        middle_chunk.add_chunk((tokens - chunk) / 2, chunk.max(1), context_cap);
        Self { middle_chunk, num_steps }
    }
}

/// Requests of the mean length, each half way through its output.
pub(super) struct SteadyDecodes {
    pub shape: BatchShape,
    /// The mean that each request gains.
    pub tokens_per_step: f64,
}

impl SteadyDecodes {
    /// `batch` counts the requests of all ranks.
    pub(super) fn new(deployment: &Deployment, batch: u32, demand: &Demand) -> Self {
        let pool = &deployment.pool;
        let speculation =
            pool.speculation.as_ref().filter(|speculation| speculation.max_batch_size.is_none_or(|most| batch <= most));
        let decodes = batch.div_ceil(deployment.parallel().ranks());
        let context = demand.input_tokens + demand.output_tokens / 2.0;
        let capped_context = pool.model.context_cap().map_or(0.0, |cap| context.min(cap.into()));
        let shape = BatchShape {
            decodes,
            all_decodes: batch,
            speculating: speculation.is_some(),
            context: context * f64::from(decodes),
            capped_context: capped_context * f64::from(decodes),
            ..BatchShape::default()
        };
        Self { shape, tokens_per_step: speculation.map_or(1.0, |speculation| speculation.mean_length()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deployment::step_time::fixtures::deployment;

    #[test]
    fn equal_chunks_add_up_to_the_pairs_of_the_whole_prompt() {
        let LonePrompt { middle_chunk, num_steps } = LonePrompt::new(1000, 300, None);
        assert_eq!((num_steps, middle_chunk.prefill), (4, 250));
        assert_eq!(4.0 * middle_chunk.pairs, 1000.0 * 1001.0 / 2.0);
    }

    #[test]
    fn the_fullest_rank_decodes_and_speculates_up_to_its_limit() {
        let deployment = deployment(&[
            "pools.main.parallel={tp: 2, dp_attention: true}",
            "pools.main.speculation={method: ngram, draft_tokens: 2, acceptance: 50%, max_batch_size: 5}",
        ]);
        let demand = Demand { input_tokens: 100.0, output_tokens: 20.0, ..Demand::default() };
        let [five, six] = [5, 6].map(|batch| SteadyDecodes::new(&deployment, batch, &demand));
        assert_eq!((five.shape.decodes, five.shape.context), (3, 3.0 * 110.0));
        assert_eq!([five.tokens_per_step, six.tokens_per_step], [1.75, 1.0]);
    }
}
