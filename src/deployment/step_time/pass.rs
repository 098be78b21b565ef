//! One micro-batch through all layers of the target and the drafter.

use super::amount::Amount;
use super::attention::StepAttention;
use super::operators::OperatorGroup::{DraftHead, DraftLocal, DraftPooled, Head, Local, Pooled};
use super::operators::Operators;
use crate::deployment::batch_shape::BatchShape;
use crate::units::Seconds;

/// The counts that the target's operators depend on.
#[derive(Debug, Clone, Copy)]
pub(super) struct TargetTokens {
    pub rank: u32,
    pub all_ranks: u32,
    pub sampled: u32,
}

/// Attention's cost for a batch's queries and keys, which a pass leaves out.
#[derive(Debug, Clone, Copy)]
pub(super) struct AttentionCosts<T> {
    /// Reading the cached context: of the decodes, and of the earlier chunks of prompts.
    pub context: T,
    pub prefill: T,
}

#[derive(Debug, Clone)]
pub(super) struct Passes<O: Operators> {
    operators: O,
    attention: StepAttention<O::Amount>,
    /// Zero if the pool does not speculate.
    drafts: u32,
    per_draft: Seconds,
}

impl<O: Operators> Passes<O> {
    pub(super) fn new(operators: O, attention: StepAttention<O::Amount>, drafts: u32, per_draft: Seconds) -> Self {
        Self { operators, attention, drafts, per_draft }
    }

    #[inline]
    pub(super) fn attention_rates(&self) -> &StepAttention<O::Amount> {
        &self.attention
    }

    /// Tokens that a decoding request brings to a step.
    #[inline]
    pub(super) fn width(&self, speculating: bool) -> u32 {
        if speculating { self.drafts + 1 } else { 1 }
    }

    #[inline]
    pub(super) fn target_tokens(&self, shape: &BatchShape) -> TargetTokens {
        let width = self.width(shape.speculating);
        TargetTokens {
            rank: shape.decodes * width + shape.prefill,
            all_ranks: shape.all_decodes * width + shape.all_prefill,
            sampled: shape.decodes * width + shape.prompts,
        }
    }

    #[inline]
    pub(super) fn attention(&self, shape: &BatchShape) -> AttentionCosts<O::Amount> {
        let decode = self.attention.decode(shape.speculating && shape.decodes > 0);
        AttentionCosts {
            context: decode.of(shape.decodes.into(), shape.context, shape.capped_context),
            prefill: self.attention.prefill().of(shape.prefill.into(), shape.pairs, shape.capped_pairs),
        }
    }

    /// Of attention, it includes only the fixed cost.
    #[inline]
    pub(super) fn pass(&mut self, shape: &BatchShape) -> O::Amount {
        self.pass_with(shape, self.target_tokens(shape))
    }

    #[inline]
    pub(super) fn pass_with(&mut self, shape: &BatchShape, target: TargetTokens) -> O::Amount {
        let operators = &mut self.operators;
        let mut time = operators.cost(Local, target.rank)
            + operators.cost(Pooled, target.all_ranks)
            + operators.cost(Head, target.sampled);
        if shape.decodes > 0 {
            time = time + self.attention.decode(shape.speculating).fixed;
        }
        if shape.speculating && shape.decodes > 0 {
            let draft = operators.cost(DraftLocal, shape.decodes)
                + operators.cost(DraftPooled, shape.all_decodes)
                + operators.cost(DraftHead, shape.decodes);
            time = time + (draft + O::Amount::overhead(self.per_draft)) * f64::from(self.drafts);
        }
        if shape.prefill > 0 {
            time = time + self.attention.prefill().fixed;
            if self.drafts > 0 {
                time =
                    time + operators.cost(DraftLocal, shape.prefill) + operators.cost(DraftPooled, shape.all_prefill);
            }
        }
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deployment::step_time::fixtures::{decodes, passes};

    #[test]
    fn decodes_and_prompts_share_one_pass() {
        let shape = BatchShape { prefill: 20, all_prefill: 20, ..decodes(4) };
        assert_eq!(passes(0).pass(&shape), Seconds(100.0 + 24.0));
    }

    #[test]
    fn the_target_verifies_all_drafts_at_once_and_the_drafter_makes_them_in_turn() {
        let shape = BatchShape { speculating: true, ..decodes(2) };
        assert_eq!(passes(3).pass(&shape), Seconds(100.0 + 2.0 * 4.0 + 3.0 * 10.0));
        assert_eq!(passes(3).pass(&decodes(2)), Seconds(100.0 + 2.0));
    }

    #[test]
    fn the_drafter_passes_over_a_prompt_once() {
        let shape = BatchShape { prefill: 20, all_prefill: 20, ..BatchShape::default() };
        assert_eq!(passes(3).pass(&shape), Seconds(100.0 + 20.0 + 10.0));
    }
}
