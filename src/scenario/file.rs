//! The keys of a scenario file, typed but not yet checked. The doc comments here are the JSON Schema's descriptions.

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::defaults::is_default;
use super::gateway::{Client, Gateway, KvTransfer};
use super::grid::Overrides;
use super::hosted::Hosted;
use super::parallel::Parallel;
use super::plan::Plan;
use super::pool::{Autoscale, Failure, Role, Router};
use super::slo::Slo;
use super::speculation::Speculation;
use super::workload::Workload;
use crate::input::document::plain;
use crate::profile::{Calibration, Engine, Quantization, Reference};
use crate::units::{Rate, Share, Time};

/// A deployment, its traffic, and what counts as good service.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Scenario")]
#[non_exhaustive]
pub struct ScenarioFile {
    /// The version of this file's format. Default: 1.
    pub format: Option<u32>,
    /// The title of reports, and the name of the output folder. Default: the file's name.
    #[serde(deserialize_with = "any_scalar", skip_serializing_if = "is_default")]
    pub name: String,
    /// A note that reports repeat, such as a published figure to set beside the result.
    pub note: Option<String>,
    /// The same seed gives the same results. Default: 1.
    pub seed: Option<u64>,
    /// The model of pools that name none: a built-in name, a path, or `{base: NAME, ...}`.
    pub model: Option<Reference>,
    /// Storage types of pools that give none.
    pub quantization: Option<Quantization>,
    /// Corrections for pools that give none: a path, or the contents of `calibration.yaml`.
    #[schemars(with = "Value")]
    pub calibration: Option<Calibration>,
    /// Groups of equal replicas, or hosted APIs, under any names.
    pub pools: IndexMap<String, PoolFile>,
    /// The links from prefill pools to decode pools.
    #[serde(skip_serializing_if = "is_default")]
    pub kv_transfer: KvTransfer,
    /// The user's side of the network.
    #[serde(skip_serializing_if = "is_default")]
    pub client: Client,
    /// What stands in front of the pools.
    #[serde(skip_serializing_if = "is_default")]
    pub gateway: Gateway,
    /// The traffic; with `tenants`, their defaults.
    #[serde(skip_serializing_if = "is_default")]
    pub workload: Workload,
    /// Several workloads on one cluster, reported apart.
    #[serde(skip_serializing_if = "is_default")]
    pub tenants: IndexMap<String, TenantFile>,
    /// Latency limits, or a preset: voice, chat, coding, agentic or batch.
    pub slo: Option<Slo>,
    /// Also report results by windows of this length. Default: set when the load or the cluster changes over time.
    pub window: Option<Time>,
    /// Keys to vary, each with a list of values or a range: `{from: 1, to: 64, factor: 2}`, or with `step`.
    #[serde(skip_serializing_if = "is_default")]
    pub sweep: IndexMap<String, Value>,
    /// Named sets of overrides: the series of a chart.
    #[serde(skip_serializing_if = "is_default")]
    pub variants: IndexMap<String, Option<Overrides>>,
    /// What `plan` searches.
    #[serde(skip_serializing_if = "is_default")]
    pub plan: Plan,
}

/// Equal replicas of one engine on `hardware`, or else a `hosted` API.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Pool", extend("oneOf" = [{"required": ["hardware"]}, {"required": ["hosted"], "maxProperties": 1}]))]
#[non_exhaustive]
pub struct PoolFile {
    /// Default: colocated.
    pub role: Option<Role>,
    /// A built-in name, a path, `{base: NAME, ...overrides}`, or a datasheet with its `family`.
    pub hardware: Option<Reference>,
    /// Default: the scenario's.
    pub model: Option<Reference>,
    /// vllm, sglang, trtllm, a path, or `{base: NAME, ...overrides}`. Default: the hardware's own.
    #[serde(skip_serializing_if = "Reference::is_empty")]
    #[schemars(schema_with = "name_or_engine")]
    pub engine: Reference,
    /// Default: the scenario's.
    pub quantization: Option<Quantization>,
    /// Default: the scenario's.
    #[schemars(with = "Value")]
    pub calibration: Option<Calibration>,
    /// With `autoscale`, the number at the start. Default: 1.
    pub replicas: Option<u32>,
    /// Default: the smallest layout that leaves useful KV room.
    pub parallel: Option<Parallel>,
    /// Default: least-loaded.
    pub router: Option<Router>,
    /// Default: plain decoding.
    pub speculation: Option<Speculation<Reference>>,
    /// Default: a fixed number of replicas.
    pub autoscale: Option<Autoscale>,
    /// Outages of some of its replicas.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: Vec<Failure>,
    /// An API's measured behaviour and prices. Such a pool has no other key.
    pub hosted: Option<Hosted>,
}

/// One of several workloads that share a cluster.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Tenant")]
#[non_exhaustive]
pub struct TenantFile {
    /// Its traffic. Keys that it leaves out come from the scenario's `workload`, and null removes one of those.
    #[serde(skip_serializing_if = "Map::is_empty")]
    #[schemars(with = "Workload")]
    pub(super) workload: Map<String, Value>,
    /// Default: the scenario's.
    pub slo: Option<Slo>,
    /// Default: the scenario's.
    pub client: Option<Client>,
    /// Lower goes first, in queues and when memory runs out.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: u8,
    /// Requests above this rate are rejected. Bursts of one second's worth pass.
    pub rate_limit: Option<Rate>,
    /// The pool that it has to use. Default: the gateway's routes.
    pub pool: Option<String>,
    /// Its part of the scenario's `workload.rate` or `concurrency`, if it states no load of its own.
    pub share: Option<Share>,
}

impl ScenarioFile {
    /// The seed of a scenario that states none.
    pub(super) const DEFAULT_SEED: u64 = 1;

    /// The JSON Schema of a scenario file, for editors.
    pub fn json_schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }
}

fn name_or_engine(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"type": ["string", "null"]}, generator.subschema_for::<Engine>()]})
}

/// Reads any scalar as text, so that `name: 2027` is a name.
fn any_scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Value::deserialize(deserializer).map(|value| plain(&value))
}
