//! One engine: batching, paged KV, the prefix cache and speculation.
//!
//! A replica pays per event, not per token. While its batch is unchanged, step time is `a + b*k`, and it jumps the
//! whole span of steps in closed form. Ending a span early never changes a result.
//!
//! Each data-parallel rank has a scheduler and a KV cache manager. The ranks step together, so they share one decode
//! batch and one recorder of token gaps. [`Replica`] passes requests among these; start at [`Replica::wake`].

mod attempt;
mod config;
mod context;
mod decode_batch;
mod decode_state;
#[cfg(test)]
mod fixtures;
mod gaps;
mod inbox;
mod kv_cache;
mod outputs;
mod rank;
mod scheduled_batch;
mod scheduler;
mod sequence;
mod span;
mod speculation;

pub(crate) use self::attempt::AttemptId;
pub(crate) use self::config::{PoolContext, SchedulerConfig};
use self::context::LinearContext;
use self::decode_batch::{DecodeBatch, Reached};
use self::gaps::GapRecorder;
pub(crate) use self::inbox::Command;
use self::inbox::{Inbox, Message};
pub(crate) use self::outputs::{EngineEvent, EngineOutputs, Timing};
use self::rank::Rank;
use self::scheduled_batch::ScheduledBatch;
use self::scheduler::{SchedulerOutput, Step};
pub(crate) use self::sequence::Handle;
use self::sequence::{Sequence, SequenceId, Sequences, Status};
use crate::deployment::KvUnits;
use crate::metrics::{Refusal, Sample, SchedulerStats};
use crate::scenario::Role;
use crate::units::Time;
use crate::workload::Request;

#[derive(Debug)]
pub(crate) struct Replica {
    sequences: Sequences,
    inbox: Inbox,
    ranks: Vec<Rank>,
    decodes: DecodeBatch,
    gaps: GapRecorder,
    /// `None` while it is idle.
    batch: Option<ScheduledBatch>,
}

impl Replica {
    pub(crate) fn new(config: &SchedulerConfig<'_>) -> Self {
        Self {
            sequences: Sequences::default(),
            inbox: Inbox::default(),
            ranks: (0..config.num_ranks).map(|_| Rank::new(config)).collect(),
            decodes: DecodeBatch::new(config.num_ranks, config.policy.context_cap, config.acceptance.clone()),
            gaps: GapRecorder::new(config.track_longest_gaps),
            batch: None,
        }
    }

    /// Forgets every request and all cached KV. Old handles stay invalid.
    pub(crate) fn restart(&mut self, config: &SchedulerConfig<'_>) {
        self.sequences.clear();
        *self = Self { sequences: std::mem::take(&mut self.sequences), ..Self::new(config) };
    }

    /// Hands over a request that reaches the scheduler at `at`. Lower priorities go first.
    #[inline]
    pub(crate) fn submit(
        &mut self,
        at: Time,
        attempt: AttemptId,
        request: Request,
        role: Role,
        priority: u8,
        config: &SchedulerConfig<'_>,
    ) -> Handle {
        let handle = self.sequences.insert(attempt, request, role, priority, at);
        self.send(at, Command::Arrive, handle, config);
        handle
    }

    /// Queues a command, and cuts the running span at the step where it takes effect.
    #[inline]
    pub(crate) fn send(&mut self, at: Time, command: Command, handle: Handle, config: &SchedulerConfig<'_>) {
        self.inbox.push(Message { at, command, handle });
        if let Some(batch) = &mut self.batch {
            batch.span.cut(at, config.overlap);
        }
    }

    /// When [`Replica::wake`] is due.
    #[inline]
    pub(crate) fn wake_at(&self) -> Time {
        self.batch.as_ref().map_or_else(|| self.inbox.next_at(), |batch| batch.span.end())
    }

    /// Completes the running batch, carries out commands, and schedules the next batch.
    pub(crate) fn wake(&mut self, now: Time, pool: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        if let Some(batch) = self.batch.take() {
            // With overlap, the coming step was planned when the last one began.
            let planned_at = if pool.config.overlap { batch.span.last_step_start() } else { now };
            self.complete(&batch, &mut pool.stats, outputs);
            self.receive(planned_at, now, pool, outputs);
            self.schedule(now, pool, outputs);
        }
        if self.batch.is_none() {
            self.receive(now + Time::TICK, now, pool, outputs);
            self.schedule(now, pool, outputs);
        }
    }

