//! What a benchmark client's result file says of one run, and the scenario that repeats that run.

use std::path::Path;

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Measurement, Metrics, aiperf, enter, guidellm, vllm};
use crate::cluster::{Options, simulate_resolved};
use crate::context::Context;
use crate::deployment::ResolvedScenario;
use crate::error::{At, Result, bail, ensure};
use crate::formats::{Doubt, Latency};
use crate::input::document::{merge, number, parse_json};
use crate::input::read_text;
use crate::scenario::Source;
use crate::units::Bytes;

const FILE_LIMIT: Bytes = Bytes(512e6);

#[derive(Debug, Default)]
pub(super) struct Benchmark {
    pub id: String,
    /// Requests per second, unless they were sent as fast as allowed.
    pub rate: Option<f64>,
    /// The arrival process, as a scenario writes it.
    pub arrivals: Value,
    pub concurrency: Option<f64>,
    pub requests: Option<f64>,
    /// As a scenario writes them.
    pub input_tokens: Value,
    pub output_tokens: Value,
    /// The KV pool that the server reported.
    pub kv_tokens: Option<f64>,
    pub measured: Metrics,
    pub warnings: Vec<Doubt>,
}

/// Lengths with this mean, and this standard deviation if it is known.
pub(super) fn lengths(mean: Option<f64>, deviation: Option<f64>) -> Value {
    match (mean.filter(|mean| mean.is_finite() && *mean >= 1.0), deviation) {
        (Some(mean), Some(deviation)) if deviation > 0.02 * mean => {
            json!({"lognormal": {"mean": number(mean.round()), "cv": deviation / mean}})
        }
        (mean, _) => mean.map_or(Value::Null, |mean| number(mean.round())),
    }
}

impl Benchmark {
    /// Enters the mean, median and p99 of TTFT, TPOT and end-to-end latency, by their positions in those lists.
    pub(super) fn enter_latencies(&mut self, figure: impl Fn(usize, usize) -> Option<f64>) {
        for (latency, metrics) in Latency::iter().map(Latency::metrics).enumerate() {
            for (statistic, metric) in metrics.into_iter().enumerate() {
                enter(&mut self.measured, metric, figure(latency, statistic));
            }
        }
    }

    pub(super) fn note_failures(&mut self, failed: Option<f64>) {
        if let Some(failed) = failed.filter(|&failed| failed > 0.0) {
            self.warnings.push(Doubt::FailedRequests { count: failed });
        }
    }

    /// The run on a set-up. The file gives the load and the lengths, and the scenario whatever it lacks.
    pub(super) fn on(mut self, setup: &Source, context: &Context<'_>) -> Result<Measurement> {
        ensure!(!self.measured.is_empty(), "it holds no latency or throughput that can be compared");
        let mut workload = setup.get("workload").cloned().filter(Value::is_object).unwrap_or(json!({}));
        let stated = json!({"input_tokens": self.input_tokens, "output_tokens": self.output_tokens, "requests": self.requests.map(number)});
        for (key, value) in stated.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            workload[key] = value.clone();
        }
        merge(&mut workload, &json!({"measure": "all", "trace": null, "duration": null, "reasoning_tokens": null}));
        let mut source = setup.alone().with("workload", workload)?.with("name", self.id.clone())?;
        if let (Some(tokens), Some(pools)) =
            (self.kv_tokens, setup.get("pools").and_then(Value::as_object).filter(|pools| pools.len() == 1))
        {
            for key in
                pools.keys().map(|name| format!("pools.{name}.engine.kv_tokens")).filter(|key| setup.get(key).is_none())
            {
                source.set(&key, number(tokens))?;
            }
        }
        let loaded = |rate: Option<f64>, concurrency: Option<f64>| {
            let arrivals = if rate.is_some() { self.arrivals.clone() } else { Value::Null };
            let source = source
                .with("workload.rate", rate.map(|rate| format!("{rate}/s")))?
                .with("workload.arrivals", arrivals)?;
            source.with("workload.concurrency", concurrency.map(number))
        };
        let source = match (self.rate, self.concurrency) {
            (None, None) => {
                let has_load = source.get("workload.rate").or(source.get("workload.concurrency")).is_some();
                ensure!(
                    has_load,
                    "it does not record its load; give `workload.concurrency` or `workload.rate` in the scenario"
                );
                self.warnings.push(Doubt::LoadFromScenario);
                source.clone()
            }
            // A rate under a cap on concurrency is an open loop, unless the cap holds it back.
            (Some(rate), Some(cap)) if self.requests.is_none_or(|requests| cap < requests) => {
                let closed = loaded(None, Some(cap))?;
                let resolved = closed.resolve().and_then(|scenario| ResolvedScenario::new(scenario, context));
                let run =
                    resolved.and_then(|resolved| simulate_resolved(&resolved, Options::default(), &mut (), context));
                if run.is_ok_and(|run| run.summary.overall.throughput.requests_per_s < rate) {
                    closed
                } else {
                    loaded(Some(rate), None)?
                }
            }
            (Some(rate), _) => loaded(Some(rate), None)?,
            (None, concurrency) => loaded(None, concurrency)?,
        };
        source.resolve().at("with the scenario")?;
        Ok(Measurement {
            id: self.id,
            source: Ok(source),
            flags_known: true,
            measured: self.measured,
            warnings: self.warnings,
        })
    }
}

/// The runs in a file that is one JSON document, or one per line.
pub(super) fn read(path: &Path) -> Result<Vec<Benchmark>> {
    let text = read_text(path, FILE_LIMIT)?;
    let lines = || text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let documents: Vec<Value> = if lines().all(|(line, _)| line.starts_with('{')) {
        lines()
            .map(|(line, number)| parse_json(line).at(format_args!("{}: line {number}", path.display())))
            .collect::<Result<_>>()?
    } else {
        vec![parse_json(&text).at(path.display())?]
    };
    let Some(first) = documents.first() else { bail!("{}: it is empty", path.display()) };
    let has = |key: &str| first.get(key).is_some();
    let mut runs = if has("benchmarks") {
        documents.iter().flat_map(guidellm::of_report).collect()
    } else if has("metadata") && has("metrics") {
        vec![aiperf::of_records(&documents)]
    } else if has("records") || has("request_latency") {
        documents.iter().map(aiperf::of_export).collect()
    } else if has("completed") {
        documents.iter().map(vllm::of_result).collect::<Vec<_>>()
    } else {
        bail!("{}: this is not a result of vllm bench serve, sglang.bench_serving, AIPerf or GuideLLM", path.display())
    };
    let several = runs.len() > 1;
    for (run, number) in runs.iter_mut().zip(1..) {
        run.id = if several { format!("{}#{number}", path.display()) } else { path.display().to_string() };
    }
    Ok(runs)
}
