//! What any benchmark client's result says of one run.

use serde::Deserialize;

use super::server::Server;
use crate::formats::doubt::Doubt;
use crate::formats::metric::{Latency, Metric, Metrics, comparable};
use crate::formats::timing::RequestTiming;

/// Lengths that vary by less than this share of their mean count as fixed.
const LEAST_CV: f64 = 0.02;

/// One run. What its file does not record is absent, and counts are as the file gives them, unchecked.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct BenchmarkRun {
    /// Requests per second, unless they were sent as fast as allowed.
    pub rate: Option<f64>,
    /// It takes the place of `rate`.
    pub ramp: Option<Ramp>,
    /// Absent for Poisson arrivals.
    pub arrivals: Option<ArrivalPattern>,
    /// The cap on requests in flight.
    pub concurrency: Option<f64>,
    /// Requests that were sent.
    pub requests: Option<f64>,
    /// It takes the place of `requests`.
    pub time_limit: Option<TimeLimit>,
    /// The figures leave out a warm-up or a cool-down under the same load.
    pub is_trimmed: bool,
    /// A setting that shaped the load in a way that no scenario can repeat.
    pub unrepeatable: Option<String>,
    pub input_tokens: Option<Lengths>,
    pub output_tokens: Option<Lengths>,
    pub prefixes: Option<Prefixes>,
    pub server: Server,
    pub saved: SavedFigures,
    /// Single requests, if the latencies are to be taken from them in place of the saved ones.
    pub timings: Vec<RequestTiming>,
    pub doubts: Vec<Doubt>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ArrivalPattern {
    Even,
    Gamma { burstiness: f64 },
}

/// A rate that goes from `first` to `last` requests per second, by the share of the requests that have been sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Ramp {
    pub growth: Growth,
    pub first: f64,
    pub last: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Growth {
    Linear,
    Exponential,
}

impl Ramp {
    pub(crate) fn rate_at(self, progress: f64) -> f64 {
        match self.growth {
            Growth::Linear => self.first + (self.last - self.first) * progress,
            Growth::Exponential => self.first * (self.last / self.first).powf(progress),
        }
    }
}

/// The client sent for this long, and left the requests that had not ended by then out of its figures.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct TimeLimit {
    pub seconds: f64,
    pub span: Span,
}

/// The time that a client takes its throughput over.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Span {
    ToLimit,
    ToLastAnswer,
}

/// Each prompt starts with one of `groups` texts of so many `tokens`, which are part of its length.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Prefixes {
    pub tokens: f64,
    pub groups: f64,
}

/// What is known of the lengths of prompts or of outputs, in tokens.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Lengths {
    Fixed(f64),
    Uniform {
        shortest: f64,
        longest: f64,
    },
    /// `cv` is the standard deviation over the mean.
    Spread {
        mean: f64,
        cv: f64,
    },
    /// Each request's own.
    Each(Vec<f64>),
}

impl Lengths {
    /// Lengths with this mean, and this standard deviation if it is known.
    pub(super) fn with_mean(mean: Option<f64>, deviation: Option<f64>) -> Option<Self> {
        let mean = mean.filter(|mean| mean.is_finite() && *mean >= 1.0)?;
        Some(match deviation {
            Some(deviation) if deviation > LEAST_CV * mean => Self::Spread { mean: mean.round(), cv: deviation / mean },
            _ => Self::Fixed(mean.round()),
        })
    }
}

/// The statistics of one latency, in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct SavedLatency {
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p99: Option<f64>,
}

impl SavedLatency {
    /// These figures, with those of `other` for any that are absent.
    pub(super) fn or(self, other: Self) -> Self {
        Self { mean: self.mean.or(other.mean), p50: self.p50.or(other.p50), p99: self.p99.or(other.p99) }
    }

    pub(super) fn times(self, factor: f64) -> Self {
        let scaled = |figure: Option<f64>| Some(figure? * factor);
        Self { mean: scaled(self.mean), p50: scaled(self.p50), p99: scaled(self.p99) }
    }
}

/// The client's own statistics, by our definitions whatever it calls them.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct SavedFigures {
    pub ttft: SavedLatency,
    pub tpot: SavedLatency,
    pub e2e: SavedLatency,
    pub output_tokens_per_s: Option<f64>,
}

impl SavedFigures {
    pub(crate) fn metrics(&self) -> Metrics {
        let mut figures = vec![(Metric::OutputTokensPerS, self.output_tokens_per_s)];
        for (latency, saved) in [(Latency::Ttft, self.ttft), (Latency::Tpot, self.tpot), (Latency::E2e, self.e2e)] {
            figures.extend(latency.metrics().into_iter().zip([saved.mean, saved.p50, saved.p99]));
        }
        comparable(figures)
    }
}

/// The doubt that failed requests raise, if there were any.
pub(super) fn failures(failed: Option<f64>) -> Option<Doubt> {
    failed.filter(|&count| count > 0.0).map(|count| Doubt::FailedRequests { count })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_that_hardly_vary_are_fixed() {
        assert_eq!(Lengths::with_mean(Some(99.6), Some(1.0)), Some(Lengths::Fixed(100.0)));
        assert_eq!(Lengths::with_mean(Some(100.0), Some(25.0)), Some(Lengths::Spread { mean: 100.0, cv: 0.25 }));
        assert_eq!(Lengths::with_mean(Some(0.0), None), None);
    }
}