    /// Records the steps that ended before `now`, without ending the span.
    pub(crate) fn settle(&mut self, now: Time, pool: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        let Some(mut batch) = self.batch else { return };
        let num_steps = batch.span.steps_before(now);
        if num_steps > 0 {
            self.record_steps(&batch, num_steps, &mut pool.stats, outputs);
            batch.span.skip(num_steps);
            self.batch = Some(batch);
        }
    }

    /// Requests waiting to be admitted.
    pub(crate) fn waiting(&self) -> u32 {
        self.ranks.iter().map(|rank| rank.scheduler.num_waiting()).sum()
    }

    /// Its state at `now`, read in closed form.
    pub(crate) fn sample(&self, now: Time, config: &SchedulerConfig<'_>) -> Sample {
        let step = self.decodes.step() + self.batch.as_ref().map_or(0, |batch| batch.span.steps_before(now));
        let used: KvUnits = self.ranks.iter().map(|rank| rank.kv_cache.used(step)).sum();
        let kv_use = used.0 as f64 / (config.kv_cache.layout.capacity.0 as f64 * config.num_ranks as f64);
        let running = self.ranks.iter().map(|rank| rank.scheduler.num_running()).sum();
        Sample { time_s: now.secs(), waiting: self.waiting(), running, kv_use, replicas: 1 }
    }

    /// The most tokens of this prompt that one rank has cached.
    pub(crate) fn cached_tokens(&self, request: &Request) -> u32 {
        self.ranks.iter().map(|rank| rank.cached_tokens(request)).max().unwrap_or(0)
    }

    /// Checks, request by request, that the sums and the KV pool add up. It panics if they do not.
    pub(crate) fn audit(&self) {
        let last_step = self.decodes.step() + self.batch.as_ref().map_or(0, |batch| batch.span.num_steps() - 1);
        for (index, rank) in self.ranks.iter().enumerate() {
            let is_own = |sequence: &&Sequence| sequence.rank == index && sequence.status != Status::Arriving;
            let own: Vec<&Sequence> = self.sequences.iter().filter(is_own).collect();
            rank.audit(&own, self.decodes.members(index).len(), last_step);
        }
    }

    /// Whether it holds no request.
    pub(crate) fn is_empty(&self) -> bool {
        self.sequences.is_empty()
    }

    /// Carries out the commands from before `before`.
    #[inline]
    fn receive(&mut self, before: Time, now: Time, pool: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        while let Some(Message { command, handle, .. }) = self.inbox.pop_before(before) {
            if !self.sequences.contains(handle) {
                continue;
            }
            match command {
                Command::Arrive => self.enqueue(handle.id, outputs),
                Command::Resume => self.resume(handle.id, now, pool, outputs),
                Command::Cancel => {
                    self.free(handle.id, &mut pool.stats);
                    self.sequences.remove(handle.id);
                }
            }
        }
    }

    #[inline]
    fn enqueue(&mut self, id: SequenceId, outputs: &mut EngineOutputs) {
        let sequence = &mut self.sequences[id];
        if self.ranks.len() > 1 {
            let least_loaded = (0..self.ranks.len()).min_by_key(|&rank| self.ranks[rank].load_for(&sequence.request));
            sequence.rank = least_loaded.unwrap_or(0);
        }
        let rank = &mut self.ranks[sequence.rank];
        if rank.kv_cache.can_ever_hold(sequence.request.input) {
            rank.scheduler.add(sequence);
        } else {
            outputs.events.push((sequence.attempt, EngineEvent::Dropped(Refusal::TooLongForPool)));
            self.sequences.remove(id);
        }
    }

    /// A request has its prompt's KV. From here on it is served as any other, also if it is preempted.
    #[inline]
    fn resume(&mut self, id: SequenceId, now: Time, pool: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        let sequence = &mut self.sequences[id];
        sequence.role = Role::Colocated;
        sequence.num_computed_tokens = sequence.request.input;
        let kv_cache = &mut self.ranks[sequence.rank].kv_cache;
        kv_cache.cache_blocks(&mut sequence.allocation, &sequence.request, sequence.num_computed_tokens);
        if pool.config.deployment.pool.engine.handoff.recompute_first_token {
            self.start_decoding(id);
        } else {
            self.sample_token(id, now, &mut pool.stats, outputs);
        }
    }

