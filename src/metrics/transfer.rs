//! The KV links of a disaggregated cluster, and which of its parts is nearest to its limit.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::pool::PoolSummary;
use super::record::{ReplicaSetRecord, RunRecord};
use crate::deployment::{Deployment, ResolvedScenario};
use crate::scenario::{KvTransfer, Role};
use crate::units::Bandwidth;

/// Links this busy keep decode memory waiting for KV, so a full decode pool is then their doing.
const SATURATED_LINK: f64 = 0.95;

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

impl LinkKind {
    fn of(settings: &KvTransfer) -> Self {
        match settings.bandwidth {
            Some(_) => Self::Stated,
            None if settings.same_node => Self::ScaleUp,
            None => Self::ScaleOut,
        }
    }
}

/// The KV links of a disaggregated cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TransferSummary {
    /// Where the link's figures come from.
    pub link: LinkKind,
    /// The slowest replica's, in GB/s.
    pub bandwidth_gb_per_s: f64,
    /// What each transfer takes beyond its bytes, into the first decode pool.
    pub latency_ms: f64,
    /// Layers are sent as they are computed.
    pub layerwise: bool,
    /// Of the busiest pool's links.
    pub utilization: f64,
    /// The name of the pool that is nearest to its limit, or `link`.
    pub bottleneck: String,
}

/// A prefill pool or a decode pool.
struct LinkedPool<'a> {
    name: &'a str,
    deployment: &'a Deployment,
    bandwidth: Bandwidth,
    record: &'a ReplicaSetRecord,
    summary: &'a PoolSummary,
}

impl LinkedPool<'_> {
    fn link_utilization(&self) -> f64 {
        let link_seconds = (self.record.billed as f64 / 1e12).max(1e-12);
        ((self.record.link_bytes / self.bandwidth).0 / link_seconds).min(1.0)
    }

    /// How near it is to its limit, which is one.
    fn pressure(&self, link_utilization: f64) -> f64 {
        let pool = self.summary;
        if pool.role != Role::Decode {
            return pool.busy;
        }
        // A decode pool is busy at any load, so what counts there is how full it is.
        let mean_batch = pool.decode.as_ref().map_or(0.0, |steps| steps.tokens_per_step * steps.time_share);
        let batch_use = mean_batch / f64::from(self.deployment.max_batch_size);
        let fullness = pool.kv_use.max(batch_use).max(pool.waiting_for_kv + pool.waiting_for_batch);
        if link_utilization > SATURATED_LINK { fullness - 1.0 } else { fullness }
    }
}

impl TransferSummary {
    /// `None` without a decode pool.
    pub(super) fn of(
        resolved: &ResolvedScenario,
        record: &RunRecord,
        pools: &IndexMap<String, PoolSummary>,
    ) -> Option<Self> {
        let mut linked = Vec::new();
        for (index, (name, summary)) in pools.iter().enumerate() {
            if let (Some(deployment), Some(record)) = (&resolved.deployments()[index], record.pools[index].replicas())
                && summary.role != Role::Colocated
            {
                let bandwidth = resolved.link_bandwidth(deployment);
                linked.push(LinkedPool { name, deployment, bandwidth, record, summary });
            }
        }
        let receiver = linked.iter().find(|pool| pool.summary.role == Role::Decode)?;
        let utilization = linked.iter().map(LinkedPool::link_utilization).fold(0.0, f64::max);
        let pressures = linked.iter().map(|pool| (pool.name, pool.pressure(utilization)));
        let (bottleneck, _) = pressures.chain([("link", utilization)]).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let settings = &resolved.scenario().kv_transfer;
        Some(Self {
            link: LinkKind::of(settings),
            bandwidth_gb_per_s: linked.iter().map(|pool| pool.bandwidth.0).fold(f64::MAX, f64::min) / 1e9,
            latency_ms: resolved.link_latency(receiver.deployment).ms(),
            layerwise: settings.layerwise,
            utilization,
            bottleneck: bottleneck.to_owned(),
        })
    }
}
