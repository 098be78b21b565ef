//! The metrics of a simulated run and of measured requests, taken in the same way.

use crate::formats::{Latency, Metric, Metrics};
use crate::metrics::{Distribution, Histogram, Summary};
use crate::units::Time;

fn of_distributions(ttft: Option<Distribution>, tpot: Option<Distribution>, e2e: Option<Distribution>) -> Metrics {
    let mut metrics = Metrics::new();
    for (latency, distribution) in [(Latency::Ttft, ttft), (Latency::Tpot, tpot), (Latency::E2e, e2e)] {
        if let Some(Distribution { mean, p50, p99, .. }) = distribution {
            metrics.extend(latency.metrics().into_iter().zip([mean, p50, p99]));
        }
    }
    if let Some(e2e) = e2e {
        metrics.insert(Metric::E2eP90Ms, e2e.p90);
    }
    metrics
}

pub(super) fn of_summary(summary: &Summary) -> Metrics {
    let overall = &summary.overall;
    let mut metrics = of_distributions(overall.ttft_ms, overall.tpot_ms, overall.e2e_ms);
    metrics.insert(Metric::OutputTokensPerS, overall.throughput.output_tokens_per_s);
    metrics
}

/// Latencies of single requests, gathered into our metrics.
#[derive(Default)]
pub(super) struct Latencies([Histogram; 3]);

impl Latencies {
    pub(super) fn add(&mut self, ttft_ms: Option<f64>, e2e_ms: Option<f64>, output_tokens: f64) {
        let tpot =
            ttft_ms.zip(e2e_ms).filter(|_| output_tokens > 1.0).map(|(ttft, e2e)| (e2e - ttft) / (output_tokens - 1.0));
        for (histogram, value) in self.0.iter_mut().zip([ttft_ms, tpot, e2e_ms]) {
            value.into_iter().for_each(|value| histogram.add(Time::from_ms(value), 1));
        }
    }

    pub(super) fn metrics(&self) -> Metrics {
        let [ttft, tpot, e2e] = self.0.each_ref().map(Histogram::distribution);
        let mut metrics = of_distributions(ttft, tpot, e2e);
        metrics.retain(|_, value| *value > 0.0);
        metrics
    }
}
