//! The time of some operators, split by what bounds them.

use std::iter::Sum;

use derive_more::{Add, Mul};

use crate::units::{Bytes, Seconds};

/// Time by cause, and what one device computes and moves in it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Add, Mul)]
pub struct Cost {
    /// In operators bound by memory bandwidth.
    pub(crate) bandwidth: Seconds,
    /// In operators bound by arithmetic.
    pub(crate) compute: Seconds,
    /// In collectives and hops.
    pub(crate) links: Seconds,
    /// In the fixed costs of kernels and of the engine.
    pub(crate) overhead: Seconds,
    /// Floating-point operations, without those on padding.
    pub(crate) flops: f64,
    /// The time that those would take at the datasheet peak of their math types.
    pub(crate) at_peak: Seconds,
    /// Moved to or from memory.
    pub(crate) bytes: Bytes,
}

impl Cost {
    pub(crate) fn overhead(overhead: Seconds) -> Self {
        Self { overhead, ..Self::default() }
    }

    pub(super) fn links(links: Seconds) -> Self {
        Self { links, ..Self::default() }
    }

    /// The time of all causes together.
    pub fn seconds(&self) -> Seconds {
        self.bandwidth + self.compute + self.links + self.overhead
    }

    /// The same FLOPs and bytes, taking `factor` times as long.
    pub(crate) fn slowed(self, factor: f64) -> Self {
        Self { flops: self.flops, at_peak: self.at_peak, bytes: self.bytes, ..self * factor }
    }

    /// The same time, with none of its FLOPs and bytes counted as useful.
    pub(super) fn wasted(self) -> Self {
        Self { flops: 0.0, at_peak: Seconds::ZERO, bytes: Bytes::ZERO, ..self }
    }
}

// A derived sum would start from negative zeros, which would show in results.
impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| sum + cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeating_scales_everything_and_slowing_only_the_time() {
        let operator = Cost { compute: Seconds(1.0), flops: 5.0, bytes: Bytes(7.0), ..Cost::default() };
        let cost = operator + Cost::links(Seconds(2.0)) + Cost::overhead(Seconds(4.0));
        let totals = |cost: Cost| [cost.seconds().0, cost.flops, cost.bytes.0];
        assert_eq!(totals(cost * 2.0), [14.0, 10.0, 14.0]);
        assert_eq!(totals(cost.slowed(2.0)), [14.0, 5.0, 7.0]);
        assert_eq!(totals(cost.wasted()), [7.0, 0.0, 0.0]);
    }
}
