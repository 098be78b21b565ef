//! Samples of the cluster's state at even intervals, in bounded memory.

use serde::Serialize;

use crate::units::Time;

/// At this many instants, every other one is dropped and the interval doubles.
const CAPACITY: usize = 300;

/// One pool at one instant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Sample {
    /// Since the start of the run.
    pub time_s: f64,
    /// Requests waiting to be admitted.
    pub waiting: u32,
    /// Requests admitted.
    pub running: u32,
    /// Share of the KV pool that requests hold.
    pub kv_use: f64,
    /// Replicas that take requests.
    pub replicas: u32,
}

#[derive(Debug, Clone)]
pub(crate) struct Timeline {
    interval: Time,
    /// The samples of each pool.
    pub pools: Vec<Vec<Sample>>,
}

impl Timeline {
    pub(crate) fn new(pools: usize, expected: Time) -> Self {
        Self {
            interval: Time(expected.0 / CAPACITY as u64 * 3 / 2).max(Time(1_000_000)),
            pools: vec![Vec::new(); pools],
        }
    }

    /// Adds one instant, and returns when the next is due.
    pub(crate) fn add(&mut self, samples: impl Iterator<Item = Sample>) -> Time {
        self.pools.iter_mut().zip(samples).for_each(|(pool, sample)| pool.push(sample));
        if self.pools[0].len() == CAPACITY {
            self.interval += self.interval;
            self.pools.iter_mut().for_each(|pool| *pool = pool.iter().step_by(2).copied().collect());
        }
        Time(self.interval.0.saturating_mul(self.pools[0].len() as u64))
    }
}
