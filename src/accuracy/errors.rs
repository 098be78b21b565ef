//! How far off a group of points is.

use indexmap::IndexMap;
use serde::Serialize;
use statrs::statistics::{Data, OrderStatistics};
use strum::IntoEnumIterator;

use super::compare::Compared;
use crate::formats::Metric;

/// The errors of one metric over some points, as shares.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// Points with both a measured and a predicted figure.
    pub points: usize,
    /// Median absolute error.
    pub median: f64,
    /// The 90th percentile of the absolute error.
    pub p90: f64,
    /// Median signed error; negative if the predictions are too low.
    pub bias: f64,
}

impl Spread {
    fn of(signed: Vec<f64>) -> Option<Self> {
        if signed.is_empty() {
            return None;
        }
        let mut sizes = Data::new(signed.iter().map(|error| error.abs()).collect::<Vec<_>>());
        let (points, median, p90) = (signed.len(), sizes.median(), sizes.percentile(90));
        Some(Self { points, median, p90, bias: Data::new(signed).median() })
    }
}

/// The errors of a group of points.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Errors {
    /// Points in the group, the skipped ones included.
    pub points: usize,
    /// Those that were not simulated.
    pub skipped: usize,
    /// For each metric that some point has.
    pub errors: IndexMap<Metric, Spread>,
}

impl Errors {
    pub(super) fn of<'a>(points: impl IntoIterator<Item = &'a Compared>) -> Self {
        let points: Vec<&Compared> = points.into_iter().collect();
        let spread = |metric| Spread::of(points.iter().filter_map(|point| point.error.get(&metric).copied()).collect());
        Self {
            points: points.len(),
            skipped: points.iter().filter(|point| point.skipped.is_some()).count(),
            errors: Metric::iter().filter_map(|metric| Some((metric, spread(metric)?))).collect(),
        }
    }

    /// The errors of the first of these metrics that was measured.
    pub(super) fn first(&self, metrics: &[Metric]) -> Option<&Spread> {
        metrics.iter().find_map(|metric| self.errors.get(metric))
    }

    /// The median absolute error of the first of these metrics that was measured.
    pub fn typical(&self, metrics: &[Metric]) -> Option<f64> {
        self.first(metrics).map(|spread| spread.median)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_signs_and_the_bias_keeps_them() {
        let spread = Spread::of(vec![-0.5, -0.125, 0.25]).unwrap();
        assert_eq!((spread.points, spread.median, spread.bias), (3, 0.25, -0.125));
        assert!(Spread::of(Vec::new()).is_none());
    }
}
