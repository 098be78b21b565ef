//! Draws from a scenario's distributions.

use rand::RngExt;
use rand_distr::LogNormal;

use crate::random::{Generator, lognormal};
use crate::scenario::{Distribution, Shape, Workload};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) enum Sampler {
    Fixed(f64),
    Uniform(f64, f64),
    Lognormal {
        unclipped: LogNormal<f64>,
        min: f64,
        max: f64,
    },
    /// Values, each with the weight up to and including it.
    Empirical(Vec<(f64, f64)>),
}

impl Sampler {
    /// An absent distribution gives zero.
    pub(crate) fn new<T>(distribution: Option<&Distribution<T>>) -> Self {
        match distribution.map_or(&Shape::Fixed(0.0), |distribution| &distribution.shape) {
            &Shape::Fixed(value) => Self::Fixed(value),
            &Shape::Uniform(low, high) => Self::Uniform(low, high),
            &Shape::Lognormal { mean, cv, min, max } => Self::Lognormal { unclipped: lognormal(mean, cv), min, max },
            Shape::Empirical(entries) => {
                let mut total = 0.0;
                Self::Empirical(
                    entries
                        .iter()
                        .map(|&(value, weight)| {
                            total += weight;
                            (value, total)
                        })
                        .collect(),
                )
            }
        }
    }

    #[inline]
    pub(crate) fn real(&self, rng: &mut Generator) -> f64 {
        match *self {
            Self::Fixed(value) => value,
            Self::Uniform(low, high) => low + (high - low) * rng.random::<f64>(),
            Self::Lognormal { unclipped, min, max } => rng.sample(unclipped).clamp(min, max),
            Self::Empirical(ref entries) => {
                let mark = rng.random::<f64>() * entries[entries.len() - 1].1;
                entries[entries.partition_point(|&(_, below)| below <= mark).min(entries.len() - 1)].0
            }
        }
    }

    /// A whole number, up to the limit on tokens.
    #[inline]
    pub(crate) fn count(&self, rng: &mut Generator) -> u32 {
        match *self {
            Self::Uniform(low, high) => rng.random_range(low as u32..=high as u32),
            _ => ((self.real(rng) + 0.5) as u32).min(Workload::TOKEN_LIMIT),
        }
    }

    pub(crate) fn time(&self, rng: &mut Generator) -> Time {
        Time::from_secs(self.real(rng))
    }
}
