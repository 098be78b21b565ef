//! The context of decoding requests, as a function of the step counter. A step therefore changes no sum.

use derive_more::{AddAssign, SubAssign};

use crate::deployment::LinearStepTime;

pub(super) const SUBTOKENS: i64 = LinearStepTime::SUBTOKENS;

/// Context in subtokens, of one request or of many: `offset + rate * step`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, AddAssign, SubAssign)]
pub(super) struct LinearContext {
    pub offset: i64,
    pub rate: i64,
}

impl LinearContext {
    /// The context that has `num_tokens` at `step`, and gains `rate` subtokens with each step.
    #[inline]
    pub(super) fn starting(num_tokens: u32, step: u64, rate: i64) -> Self {
        Self { offset: i64::from(num_tokens) * SUBTOKENS - rate * step as i64, rate }
    }

    #[inline]
    pub(super) fn at(self, step: u64) -> i64 {
        self.offset + self.rate * step as i64
    }

    #[inline]
    pub(super) fn tokens_at(self, step: u64) -> i64 {
        self.at(step) / SUBTOKENS
    }

    /// The sum of its values at `num_steps` steps, from `step` on.
    #[inline]
    pub(super) fn sum_over(self, step: u64, num_steps: u64) -> u128 {
        (self.at(step) + self.at(step + num_steps - 1)) as u128 * u128::from(num_steps) / 2
    }
}

/// What attention reads in a decode step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, AddAssign, SubAssign)]
pub(super) struct AttentionContext {
    pub full: LinearContext,
    /// With each request cut to the model's window or top-k. Zero if the model has neither.
    pub capped: LinearContext,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_context_sums_as_an_arithmetic_series() {
        let context = LinearContext::starting(100, 7, 2 * SUBTOKENS);
        assert_eq!([context.tokens_at(7), context.tokens_at(10)], [100, 106]);
        assert_eq!(context.sum_over(8, 3), (102 + 104 + 106) * SUBTOKENS as u128);
    }
}
