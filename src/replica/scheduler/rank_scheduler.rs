//! Who runs on one rank, and how much of each prompt.

use std::collections::VecDeque;

use super::output::SchedulerOutput;
use super::policy::Policy;
use super::prefill_batch::PrefillBatch;
use super::queue::WaitingQueue;
use super::reserve::{ReserveConfig, Reserves};
use crate::metrics::{Blocked, Refusal, SchedulerStats};
use crate::profile::Batching;
use crate::replica::kv_cache::{CacheHit, KvCacheManager};
use crate::replica::outputs::{EngineEvent, EngineOutputs};
use crate::replica::sequence::{Handle, Sequence, SequenceId, Sequences, Status};
use crate::scenario::Role;
use crate::units::Time;

/// The step that is being scheduled.
#[derive(Debug, Clone, Copy)]
pub(in crate::replica) struct Step {
    pub start: Time,
    /// The decode batch's step counter.
    pub count: u64,
    pub token_budget: u32,
    pub may_admit: bool,
}

/// Why the head of the queue stays there, and for how many steps that is sure to last.
#[derive(Debug, Clone, Copy)]
struct Wait {
    blocked: Blocked,
    max_steps: u64,
}

impl Wait {
    /// Waiting for the token budget, or having nobody to admit, does not count as being blocked.
    const UNBLOCKED: Self = Self::indefinite(Blocked::No);

    const fn indefinite(blocked: Blocked) -> Self {
        Self { blocked, max_steps: u64::MAX }
    }
}

#[derive(Debug)]
pub(in crate::replica) struct Scheduler {
    policy: Policy,
    waiting: WaitingQueue,
    /// In order of admission, which is also the order in which they end.
    prefilling: VecDeque<Handle>,
    num_running: u32,
    reserves: Reserves,
}

impl Scheduler {
    pub(in crate::replica) fn new(policy: Policy, reserve: ReserveConfig) -> Self {
        Self {
            policy,
            waiting: WaitingQueue::default(),
            prefilling: VecDeque::new(),
            num_running: 0,
            reserves: Reserves::new(reserve),
        }
    }

    pub(in crate::replica) fn num_waiting(&self) -> u32 {
        self.waiting.len()
    }

    pub(in crate::replica) fn num_running(&self) -> u32 {
        self.num_running
    }

    pub(in crate::replica) fn has_prefills(&self) -> bool {
        self.waiting.len() > 0 || !self.prefilling.is_empty()
    }

    /// Queues a request that is new or was preempted.
    #[inline]
    pub(in crate::replica) fn add(&mut self, sequence: &mut Sequence) {
        sequence.status = Status::Waiting;
        self.waiting.push(sequence.handle);
    }

    /// Forgets a request. One that was waiting must then be removed from the sequences.
    #[inline]
    pub(in crate::replica) fn remove(&mut self, sequence: &mut Sequence) {
        match sequence.status {
            Status::Arriving | Status::SendingKv => {}
            Status::Waiting => self.waiting.note_cancelled(),
            Status::Prefilling => {
                self.prefilling.retain(|&handle| handle != sequence.handle);
                self.num_running -= 1;
            }
            Status::WaitingForRemoteKv | Status::Decoding => self.num_running -= 1,
        }
        self.reserves.remove(sequence);
    }

    /// Continues half-done prompts, then admits waiting requests in order. Nobody overtakes one that does not fit.
    #[inline]
    pub(in crate::replica) fn schedule_prefills(
        &mut self,
        step: Step,
        kv_cache: &mut KvCacheManager,
        sequences: &mut Sequences,
        stats: &mut SchedulerStats,
        outputs: &mut EngineOutputs,
    ) -> SchedulerOutput {
        let mut batch = PrefillBatch::new(self.policy, step.token_budget);
        for handle in &self.prefilling {
            batch.add(&mut sequences[handle.id], kv_cache);
        }
        let max_num_seqs = if self.has_static_batch() { 0 } else { self.policy.max_num_seqs };
        let Wait { blocked, max_steps } = loop {
            let Some(handle) = self.waiting.peek(sequences) else { break Wait::UNBLOCKED };
            let sequence = &mut sequences[handle.id];
            if !kv_cache.can_ever_hold(sequence.num_tokens()) {
                outputs.events.push((sequence.attempt, EngineEvent::Dropped(Refusal::OutgrewPool)));
                self.waiting.pop();
                sequences.remove(handle.id);
                continue;
            }
            match self.check_admission(sequence, step, max_num_seqs, &batch, kv_cache) {
                Ok(hit) => {
                    record_admission(sequence, hit, step.start, stats, outputs);
                    self.admit(sequence, hit, &mut batch, kv_cache);
                }
                Err(wait) => break wait,
            }
        };
        SchedulerOutput { shape: batch.shape(), reload_time: kv_cache.take_reload_time(), blocked, max_steps }
    }

    /// A static batch takes nobody in after its first step.
    fn has_static_batch(&self) -> bool {
        self.policy.batching == Batching::Static && self.num_running > 0
    }