    /// Starts the next batch, if there is anything to run.
    fn schedule(&mut self, now: Time, pool: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        if self.decodes.should_switch_speculation() {
            self.switch_speculation(&mut pool.stats);
        }
        let mut scheduled = SchedulerOutput::empty(pool.config.max_span_steps);
        let mut num_running = 0;
        for rank in 0..self.ranks.len() {
            self.schedule_rank(rank, now, &mut scheduled, pool, outputs);
            num_running += self.ranks[rank].scheduler.num_running();
        }
        pool.stats.peak_running = pool.stats.peak_running.max(num_running);
        scheduled.shape.all_decodes = self.decodes.num_members();
        scheduled.shape.speculating = self.decodes.is_speculating();
        if scheduled.shape.all_decodes + scheduled.shape.all_prefill == 0 {
            return;
        }
        let context = self.decodes.slowest_context();
        if scheduled.shape.all_prefill == 0 {
            scheduled.max_steps = self.steps_with_same_batch(context.full, scheduled.max_steps);
        }
        let batch = self.batch.insert(ScheduledBatch::new(&scheduled, context, self.decodes.step(), now, pool));
        batch.span.cut(self.inbox.next_at(), pool.config.overlap);
    }

    /// Decodes get their blocks first, and prompts take the tokens and blocks that are left.
    #[inline]
    fn schedule_rank(
        &mut self,
        rank: usize,
        now: Time,
        scheduled: &mut SchedulerOutput,
        pool: &mut PoolContext<'_>,
        outputs: &mut EngineOutputs,
    ) {
        let must_preempt = !self.ranks[rank].kv_cache.fits(self.decodes.step());
        if must_preempt {
            self.preempt(rank, &mut pool.stats);
            // A step that preempts admits nobody, unless it would be empty. The next one may.
            scheduled.max_steps = 1;
        }
        let num_decodes = self.decodes.members(rank).len() as u32;
        scheduled.shape.decodes = scheduled.shape.decodes.max(num_decodes);
        let Rank { scheduler, kv_cache } = &mut self.ranks[rank];
        if scheduler.has_prefills() {
            let num_decode_tokens = num_decodes * pool.step_times.width(self.decodes.is_speculating());
            let step = Step {
                start: now,
                count: self.decodes.step(),
                token_budget: pool.config.policy.token_budget(num_decode_tokens, &pool.step_times),
                may_admit: !must_preempt || num_decodes == 0,
            };
            let prefills = scheduler.schedule_prefills(step, kv_cache, &mut self.sequences, &mut pool.stats, outputs);
            scheduled.add_rank(&prefills);
        }
    }

    /// Sends requests back to the queue until the rank's next step fits.
    #[cold]
    fn preempt(&mut self, rank: usize, stats: &mut SchedulerStats) {
        let step = self.decodes.step();
        while !self.ranks[rank].kv_cache.fits(step) {
            let victim = self.ranks[rank].scheduler.preemption_victim(self.decodes.members(rank));
            self.sequences[victim].allocation.mark_preempted();
            self.free(victim, stats);
            self.ranks[rank].scheduler.add(&mut self.sequences[victim]);
            stats.preemptions += 1;
        }
        self.ranks[rank].scheduler.note_preemptions(self.decodes.members(rank), &self.sequences, step);
    }

    /// Every decoding request's remaining steps are drawn again.
    #[cold]
    fn switch_speculation(&mut self, stats: &mut SchedulerStats) {
        let members = self.decodes.all_members();
        for &id in &members {
            self.stop_decoding(id, stats);
        }
        self.decodes.switch_speculation();
        for id in members {
            self.start_decoding(id);
        }
    }

    /// Up to `max_steps` decode steps, after which a request needs attention or memory runs out.
    #[inline]
    fn steps_with_same_batch(&self, slowest: LinearContext, max_steps: u64) -> u64 {
        if max_steps == 1 || self.gaps.is_first_token_due(&self.sequences) {
            return 1;
        }
        let mut num_steps = max_steps.min(self.decodes.steps_until_change(slowest));
        if num_steps > 1 {
            for rank in &self.ranks {
                num_steps = rank.kv_cache.steps_that_fit(self.decodes.step(), num_steps);
            }
        }
        num_steps
    }

