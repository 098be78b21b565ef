//! AIPerf's `profile_export.jsonl`: one request per line, and no record of the load.

use serde::Deserialize;
use serde_json::Value;

use super::aiperf::milliseconds_in;
use super::lenient::{has_key, or_default, typed};
use super::run::{BenchmarkRun, Lengths, SavedFigures, failures};
use crate::formats::doubt::Doubt;
use crate::formats::timing::RequestTiming;

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Request {
    metadata: Metadata,
    metrics: Figures,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Metadata {
    benchmark_phase: Option<Phase>,
    request_start_ns: Option<u64>,
    request_end_ns: Option<u64>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Warmup,
    Profiling,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Figures {
    input_sequence_length: Length,
    output_sequence_length: Length,
    time_to_first_token: Span,
    request_latency: Span,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Length {
    /// 0 if it is missing.
    value: u64,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Span {
    value: Option<f64>,
    unit: Option<String>,
}

impl Span {
    fn milliseconds(&self) -> Option<f64> {
        Some(self.value? * milliseconds_in(self.unit.as_deref())?)
    }
}

/// A request's end or start. At one instant, ends sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    nanoseconds: u64,
    is_start: bool,
}

pub(super) fn read(documents: &[Value]) -> Option<Vec<BenchmarkRun>> {
    let is_export = has_key(documents, "metadata") && has_key(documents, "metrics");
    is_export.then(|| vec![run(documents.iter().map(typed))])
}

fn run(requests: impl Iterator<Item = Request>) -> BenchmarkRun {
    let (mut inputs, mut outputs, mut timings, mut edges) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut failed = 0.0;
    for Request { metadata, metrics } in requests {
        if metadata.benchmark_phase == Some(Phase::Warmup) {
            continue;
        }
        let (input, output) = (metrics.input_sequence_length.value, metrics.output_sequence_length.value);
        if input == 0 || output == 0 {
            failed += 1.0;
            continue;
        }
        inputs.push(input as f64);
        outputs.push(output as f64);
        timings.push(RequestTiming {
            ttft_ms: metrics.time_to_first_token.milliseconds(),
            e2e_ms: metrics.request_latency.milliseconds(),
            output_tokens: output as f64,
        });
        edges.extend(metadata.request_start_ns.map(|nanoseconds| Edge { nanoseconds, is_start: true }));
        edges.extend(metadata.request_end_ns.map(|nanoseconds| Edge { nanoseconds, is_start: false }));
    }
    edges.sort_unstable();
    let seconds =
        edges.first().zip(edges.last()).map(|(first, last)| (last.nanoseconds - first.nanoseconds) as f64 / 1e9);
    let output_tokens_per_s = seconds.map(|seconds| outputs.iter().sum::<f64>() / seconds);
    BenchmarkRun {
        concurrency: most_in_flight(&edges).map(f64::from),
        requests: Some(inputs.len() as f64),
        input_tokens: Some(Lengths::Each(inputs)),
        output_tokens: Some(Lengths::Each(outputs)),
        saved: SavedFigures { output_tokens_per_s, ..SavedFigures::default() },
        timings,
        doubts: [Some(Doubt::ClosedLoopAssumed), failures(Some(failed))].into_iter().flatten().collect(),
        ..BenchmarkRun::default()
    }
}

fn most_in_flight(sorted: &[Edge]) -> Option<i32> {
    let (mut in_flight, mut most) = (0, None);
    for edge in sorted {
        in_flight += if edge.is_start { 1 } else { -1 };
        most = most.max(Some(in_flight));
    }
    most
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn request(phase: &str, start_s: u64, end_s: u64, output: u64) -> Value {
        json!({
            "metadata": {"benchmark_phase": phase, "request_start_ns": start_s * 1_000_000_000, "request_end_ns": end_s * 1_000_000_000},
            "metrics": {"input_sequence_length": {"value": 5}, "output_sequence_length": {"value": output}},
        })
    }

    #[test]
    fn the_load_is_the_most_requests_in_flight_after_the_warm_up() {
        let overlapping =
            [request("profiling", 0, 2, 10), request("profiling", 1, 3, 10), request("profiling", 2, 4, 20)];
        let left_out = [request("warmup", 0, 9, 10), request("profiling", 0, 9, 0)];
        let run = read(&[&overlapping[..], &left_out].concat()).unwrap().remove(0);
        assert_eq!((run.concurrency, run.requests, run.saved.output_tokens_per_s), (Some(2.0), Some(3.0), Some(10.0)));
        assert_eq!(run.doubts, [Doubt::ClosedLoopAssumed, Doubt::FailedRequests { count: 1.0 }]);
    }
}
