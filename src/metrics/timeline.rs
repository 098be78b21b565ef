//! Samples of the cluster's state at even intervals, in bounded memory.

use serde::Serialize;

use super::span::Span;
use crate::units::Time;

/// At this many instants, every other one is dropped and the interval doubles.
const CAPACITY: usize = 300;

/// One pool at one instant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// Since the start of the run.
    pub time_s: f64,
    /// Requests waiting to be admitted.
    pub waiting: u32,
    /// Requests that were admitted and have not ended.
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
    pools: Vec<Vec<Sample>>,
}

impl Timeline {
    pub(crate) fn new(pools: usize, expected: Time) -> Self {
        Self {
            interval: Time(expected.0 / CAPACITY as u64 * 3 / 2).max(Time(1_000_000)),
            pools: vec![Vec::new(); pools],
        }
    }

    /// Adds a sample of each pool, and returns when the next are due.
    pub(crate) fn add(&mut self, samples: impl Iterator<Item = Sample>) -> Time {
        for (pool, sample) in self.pools.iter_mut().zip(samples) {
            pool.push(sample);
        }
        if self.pools[0].len() == CAPACITY {
            self.interval += self.interval;
            for pool in &mut self.pools {
                *pool = pool.iter().step_by(2).copied().collect();
            }
        }
        Time(self.interval.0.saturating_mul(self.pools[0].len() as u64))
    }

    pub(crate) fn into_samples(self) -> Vec<Vec<Sample>> {
        self.pools
    }
}

/// One pool's samples from the start of a span to just before its end.
pub(super) fn within(samples: &[Sample], span: Span) -> &[Sample] {
    let position = |at: Time| samples.partition_point(|sample| sample.time_s < at.secs());
    &samples[position(span.from)..position(span.to)]
}
