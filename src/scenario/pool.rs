//! Pools: equal replicas on simulated hardware, or a hosted API.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::one;
use super::hosted::Hosted;
use super::parallel::Parallel;
use super::speculation::Speculation;
use crate::error::{At, Result, within};
use crate::profile::{Calibration, Engine, Hardware, Model, Profile, Quantization};
use crate::units::Time;

/// The most replicas in a scenario.
pub const REPLICA_LIMIT: u32 = 20_000;

/// The part of a request that a pool serves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Both the prompt and the output.
    #[default]
    Colocated,
    /// The prompt, whose KV it then hands to a decode pool.
    Prefill,
    /// The output, once the KV has come from a prefill pool.
    Decode,
}

impl Role {
    /// The role that serves the rest of a request, if this one serves only a part.
    pub fn opposite(self) -> Option<Self> {
        match self {
            Self::Colocated => None,
            Self::Prefill => Some(Self::Decode),
            Self::Decode => Some(Self::Prefill),
        }
    }
}

/// How a pool picks a replica.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Router {
    /// Each in turn.
    RoundRobin,
    /// Any, with equal chances.
    Random,
    /// The one with the fewest requests in flight.
    #[default]
    LeastLoaded,
    /// The less loaded of two picked at random.
    PowerOfTwo,
    /// The one with the least uncached prefill and active KV, as Dynamo's KV router.
    PrefixAware,
}

/// Adds and removes replicas to hold the load per replica near a target.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Autoscale {
    /// Requests in flight per replica to aim for.
    pub target_in_flight: f64,
    /// Default: 1.
    #[serde(default = "one")]
    pub min_replicas: u32,
    /// It never has more, however high the load.
    pub max_replicas: u32,
    /// From the decision to the first request; it is billed. Default: 2 min.
    pub startup: Option<Time>,
    /// Time between decisions. Default: 30 s.
    pub interval: Option<Time>,
    /// How long load has to stay low before replicas are removed. Default: 5 min.
    pub scale_down_delay: Option<Time>,
}

/// Replicas that fail, and lose their requests and their cache.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    /// The time since the start of the run.
    pub at: Time,
    /// Until they return. Default: they do not.
    pub duration: Option<Time>,
    /// How many. Default: 1.
    #[serde(default = "one")]
    pub replicas: u32,
}

/// Equal replicas of one engine, with what they inherit filled in. [`PoolFile`](super::PoolFile) describes each key.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of the file")]
pub struct Served {
    pub role: Role,
    pub hardware: Profile<Hardware>,
    pub model: Profile<Model>,
    pub engine: Profile<Engine>,
    pub quantization: Quantization,
    pub calibration: Option<Calibration>,
    pub replicas: u32,
    pub parallel: Option<Parallel>,
    pub router: Router,
    pub speculation: Option<Speculation>,
    pub autoscale: Option<Autoscale>,
    pub failures: Vec<Failure>,
}

/// Where requests are served.
#[derive(Debug, Clone, PartialEq)]
pub enum Pool {
    /// By replicas on simulated hardware.
    Served(Box<Served>),
    /// By someone else's API.
    Hosted {
        /// Its measured behaviour and prices.
        hosted: Hosted,
    },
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

impl Served {
    /// The most replicas that it ever has.
    pub fn most_replicas(&self) -> u32 {
        self.autoscale.map_or(self.replicas, |autoscale| autoscale.max_replicas)
    }

    fn check(&self) -> Result<()> {
        self.calibration.iter().try_for_each(Calibration::check).at("calibration")?;
        self.speculation.iter().try_for_each(Speculation::check).at("speculation")?;
        within("replicas", self.replicas, 1..=REPLICA_LIMIT)?;
        self.parallel.unwrap_or_default().check().at("parallel")?;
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
