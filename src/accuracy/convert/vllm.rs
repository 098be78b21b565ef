//! Results of `vllm bench serve`, and of `sglang.bench_serving`, which grew from it. Their TPOT is ours; their ITL is not.

use serde_json::{Value, json};

use super::benchmark::{Benchmark, lengths};
use super::{Metric, enter};
use crate::accuracy::statistics::Latencies;
use crate::formats::Doubt;
use crate::input::document::number;

/// The spread assumed for lengths of real text, of which only the mean is saved.
const DATASET_CV: f64 = 1.0;

pub(super) fn of_result(result: &Value) -> Benchmark {
    let figure = |key: &str| result[key].as_f64().or_else(|| result[key].as_str()?.parse().ok());
    let (completed, stated) = (figure("completed"), figure("request_rate"));
    let rate = stated.filter(|&rate| rate > 0.0 && rate.is_finite());
    // vLLM saves an unlimited rate as "inf", and SGLang as Infinity, which reads as null.
    let unlimited = rate.is_none() && (stated.is_some() || result.get("request_rate").is_some_and(Value::is_null));
    let sent = figure("num_prompts").or(completed);
    let mut run = Benchmark {
        rate,
        arrivals: json!(
            figure("burstiness").filter(|&shape| shape != 1.0).map(|shape| json!({"gamma": {"burstiness": shape}}))
        ),
        // With an unlimited rate and no cap, every request is sent at once.
        concurrency: figure("max_concurrency").or(sent.filter(|_| unlimited)),
        requests: sent,
        kv_tokens: result["server_info"]["max_total_num_tokens"].as_f64(),
        ..Benchmark::default()
    };
    let of = |side: &str| {
        let mean = figure(&format!("total_{side}_tokens")).zip(completed).map(|(total, completed)| total / completed);
        match (
            result["dataset_name"].as_str(),
            figure(&format!("random_{side}_len")),
            figure("random_range_ratio"),
            mean,
        ) {
            // SGLang draws from `ratio` times the length up to it. The range is moved to the mean that the run really had.
            (Some("random" | "random-ids"), Some(longest), Some(ratio @ ..1.0), Some(mean @ 1.0..)) => {
                let half = (longest * (1.0 - ratio) / 2.0).min(mean - 1.0);
                json!({"uniform": [number((mean - half).round()), number((mean + half).round())]})
            }
            (Some(name), ..) if !name.starts_with("random") => lengths(mean, mean.map(|mean| mean * DATASET_CV)),
            _ => lengths(mean, None),
        }
    };
    (run.input_tokens, run.output_tokens) = (of("input"), of("output"));
    if result["dataset_name"].as_str().is_some_and(|name| !name.starts_with("random")) {
        run.warnings.push(Doubt::LengthSpreadAssumed);
    }
    run.enter_latencies(|latency, statistic| {
        let names: [&[&str]; 3] = [&["ttft"], &["tpot"], &["e2el", "e2e_latency"]];
        names[latency].iter().find_map(|name| figure(&format!("{}_{name}_ms", ["mean", "median", "p99"][statistic])))
    });
    enter(&mut run.measured, Metric::OutputTokensPerS, figure("output_throughput"));
    run.note_failures(figure("failed").or(sent.zip(completed).map(|(sent, completed)| sent - completed)));
    use_details(result, &mut run);
    run
}

/// With `--save-detailed` the lengths are known one by one, and empty responses can be taken out of the statistics.
fn use_details(result: &Value, run: &mut Benchmark) {
    let list = |key: &str| result[key].as_array().filter(|list| !list.is_empty());
    let (Some(inputs), Some(outputs)) = (list("input_lens"), list("output_lens")) else { return };
    let empirical = |lengths: &[Value]| json!({"empirical": lengths.iter().map(|length| length.as_u64().unwrap_or(1).max(1)).collect::<Vec<_>>()});
    (run.input_tokens, run.output_tokens) = (empirical(inputs), empirical(outputs));
    let Some(ttfts) = list("ttfts") else { return };
    let (mut latencies, mut empty) = (Latencies::default(), 0);
    for (index, (ttft, output)) in ttfts.iter().zip(outputs).enumerate() {
        let gaps = result["itls"][index].as_array().map(|gaps| gaps.iter().filter_map(Value::as_f64).sum::<f64>());
        match (ttft.as_f64(), output.as_f64()) {
            (Some(ttft), Some(output @ 1.0..)) if ttft > 0.0 => {
                latencies.add(Some(ttft * 1e3), gaps.map(|gaps| (ttft + gaps) * 1e3), output)
            }
            _ => empty += 1,
        }
    }
    if empty > 0 && run.requests == result["completed"].as_f64() {
        run.warnings.push(Doubt::EmptyResponses { empty, completed: ttfts.len() });
        run.measured.extend(latencies.metrics());
    }
}
