//! The results of a group of requests: all of them, or those of one tenant, pool or window.

use enum_map::Enum;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::histogram::Distribution;
use super::outcome::Refusal;

/// Requests over the whole run. Each offered one is completed, rejected or failed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Requests {
    pub offered: u64,
    pub completed: u64,
    pub rejected: u64,
    pub failed: u64,
    /// Those that ended in the measured part of the run.
    pub measured: u64,
    /// Attempts after the first.
    pub retries: u64,
    /// Rejected and failed requests by reason. Only the group of all requests has them.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub reasons: IndexMap<Refusal, u64>,
}

impl Requests {
    pub(crate) fn served_share(&self) -> f64 {
        self.completed as f64 / self.offered.max(1) as f64
    }

    pub(crate) fn commonest_refusal(&self) -> Option<Refusal> {
        self.reasons.iter().max_by_key(|(_, requests)| **requests).map(|(reason, _)| *reason)
    }
}

/// Tokens of completed requests over the whole run. Output includes reasoning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// Completed work per second of the measured part of the run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Throughput {
    pub requests_per_s: f64,
    pub output_tokens_per_s: f64,
    pub input_tokens_per_s: f64,
}

/// A way to miss an SLO: over the limit of that name in [`Slo`](crate::scenario::Slo), or by getting no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Enum, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SloMiss {
    Ttft,
    Ttfat,
    Tpot,
    Itl,
    E2e,
    /// It is counted over sessions, and the others over requests.
    Session,
    NotServed,
}

/// How requests did against the SLO.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SloSummary {
    /// Attainment reaches the percentile.
    pub met: bool,
    /// Share of offered requests that met every limit.
    pub attainment: f64,
    /// Such requests per second.
    pub goodput_per_s: f64,
    /// The percentage of requests that has to meet every limit.
    pub percentile: f64,
    /// The share that missed in each way. Shares of zero are left out.
    pub missed: IndexMap<SloMiss, f64>,
}

impl SloSummary {
    /// The way in which the most requests missed.
    pub fn worst(&self) -> Option<SloMiss> {
        self.missed.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(&miss, _)| miss)
    }
}

/// The results of a group of requests. A distribution is absent if nothing was measured for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// How they ended, over the whole run.
    pub requests: Requests,
    /// Of those that completed, over the whole run.
    pub tokens: Tokens,
    /// Time to first token.
    pub ttft_ms: Option<Distribution>,
    /// Time to first answer token.
    pub ttfat_ms: Option<Distribution>,
    /// Each request's mean time per output token after the first.
    pub tpot_ms: Option<Distribution>,
    /// From the first attempt to the last token.
    pub e2e_ms: Option<Distribution>,
    /// A whole session or task, with its pauses.
    pub session_ms: Option<Distribution>,
    /// The reciprocal of TPOT.
    pub tokens_per_s_per_user: Option<Distribution>,
    /// A request that crosses an end of the measured part counts in proportion.
    pub throughput: Throughput,
    /// Absent without an SLO.
    pub slo: Option<SloSummary>,
}

/// TTFT of the prompts in a range of lengths.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct PromptClass {
    pub from_tokens: u64,
    pub to_tokens: u64,
    pub requests: u64,
    pub ttft_ms: Distribution,
}

/// Cumulative distributions of TTFT, TPOT, ITL and end-to-end latency: milliseconds, and the share within them.
pub type Curves = [Vec<(f64, f64)>; 4];
