//! The prompts of one rank's step, within its token budget.

use super::policy::Policy;
use crate::deployment::BatchShape;
use crate::replica::kv_cache::KvCacheManager;
use crate::replica::sequence::Sequence;

#[derive(Debug)]
pub(super) struct PrefillBatch {
    policy: Policy,
    token_budget: u32,
    shape: BatchShape,
}

impl PrefillBatch {
    pub(super) fn new(policy: Policy, token_budget: u32) -> Self {
        Self { policy, token_budget, shape: BatchShape::default() }
    }

    pub(super) fn is_full(&self) -> bool {
        self.token_budget == 0
    }

    /// Without chunking a prompt waits for a step with room for it, or else has one to itself.
    pub(super) fn has_room_for(&self, num_new_tokens: u32) -> bool {
        self.policy.chunked_prefill || self.shape.prefill == 0 || num_new_tokens <= self.token_budget
    }

    /// Schedules as much of a prompt as it may. Its blocks are cached at once, for later prompts of the same step.
    #[inline]
    pub(super) fn add(&mut self, sequence: &mut Sequence, kv_cache: &mut KvCacheManager) {
        let num_computed = sequence.num_computed_tokens;
        let num_left = sequence.num_tokens() - num_computed;
        let num_scheduled = if self.policy.chunked_prefill { num_left.min(self.token_budget) } else { num_left };
        sequence.num_scheduled_tokens = num_scheduled;
        if num_scheduled == 0 {
            return;
        }
        self.token_budget = self.token_budget.saturating_sub(num_scheduled);
        self.shape.add_chunk(num_computed, num_scheduled, self.policy.context_cap);
        self.shape.prompts += u32::from(num_scheduled == num_left);
        kv_cache.cache_blocks(&mut sequence.allocation, &sequence.request, num_computed + num_scheduled);
    }

    pub(super) fn shape(&self) -> BatchShape {
        self.shape
    }
}
