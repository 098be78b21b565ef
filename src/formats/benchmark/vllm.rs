//! Results of `vllm bench serve`, and of `sglang.bench_serving`, which grew from it. Their TPOT is ours; their ITL is not.

use std::ops::Range;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::lenient::{Entry, has_key, is_set, list, or_default, typed};
use super::run::{ArrivalPattern, BenchmarkRun, Lengths, Prefixes, Ramp, SavedFigures, SavedLatency, failures};
use super::server::Server;
use crate::formats::doubt::Doubt;
use crate::formats::timing::RequestTiming;

/// The spread assumed for lengths of real text, of which only the mean is saved.
const DATASET_CV: f64 = 1.0;
/// The mean lengths of vLLM's samples of ShareGPT. Published runs have 214 to 233 tokens in, and 200 to 221 out.
const SHAREGPT_INPUT: Range<f64> = 205.0..240.0;
const SHAREGPT_OUTPUT: Range<f64> = 190.0..230.0;

#[serde_with::apply(
    Option<f64> => #[serde(deserialize_with = "number_or_its_text")],
    Vec => #[serde(deserialize_with = "list")],
)]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Saved {
    request_rate: RequestRate,
    burstiness: Burstiness,
    ramp_up_strategy: Value,
    ramp_up_start_rps: Option<f64>,
    ramp_up_end_rps: Option<f64>,
    max_concurrency: Option<f64>,
    num_prompts: Option<f64>,
    completed: Option<f64>,
    failed: Option<f64>,

    #[serde(deserialize_with = "or_default")]
    dataset_name: Option<String>,
    random_input_len: Option<f64>,
    random_output_len: Option<f64>,
    random_range_ratio: Option<f64>,
    random_prefix_len: Option<f64>,
    // SGLang's data set `generated-shared-prefix`.
    gsp_system_prompt_len: Option<f64>,
    gsp_num_groups: Option<f64>,
    gsp_range_ratio: Option<f64>,
    gsp_num_turns: Option<f64>,
    gsp_ordered: Value,
    total_input_vision_tokens: Value,
    total_input_tokens: Option<f64>,
    total_output_tokens: Option<f64>,

    output_throughput: Option<f64>,
    mean_ttft_ms: Option<f64>,
    median_ttft_ms: Option<f64>,
    p99_ttft_ms: Option<f64>,
    mean_tpot_ms: Option<f64>,
    median_tpot_ms: Option<f64>,
    p99_tpot_ms: Option<f64>,
    mean_e2el_ms: Option<f64>,
    median_e2el_ms: Option<f64>,
    p99_e2el_ms: Option<f64>,
    // SGLang's names for the last three.
    mean_e2e_latency_ms: Option<f64>,
    median_e2e_latency_ms: Option<f64>,
    p99_e2e_latency_ms: Option<f64>,

    // With `--save-detailed`, one entry for each request. Times are in seconds.
    input_lens: Vec<Option<f64>>,
    output_lens: Vec<Option<f64>>,
    ttfts: Vec<Option<f64>>,
    itls: Vec<Option<Vec<Entry<Option<f64>>>>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
struct Burstiness(Option<ArrivalPattern>);

impl From<Value> for Burstiness {
    /// Infinity, which reads as null, asks for equal gaps.
    fn from(saved: Value) -> Self {
        Self(match number(&saved) {
            None if saved.is_null() => Some(ArrivalPattern::Even),
            Some(f64::INFINITY) => Some(ArrivalPattern::Even),
            None | Some(1.0) => None,
            Some(burstiness) => Some(ArrivalPattern::Gamma { burstiness }),
        })
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
enum RequestRate {
    #[default]
    Unknown,
    Unlimited,
    PerSecond(f64),
    /// SGLang sent each request at its time in a trace.
    OfTrace,
}

impl From<Value> for RequestRate {
    /// vLLM saves an unlimited rate as "inf", and SGLang as Infinity, which reads as null.
    fn from(saved: Value) -> Self {
        match number(&saved) {
            Some(rate) if rate > 0.0 && rate.is_finite() => Self::PerSecond(rate),
            None if saved == "trace" => Self::OfTrace,
            None if !saved.is_null() => Self::Unknown,
            _ => Self::Unlimited,
        }
    }
}

fn number(saved: &Value) -> Option<f64> {
    saved.as_f64().or_else(|| saved.as_str()?.parse().ok())
}

/// Values that come from `--metadata` are saved as text.
fn number_or_its_text<'a, D: Deserializer<'a>>(saved: D) -> Result<Option<f64>, D::Error> {
    Ok(number(&Value::deserialize(saved)?))
}

pub(super) fn read(documents: &[Value]) -> Option<Vec<BenchmarkRun>> {
    let run = |document| BenchmarkRun { server: Server::of_result(document), ..typed::<Saved>(document).run() };
    has_key(documents, "completed").then(|| documents.iter().map(run).collect())
}

impl Saved {
    fn run(&self) -> BenchmarkRun {
        let sent = self.num_prompts.or(self.completed);
        let ramp = self.ramp();
        let (rate, concurrency) = match self.request_rate {
            _ if ramp.is_some() => (None, self.max_concurrency),
            RequestRate::PerSecond(rate) => (Some(rate), self.max_concurrency),
            // With no cap either, every request is sent at once.
            RequestRate::Unlimited => (None, self.max_concurrency.or(sent)),
            RequestRate::Unknown | RequestRate::OfTrace => (None, self.max_concurrency),
        };
        let mut run = BenchmarkRun {
            rate,
            ramp,
            arrivals: self.burstiness.0,
            concurrency,
            requests: sent,
            input_tokens: self.lengths(self.total_input_tokens, self.random_input_len),
            output_tokens: self.lengths(self.total_output_tokens, self.random_output_len),
            prefixes: self.prefixes(),
            unrepeatable: self.unrepeatable().map(str::to_owned),
            doubts: self.data_set_doubts(),
            saved: self.figures(),
            ..BenchmarkRun::default()
        };
        let missing = sent.zip(self.completed).map(|(sent, completed)| sent - completed);
        run.doubts.extend(failures(self.failed.or(missing)));
        self.use_details(&mut run);
        run
    }

    fn ramp(&self) -> Option<Ramp> {
        let rate = |saved: Option<f64>| saved.filter(|&rate| rate > 0.0);
        let growth = typed::<Option<_>>(&self.ramp_up_strategy)?;
        Some(Ramp { growth, first: rate(self.ramp_up_start_rps)?, last: rate(self.ramp_up_end_rps)? })
    }

    fn unrepeatable(&self) -> Option<&'static str> {
        if is_set(&self.ramp_up_strategy) && self.ramp().is_none() {
            Some("ramp_up_strategy")
        } else if matches!(self.request_rate, RequestRate::OfTrace) {
            Some("request_rate: trace")
        } else if self.has_generated_prefixes() && self.gsp_num_turns.is_some_and(|turns| turns > 1.0) {
            Some("gsp_num_turns")
        } else {
            None
        }
    }

    fn prefixes(&self) -> Option<Prefixes> {
        if self.has_generated_prefixes() {
            return Some(Prefixes { tokens: self.gsp_system_prompt_len?, groups: self.gsp_num_groups? });
        }
        self.random_prefix_len.filter(|&tokens| tokens > 0.0).map(|tokens| Prefixes { tokens, groups: 1.0 })
    }

    fn data_set_doubts(&self) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        if !self.has_details() {
            doubts.extend(self.spread_doubt());
        }
        if self.has_generated_prefixes() && self.prefixes().is_none() {
            doubts.push(Doubt::PrefixUnknown);
        }
        if self.has_generated_prefixes() && is_set(&self.gsp_ordered) {
            doubts.push(Doubt::NotSimulated { setting: "gsp_ordered" });
        }
        if is_set(&self.total_input_vision_tokens) {
            doubts.push(Doubt::NotSimulated { setting: "total_input_vision_tokens" });
        }
        doubts
    }

    fn spread_doubt(&self) -> Option<Doubt> {
        if self.looks_like_sharegpt() {
            Some(Doubt::ShareGptAssumed)
        } else if self.is_real_text() {
            Some(Doubt::LengthSpreadAssumed)
        } else {
            self.has_unknown_spread().then_some(Doubt::LengthSpreadUnknown)
        }
    }

    fn looks_like_sharegpt(&self) -> bool {
        let is_within = |total: Option<f64>, means: Range<f64>| {
            total.zip(self.completed).is_some_and(|(total, count)| means.contains(&(total / count)))
        };
        self.dataset_name.is_none()
            && self.has_unknown_spread()
            && is_within(self.total_input_tokens, SHAREGPT_INPUT)
            && is_within(self.total_output_tokens, SHAREGPT_OUTPUT)
    }

    /// vLLM saves nothing of its data set, but a mean that is not whole shows that the lengths varied.
    fn has_unknown_spread(&self) -> bool {
        if self.has_generated_prefixes() {
            return self.gsp_range_ratio.is_some_and(|ratio| ratio < 1.0);
        }
        let varied = |total: Option<f64>| total.zip(self.completed).is_some_and(|(total, count)| total % count > 0.0);
        let is_described = self.dataset_name.is_some() && self.random_range_ratio.is_some();
        !is_described && (varied(self.total_input_tokens) || varied(self.total_output_tokens))
    }

    fn has_generated_prefixes(&self) -> bool {
        self.dataset_name.as_deref() == Some("generated-shared-prefix")
    }

    fn has_details(&self) -> bool {
        !self.input_lens.is_empty() && !self.output_lens.is_empty()
    }

    fn figures(&self) -> SavedFigures {
        let latency = |mean, p50, p99| SavedLatency { mean, p50, p99 };
        let sglang_e2e = latency(self.mean_e2e_latency_ms, self.median_e2e_latency_ms, self.p99_e2e_latency_ms);
        SavedFigures {
            ttft: latency(self.mean_ttft_ms, self.median_ttft_ms, self.p99_ttft_ms),
            tpot: latency(self.mean_tpot_ms, self.median_tpot_ms, self.p99_tpot_ms),
            e2e: latency(self.mean_e2el_ms, self.median_e2el_ms, self.p99_e2el_ms).or(sglang_e2e),
            output_tokens_per_s: self.output_throughput,
        }
    }

    fn is_real_text(&self) -> bool {
        match &self.dataset_name {
            Some(name) => !name.starts_with("random") && !self.has_generated_prefixes(),
            None => self.looks_like_sharegpt(),
        }
    }

    /// The lengths of prompts or of outputs, from their total and the length that was asked for.
    fn lengths(&self, total: Option<f64>, asked: Option<f64>) -> Option<Lengths> {
        let mean = total? / self.completed?;
        match (self.dataset_name.as_deref(), asked, self.random_range_ratio) {
            // SGLang draws from `ratio` times the length up to it, and vLLM within `ratio` times the length on either
            // side of it. Only vLLM saves `num_prompts`, but its early releases drew as SGLang does, so the mean decides.
            // The range is moved to the mean that the run had.
            (Some("random" | "random-ids"), Some(asked), Some(ratio @ ..1.0)) if mean >= 1.0 => {
                let half_below = asked * (1.0 - ratio) / 2.0;
                let is_around = self.num_prompts.is_some() && mean > asked - half_below / 2.0;
                let half = if is_around { asked * ratio } else { half_below }.min(mean - 1.0);
                Some(Lengths::Uniform { shortest: (mean - half).round(), longest: (mean + half).round() })
            }
            _ => Lengths::with_mean(Some(mean), self.is_real_text().then_some(mean * DATASET_CV)),
        }
    }

    /// The details give the lengths one by one, and let empty responses be taken out of the statistics.
    fn use_details(&self, run: &mut BenchmarkRun) {
        if !self.has_details() {
            return;
        }
        let each = |lengths: &[Option<f64>]| lengths.iter().map(|length| length.unwrap_or(1.0).max(1.0)).collect();
        run.input_tokens = Some(Lengths::Each(each(&self.input_lens)));
        run.output_tokens = Some(Lengths::Each(each(&self.output_lens)));
        let responses = self.ttfts.len().min(self.output_lens.len());
        let timings: Vec<RequestTiming> = (0..responses).filter_map(|index| self.timing(index)).collect();
        let empty = responses - timings.len();
        if empty > 0 && run.requests == self.completed {
            run.doubts.push(Doubt::EmptyResponses { empty, completed: self.ttfts.len() });
            run.timings = timings;
        }
    }

    /// One request's latencies, unless its response was empty.
    fn timing(&self, index: usize) -> Option<RequestTiming> {
        let ttft = self.ttfts[index].filter(|&ttft| ttft > 0.0)?;
        let output_tokens = self.output_lens[index].filter(|&tokens| tokens >= 1.0)?;
        let gaps =
            self.itls.get(index).and_then(Option::as_ref).map(|gaps| gaps.iter().filter_map(|gap| gap.0).sum::<f64>());
        Some(RequestTiming { ttft_ms: Some(ttft * 1e3), e2e_ms: gaps.map(|gaps| (ttft + gaps) * 1e3), output_tokens })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(saved: Value) -> BenchmarkRun {
        read(&[saved]).unwrap().remove(0)
    }

    #[test]
    fn a_random_range_is_centred_on_the_mean_that_the_run_had() {
        let run = run(json!({
            "completed": 10, "dataset_name": "random", "random_range_ratio": 0.5, "random_input_len": 400,
            "total_input_tokens": 3100, "total_output_tokens": 200, "server_info": {"max_total_num_tokens": 5000},
        }));
        assert_eq!(run.input_tokens, Some(Lengths::Uniform { shortest: 210.0, longest: 410.0 }));
        assert_eq!((run.output_tokens, run.server.kv_tokens), (Some(Lengths::Fixed(20.0)), Some(5000.0)));
    }

    #[test]
    fn real_text_gets_an_assumed_spread_and_missing_requests_count_as_failed() {
        let run = run(json!({
            "completed": 8, "num_prompts": "10", "dataset_name": "sharegpt", "total_input_tokens": 800, "server_info": null,
        }));
        assert_eq!(run.input_tokens, Some(Lengths::Spread { mean: 100.0, cv: 1.0 }));
        assert_eq!(run.doubts, [Doubt::LengthSpreadAssumed, Doubt::FailedRequests { count: 2.0 }]);
    }

    #[test]
    fn single_requests_replace_the_saved_figures_only_if_some_were_empty() {
        let timings = |last_output: u32| {
            run(json!({"completed": 2, "input_lens": [8, 8], "output_lens": [3, last_output], "ttfts": [0.5, 1], "itls": [[0.25, 0.25], []]}))
                .timings
        };
        assert_eq!(timings(1), []);
        assert_eq!(timings(0), [RequestTiming { ttft_ms: Some(500.0), e2e_ms: Some(1000.0), output_tokens: 3.0 }]);
    }
}
