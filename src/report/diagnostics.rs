//! Warnings, assumptions and the reasons for refusals, in words. JSON holds the same sentences.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::deployment::Assumption;
use crate::metrics::{LinkKind, Refusal, TailPercentile, Warning};
use crate::units::{figure, percent};

fn count(amount: impl Into<u64>) -> String {
    figure(amount.into() as f64)
}

impl Display for Warning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overloaded => f.write_str(
                "Overloaded: requests arrive faster than they are served, so latencies depend on how long that lasts.",
            ),
            Self::Saturated { mean_wait } => {
                write!(f, "Saturated: requests wait {mean_wait} on average before they are served.")
            }
            Self::Unserved { reason, requests, offered, max_context } => {
                let verb = if reason.is_rejection() { "were rejected" } else { "failed" };
                let limit = max_context.map(|limit| format!(" ({} tokens)", count(limit))).unwrap_or_default();
                write!(f, "{} of {} requests {verb}: {reason}{limit}.", count(*requests), count(*offered))
            }
            Self::SessionsCutShort { sessions } => write!(
                f,
                "{} sessions ended early, at a request that was not served; their later turns were never sent.",
                count(*sessions)
            ),
            Self::TraceRowsRejected { reasons, first_line } => {
                let rows = count(reasons.values().sum::<u64>());
                let reasons: Vec<_> =
                    reasons.iter().map(|(reason, &rows)| format!("{reason} ({})", count(rows))).collect();
                write!(f, "Trace rows rejected: {rows}, the first on line {first_line}: {}.", reasons.join("; "))
            }
            Self::TraceColumnsUnused { columns } => write!(
                f,
                "Trace columns ignored: `{}`. Only arrival times, lengths in tokens and prefix ids are replayed.",
                columns.join("`, `")
            ),
            Self::TraceBlockSizeInferred { tokens } => {
                write!(f, "Each of the trace's hash_ids is taken as {} tokens, as its lengths show.", count(*tokens))
            }
            Self::TraceIdsDoNotFit { rows } => write!(
                f,
                "{} trace rows have too many or too few hash_ids for their length, so only the start of each prompt is \
                 matched; `block_size` in a row states the tokens to an id.",
                count(*rows)
            ),
            Self::TraceMayBeInSeconds { rate } => write!(
                f,
                "The trace's `timestamp` is taken as milliseconds, as Mooncake has it, which gives {rate}; if it is in \
                 seconds, rename it `arrival_s`."
            ),
            Self::TraceTimesRounded { resolution } => write!(
                f,
                "The trace's times are rounded to {resolution}, so its requests arrive in bursts; export finer times, \
                 or give `rate` and `arrivals: poisson`."
            ),
            Self::OutputsClipped { outputs } => {
                write!(f, "{} outputs were cut short by max_output_tokens.", count(*outputs))
            }
            Self::TraceTooShort { rows, asked } => {
                write!(f, "The trace has {} requests, not the {} asked for.", count(*rows), count(*asked))
            }
            Self::Preemptions { pool, preemptions, share } => write!(
                f,
                "{pool}: KV room ran out, and {} preemptions ({} of requests) recomputed their context.",
                count(*preemptions),
                percent(share.0)
            ),
            Self::NoMemoryForKv { pool } => write!(
                f,
                "{pool}: the devices have no room for the stated kv_tokens, so this deployment cannot be built."
            ),
            Self::ContextAboveModelLimit { pool, model_limit } => {
                write!(f, "{pool}: max_context is above the model's own limit of {}.", count(*model_limit))
            }
            Self::FailureAfterEnd { pool, at } => write!(f, "{pool}: the run ended before the failure at {at}."),
            Self::ForeignCalibration { pool, models, hardware } => {
                let (models, hardware) = (models.join(", "), hardware.join(", "));
                write!(f, "{pool}: the calibration was fitted for {models} on {hardware}, and may not carry over.")
            }
            Self::MeasuredWhole => {
                f.write_str("The run is too short to leave out its ramp and drain, so it is measured whole.")
            }
            Self::TooFewSamples { lowest, samples } => {
                let percentiles_rest = match lowest {
                    TailPercentile::P90 => "p90, p95 and p99 rest",
                    TailPercentile::P95 => "p95 and p99 rest",
                    TailPercentile::P99 => "p99 rests",
                };
                write!(f, "{percentiles_rest} on too few samples: {} requests are measured.", count(*samples))
            }
            Self::Stored(sentence) => f.write_str(sentence),
        }
    }
}

impl Display for Assumption {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::ChosenLayout { pool, parallel } => {
                write!(f, "{pool}: {parallel} is the smallest layout with useful KV room; set `parallel` to choose.")
            }
            Self::WeightOnlyMath { pool, hardware, weights } => {
                write!(f, "{pool}: {weights} weights run at the 16-bit peak on {hardware}.")
            }
            Self::BorrowedEfficiency { pool, hardware, architecture, bandwidth, compute, region_per_layer } => {
                let (bandwidth, compute) = (percent(bandwidth.0), percent(compute.0));
                let regions = if *region_per_layer { ", each layer on its own region of the device" } else { "" };
                write!(f, "{pool}: {hardware} is taken to run as `{architecture}` does: ")?;
                write!(f, "{bandwidth} of its bandwidth and {compute} of its FLOP/s{regions}.")
            }
            Self::SpeculationYield { pool, method, drafts, tokens_per_step, is_stated } => {
                let tokens = figure(*tokens_per_step);
                let acceptance = if *is_stated {
                    "the stated acceptance"
                } else {
                    "the method's default acceptance, which varies with the task"
                };
                write!(f, "{pool}: {method} drafts {drafts} and yields {tokens} tokens a step, at {acceptance}.")
            }
            Self::NeedsContextLimit { pool, kv_tokens, model_limit } => write!(
                f,
                "{pool}: the KV pool holds {} tokens, so the engine needs a context limit below the model's {}.",
                count(*kv_tokens),
                count(*model_limit)
            ),
            Self::SynthesisedModel { note: sentence } | Self::Stored(sentence) => f.write_str(sentence),
        }
    }
}

/// Its name in JSON.
impl Display for Refusal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Its name in JSON.
impl Display for LinkKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_diagnostic_reads_back_from_json_as_its_sentence() {
        let warning = Warning::Unserved { reason: Refusal::TimedOut, requests: 3, offered: 2000, max_context: None };
        let sentence = "3 of 2,000 requests failed: timed out.";
        assert_eq!(json!(warning), sentence);
        assert_eq!(json!(serde_json::from_value::<Warning>(json!(sentence)).unwrap()), sentence);
        assert_eq!(serde_json::from_value::<Assumption>(json!(sentence)).unwrap().to_string(), sentence);
    }
}
