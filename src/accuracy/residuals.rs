//! Which of a point's figures a fit uses, and how far a prediction is from them.

#![cfg_attr(not(feature = "internals"), allow(unreachable_pub, reason = "`internals` exports it"))]

use crate::formats::{Latency, Metric, Metrics};

/// TTFT scatters this many times as widely as the other figures.
const TTFT_NOISE: f64 = 2.5;
/// The residual of a figure that was not predicted: a factor of e.
const FAR_OFF: f64 = 1.0;

/// A measured figure that a fit uses.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Target {
    metric: Metric,
    measured: f64,
    /// How widely it scatters, as a multiple of how widely TPOT does.
    pub noise: f64,
}

impl Target {
    /// One figure each for TPOT and TTFT. The end-to-end percentiles join them if each request was recorded, and
    /// otherwise end-to-end latency or throughput stands in for a missing TPOT.
    pub fn all(measured: &Metrics) -> Vec<Self> {
        let first = |metrics: &[Metric], noise: f64| {
            metrics.iter().find_map(|&metric| Some(Self { metric, measured: *measured.get(&metric)?, noise }))
        };
        let tpot = first(&Latency::Tpot.averages(), 1.0);
        let mut targets = vec![tpot, first(&Latency::Ttft.averages(), TTFT_NOISE)];
        if measured.contains_key(&Metric::E2eP90Ms) {
            targets.extend([Metric::E2eP50Ms, Metric::E2eP90Ms, Metric::E2eP99Ms].map(|metric| first(&[metric], 1.0)));
        } else if tpot.is_none() {
            targets.push(first(&[Metric::E2eMeanMs, Metric::E2eP50Ms, Metric::OutputTokensPerS], 1.0));
        }
        targets.into_iter().flatten().collect()
    }

    /// The logarithm of predicted over measured. A point that could not run counts as far off.
    pub fn residual(self, predicted: Option<&Metrics>) -> f64 {
        match predicted.and_then(|predicted| predicted.get(&self.metric)) {
            Some(predicted) => (predicted.max(1e-9) / self.measured).ln(),
            None => FAR_OFF,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(measured: &[Metric]) -> Vec<Metric> {
        let measured = measured.iter().map(|&metric| (metric, 1.0)).collect();
        Target::all(&measured).iter().map(|target| target.metric).collect()
    }

    #[test]
    fn throughput_counts_only_where_tpot_is_missing() {
        use Metric::{OutputTokensPerS, TpotMeanMs, TpotP50Ms, TtftP50Ms};
        assert_eq!(chosen(&[TtftP50Ms, TpotMeanMs, TpotP50Ms, OutputTokensPerS]), [TpotMeanMs, TtftP50Ms]);
        assert_eq!(chosen(&[TtftP50Ms, OutputTokensPerS]), [TtftP50Ms, OutputTokensPerS]);
    }

    #[test]
    fn a_lone_p90_is_fitted_without_the_other_percentiles() {
        assert_eq!(chosen(&[Metric::E2eP90Ms]), [Metric::E2eP90Ms]);
    }

    #[test]
    fn twice_and_half_the_measurement_are_equally_far_off() {
        let target = Target { metric: Metric::TpotMeanMs, measured: 10.0, noise: 1.0 };
        let residual = |predicted| target.residual(Some(&Metrics::from([(Metric::TpotMeanMs, predicted)])));
        assert_eq!([residual(20.0), residual(5.0)], [std::f64::consts::LN_2, -std::f64::consts::LN_2]);
    }
}
