//! The result of one run, as it is written to JSON. `docs/metrics.md` defines each field.

use enum_map::EnumMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::group::Group;
use super::histogram::Distribution;
use super::outcome::Phase;
use super::pool::PoolSummary;
use crate::formats::trace::TraceInfo;
use crate::profile::Estimate;
use crate::scenario::{Measure, Source};

/// Whether the cluster keeps up with its arrivals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stability {
    /// It does.
    Stable,
    /// Its queues grow, or it drops requests to stop them growing.
    Overloaded,
}

/// Money and energy. A figure is absent if some pool's price or power is not known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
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
#[allow(missing_docs)]
pub struct Measured {
    pub mode: Measure,
    pub from_s: f64,
    pub to_s: f64,
    /// The length of the whole run.
    pub duration_s: f64,
}

/// TTFT of the prompts in a range of lengths.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct PromptClass {
    pub from_tokens: u64,
    pub to_tokens: u64,
    pub requests: u64,
    pub ttft_ms: Distribution,
}

/// Where a KV link's bandwidth comes from. The names in JSON are the words that reports use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LinkKind {
    /// The scenario's `kv_transfer.bandwidth`.
    #[serde(rename = "as stated")]
    Stated,
    /// The hardware's links within a node, such as NVLink.
    #[serde(rename = "the devices' scale-up links")]
    ScaleUp,
    /// The hardware's links between nodes.
    #[serde(rename = "the devices' network cards")]
    ScaleOut,
}

/// The KV links of a disaggregated cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TransferSummary {
    /// Where the link's figures come from.
    pub link: LinkKind,
    /// The slowest replica's, in GB/s.
    pub bandwidth_gb_per_s: f64,
    /// Per transfer.
    pub latency_ms: f64,
    /// Layers are sent as they are computed.
    pub layerwise: bool,
    /// Of the busiest pool's links.
    pub utilization: f64,
    /// The name of the pool that is nearest to its limit, or `link`.
    pub bottleneck: String,
}

/// What the semantic cache did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CacheSummary {
    /// Requests that skipped inference.
    pub hits: u64,
    /// Those of them that got a wrong answer.
    pub wrong_hits: u64,
    /// What the hits would have cost, at the cost per request of the misses.
    pub usd_saved_per_hour: Option<f64>,
    /// The hits.
    pub hit: Group,
    /// The other requests.
    pub miss: Group,
}

/// The requests sent in one window of time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
pub struct Trust {
    /// The class of deployment.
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
#[allow(missing_docs)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

/// Sampling noise, from the same scenario on several seeds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Noise {
    /// Seeds.
    pub runs: u32,
    /// Those on which the SLO was met.
    pub slo_met: Option<u32>,
    /// By the dotted path of a figure.
    pub intervals: IndexMap<String, Interval>,
}

/// Cumulative distributions of TTFT, TPOT, ITL and end-to-end latency: milliseconds, and the share within them.
pub type Curves = [Vec<(f64, f64)>; 4];

/// Everything that one run found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The version of this document's format.
    pub format: u32,
    /// The scenario's name.
    pub name: String,
    /// All requests.
    #[serde(flatten)]
    pub overall: Group,
    /// Every gap between two arrivals of tokens.
    pub itl_ms: Option<Distribution>,
    /// For charts, beside which they are saved as CSV.
    #[serde(skip)]
    pub curves: Curves,
    /// Whether the cluster keeps up.
    pub load: Stability,
    /// Devices in all pools.
    pub devices: u32,
    /// Money and energy.
    pub cost: Costs,
    /// The part of the run that is measured.
    pub measured: Measured,
    /// Mean time by phase. The phases add up to the mean end-to-end latency.
    pub breakdown_ms: EnumMap<Phase, f64>,
    /// TTFT by prompt length.
    pub ttft_by_prompt: Vec<PromptClass>,
    /// By name.
    pub pools: IndexMap<String, PoolSummary>,
    /// With disaggregation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_transfer: Option<TransferSummary>,
    /// With a semantic cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semantic_cache: Option<CacheSummary>,
    /// By name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub tenants: IndexMap<String, Group>,
    /// Results over time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<WindowSummary>,
    /// The traces that were read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traces: Vec<TraceInfo>,
    /// The model's error for this class of deployment.
    pub trust: Trust,
    /// With `--runs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise: Option<Noise>,
    /// What was chosen or assumed where the scenario was silent.
    pub assumptions: Vec<String>,
    /// Reasons to doubt or to look closer.
    pub warnings: Vec<String>,
    /// The whole scenario, which gives these numbers anywhere.
    pub scenario: Source,
}

impl Summary {
    /// Whether the load is carried: the cluster keeps up, and any SLO is met.
    pub fn holds(&self) -> bool {
        self.load == Stability::Stable && self.overall.slo.as_ref().is_none_or(|slo| slo.met)
    }
}
