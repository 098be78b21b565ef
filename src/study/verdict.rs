//! Whether one run carries its load, and if not, what breaks.

use crate::metrics::{Phase, Refusal, SloMiss, Stability, Summary};
use crate::scenario::Scenario;

/// A closed loop with no limit on waiting is full once requests spend this share of their time in queues.
const WAITING_SHARE: f64 = 0.1;
/// Without an SLO, at least this share of requests has to be served.
const SERVED_SHARE: f64 = 0.95;
/// A pool is short of something that holds up its queue for this share of the time.
pub(super) const SHORTAGE_SHARE: f64 = 0.02;

/// How a run fails to carry its load. A `tenant` is named if it is that tenant's SLO that breaks.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Breach {
    /// The SLO is missed mostly because this `share` of requests is not served.
    Unserved { tenant: Option<String>, share: f64, reason: Option<Refusal> },
    /// This `share` of requests misses a `limit` of the SLO.
    TooSlow { tenant: Option<String>, share: f64, limit: SloMiss, shortage: Option<Shortage> },
    /// The queues are bounded, but only because clients wait or are refused.
    Saturated { shortage: Option<Shortage> },
    /// Requests arrive faster than they are served.
    QueueGrows { shortage: Option<Shortage> },
    /// Every run met the SLO, but this `share` of misses is so near the `allowed` one that the next might not.
    InDoubt { tenant: Option<String>, share: f64, limit: SloMiss, allowed: f64 },
    /// The load is carried, but not with `headroom` more of it, as a share.
    NoHeadroom { headroom: f64, shortage: Option<Shortage> },
}

/// What a cluster has too little of.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortage {
    /// KV memory, in this pool.
    KvRoom(String),
    /// Places in the batch, in this pool.
    BatchPlaces(String),
    /// This pool of a disaggregated cluster, or its link.
    Bottleneck(String),
}

impl Breach {
    /// The limit of the SLO that breaks, unless it is throughput that runs out.
    pub fn limit(&self) -> Option<SloMiss> {
        match self {
            Self::Unserved { .. } => Some(SloMiss::NotServed),
            Self::TooSlow { limit, .. } | Self::InDoubt { limit, .. } => Some(*limit),
            Self::Saturated { .. } | Self::QueueGrows { .. } | Self::NoHeadroom { .. } => None,
        }
    }
}

/// Whether it holds, and not by refusing requests where no SLO counts them.
pub(super) fn carries_load(result: &Summary) -> bool {
    result.holds() && (result.overall.slo.is_some() || result.overall.requests.served_share() >= SERVED_SHARE)
}

/// What breaks in a run of this scenario, unless it carries its load.
pub(super) fn breach(result: &Summary, scenario: &Scenario) -> Option<Breach> {
    let requests = &result.overall.requests;
    if carries_load(result) && !only_waits(result, scenario) {
        return None;
    }
    let shortage = shortage(result);
    let tenant = result.tenants.iter().find(|(_, group)| group.slo.as_ref().is_some_and(|slo| !slo.met));
    let slo = tenant.map_or(&result.overall.slo, |(_, group)| &group.slo).as_ref().filter(|slo| !slo.met);
    let tenant = tenant.map(|(name, _)| name.clone());
    Some(match slo.and_then(|slo| slo.worst().map(|limit| (limit, slo.missed[&limit]))) {
        Some((SloMiss::NotServed, share)) => Breach::Unserved { tenant, share, reason: requests.commonest_refusal() },
        Some((limit, share)) => Breach::TooSlow { tenant, share, limit, shortage },
        None if result.load == Stability::Stable => Breach::Saturated { shortage },
        None if result.load == Stability::Down => {
            Breach::Unserved { tenant, share: 1.0 - requests.served_share(), reason: requests.commonest_refusal() }
        }
        None => Breach::QueueGrows { shortage },
    })
}

/// A closed loop whose SLO does not cover the queue would hold any number of clients, by letting them wait.
fn only_waits(result: &Summary, scenario: &Scenario) -> bool {
    let free_to_wait = scenario.all_tenants().iter().all(|(_, tenant)| {
        tenant.workload.concurrency.is_some() && !tenant.slo.is_some_and(|slo| slo.limits_waiting())
    });
    // At any load, a request waits for the running step and for the one that is planned ahead.
    let phases = result.pools.values().flat_map(|pool| [&pool.prefill, &pool.decode]).flatten();
    let step_ms = phases.map(|phase| phase.step_ms).fold(0.0, f64::max);
    let waited_ms = result.breakdown_ms[Phase::Queue] + result.breakdown_ms[Phase::DecodeQueue] - 2.0 * step_ms;
    free_to_wait && result.overall.e2e_ms.is_some_and(|e2e| waited_ms > WAITING_SHARE * e2e.mean)
}

pub(super) fn shortage(result: &Summary) -> Option<Shortage> {
    for (name, pool) in &result.pools {
        if pool.waiting_for_kv > SHORTAGE_SHARE {
            return Some(Shortage::KvRoom(name.clone()));
        }
        if pool.waiting_for_batch > SHORTAGE_SHARE {
            return Some(Shortage::BatchPlaces(name.clone()));
        }
    }
    result.kv_transfer.as_ref().map(|transfer| Shortage::Bottleneck(transfer.bottleneck.to_string()))
}
