//! The result of one run, as it is written to JSON. `docs/metrics.md` defines each field.

use enum_map::EnumMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::group::{Curves, Group, PromptClass};
use super::histogram::Distribution;
use super::outcome::Phase;
use super::pool::PoolSummary;
use super::stability::Stability;
use super::transfer::TransferSummary;
use super::warning::Warning;
use crate::deployment::Assumption;
use crate::formats::trace::TraceInfo;
use crate::profile::Estimate;
use crate::scenario::{Measure, Source};

/// Money and energy. A figure is absent if some pool's price or power is not known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Costs {
    pub usd_per_hour: Option<f64>,
    pub usd_per_million_output_tokens: Option<f64>,
    pub kilowatts: Option<f64>,
    pub kwh_per_million_output_tokens: Option<f64>,
    /// Device-hours paid for in the measured part of the run.
    pub device_hours: f64,
    /// Some price is our assumption.
    pub price_is_estimate: bool,
}

/// The part of the run that the results cover.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Measured {
    pub mode: Measure,
    pub from_s: f64,
    pub to_s: f64,
    /// The length of the whole run.
    pub duration_s: f64,
}

/// What the semantic cache did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CacheSummary {
    /// Requests that skipped inference.
    pub hits: u64,
    /// Those of them that got a wrong answer.
    pub wrong_hits: u64,
    /// What the hits would have cost, at the cost per request of the misses.
    pub usd_saved_per_hour: Option<f64>,
    /// Requests that the cache answered.
    pub hit: Group,
    /// All others, refused ones included.
    pub miss: Group,
}

/// The requests sent in one window of time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct WindowSummary {
    pub from_s: f64,
    pub to_s: f64,
    /// Mean replicas taking requests, over all pools.
    pub replicas: Option<f64>,
    #[serde(flatten)]
    pub results: Group,
}

/// How far results of this class have been from measurements. It does not include sampling noise.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trust {
    /// Such as `hopper, dense, colocated`, or what keeps it out of every measured class.
    pub class: String,
    /// Measured points of that class; none if it is unvalidated.
    pub points: usize,
    /// Median absolute error of TPOT, as a share.
    pub tpot_error: Option<f64>,
    /// The same for TTFT.
    pub ttft_error: Option<f64>,
    /// The share by which a time is taken to be uncertain when designs are compared or sized.
    pub margin: f64,
    /// Which speeds rest on an estimate. Prices are flagged in [`Costs`].
    pub estimates: Vec<Estimate>,
}

/// A mean over replications, with its 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

/// Sampling noise, from the same scenario on several seeds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Noise {
    /// How many seeds, the scenario's own included.
    pub runs: u32,
    /// Those on which the SLO was met.
    pub slo_met: Option<u32>,
    /// By the dotted path of a figure.
    pub intervals: IndexMap<String, Interval>,
}

/// The verdict of longer runs on fresh seeds, which are made when a run's own is in doubt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LongRuns {
    /// Whether the load holds in the long run.
    pub holds: bool,
    /// How many runs it took to tell.
    pub seeds: u32,
    /// The length of one of them.
    pub requests: u64,
    /// Why it does not hold, in words, since a stored sweep is read back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// Everything that one run found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of this document's format.
    pub format: u32,
    /// The scenario's name.
    pub name: String,
    /// The results of all requests, whose fields stand at the top level in JSON.
    #[serde(flatten)]
    pub overall: Group,
    /// Every gap between two arrivals of tokens.
    pub itl_ms: Option<Distribution>,
    /// For charts, beside which they are saved as CSV.
    #[serde(skip)]
    pub curves: Curves,
    /// Whether the cluster keeps up.
    pub load: Stability,
    /// Among several pools, those whose own queue grows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overloaded_pools: Vec<String>,
    /// Absent unless this run left in doubt whether the SLO holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_runs: Option<LongRuns>,
    /// Devices in all pools; with autoscaling, the most.
    pub devices: u32,
    /// Of all pools together.
    pub cost: Costs,
    /// The part of the run that is measured.
    pub measured: Measured,
    /// Mean time by phase. The phases add up to the mean end-to-end latency.
    pub breakdown_ms: EnumMap<Phase, f64>,
    /// One class for each doubling of prompt length that occurred.
    pub ttft_by_prompt: Vec<PromptClass>,
    /// By name, in the scenario's order.
    pub pools: IndexMap<String, PoolSummary>,
    /// Absent unless prefill and decode are disaggregated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_transfer: Option<TransferSummary>,
    /// Absent unless the gateway has a semantic cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semantic_cache: Option<CacheSummary>,
    /// By name; empty unless the scenario has `tenants`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub tenants: IndexMap<String, Group>,
    /// Results over time, if the scenario states a `window` or changes as it runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<WindowSummary>,
    /// The traces that were read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traces: Vec<TraceInfo>,
    /// The model's error for this class of deployment.
    pub trust: Trust,
    /// Absent unless the scenario ran on several seeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise: Option<Noise>,
    /// What was chosen or assumed where the scenario was silent.
    pub assumptions: Vec<Assumption>,
    /// Reasons to doubt or to look closer.
    pub warnings: Vec<Warning>,
    /// The whole scenario, which gives these numbers anywhere.
    pub scenario: Source,
}

impl Summary {
    /// Whether the load is carried: the cluster keeps up, and any SLO is met. Long runs overrule this one.
    pub fn holds(&self) -> bool {
        let own = self.load == Stability::Stable && self.overall.slo.as_ref().is_none_or(|slo| slo.met);
        self.long_runs.as_ref().map_or(own, |long_runs| long_runs.holds)
    }
}
