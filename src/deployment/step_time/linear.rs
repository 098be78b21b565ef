//! The time of a decode step in whole picoseconds, so that many steps can be summed in closed form.

use crate::units::Seconds;

/// A linear function of the batch's context sums.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LinearStepTime {
    /// Device time with no context.
    pub base: u64,
    /// Per [`LinearStepTime::SUBTOKENS`]th of a token of context.
    pub slope: u64,
    /// The same, for capped context.
    pub capped_slope: u64,
    /// The device time is raised to this, when the host runs beside it.
    pub least: u64,
    /// The engine's time while the device waits, which is added last.
    pub serial: u64,
}

impl LinearStepTime {
    /// Context is counted in these parts of a token, so that speculation can advance it at a fixed-point rate.
    pub(crate) const SUBTOKENS: i64 = 16;

    /// Rounded up, so that context is never read faster than the device can.
    #[inline]
    pub(super) fn slope_of(per_token: Seconds) -> u64 {
        (per_token.0 * (1e12 / Self::SUBTOKENS as f64) + 0.999) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slope_is_rounded_up_to_whole_picoseconds() {
        assert_eq!([0.0, 1e-12, 32e-12, 33e-12].map(|time| LinearStepTime::slope_of(Seconds(time))), [0, 1, 2, 3]);
    }
}
