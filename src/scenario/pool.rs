//! Pools: equal replicas on simulated hardware, or a hosted API.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Daily, Distribution, REPLICA_LIMIT, Speculation, one};
use crate::error::{At, Result, ensure, within};
use crate::input::typed;
use crate::profile::{Calibration, Engine, Hardware, Model, Quantization};
use crate::units::{Rate, Share, Time};

/// The part of a request that a pool serves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// All of it.
    #[default]
    Colocated,
    /// The prompt.
    Prefill,
    /// The output.
    Decode,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// How a pool picks a replica.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Router {
    /// Each in turn.
    RoundRobin,
    /// Any.
    Random,
    /// The one with the fewest requests in flight.
    #[default]
    LeastLoaded,
    /// The less loaded of two picked at random.
    PowerOfTwo,
    /// The one with the least uncached prefill and active KV, as Dynamo's KV router.
    PrefixAware,
}

/// How one replica is spread over devices. It has `tp` x `pp` x `cp` of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Parallel {
    /// Devices that share each layer.
    pub tp: u32,
    /// Pipeline stages.
    pub pp: u32,
    /// Groups that the experts are divided into, over the `tp` devices.
    pub ep: u32,
    /// Groups that each request's context is divided over.
    pub cp: u32,
    /// The `tp` devices each take their own requests through attention.
    pub dp_attention: bool,
}

impl Default for Parallel {
    fn default() -> Self {
        Self { tp: 1, pp: 1, ep: 1, cp: 1, dp_attention: false }
    }
}

impl Parallel {
    /// Devices in one replica.
    pub fn devices(self) -> u32 {
        self.tp * self.pp * self.cp
    }

    /// Data-parallel ranks, each with its own queue and KV pool.
    pub fn ranks(self) -> u32 {
        if self.dp_attention { self.tp } else { 1 }
    }
}

impl fmt::Display for Parallel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.dp_attention { "DP" } else { "TP" }, self.tp)?;
        let others = [("PP", self.pp), ("EP", self.ep), ("CP", self.cp)];
        others.iter().filter(|(_, size)| *size > 1).try_for_each(|(name, size)| write!(f, " {name}{size}"))
    }
}

/// Adds and removes replicas to hold the load per replica near a target.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Autoscale {
    /// Requests in flight per replica to aim for.
    pub target_in_flight: f64,
    /// Default: 1.
    #[serde(default = "one")]
    pub min_replicas: u32,
    /// The most replicas.
    pub max_replicas: u32,
    /// From the decision to the first request; it is billed. Default: 2 min.
    pub startup: Option<Time>,
    /// Time between decisions. Default: 30 s.
    pub interval: Option<Time>,
    /// How long load has to stay low before replicas are removed. Default: 5 min.
    pub scale_down_delay: Option<Time>,
}

/// Replicas that fail, and lose their requests and their cache.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    /// When.
    pub at: Time,
    /// Until they return. Default: they do not.
    pub duration: Option<Time>,
    /// How many. Default: 1.
    #[serde(default = "one")]
    pub replicas: u32,
}

/// Equal replicas of one engine.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Served {
    /// Default: colocated.
    #[serde(default)]
    pub role: Role,
    /// A built-in name, a path, `{base: NAME, ...overrides}`, or a datasheet with its `family`.
    #[schemars(with = "Value")]
    pub hardware: Hardware,
    /// Default: the scenario's.
    #[schemars(with = "Option<Value>")]
    pub model: Model,
    /// vllm, sglang, trtllm, a path, or `{base: NAME, ...overrides}`. Default: the hardware's own.
    #[schemars(with = "Option<Value>")]
    pub engine: Engine,
    /// Default: the scenario's.
    #[serde(default)]
    pub quantization: Quantization,
    /// Default: the scenario's.
    #[schemars(with = "Option<Value>")]
    pub calibration: Option<Calibration>,
    /// With `autoscale`, the number at the start.
    #[serde(default = "one")]
    pub replicas: u32,
    /// Default: the smallest layout that leaves useful KV room.
    pub parallel: Option<Parallel>,
    /// Default: least-loaded.
    #[serde(default)]
    pub router: Router,
    /// Speculative decoding.
    pub speculation: Option<Speculation>,
    /// Autoscaling.
    pub autoscale: Option<Autoscale>,
    /// Outages.
    #[serde(default)]
    pub failures: Vec<Failure>,
}

