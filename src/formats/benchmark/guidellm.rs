//! GuideLLM's reports. Its ITL is our TPOT; its own TPOT has had two other meanings, and is not used.

use serde::Deserialize;
use serde_json::Value;

use super::lenient::{has_key, list, or_default, typed};
use super::run::{ArrivalPattern, BenchmarkRun, Lengths, SavedFigures, SavedLatency, failures};

#[derive(Default, Deserialize)]
struct Report {
    #[serde(deserialize_with = "list")]
    benchmarks: Vec<Benchmark>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Benchmark {
    config: Option<Config>,
    /// The older layout's place of `config`.
    args: Config,
    /// The older layout's place of `metrics.request_totals`.
    request_totals: Option<Totals>,
    metrics: Figures,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Config {
    strategy: Strategy,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Strategy {
    #[serde(rename = "type_")]
    kind: Option<StrategyKind>,
    rate: Option<f64>,
    streams: Option<f64>,
    max_concurrency: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StrategyKind {
    Synchronous,
    Concurrent,
    Throughput,
    Constant,
    Poisson,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Totals {
    successful: Option<f64>,
    errored: Option<f64>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Figures {
    request_totals: Totals,
    prompt_token_count: ByStatus,
    output_token_count: ByStatus,
    time_to_first_token_ms: ByStatus,
    inter_token_latency_ms: ByStatus,
    /// In seconds.
    request_latency: ByStatus,
    output_tokens_per_second: ByStatus,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct ByStatus {
    successful: Statistics,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Statistics {
    mean: Option<f64>,
    median: Option<f64>,
    std_dev: Option<f64>,
    percentiles: Percentiles,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Percentiles {
    p99: Option<f64>,
}

impl ByStatus {
    fn lengths(&self) -> Option<Lengths> {
        Lengths::with_mean(self.successful.mean, self.successful.std_dev)
    }

    fn latency(&self) -> SavedLatency {
        SavedLatency { mean: self.successful.mean, p50: self.successful.median, p99: self.successful.percentiles.p99 }
    }
}

pub(super) fn read(documents: &[Value]) -> Option<Vec<BenchmarkRun>> {
    let benchmarks = documents.iter().flat_map(|document| typed::<Report>(document).benchmarks);
    has_key(documents, "benchmarks").then(|| benchmarks.map(run).collect())
}

fn run(benchmark: Benchmark) -> BenchmarkRun {
    let (strategy, metrics) = (benchmark.config.unwrap_or(benchmark.args).strategy, benchmark.metrics);
    let totals = benchmark.request_totals.unwrap_or(metrics.request_totals);
    BenchmarkRun {
        rate: strategy.rate,
        arrivals: (strategy.kind == Some(StrategyKind::Constant)).then_some(ArrivalPattern::Even),
        concurrency: match strategy.kind {
            Some(StrategyKind::Synchronous) => Some(1.0),
            Some(StrategyKind::Concurrent) => strategy.streams,
            Some(StrategyKind::Throughput) => strategy.max_concurrency.or(totals.successful),
            Some(StrategyKind::Constant | StrategyKind::Poisson) | None => None,
        },
        requests: totals.successful,
        input_tokens: metrics.prompt_token_count.lengths(),
        output_tokens: metrics.output_token_count.lengths(),
        saved: SavedFigures {
            ttft: metrics.time_to_first_token_ms.latency(),
            tpot: metrics.inter_token_latency_ms.latency(),
            e2e: metrics.request_latency.latency().times(1e3),
            output_tokens_per_s: metrics.output_tokens_per_second.successful.mean,
        },
        doubts: failures(totals.errored).into_iter().collect(),
        ..BenchmarkRun::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_benchmark_is_a_run_in_either_layout() {
        let latency = json!({"successful": {"median": 2, "percentiles": {"p99": 3}}});
        let runs = read(&[json!({"benchmarks": [
            {"config": {"strategy": {"type_": "constant", "rate": 4}}, "metrics": {"request_latency": latency}},
            {"args": {"strategy": {"type_": "throughput"}}, "request_totals": {"successful": 30}},
        ]})])
        .unwrap();
        assert_eq!((runs[0].rate, runs[0].arrivals), (Some(4.0), Some(ArrivalPattern::Even)));
        assert_eq!(runs[0].saved.e2e, SavedLatency { mean: None, p50: Some(2000.0), p99: Some(3000.0) });
        assert_eq!((runs[1].rate, runs[1].concurrency), (None, Some(30.0)));
    }
}
