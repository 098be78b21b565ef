//! The circuit breaker: after too many failed attempts, the gateway rejects everything for a while.

use std::collections::VecDeque;

use crate::scenario::Breaker;
use crate::units::Time;

pub(super) struct CircuitBreaker {
    settings: Breaker,
    /// Whether each of the last attempts failed, the oldest first.
    recent: VecDeque<bool>,
    failures: u32,
    open_until: Time,
}

impl CircuitBreaker {
    pub(super) fn new(settings: Breaker) -> Self {
        Self { settings, recent: VecDeque::new(), failures: 0, open_until: Time::ZERO }
    }

    pub(super) fn is_open(&self, now: Time) -> bool {
        now < self.open_until
    }

    /// Attempts that end while it is open do not count, so it closes with a clean record.
    pub(super) fn record(&mut self, has_failed: bool, now: Time) {
        if self.is_open(now) {
            return;
        }
        self.recent.push_back(has_failed);
        self.failures += u32::from(has_failed);
        if self.recent.len() > self.settings.attempts as usize && self.recent.pop_front() == Some(true) {
            self.failures -= 1;
        }
        if f64::from(self.failures) >= self.settings.failure_rate.0 * f64::from(self.settings.attempts) {
            self.open_until = now + self.settings.cooldown;
            self.failures = 0;
            self.recent.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Share;

    /// It opens at two failures among four attempts.
    fn after(failures: &[bool]) -> CircuitBreaker {
        let mut breaker = CircuitBreaker::new(Breaker { failure_rate: Share(0.5), attempts: 4, cooldown: Time(10) });
        for &has_failed in failures {
            breaker.record(has_failed, Time(100));
        }
        breaker
    }

    #[test]
    fn only_the_last_attempts_count() {
        assert!(after(&[true, false, false, true]).is_open(Time(100)));
        assert!(!after(&[true, false, false, false, true]).is_open(Time(100)));
    }

    #[test]
    fn it_closes_after_the_cooldown_with_a_clean_record() {
        let mut breaker = after(&[true, true, true]);
        assert!(breaker.is_open(Time(109)));
        breaker.record(true, Time(110));
        assert!(!breaker.is_open(Time(110)));
    }
}