    /// What the head of the queue finds cached, if it may start in this step.
    #[inline]
    fn check_admission(
        &self,
        sequence: &Sequence,
        step: Step,
        max_num_seqs: u32,
        batch: &PrefillBatch,
        kv_cache: &mut KvCacheManager,
    ) -> Result<CacheHit, Wait> {
        // A decode worker computes no prompt: what it lacks comes from the prefill worker.
        let computes_prompt = sequence.role != Role::Decode;
        if !step.may_admit {
            return Err(Wait::indefinite(Blocked::KvRoom));
        }
        if self.num_running >= max_num_seqs {
            return Err(Wait::indefinite(Blocked::BatchLimit));
        }
        if computes_prompt && batch.is_full() {
            return Err(Wait::UNBLOCKED);
        }
        if let Some(num_steps) = self.steps_until_room(sequence, kv_cache, step.count) {
            // From the next step on, it is the static batch that holds the queue.
            let max_steps = if self.has_static_batch() { 1 } else { num_steps };
            return Err(Wait { blocked: Blocked::KvRoom, max_steps });
        }
        kv_cache.evict(step.count);
        let hit = kv_cache.find_cache_hit(&sequence.allocation, &sequence.request, sequence.num_tokens());
        if !computes_prompt {
            Ok(hit.on_device())
        } else if batch.has_room_for(sequence.num_tokens() - hit.num_tokens) {
            Ok(hit)
        } else {
            Err(Wait::UNBLOCKED)
        }
    }

    /// `None` if there is KV for a request now. Otherwise a lower bound on the steps until there may be.
    #[inline]
    fn steps_until_room(&self, sequence: &Sequence, kv_cache: &KvCacheManager, step: u64) -> Option<u64> {
        let pinned = kv_cache.pinned_prefix(&sequence.allocation, &sequence.request, sequence.num_tokens());
        if kv_cache.can_allocate(kv_cache.layout().units(sequence.num_tokens()) - pinned, step) {
            self.reserves.steps_until_room(sequence, pinned, kv_cache, step)
        } else {
            Some(u64::MAX)
        }
    }

    #[inline]
    fn admit(
        &mut self,
        sequence: &mut Sequence,
        hit: CacheHit,
        batch: &mut PrefillBatch,
        kv_cache: &mut KvCacheManager,
    ) {
        self.waiting.pop();
        self.num_running += 1;
        self.reserves.add(sequence, kv_cache.layout());
        let num_tokens = sequence.num_tokens();
        kv_cache.allocate(&mut sequence.allocation, num_tokens, hit);
        sequence.num_computed_tokens = hit.num_tokens;
        if sequence.role == Role::Decode {
            sequence.status = Status::WaitingForRemoteKv;
            kv_cache.cache_blocks(&mut sequence.allocation, &sequence.request, hit.num_tokens);
        } else {
            sequence.status = Status::Prefilling;
            self.prefilling.push_back(sequence.handle);
            batch.add(sequence, kv_cache);
        }
    }

    /// After a step, gives the prompts that it completed, one by one. The next one keeps what it computed.
    #[inline]
    pub(in crate::replica) fn pop_prefilled(&mut self, sequences: &mut Sequences) -> Option<SequenceId> {
        let sequence = &mut sequences[self.prefilling.front()?.id];
        sequence.num_computed_tokens += std::mem::take(&mut sequence.num_scheduled_tokens);
        if sequence.num_computed_tokens < sequence.num_tokens() {
            return None;
        }
        self.prefilling.pop_front().map(|handle| handle.id)
    }

    /// A prefilled request gives up its place in the batch, but keeps its KV and its reserve.
    pub(in crate::replica) fn hold_for_transfer(&mut self, sequence: &mut Sequence) {
        sequence.status = Status::SendingKv;
        self.num_running -= 1;
    }

    /// The newest request of the lowest priority, among those that prefill and those that are `decoding`.
    pub(in crate::replica) fn preemption_victim(&self, decoding: &[Handle]) -> SequenceId {
        decoding.iter().chain(&self.prefilling).max().expect("only decoding requests grow").id
    }

    /// Lets the reserves learn from a round of preemptions, after which these requests are still `decoding`.
    pub(in crate::replica) fn note_preemptions(&mut self, decoding: &[Handle], sequences: &Sequences, step: u64) {
        self.reserves.reset_ratio(decoding.iter().map(|handle| &sequences[handle.id]), step);
    }

    /// Panics unless its counts agree with the statuses of its requests.
    pub(in crate::replica) fn audit(&self, sequences: &[&Sequence]) {
        let count = |status: Status| sequences.iter().filter(|sequence| sequence.status == status).count();
        let num_running = count(Status::Prefilling) + count(Status::WaitingForRemoteKv) + count(Status::Decoding);
        assert_eq!(self.waiting.len() as usize, count(Status::Waiting), "waiting requests");
        assert_eq!(self.prefilling.len(), count(Status::Prefilling), "prefilling requests");
        assert_eq!(self.num_running as usize, num_running, "running requests");
        assert!(self.num_running <= self.policy.max_num_seqs, "the batch limit");
        assert!(!sequences.is_empty() || self.reserves.is_empty(), "a reserve outlived its request");
    }
}

/// Only a request's first admission counts.
#[inline]
fn record_admission(
    sequence: &mut Sequence,
    hit: CacheHit,
    now: Time,
    stats: &mut SchedulerStats,
    outputs: &mut EngineOutputs,
) {
    if sequence.timing.admitted != Time::NEVER {
        return;
    }
    sequence.timing.admitted = now;
    stats.input_tokens += u64::from(sequence.request.input);
    stats.cached_tokens += u64::from(hit.num_tokens);
    stats.reloaded_tokens += u64::from(hit.num_reloaded_tokens);
    if sequence.role != Role::Colocated {
        outputs.events.push((sequence.attempt, EngineEvent::Admitted { cached: hit.num_tokens }));
    }
}
