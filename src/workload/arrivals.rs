//! When an open loop's requests arrive.

use rand::RngExt;
use rand_distr::{Exp1, Gamma};

use crate::random::{Generator, Stream};
use crate::scenario::{Arrivals, Workload};
use crate::units::Time;

/// A daily curve is taken as level within each slice of this length.
const SLICE: Time = Time(60 * Time::SECOND.0);

/// Arrival times at a rate that may change over time.
pub(super) struct Clock<'a> {
    workload: &'a Workload,
    rng: Generator,
    now: Time,
    /// The load as a multiple of `rate`, and when it next changes.
    level: (f64, Time),
}

impl<'a> Clock<'a> {
    pub(super) fn new(workload: &'a Workload, seed: u64) -> Self {
        Self { workload, rng: Stream::Arrivals.of(seed), now: Time::ZERO, level: (0.0, Time::ZERO) }
    }

    /// A gap of the arrival process at the plain rate.
    pub(super) fn gap(&mut self, rate: f64) -> Time {
        let in_means = match self.workload.arrivals.unwrap_or(Arrivals::Poisson) {
            Arrivals::Poisson => self.rng.sample(Exp1),
            Arrivals::Even => 1.0,
            Arrivals::Gamma { burstiness } => self
                .rng
                .sample(Gamma::new(burstiness, 1.0 / burstiness).expect("burstiness was checked to be positive")),
        };
        Time::from_secs(in_means / rate)
    }

    fn level_from(&self, at: Time) -> (f64, Time) {
        let schedule = &self.workload.schedule;
        let next = schedule.partition_point(|stage| stage.at <= at);
        let load = next.checked_sub(1).map_or(1.0, |current| schedule[current].load);
        let until = schedule.get(next).map_or(Time::NEVER, |stage| stage.at);
        match self.workload.daily {
            Some(daily) if load > 0.0 => {
                let start = Time(at.0 - at.0 % SLICE.0);
                (load * daily.level(start + Time(SLICE.0 / 2)), until.min(start + SLICE))
            }
            _ => (load, until),
        }
    }

    /// Moves on by a gap at the plain rate, which passes faster while the load is higher. `None` if load never resumes.
    pub(super) fn advance(&mut self, gap: Time) -> Option<Time> {
        if !self.workload.is_shaped() {
            self.now += gap;
            return Some(self.now);
        }
        let mut left = gap.secs();
        while self.now <= Time::LIMIT {
            if self.now >= self.level.1 {
                self.level = self.level_from(self.now);
            }
            let (load, until) = self.level;
            let available = (until - self.now).secs() * load;
            if load > 0.0 && left <= available {
                self.now += Time::from_secs(left / load);
                return Some(self.now);
            }
            (left, self.now) = (left - available, until);
        }
        (self.level.0 > 0.0).then_some(self.now)
    }
}
