//! GuideLLM's reports. Its ITL is our TPOT; its own TPOT has had two other meanings, and is not used.

use serde_json::{Value, json};

use super::benchmark::{Benchmark, lengths};
use super::{Metric, enter};

pub(super) fn of_report(report: &Value) -> Vec<Benchmark> {
    report["benchmarks"].as_array().into_iter().flatten().map(of_benchmark).collect()
}

fn of_benchmark(benchmark: &Value) -> Benchmark {
    let metrics = &benchmark["metrics"];
    let strategy = &benchmark.get("config").unwrap_or(&benchmark["args"])["strategy"];
    let totals = benchmark.get("request_totals").unwrap_or(&metrics["request_totals"]);
    let spread = |name: &str| {
        lengths(metrics[name]["successful"]["mean"].as_f64(), metrics[name]["successful"]["std_dev"].as_f64())
    };
    let requests = totals["successful"].as_f64();
    let mut run = Benchmark {
        rate: strategy["rate"].as_f64(),
        arrivals: if strategy["type_"] == "constant" { json!("even") } else { Value::Null },
        concurrency: match strategy["type_"].as_str() {
            Some("synchronous") => Some(1.0),
            Some("concurrent") => strategy["streams"].as_f64(),
            Some("throughput") => strategy["max_concurrency"].as_f64().or(requests),
            _ => None,
        },
        requests,
        input_tokens: spread("prompt_token_count"),
        output_tokens: spread("output_token_count"),
        ..Benchmark::default()
    };
    run.enter_latencies(|latency, statistic| {
        let (name, unit) =
            [("time_to_first_token_ms", 1.0), ("inter_token_latency_ms", 1.0), ("request_latency", 1e3)][latency];
        Some(metrics[name]["successful"].pointer(["/mean", "/median", "/percentiles/p99"][statistic])?.as_f64()? * unit)
    });
    enter(
        &mut run.measured,
        Metric::OutputTokensPerS,
        metrics["output_tokens_per_second"]["successful"]["mean"].as_f64(),
    );
    run.note_failures(totals["errored"].as_f64());
    run
}
