//! The rate limit of a tenant or of a hosted API.

use crate::units::{Rate, Time};

/// A nanosecond of grace keeps arrivals at exactly the limit from failing by rounding.
const GRACE: Time = Time(1000);

/// It lets one second's worth through at once, and at least one request.
#[derive(Debug, Clone, Copy)]
pub(super) struct TokenBucket {
    interval: Time,
    /// When it would be full again.
    full_at: Time,
}

impl TokenBucket {
    pub(super) fn new(rate: Rate) -> Self {
        Self { interval: Time::from_secs(1.0 / rate.0), full_at: Time::ZERO }
    }

    /// Takes a token if there is one. A request that is refused costs nothing.
    pub(super) fn take(&mut self, now: Time) -> bool {
        let full_at = self.full_at.max(now) + self.interval;
        let is_allowed = full_at - now <= Time::SECOND.max(self.interval) + GRACE;
        if is_allowed {
            self.full_at = full_at;
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_one_second_passes_and_then_the_rate() {
        let mut bucket = TokenBucket::new(Rate(4.0));
        let mut passed_at = |seconds: f64| (0..100).filter(|_| bucket.take(Time::from_secs(seconds))).count();
        assert_eq!([0.0, 0.2, 0.5, 60.0].map(&mut passed_at), [4, 0, 2, 4]);
    }
}
