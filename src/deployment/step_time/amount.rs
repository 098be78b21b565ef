//! The two kinds of number that the step formula is evaluated in.

use std::fmt::Debug;
use std::ops::{Add, Mul};

use crate::cost::Cost;
use crate::units::Seconds;

/// Seconds alone, for the simulation, or seconds by cause, for its explanation.
pub(super) trait Amount: Debug + Copy + Default + Add<Output = Self> + Mul<f64, Output = Self> {
    fn overhead(seconds: Seconds) -> Self;
    fn seconds(self) -> Seconds;
    /// Multiplies the time, and leaves any FLOPs and bytes as they are.
    fn slowed(self, factor: f64) -> Self;

    /// Raised to `seconds` by waiting for the host.
    #[inline]
    fn at_least(self, seconds: Seconds) -> Self {
        self + Self::overhead((seconds - self.seconds()).max(Seconds::ZERO))
    }
}

impl Amount for Seconds {
    #[inline]
    fn overhead(seconds: Seconds) -> Self {
        seconds
    }

    #[inline]
    fn seconds(self) -> Seconds {
        self
    }

    #[inline]
    fn slowed(self, factor: f64) -> Self {
        self * factor
    }
}

impl Amount for Cost {
    fn overhead(seconds: Seconds) -> Self {
        Self::overhead(seconds)
    }

    fn seconds(self) -> Seconds {
        Self::seconds(&self)
    }

    fn slowed(self, factor: f64) -> Self {
        Self::slowed(self, factor)
    }
}

/// A step of a replica.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step<T> {
    pub duration: T,
    /// How much later than the step's end its last prompt token leaves the pipeline.
    pub lag: Seconds,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_the_host_counts_as_overhead() {
        let device = Cost { compute: Seconds(3.0), ..Cost::default() };
        assert_eq!(device.at_least(Seconds(5.0)), Cost { overhead: Seconds(2.0), ..device });
        assert_eq!(device.at_least(Seconds(2.0)), device);
    }
}
