//! The limits and rules by which an engine forms batches.

use crate::deployment::StepTimeModel;
use crate::profile::Batching;

#[derive(Debug, Clone, Copy)]
pub(in crate::replica) struct Policy {
    /// Requests running at once, per rank.
    pub max_num_seqs: u32,
    pub batching: Batching,
    pub chunked_prefill: bool,
    /// The model's window or top-k.
    pub context_cap: Option<u32>,
}

impl Policy {
    /// Prompt tokens that a rank may add to a step, when its decodes bring `num_decode_tokens`.
    #[inline]
    pub(in crate::replica) fn token_budget(&self, num_decode_tokens: u32, step_times: &StepTimeModel<'_>) -> u32 {
        match self.batching {
            Batching::Mixed => step_times.prefill_budget(num_decode_tokens),
            Batching::PrefillFirst => step_times.prefill_budget(0),
            Batching::Static => u32::MAX / 2,
        }
    }
}
