//! The simulation's clock.

use std::ops::{Add, AddAssign, Sub};

use super::seconds::Seconds;
use super::text::{END, Quantity, written_with_units};

/// An instant or a span in whole picoseconds, so that sums do not depend on how they are grouped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

#[allow(missing_docs, reason = "the names of units say it all")]
impl Time {
    pub const ZERO: Self = Self(0);
    /// One picosecond, the least that a step takes.
    pub const TICK: Self = Self(1);
    pub const MILLISECOND: Self = Self(1_000_000_000);
    pub const SECOND: Self = Self(1_000 * Self::MILLISECOND.0);
    pub const DAY: Self = Self(86_400 * Self::SECOND.0);
    /// No run is longer, so that no instant overflows.
    pub const LIMIT: Self = Self(200 * Self::DAY.0);
    /// Later than every event.
    pub const NEVER: Self = Self(u64::MAX);

    /// The nearest time; negative values give zero, and huge ones [`Time::NEVER`].
    pub fn from_secs(seconds: f64) -> Self {
        Self((seconds * 1e12 + 0.5) as u64)
    }

    pub fn from_ms(milliseconds: f64) -> Self {
        Self::from_secs(milliseconds / 1e3)
    }

    pub fn secs(self) -> f64 {
        self.0 as f64 / 1e12
    }

    #[inline]
    pub(crate) fn seconds(self) -> Seconds {
        Seconds(self.secs())
    }

    pub fn ms(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

/// Rounds as [`Time::from_secs`] does.
impl From<Seconds> for Time {
    #[inline]
    fn from(seconds: Seconds) -> Self {
        Self::from_secs(seconds.0)
    }
}

impl Quantity for Time {
    fn value(self) -> f64 {
        self.secs()
    }
    fn from_value(value: f64) -> Self {
        Self::from_secs(value)
    }
}

written_with_units!(
    Time,
    "500 ms",
    up to Time::LIMIT.secs(),
    &[
        ("days", 86400.0),
        ("h", 3600.0),
        ("min", 60.0),
        ("s", 1.0),
        ("ms", 1e-3),
        ("us", 1e-6),
        ("ns", 1e-9),
        END,
        ("µs", 1e-6),
        ("μs", 1e-6),
        ("sec", 1.0),
        ("seconds", 1.0),
        ("minutes", 60.0),
        ("hour", 3600.0),
        ("hours", 3600.0),
        ("d", 86400.0),
        ("day", 86400.0)
    ]
);

impl Add for Time {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_its_unit() {
        assert_eq!("1e3 ms".parse(), Ok(Time::SECOND));
        assert_eq!(Time::from_ms(1400.0).to_string(), "1.4 s");
        assert!("200".parse::<Time>().unwrap_err().to_string().contains("needs a unit"));
        assert!("0,5 s".parse::<Time>().unwrap_err().to_string().contains("comma"));
    }
}
