//! AIPerf's exports. Its "inter token latency" is our TPOT, and its output sequence length includes reasoning.

use std::path::Path;

use serde_json::{Value, json};

use super::benchmark::{Benchmark, lengths};
use super::{Metric, enter};
use crate::accuracy::statistics::Latencies;
use crate::error::Result;
use crate::formats::Doubt;
use crate::input::table::Table;
use crate::units::Time;

/// A figure of a metric in milliseconds, from whatever unit it states.
fn milliseconds(metric: &Value, key: &str) -> Option<f64> {
    let unit: Time = format!("1 {}", metric["unit"].as_str().unwrap_or("ms")).parse().ok()?;
    Some(metric[key].as_f64()? * unit.ms())
}

/// `profile_export_aiperf.json`, in its early layout or its current one.
pub(super) fn of_export(export: &Value) -> Benchmark {
    let (metrics, load) = (export.get("records").unwrap_or(export), &export["input_config"]["loadgen"]);
    let mean = |name: &str| metrics[name]["avg"].as_f64();
    let spread = |name: &str| lengths(mean(name), metrics[name]["std"].as_f64());
    let pattern = load["arrival_pattern"].as_str().or(load["request_rate_mode"].as_str());
    let mut run = Benchmark {
        rate: load["request_rate"].as_f64(),
        arrivals: match (pattern, load["arrival_smoothness"].as_f64()) {
            (Some("constant"), _) => json!("even"),
            (Some("gamma"), Some(shape)) => json!({"gamma": {"burstiness": shape}}),
            _ => Value::Null,
        },
        concurrency: load["concurrency"].as_f64(),
        requests: mean("request_count").map(|count| count + mean("error_request_count").unwrap_or(0.0)),
        input_tokens: spread("input_sequence_length"),
        output_tokens: spread("output_sequence_length"),
        ..Benchmark::default()
    };
    run.enter_latencies(|latency, statistic| {
        let names: [&[&str]; 3] = [&["time_to_first_token", "ttft"], &["inter_token_latency"], &["request_latency"]];
        names[latency].iter().find_map(|name| milliseconds(&metrics[name], ["avg", "p50", "p99"][statistic]))
    });
    enter(&mut run.measured, Metric::OutputTokensPerS, mean("output_token_throughput"));
    run.note_failures(mean("error_request_count"));
    run
}

/// `profile_export_aiperf.csv`: the same metrics under their titles, without the load.
pub(super) fn of_table(mut table: Table, path: &Path) -> Result<Benchmark> {
    let mut export = json!({});
    let title = table.column(&["metric"])?.unwrap_or(0);
    while table.advance()? {
        let title = table.cell(title).to_lowercase();
        let (name, unit) = title.split_once(" (").unwrap_or((&title, "ms"));
        let mut metric = json!({"unit": unit.trim_end_matches(')')});
        for key in ["avg", "p50", "p99", "std"] {
            metric[key] =
                json!(table.column(&[key])?.map(|column| table.notation.real(&table.cell(column))).transpose()?);
        }
        export[name.replace(' ', "_")] = metric;
    }
    Ok(Benchmark { id: path.display().to_string(), ..of_export(&export) })
}

/// `profile_export.jsonl`: one request per line. The concurrency is the most that were in flight.
pub(super) fn of_records(records: &[Value]) -> Benchmark {
    let (mut latencies, mut edges, mut failed) = (Latencies::default(), Vec::new(), 0.0);
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for record in records.iter().filter(|record| record["metadata"]["benchmark_phase"] != "warmup") {
        let (metrics, metadata) = (&record["metrics"], &record["metadata"]);
        let length = |name: &str| metrics[name]["value"].as_u64().filter(|&tokens| tokens > 0);
        let Some((input, output)) = length("input_sequence_length").zip(length("output_sequence_length")) else {
            failed += 1.0;
            continue;
        };
        let [ttft, e2e] = ["time_to_first_token", "request_latency"].map(|name| milliseconds(&metrics[name], "value"));
        latencies.add(ttft, e2e, output as f64);
        inputs.push(input);
        outputs.push(output);
        edges.extend(
            [("request_start_ns", 1), ("request_end_ns", -1)]
                .into_iter()
                .filter_map(|(key, change)| Some((metadata[key].as_u64()?, change))),
        );
    }
    edges.sort_unstable();
    let in_flight = edges.iter().scan(0, |count: &mut i32, (_, change)| {
        *count += change;
        Some(*count)
    });
    let mut run = Benchmark {
        concurrency: in_flight.max().map(f64::from),
        requests: Some(inputs.len() as f64),
        measured: latencies.metrics(),
        warnings: vec![Doubt::ClosedLoopAssumed],
        ..Benchmark::default()
    };
    let seconds = edges.first().zip(edges.last()).map(|(first, last)| (last.0 - first.0) as f64 / 1e9);
    enter(
        &mut run.measured,
        Metric::OutputTokensPerS,
        seconds.map(|seconds| outputs.iter().map(|&tokens| tokens as f64).sum::<f64>() / seconds),
    );
    (run.input_tokens, run.output_tokens) = (json!({"empirical": inputs}), json!({"empirical": outputs}));
    run.note_failures(Some(failed));
    run
}
