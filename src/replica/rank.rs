//! A data-parallel rank. Most replicas have one.

use super::config::SchedulerConfig;
use super::kv_cache::{Allocation, KvCacheManager};
use super::scheduler::Scheduler;
use super::sequence::{Sequence, Status};
use crate::deployment::KvUnits;
use crate::workload::Request;

#[derive(Debug)]
pub(super) struct Rank {
    pub scheduler: Scheduler,
    pub kv_cache: KvCacheManager,
}

impl Rank {
    pub(super) fn new(config: &SchedulerConfig<'_>) -> Self {
        Self {
            scheduler: Scheduler::new(config.policy, config.reserve),
            kv_cache: KvCacheManager::new(&config.kv_cache),
        }
    }

    /// The tokens of a new request's prompt that are cached, on the device or in a tier.
    #[inline]
    pub(super) fn cached_tokens(&self, request: &Request) -> u32 {
        self.kv_cache.find_cache_hit(&Allocation::default(), request, request.input).num_tokens
    }

    /// A new request goes to the rank where this is least. Each request there counts as one prompt, and having
    /// the whole prompt cached makes up for two of them.
    #[inline]
    pub(super) fn load_for(&self, request: &Request) -> i64 {
        let num_requests = self.scheduler.num_waiting() + self.scheduler.num_running();
        i64::from(num_requests) * i64::from(request.input) - 2 * i64::from(self.cached_tokens(request))
    }

    /// Takes a request off the rank before `step`, and frees any KV that it holds.
    #[inline]
    pub(super) fn free(&mut self, sequence: &mut Sequence, step: u64) {
        self.scheduler.remove(sequence);
        if !matches!(sequence.status, Status::Arriving | Status::Waiting) {
            self.kv_cache.free(&mut sequence.allocation, &sequence.request, sequence.num_computed_tokens, step);
        }
    }

    /// Counts its requests and their blocks one by one, and panics if the sums for `step` disagree.
    pub(super) fn audit(&self, sequences: &[&Sequence], num_decoding: usize, step: u64) {
        self.scheduler.audit(sequences);
        let decoding = sequences.iter().filter(|sequence| sequence.status == Status::Decoding);
        assert_eq!(num_decoding, decoding.count(), "decoding requests");

        let layout = self.kv_cache.layout();
        let needed = sequences.iter().map(|sequence| match sequence.status {
            Status::Arriving | Status::Waiting => KvUnits::ZERO,
            Status::Decoding => layout.units(sequence.decode.context().tokens_at(step) as u32),
            Status::Prefilling | Status::WaitingForRemoteKv | Status::SendingKv => layout.units(sequence.num_tokens()),
        });
        let allocations: Vec<Allocation> = sequences.iter().map(|sequence| sequence.allocation).collect();
        self.kv_cache.audit(&allocations, needed.sum(), step);
    }
}
