//! YAML and overrides in, a checked [`Scenario`] out. Nothing above this layer sees raw input.

mod distribution;
mod gateway;
mod grid;
mod plan;
mod pool;
mod slo;
mod source;
mod speculation;
mod workload;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use distribution::{Distribution, Shape};
pub use gateway::{Breaker, Client, Gateway, KvTransfer, Retries, Route, SemanticCache};
pub use grid::{Axis, Point};
pub use plan::{Goal, Mode, Plan};
pub use pool::{Autoscale, Failure, Hosted, Parallel, Pool, Role, Router, Served};
pub use slo::Slo;
pub use source::Source;
pub use speculation::{Method, Speculation};
pub use workload::{Arrivals, Daily, Measure, Session, SharedPrefix, Workload};

use crate::error::{At, Result, ensure, unknown, within};
use crate::profile::{Calibration, Quantization};
use crate::units::{Rate, Time};

/// The most replicas in a scenario.
pub const REPLICA_LIMIT: u32 = 20_000;

/// One of several workloads that share a cluster.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tenant {
    /// Its traffic. Keys that it leaves out come from the scenario's `workload`.
    pub workload: Workload,
    /// Default: the scenario's.
    #[schemars(with = "Option<slo::Written>")]
    pub slo: Option<Slo>,
    /// Default: the scenario's.
    pub client: Option<Client>,
    /// Lower goes first, in queues and when memory runs out.
    #[serde(default)]
    pub priority: u8,
    /// Requests above this rate are rejected. Bursts of one second's worth pass.
    pub rate_limit: Option<Rate>,
    /// The pool that it has to use. Default: the gateway's routes.
    pub pool: Option<String>,
    /// Its part of the scenario's `workload.rate` or `concurrency`, if it states no load of its own.
    pub share: Option<crate::units::Share>,
}

/// A deployment, its traffic, and what counts as good service.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The version of this file's format.
    #[serde(default = "one")]
    pub format: u32,
    /// The title of reports, and the name of the output folder. Default: the file's name.
    #[serde(default, deserialize_with = "text")]
    pub name: String,
    /// A note that reports repeat, such as a published figure to set beside the result.
    pub note: Option<String>,
    /// The same seed gives the same results.
    #[serde(default = "first_seed")]
    pub seed: u64,
    /// The model of pools that name none: a built-in name, a path, or `{base: NAME, ...}`.
    #[serde(default, rename = "model")]
    _model: Value,
    /// Storage types of pools that give none.
    #[serde(default, rename = "quantization")]
    _quantization: Quantization,
    /// Corrections for pools that give none: a path, or the contents of `calibration.yaml`.
    #[serde(default, rename = "calibration")]
    #[schemars(with = "Value")]
    _calibration: Option<Calibration>,
    /// Groups of equal replicas, or hosted APIs, under any names.
    pub pools: IndexMap<String, Pool>,
    /// The links from prefill pools to decode pools.
    #[serde(default)]
    pub kv_transfer: KvTransfer,
    /// The user's side of the network.
    #[serde(default)]
    pub client: Client,
    /// What stands in front of the pools.
    #[serde(default)]
    pub gateway: Gateway,
    /// The traffic; with `tenants`, their defaults.
    #[serde(default)]
    pub workload: Workload,
    /// Several workloads on one cluster, reported apart.
    #[serde(default)]
    pub tenants: IndexMap<String, Tenant>,
    /// Latency limits, or a preset: voice, chat, coding, agentic or batch.
    #[schemars(with = "Option<slo::Written>")]
    pub slo: Option<Slo>,
    /// Also report results by windows of this length. Default: set when the load or the cluster changes over time.
    pub window: Option<Time>,
    /// Keys to vary, each with a list of values or a range: `{from: 1, to: 64, factor: 2}`, or with `step`.
    #[serde(default, rename = "sweep")]
    _sweep: IndexMap<String, Value>,
    /// Named sets of overrides: the series of a chart.
    #[serde(default, rename = "variants")]
    _variants: IndexMap<String, Option<IndexMap<String, Value>>>,
    /// What `plan` searches.
    #[serde(default)]
    pub plan: Plan,
}

fn one() -> u32 {
    1
}

fn first_seed() -> u64 {
    1
}

/// Reads any scalar as text, so that `name: 2027` is a name.
fn text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<String, D::Error> {
    Value::deserialize(deserializer).map(|value| crate::input::document::plain(&value))
}

