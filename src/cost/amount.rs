//! The time of some work, split by what bounds it.

use std::iter::Sum;
use std::ops::{Add, Mul};

/// Seconds by cause, and the work done in them on one device.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cost {
    /// In operators bound by memory bandwidth.
    pub bandwidth: f64,
    /// In operators bound by arithmetic.
    pub compute: f64,
    /// In collectives and hops.
    pub links: f64,
    /// In fixed costs.
    pub overhead: f64,
    /// Useful floating-point operations.
    pub flops: f64,
    /// The seconds that those would take at the datasheet peak of their math types.
    pub at_peak: f64,
    /// Bytes moved to or from memory.
    pub bytes: f64,
}

impl Cost {
    /// A fixed cost.
    pub fn overhead(seconds: f64) -> Self {
        Self { overhead: seconds, ..Self::default() }
    }

    /// Time on the wire.
    pub fn links(seconds: f64) -> Self {
        Self { links: seconds, ..Self::default() }
    }

    /// The whole time.
    pub fn seconds(&self) -> f64 {
        self.bandwidth + self.compute + self.links + self.overhead
    }

    /// The same work, taking `factor` times as long.
    #[must_use]
    pub fn slowed(self, factor: f64) -> Self {
        Self { flops: self.flops, at_peak: self.at_peak, bytes: self.bytes, ..self * factor }
    }
}

impl Add for Cost {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            bandwidth: self.bandwidth + other.bandwidth,
            compute: self.compute + other.compute,
            links: self.links + other.links,
            overhead: self.overhead + other.overhead,
            flops: self.flops + other.flops,
            at_peak: self.at_peak + other.at_peak,
            bytes: self.bytes + other.bytes,
        }
    }
}

impl Mul<f64> for Cost {
    type Output = Self;
    fn mul(self, times: f64) -> Self {
        Self {
            bandwidth: self.bandwidth * times,
            compute: self.compute * times,
            links: self.links * times,
            overhead: self.overhead * times,
            flops: self.flops * times,
            at_peak: self.at_peak * times,
            bytes: self.bytes * times,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
