//! An engine's settings, in the form that each part of a replica reads.

use super::kv_cache::{KvCacheConfig, TierConfig};
use super::scheduler::{Policy, ReserveConfig};
use super::speculation::Acceptance;
use crate::deployment::{Deployment, KvUnits, StepTimeModel};
use crate::metrics::SchedulerStats;
use crate::profile::{Batching, Reserve};
use crate::scenario::Role;
use crate::units::Bytes;

/// What the replicas of one pool share.
pub(crate) struct PoolContext<'a> {
    pub config: SchedulerConfig<'a>,
    pub step_times: StepTimeModel<'a>,
    pub stats: SchedulerStats,
}

pub(crate) struct SchedulerConfig<'a> {
    pub deployment: &'a Deployment,
    pub(super) num_ranks: usize,
    pub(super) policy: Policy,
    pub(super) reserve: ReserveConfig,
    pub(super) kv_cache: KvCacheConfig,
    pub(super) acceptance: Option<Acceptance>,
    /// Each step is planned while the one before it runs.
    pub(super) overlap: bool,
    pub(super) track_longest_gaps: bool,
    /// With 1, the replica steps: that is the test oracle.
    pub(super) max_span_steps: u64,
}

impl<'a> SchedulerConfig<'a> {
    /// With `pinned_outputs`, every request states its true length, as in benchmarks.
    pub(crate) fn new(
        deployment: &'a Deployment,
        pinned_outputs: bool,
        track_longest_gaps: bool,
        max_span_steps: u64,
    ) -> Self {
        let (pool, layout, num_ranks) = (&deployment.pool, deployment.kv, deployment.parallel().ranks());
        let engine = &pool.engine;
        let is_static = engine.batching == Batching::Static;
        let speculation = pool.speculation.as_ref().filter(|_| pool.role != Role::Prefill);
        let num_lookahead_tokens = speculation.map(|speculation| layout.block_size - 1 + speculation.drafts());
        Self {
            deployment,
            num_ranks: num_ranks as usize,
            policy: Policy {
                max_num_seqs: deployment.max_batch_size.div_ceil(num_ranks),
                batching: match engine.batching {
                    // While one rank prefills the others decode, so the replica's steps are mixed.
                    Batching::PrefillFirst if num_ranks > 1 => Batching::Mixed,
                    batching => batching,
                },
                chunked_prefill: engine.chunked_prefill && !is_static,
                context_cap: pool.model.context_cap(),
            },
            reserve: ReserveConfig {
                kind: if is_static { Reserve::Full } else { engine.reserve },
                pinned_outputs,
                data_parallel: num_ranks > 1,
                num_lookahead_tokens: num_lookahead_tokens.unwrap_or(0),
            },
            kv_cache: KvCacheConfig {
                layout,
                num_lookahead_tokens,
                prefix_caching: engine.prefix_cache
                    && layout.full > KvUnits::ZERO
                    && (pool.role != Role::Decode || engine.handoff.decode_prefix_cache),
                tiers: host_tier(deployment).into_iter().collect(),
            },
            acceptance: speculation.map(Acceptance::new),
            overlap: engine.overlap,
            track_longest_gaps,
            max_span_steps,
        }
    }
}

/// One rank's share of the host's cache and of its link, if that holds a block.
fn host_tier(deployment: &Deployment) -> Option<TierConfig> {
    let (pool, layout, num_ranks) = (&deployment.pool, deployment.kv, f64::from(deployment.parallel().ranks()));
    let token_bytes = deployment.kv_bytes.per_token().max(Bytes(1.0));
    // Only the layers that keep every token are cached.
    let block_bytes = token_bytes * f64::from(layout.block_size) * layout.full.0 as f64 / KvUnits::BLOCK.0 as f64;
    let num_blocks = (pool.engine.host_cache? / num_ranks / block_bytes) as i64;
    let time_per_token = token_bytes * num_ranks / deployment.kv_bandwidth(pool.hardware.host.bandwidth);
    (num_blocks > 0).then_some(TierConfig { num_blocks, time_per_token })
}
