//! A stretch of simulated time, such as the measured part of a run.

use crate::units::Time;

/// While a run goes on, either end is [`Time::NEVER`] until it is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub from: Time,
    pub to: Time,
}

impl Span {
    pub(crate) const NOT_BEGUN: Self = Self::starting_at(Time::NEVER);

    pub(crate) const fn starting_at(from: Time) -> Self {
        Self { from, to: Time::NEVER }
    }

    /// It has begun, and has not ended.
    pub(crate) fn is_open(self) -> bool {
        self.from != Time::NEVER && self.to == Time::NEVER
    }

    /// The same span, with `end` as its end if it has none.
    pub(super) fn or_until(self, end: Time) -> Self {
        if self.to == Time::NEVER { Self { to: end, ..self } } else { self }
    }

    pub(super) fn length(self) -> Time {
        self.to - self.from
    }

    /// The share of the time from `start` to `end` that lies inside.
    #[inline]
    pub(crate) fn share(self, start: Time, end: Time) -> f64 {
        if start >= self.from && end <= self.to {
            return 1.0;
        }
        (end.min(self.to) - start.max(self.from)).secs() / (end - start).max(Time::TICK).secs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_across_an_end_counts_in_proportion() {
        let span = Span { from: Time::from_secs(10.0), to: Time::from_secs(20.0) };
        let share = |(start, end)| span.share(Time::from_secs(start), Time::from_secs(end));
        let work = [(0.0, 5.0), (7.0, 11.0), (12.0, 12.0), (19.0, 21.0), (0.0, 40.0)];
        assert_eq!(work.map(share), [0.0, 0.25, 1.0, 0.5, 0.25]);
        assert_eq!(Span::NOT_BEGUN.share(Time::ZERO, Time::SECOND), 0.0);
    }
}
