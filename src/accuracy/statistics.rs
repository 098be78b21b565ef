//! The metrics of a simulated run and of measured requests, taken in the same way.

use crate::formats::timing::RequestTiming;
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
pub(super) struct Latencies {
    ttft: Histogram,
    tpot: Histogram,
    e2e: Histogram,
}

impl Latencies {
    pub(super) fn add(&mut self, request: RequestTiming) {
        let figures =
            [(&mut self.ttft, request.ttft_ms), (&mut self.tpot, request.tpot_ms()), (&mut self.e2e, request.e2e_ms)];
        for (histogram, milliseconds) in figures {
            if let Some(milliseconds) = milliseconds {
                histogram.add(Time::from_ms(milliseconds), 1);
            }
        }
    }

    /// Those that an error can be taken against.
    pub(super) fn metrics(&self) -> Metrics {
        let mut metrics = of_distributions(self.ttft.distribution(), self.tpot.distribution(), self.e2e.distribution());
        metrics.retain(|_, value| *value > 0.0);
        metrics
    }
}

impl FromIterator<RequestTiming> for Latencies {
    fn from_iter<I: IntoIterator<Item = RequestTiming>>(requests: I) -> Self {
        let mut latencies = Self::default();
        for request in requests {
            latencies.add(request);
        }
        latencies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_latency_is_averaged_over_the_requests_that_have_it() {
        let request = |ttft_ms, e2e_ms| RequestTiming { ttft_ms: Some(ttft_ms), e2e_ms, output_tokens: 11.0 };
        let metrics = Latencies::from_iter([request(10.0, Some(60.0)), request(30.0, None)]).metrics();
        let means = [Metric::TtftMeanMs, Metric::TpotMeanMs, Metric::E2eMeanMs].map(|metric| metrics[&metric]);
        assert_eq!(means, [20.0, 5.0, 60.0]);
    }
}
