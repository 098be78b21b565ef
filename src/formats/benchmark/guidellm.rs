//! GuideLLM's reports. Its ITL is our TPOT; its own TPOT has had two other meanings, and is not used.

use serde::Deserialize;
use serde_json::Value;

use super::lenient::{has_key, is_set, list, or_default, typed};
use super::run::{ArrivalPattern, BenchmarkRun, Lengths, SavedFigures, SavedLatency, Span, TimeLimit, failures};
use crate::formats::doubt::Doubt;

/// Two spans of time within this share of each other are the same one.
const SAME_SPAN: f64 = 0.001;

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
    /// In seconds.
    duration: Option<f64>,
    warmup_duration: Value,
    cooldown_duration: Value,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Config {
    strategy: Strategy,
    // The older layout's places of the warm-up and the cool-down.
    warmup_number: Value,
    warmup_duration: Value,
    cooldown_number: Value,
    cooldown_duration: Value,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Strategy {
    #[serde(rename = "type_")]
    kind: Option<StrategyKind>,
    rate: Option<f64>,
    streams: Option<f64>,
    max_concurrency: Option<f64>,
    rampup_duration: Value,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StrategyKind {
    Synchronous,
    Concurrent,
    Throughput,
    Constant,
    Poisson,
    #[serde(untagged)]
    Other(String),
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Totals {
    successful: Option<f64>,
    errored: Option<f64>,
    /// Those in flight when the time was up.
    incomplete: Option<f64>,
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
    has_key(documents, "benchmarks").then(|| benchmarks.map(|benchmark| run(&benchmark)).collect())
}

impl Benchmark {
    fn config(&self) -> &Config {
        self.config.as_ref().unwrap_or(&self.args)
    }

    fn totals(&self) -> &Totals {
        self.request_totals.as_ref().unwrap_or(&self.metrics.request_totals)
    }

    fn cut_off(&self) -> Option<f64> {
        self.totals().incomplete.filter(|&requests| requests > 0.0)
    }

    /// The span that its throughput was taken over stands in for a duration that is not saved.
    fn time_limit(&self) -> Option<TimeLimit> {
        self.cut_off()?;
        let span_s = self.throughput_span_s();
        let seconds = self.duration.or(span_s)?;
        let to_limit = span_s.is_some_and(|span_s| (span_s / seconds - 1.0).abs() < SAME_SPAN);
        Some(TimeLimit { seconds, span: if to_limit { Span::ToLimit } else { Span::ToLastAnswer } })
    }

    fn throughput_span_s(&self) -> Option<f64> {
        let tokens = self.totals().successful? * self.metrics.output_token_count.successful.mean?;
        Some(tokens / self.metrics.output_tokens_per_second.successful.mean?).filter(|seconds| seconds.is_normal())
    }

    fn is_trimmed(&self) -> bool {
        let Config { warmup_number, warmup_duration, cooldown_number, cooldown_duration, .. } = self.config();
        let older = [warmup_number, warmup_duration, cooldown_number, cooldown_duration];
        is_set(&self.warmup_duration) || is_set(&self.cooldown_duration) || older.into_iter().any(is_set)
    }
}

fn run(benchmark: &Benchmark) -> BenchmarkRun {
    let (strategy, metrics, totals) = (&benchmark.config().strategy, &benchmark.metrics, benchmark.totals());
    let time_limit = benchmark.time_limit();
    let mut doubts: Vec<Doubt> = failures(totals.errored).into_iter().collect();
    if benchmark.cut_off().is_some() && time_limit.is_none() {
        doubts.push(Doubt::NotSimulated { setting: "incomplete" });
    }
    let concurrency = match strategy.kind {
        Some(StrategyKind::Synchronous) => Some(1.0),
        Some(StrategyKind::Concurrent) => strategy.streams,
        Some(StrategyKind::Throughput) if strategy.max_concurrency.is_none() => {
            doubts.extend(benchmark.cut_off().map(|_| Doubt::ClosedLoopAssumed));
            benchmark.cut_off().or(totals.successful)
        }
        _ => strategy.max_concurrency,
    };
    BenchmarkRun {
        rate: strategy.rate,
        arrivals: (strategy.kind == Some(StrategyKind::Constant)).then_some(ArrivalPattern::Even),
        concurrency,
        requests: totals.successful.map(|successful| successful + benchmark.cut_off().unwrap_or(0.0)),
        time_limit,
        is_trimmed: benchmark.is_trimmed(),
        unrepeatable: match &strategy.kind {
            Some(StrategyKind::Other(kind)) => Some(format!("strategy: {kind}")),
            _ => is_set(&strategy.rampup_duration).then(|| "rampup_duration".to_owned()),
        },
        input_tokens: metrics.prompt_token_count.lengths(),
        output_tokens: metrics.output_token_count.lengths(),
        saved: SavedFigures {
            ttft: metrics.time_to_first_token_ms.latency(),
            tpot: metrics.inter_token_latency_ms.latency(),
            e2e: metrics.request_latency.latency().times(1e3),
            output_tokens_per_s: metrics.output_tokens_per_second.successful.mean,
        },
        doubts,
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
