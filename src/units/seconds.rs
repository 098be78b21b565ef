//! Time as a real number, for formulas and estimates.

use std::ops;

use derive_more::{Add, Div, Mul, Sub, Sum};

/// A span that scales and divides freely. The simulation's clock counts whole picoseconds instead.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Add, Sub, Mul, Div, Sum)]
pub struct Seconds(pub f64);

impl Seconds {
    pub(crate) const ZERO: Self = Self(0.0);

    #[inline]
    pub(crate) fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline]
    pub(crate) fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

impl ops::Div for Seconds {
    type Output = f64;
    #[inline]
    fn div(self, other: Self) -> f64 {
        self.0 / other.0
    }
}