impl Scenario {
    /// The JSON Schema of a scenario file, for editors.
    pub fn json_schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }

    /// Every workload with its tenant's settings. A scenario without `tenants` has one, with an empty name.
    pub fn all_tenants(&self) -> Vec<(String, Tenant)> {
        let whole = |tenant: Tenant| Tenant {
            slo: tenant.slo.or(self.slo),
            client: tenant.client.or(Some(self.client)),
            ..tenant
        };
        if self.tenants.is_empty() {
            let workload = self.workload.clone();
            let only =
                Tenant { workload, slo: None, client: None, priority: 0, rate_limit: None, pool: None, share: None };
            return vec![(String::new(), whole(only))];
        }
        self.tenants.iter().map(|(name, tenant)| (name.clone(), whole(tenant.clone()))).collect()
    }

    /// The scenario's own workload, and each tenant's.
    pub(crate) fn workloads_mut(&mut self) -> impl Iterator<Item = &mut Workload> {
        std::iter::once(&mut self.workload).chain(self.tenants.values_mut().map(|tenant| &mut tenant.workload))
    }

    /// The pools that run on simulated hardware.
    pub fn served(&self) -> impl Iterator<Item = (&String, &Served)> {
        self.pools.iter().filter_map(|(name, pool)| Some((name, pool.served()?)))
    }

    fn check(&self) -> Result<()> {
        ensure!(self.format == 1, "format: this release reads format 1, not {}", self.format);
        within("pools: their number", self.pools.len(), 1..=100)?;
        within("tenants: their number", self.tenants.len(), 0..=1000)?;
        within("window", self.window.unwrap_or(Time::SECOND), Time::MILLISECOND..=Time::LIMIT)?;
        for (name, pool) in &self.pools {
            pool.check().at(format_args!("pools.{name}"))?;
        }
        let replicas: u32 = self.served().map(|(_, pool)| pool.most_replicas()).sum();
        within("pools: their replicas together", replicas, 0..=REPLICA_LIMIT)?;
        self.check_roles()?;
        self.kv_transfer.check().at("kv_transfer")?;
        self.gateway.check().at("gateway")?;
        for name in self.gateway.pools() {
            self.check_entry(name).at("gateway")?;
        }
        self.plan.check().at("plan")?;
        let shares: f64 = self.tenants.values().filter_map(|tenant| tenant.share).map(|share| share.0).sum();
        ensure!(shares < 1.001, "tenants: the shares add up to {:.0}%", shares * 100.0);
        let tenants = self.all_tenants();
        let limits_sessions = tenants.iter().any(|(_, tenant)| tenant.slo.is_some_and(|slo| slo.session.is_some()));
        ensure!(
            !limits_sessions || tenants.iter().any(|(_, tenant)| tenant.workload.session.is_some()),
            "slo.session: no workload has a `session`"
        );
        for (name, tenant) in tenants {
            let place = |key: &str| if name.is_empty() { key.to_owned() } else { format!("tenants.{name}.{key}") };
            tenant.workload.check().at(place("workload"))?;
            tenant.slo.iter().try_for_each(Slo::check).at(place("slo"))?;
            tenant.client.iter().try_for_each(Client::check).at(place("client"))?;
            tenant.pool.iter().try_for_each(|pool| self.check_entry(pool)).at(place("pool"))?;
            ensure!(tenant.rate_limit != Some(Rate(0.0)), "{}: must be above zero", place("rate_limit"));
        }
        Ok(())
    }

    /// Checks that requests can be sent to a pool of this name.
    fn check_entry(&self, name: &str) -> Result<()> {
        let Some(pool) = self.pools.get(name) else {
            return Err(unknown("pool", name, self.pools.keys()));
        };
        ensure!(pool.role() != Role::Decode, "`{name}` is a decode pool; name the prefill pool in front of it");
        Ok(())
    }

    fn check_roles(&self) -> Result<()> {
        for (name, pool) in self.served() {
            let partner = match pool.role {
                Role::Colocated => continue,
                Role::Prefill => Role::Decode,
                Role::Decode => Role::Prefill,
            };
            ensure!(
                self.served().any(|(_, other)| other.role == partner && other.model.layers == pool.model.layers),
                "pools.{name}: a {} pool needs a pool with `role: {partner}` and the same model",
                pool.role
            );
        }
        Ok(())
    }
}
