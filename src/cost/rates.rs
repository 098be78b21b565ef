//! The cost of attention, which is linear in a batch's queries and keys.

use std::ops::{Add, Mul};

use derive_more::Add;

/// What attention takes for each thing that it counts.
#[derive(Debug, Clone, Copy, Default, Add)]
pub struct AttentionRates<T> {
    /// Once in each step that runs the kernel.
    pub fixed: T,
    /// Per decoding request, or per prompt token.
    pub(crate) per_query: T,
    /// Per token of context; in prefill, per pair of a query and a key.
    pub(crate) per_key: T,
    /// The same, with each context cut to the model's window or top-k.
    pub(crate) per_capped_key: T,
}

impl<T> AttentionRates<T> {
    pub(crate) fn map<U>(self, convert: impl Fn(T) -> U) -> AttentionRates<U> {
        AttentionRates {
            fixed: convert(self.fixed),
            per_query: convert(self.per_query),
            per_key: convert(self.per_key),
            per_capped_key: convert(self.per_capped_key),
        }
    }
}

impl<T: Copy + Add<Output = T> + Mul<f64, Output = T>> AttentionRates<T> {
    /// The cost of these counts, without the fixed one.
    #[inline]
    pub fn of(&self, queries: f64, keys: f64, capped_keys: f64) -> T {
        self.per_query * queries + self.per_key * keys + self.per_capped_key * capped_keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_count_has_its_own_rate_and_the_fixed_cost_is_left_out() {
        let rates = AttentionRates { fixed: 1000.0, per_query: 100.0, per_key: 10.0, per_capped_key: 1.0 };
        assert_eq!(rates.of(1.0, 2.0, 3.0), 123.0);
    }
}