    /// The end of a span: decoding requests pass their milestones, and whole prompts yield a token.
    #[inline]
    fn complete(&mut self, batch: &ScheduledBatch, stats: &mut SchedulerStats, outputs: &mut EngineOutputs) {
        let now = batch.span.end();
        self.record_steps(batch, batch.span.num_steps(), stats, outputs);
        while let Some(reached) = self.decodes.pass_milestone(now, &mut self.sequences) {
            match reached {
                Reached::Cap(id) => self.follow_context(id),
                Reached::End(id) => self.finish(id, stats, outputs),
            }
        }
        if !batch.has_prefills() {
            return;
        }
        for rank in 0..self.ranks.len() {
            while let Some(id) = self.ranks[rank].scheduler.pop_prefilled(&mut self.sequences) {
                let sequence = &mut self.sequences[id];
                if sequence.num_output_tokens == 0 {
                    sequence.timing.lag = batch.lag();
                }
                if sequence.role == Role::Prefill {
                    self.ranks[rank].scheduler.hold_for_transfer(sequence);
                    sequence.timing.first_token = now;
                    outputs.events.push((sequence.attempt, EngineEvent::Prefilled(sequence.timing)));
                } else {
                    self.sample_token(id, now, stats, outputs);
                }
            }
        }
    }

    /// Records the first `num_steps` steps of a batch, and moves the step counter.
    #[inline]
    fn record_steps(
        &mut self,
        batch: &ScheduledBatch,
        num_steps: u64,
        stats: &mut SchedulerStats,
        outputs: &mut EngineOutputs,
    ) {
        batch.add_to(&mut stats.activity, self.decodes.step(), num_steps);
        self.gaps.record_stall(batch.stall());
        if batch.has_decodes() {
            self.gaps.record_steps(&batch.span, self.decodes.step(), num_steps, &mut self.sequences, outputs);
            self.decodes.advance(num_steps);
        }
    }

    /// A request whose KV is whole yields a token, and then decodes or ends.
    #[inline]
    fn sample_token(&mut self, id: SequenceId, now: Time, stats: &mut SchedulerStats, outputs: &mut EngineOutputs) {
        let sequence = &mut self.sequences[id];
        GapRecorder::record_token(sequence, now, outputs);
        sequence.num_output_tokens += 1;
        if sequence.num_output_tokens < sequence.request.output {
            self.start_decoding(id);
        } else {
            self.finish(id, stats, outputs);
        }
    }

    #[inline]
    fn start_decoding(&mut self, id: SequenceId) {
        let sequence = &mut self.sequences[id];
        self.decodes.join(sequence);
        self.gaps.join(sequence);
        self.follow_context(id);
    }

    #[inline]
    fn follow_context(&mut self, id: SequenceId) {
        let Sequence { rank, allocation, decode, .. } = &mut self.sequences[id];
        self.ranks[*rank].kv_cache.follow_context(allocation, decode.context(), decode.is_capped());
    }

    #[inline]
    fn stop_decoding(&mut self, id: SequenceId, stats: &mut SchedulerStats) {
        self.gaps.leave(&mut self.sequences[id], self.decodes.step());
        let progress = self.decodes.leave(id, &mut self.sequences);
        if self.decodes.is_speculating() {
            stats.speculated_tokens += u64::from(progress.num_tokens);
            stats.speculated_steps += progress.num_steps;
        }
    }

    /// Takes a request out of every part of the replica, but keeps its record.
    #[inline]
    fn free(&mut self, id: SequenceId, stats: &mut SchedulerStats) {
        if self.sequences[id].status == Status::Decoding {
            self.stop_decoding(id, stats);
        }
        let sequence = &mut self.sequences[id];
        self.ranks[sequence.rank].free(sequence, self.decodes.step());
    }

    #[inline]
    fn finish(&mut self, id: SequenceId, stats: &mut SchedulerStats, outputs: &mut EngineOutputs) {
        self.free(id, stats);
        let sequence = &self.sequences[id];
        outputs.events.push((sequence.attempt, EngineEvent::Finished(sequence.timing)));
        self.sequences.remove(id);
    }
}