/// Someone else's API, described by what was measured from outside.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hosted {
    /// Time to first token.
    pub ttft: Distribution<Time>,
    /// Added to `ttft` for every 1,000 prompt tokens.
    #[serde(default)]
    pub ttft_per_1k_tokens: Time,
    /// Speed after the first token.
    pub tokens_per_s: Distribution<f64>,
    /// Speed that follows the day: `peak_hour` is the fastest, with the figures above.
    pub daily: Option<Daily>,
    /// Price of prompt tokens.
    pub usd_per_million_input_tokens: Option<f64>,
    /// Price of output tokens, reasoning included.
    pub usd_per_million_output_tokens: Option<f64>,
    /// Requests above this rate are rejected. Bursts of one second's worth pass.
    pub rate_limit: Option<Rate>,
    /// Share of requests that fail.
    #[serde(default)]
    pub error_rate: Share,
}

/// Where requests are served.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
pub enum Pool {
    /// On simulated hardware.
    Served(Box<Served>),
    /// By an API.
    Hosted {
        /// Its measured behaviour and prices.
        hosted: Hosted,
    },
}

impl<'de> Deserialize<'de> for Pool {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Api {
            hosted: Hosted,
        }
        let tree = Value::deserialize(deserializer)?;
        let pool = match tree.get("hosted") {
            Some(_) => typed(&tree).map(|Api { hosted }| Self::Hosted { hosted }),
            None => typed(&tree).map(Self::Served),
        };
        pool.map_err(serde::de::Error::custom)
    }
}

impl Pool {
    /// Its settings, unless it is hosted.
    pub fn served(&self) -> Option<&Served> {
        match self {
            Self::Served(served) => Some(served),
            Self::Hosted { .. } => None,
        }
    }

    /// A hosted pool is colocated.
    pub fn role(&self) -> Role {
        self.served().map_or(Role::Colocated, |served| served.role)
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Served(served) => served.check(),
            Self::Hosted { hosted } => hosted.check().at("hosted"),
        }
    }
}

impl Hosted {
    fn check(&self) -> Result<()> {
        self.tokens_per_s.shape.check("tokens_per_s", 0.01, 1e9)?;
        for price in [self.usd_per_million_input_tokens, self.usd_per_million_output_tokens] {
            within("a price", price.unwrap_or(0.0), 0.0..=1e9)?;
        }
        ensure!(self.rate_limit != Some(Rate(0.0)), "rate_limit: must be above zero");
        self.daily
            .iter()
            .try_for_each(|daily| daily.check().and(within("daily.trough", daily.trough, Share(0.01)..=Share(1.0))))
    }
}

impl Served {
    /// The most replicas that it ever has.
    pub fn most_replicas(&self) -> u32 {
        self.autoscale.map_or(self.replicas, |autoscale| autoscale.max_replicas)
    }

    fn check(&self) -> Result<()> {
        self.hardware.check().at("hardware")?;
        self.model.check().at("model")?;
        self.engine.check().at("engine")?;
        self.calibration.iter().try_for_each(Calibration::check).at("calibration")?;
        self.speculation.iter().try_for_each(Speculation::check).at("speculation")?;
        within("replicas", self.replicas, 1..=REPLICA_LIMIT)?;
        let Parallel { tp, pp, ep, cp, .. } = self.parallel.unwrap_or_default();
        for (key, size, most) in [("tp", tp, 1024), ("pp", pp, 4096), ("ep", ep, 1024), ("cp", cp, 256)] {
            within(key, size, 1..=most).at("parallel")?;
        }
        if let Some(autoscale) = self.autoscale {
            within("autoscale.max_replicas", autoscale.max_replicas, self.replicas..=REPLICA_LIMIT)?;
            within("autoscale.min_replicas", autoscale.min_replicas, 1..=autoscale.max_replicas)?;
            within("autoscale.target_in_flight", autoscale.target_in_flight, 0.01..=1e6)?;
            within("autoscale.interval", autoscale.interval.unwrap_or(Time::SECOND), Time::SECOND..=Time::LIMIT)?;
        }
        self.failures
            .iter()
            .try_for_each(|failure| within("failures: replicas", failure.replicas, 1..=self.most_replicas()))
    }
}
