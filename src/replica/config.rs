//! An engine's settings, in the form that the scheduler's loop reads.

use super::speculation::Acceptance;
use crate::deployment::{Deployment, KvLayout};
use crate::profile::{Batching, Reserve};
use crate::scenario::Role;

pub(crate) struct SchedulerConfig<'a> {
    pub deployment: &'a Deployment,
    pub kv: KvLayout,
    pub ranks: u32,
    /// Requests running at once, per rank.
    pub max_running: u32,
    pub batching: Batching,
    pub chunked: bool,
    pub overlap: bool,
    pub reserve: Reserve,
    /// Every request states its true length, as in benchmarks, so a decaying reserve stays whole.
    pub pinned_outputs: bool,
    /// The model's window or top-k.
    pub cap: Option<u32>,
    pub acceptance: Option<Acceptance>,
    /// Under speculation, the tokens beyond its context that a request is taken to hold.
    pub slack: Option<u32>,
    pub prefix_cache: bool,
    /// Blocks per rank in host memory.
    pub host_blocks: i64,
    /// Seconds to bring one token back from there.
    pub reload_per_token: f64,
    pub track_gaps: bool,
    /// The longest stretch. With 1, the replica steps: that is the test oracle.
    pub max_stretch: u64,
}

impl<'a> SchedulerConfig<'a> {
    pub(crate) fn new(deployment: &'a Deployment, pinned_outputs: bool, track_gaps: bool, max_stretch: u64) -> Self {
        let (pool, kv, ranks) = (&deployment.pool, deployment.kv, deployment.parallel().ranks());
        let engine = &pool.engine;
        let speculation = pool.speculation.as_ref().filter(|_| pool.role != Role::Prefill);
        let token_bytes = (deployment.kv_bytes.full + deployment.kv_bytes.windowed).max(1.0);
        let block_bytes = token_bytes * f64::from(kv.block_size) * kv.full as f64 / KvLayout::BLOCK as f64;
        Self {
            deployment,
            kv,
            ranks,
            max_running: deployment.max_batch_size.div_ceil(ranks),
            // While one rank prefills the others decode, so the replica's steps are mixed.
            batching: if ranks > 1 && engine.batching == Batching::PrefillFirst {
                Batching::Mixed
            } else {
                engine.batching
            },
            chunked: engine.chunked_prefill && engine.batching != Batching::Static,
            overlap: engine.overlap,
            reserve: if engine.batching == Batching::Static { Reserve::Full } else { engine.reserve },
            pinned_outputs,
            cap: pool.model.context_cap(),
            acceptance: speculation.map(Acceptance::new),
            slack: speculation.map(|speculation| kv.block_size - 1 + speculation.drafts()),
            prefix_cache: engine.prefix_cache
                && kv.full > 0
                && (pool.role != Role::Decode || engine.handoff.decode_prefix_cache),
            host_blocks: engine.host_cache.map_or(0, |bytes| (bytes.0 / f64::from(ranks) / block_bytes) as i64),
            reload_per_token: token_bytes * f64::from(ranks) / deployment.kv_bandwidth(pool.hardware.host.bandwidth).0,
            track_gaps,
            max_stretch,
        }
    }
}
