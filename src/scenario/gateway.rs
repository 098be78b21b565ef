//! The path around the engines: the client, the gateway, and the links between pools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::is_default;
use crate::error::{Result, ensure, within};
use crate::units::{Bandwidth, Share, Time};

/// Trying again after a time-out, a rejection under load, or a failure.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retries {
    /// Attempts after the first.
    pub max: u32,
    /// The mean first wait. It doubles with each attempt, and is drawn from half to one and a half times that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backoff: Time,
}

/// The user's side of the network.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Client {
    /// Round-trip time to the gateway.
    #[serde(skip_serializing_if = "is_default")]
    pub rtt: Time,
    /// Its standard deviation from request to request.
    #[serde(skip_serializing_if = "is_default")]
    pub jitter: Time,
    /// Share of requests that open a connection, at two more round trips: TCP and TLS 1.3.
    #[serde(skip_serializing_if = "is_default")]
    pub new_connections: Share,
    /// Without it, the first token arrives with the last.
    pub streaming: bool,
    /// An attempt that has not ended by then is cancelled, which frees its KV.
    pub timeout: Option<Time>,
    /// Default: none.
    pub retries: Option<Retries>,
}

impl Default for Client {
    fn default() -> Self {
        Self {
            rtt: Time::ZERO,
            jitter: Time::ZERO,
            new_connections: Share(0.0),
            streaming: true,
            timeout: None,
            retries: None,
        }
    }
}

impl Client {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.jitter == Time::ZERO || self.rtt > Time::ZERO, "jitter: this varies `rtt`, which is zero");
        within("timeout", self.timeout.unwrap_or(Time::SECOND), Time::MILLISECOND..=Time::LIMIT)?;
        within("retries.max", self.retries.map_or(0, |retries| retries.max), 0..=100)
    }
}

/// Answers to similar questions, served without inference.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SemanticCache {
    /// Share of requests that hit.
    pub hit_rate: Share,
    /// Share of hits whose answer is wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wrong_hit_rate: Share,
    /// The time that every request pays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lookup: Time,
}

/// Sending some answers on to another pool, which starts again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Escalate {
    /// The pool that answers again.
    pub to: String,
    /// Share of this route's requests.
    pub share: Share,
}

/// Sending requests elsewhere while the chosen pool is full or down.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Overflow {
    /// The pool that takes them.
    pub to: String,
    /// Requests in flight per replica at which a pool is full.
    pub above_in_flight: u32,
}

/// A rule that sends requests to a pool. The first that matches wins, and the last takes the rest.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// A colocated, prefill or hosted pool.
    pub pool: String,
    /// Share of all requests. Default: all that are left.
    pub share: Option<Share>,
    /// Only prompts up to this length.
    pub max_input_tokens: Option<u32>,
    /// Default: none.
    pub escalate: Option<Escalate>,
}

/// Rejects everything for a while after too many attempts have failed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Breaker {
    /// Share of the last `attempts` at which it opens. Default: 50%.
    pub failure_rate: Share,
    /// Default: 20.
    pub attempts: u32,
    /// How long it stays open. Default: 10 s.
    pub cooldown: Time,
}

impl Default for Breaker {
    fn default() -> Self {
        Self { failure_rate: Share(0.5), attempts: 20, cooldown: Time::from_secs(10.0) }
    }
}

/// What stands in front of the pools.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Gateway {
    /// Time that it adds to each attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub overhead: Time,
    /// Default: none.
    pub semantic_cache: Option<SemanticCache>,
    /// Default: the pool with the fewest requests in flight per replica.
    #[serde(skip_serializing_if = "is_default")]
    pub routes: Vec<Route>,
    /// Default: none.
    pub overflow: Option<Overflow>,
    /// Load shedding: requests beyond this many in flight are rejected.
    pub max_in_flight: Option<u32>,
    /// Default: none.
    pub circuit_breaker: Option<Breaker>,
}

impl Gateway {
    /// The pools that it names.
    pub(crate) fn pools(&self) -> impl Iterator<Item = &String> {
        let routed =
            self.routes.iter().flat_map(|route| [Some(&route.pool), route.escalate.as_ref().map(|next| &next.to)]);
        routed.flatten().chain(self.overflow.as_ref().map(|overflow| &overflow.to))
    }

    pub(super) fn check(&self) -> Result<()> {
        let shares: f64 = self.routes.iter().filter_map(|route| route.share).map(|share| share.0).sum();
        ensure!(shares < 1.001, "routes: the shares add up to {:.0}%", shares * 100.0);
        if let Some(last) = self.routes.last() {
            ensure!(
                last.max_input_tokens.is_none() && (last.share.is_none() || shares > 0.999),
                "routes: some requests match none; end the list with a route that has only `pool`"
            );
        }
        within("max_in_flight", self.max_in_flight.unwrap_or(1), 1..=u32::MAX)?;
        let breaker = self.circuit_breaker.unwrap_or_default();
        within("circuit_breaker.failure_rate", breaker.failure_rate, Share(0.001)..=Share(1.0))?;
        within("circuit_breaker.attempts", breaker.attempts, 1..=1_000_000)
    }
}

/// The links that carry KV from prefill replicas to decode replicas.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct KvTransfer {
    /// Per replica, shared by its transfers. Default: its devices' network cards.
    pub bandwidth: Option<Bandwidth>,
    /// Default: the network's.
    pub latency: Option<Time>,
    /// Use the devices' scale-up links.
    #[serde(skip_serializing_if = "is_default")]
    pub same_node: bool,
    /// Send each layer as soon as it is computed. Decode memory is then reserved before prefill.
    #[serde(alias = "layer_wise", skip_serializing_if = "is_default")]
    pub layerwise: bool,
    /// Prompts shorter than this skip the prefill pool.
    #[serde(skip_serializing_if = "is_default")]
    pub min_input_tokens: u32,
}

impl KvTransfer {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(!(self.same_node && self.bandwidth.is_some()), "give `bandwidth` or `same_node`, not both");
        ensure!(self.bandwidth.is_none_or(|link| link.0 >= 1e3), "bandwidth: give at least 1 kB/s");
        Ok(())
    }
}
