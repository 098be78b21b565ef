//! One engine: batching, paged KV, the prefix cache and speculation.
//!
//! A replica pays per event, not per token. While its batch is unchanged, step time is `a + b*k`, and it jumps the
//! whole [`Stretch`] in closed form. Ending a stretch early never changes a result.
//!
//! Read `schedule.rs` for how a step is planned, and `complete.rs` for what happens when it ends.

mod admission;
mod attempt;
mod batch;
mod complete;
mod config;
mod decoding;
mod prefix_cache;
mod rank;
mod schedule;
mod sequence;
mod speculation;
mod stretch;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use slab::Slab;

pub(crate) use self::attempt::AttemptId;
pub(crate) use self::config::SchedulerConfig;
use self::decoding::{GapHistory, Mark};
use self::rank::Rank;
pub(crate) use self::sequence::{EngineEvent, Handle, Timing};
use self::sequence::{Sequence, State};
use self::stretch::Stretch;
use crate::deployment::StepTimeModel;
use crate::metrics::{Histogram, Sample, SchedulerStats};
use crate::scenario::Role;
use crate::units::Time;
use crate::workload::Request;

/// Something that reaches a replica from outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Command {
    Arrive,
    /// The request's KV has come from its prefill worker.
    Resume,
    /// Forget the request and free its KV, whatever its state.
    Cancel,
}

/// What the replicas of one pool share.
pub(crate) struct PoolContext<'a> {
    pub config: SchedulerConfig<'a>,
    pub step_times: StepTimeModel<'a>,
    pub stats: SchedulerStats,
}

/// What a replica reports to.
pub(crate) struct EngineOutputs {
    pub events: Vec<(AttemptId, EngineEvent)>,
    /// Gaps between tokens, while they are measured.
    pub gaps: Option<Histogram>,
}

#[derive(Debug)]
pub(crate) struct Replica {
    sequences: Slab<Sequence>,
    /// Commands by time. Each takes effect in the first step that is planned after it.
    inbox: BinaryHeap<Reverse<(Time, Command, Handle)>>,
    ranks: Vec<Rank>,
    /// Decode steps so far. A decoding request's context is a linear function of it.
    step: u64,
    /// Each decoding request's next milestone.
    marks: BinaryHeap<Reverse<Mark>>,
    /// Decoding requests that have not had a decode step yet.
    fresh: Vec<u32>,
    decoding: u32,
    speculating: bool,
    stretch: Option<Stretch>,
    last_decode_end: Time,
    /// Time that decodes have lost to prompts so far.
    stalled: Time,
    /// The part of that since the last decode step, which is still within everyone's current gap.
    stalled_since_decode: Time,
    gaps: GapHistory,
    /// Counts submissions and joins, to tell a slot's occupants apart.
    serial: u64,
}

impl Replica {
    pub(crate) fn new(config: &SchedulerConfig<'_>) -> Self {
        Self {
            sequences: Slab::new(),
            inbox: BinaryHeap::new(),
            ranks: (0..config.ranks).map(|_| Rank::new(config)).collect(),
            step: 0,
            marks: BinaryHeap::new(),
            fresh: Vec::new(),
            decoding: 0,
            speculating: config.acceptance.is_some(),
            stretch: None,
            last_decode_end: Time::ZERO,
            stalled: Time::ZERO,
            stalled_since_decode: Time::ZERO,
            gaps: GapHistory::default(),
            serial: 0,
        }
    }

    /// Forgets every request and all cached KV. Old handles stay invalid.
    pub(crate) fn restart(&mut self, config: &SchedulerConfig<'_>) {
        *self = Self { serial: self.serial, ..Self::new(config) };
    }

    /// Hands over a request that reaches the scheduler at `at`. Lower priorities go first.
    #[inline]
    pub(crate) fn submit(
        &mut self,
        at: Time,
        ticket: AttemptId,
        request: Request,
        role: Role,
        priority: u8,
        config: &SchedulerConfig<'_>,
    ) -> Handle {
        self.serial += 1;
        let order = u64::from(priority) << 56 | self.serial;
        let handle =
            Handle { order, slot: self.sequences.insert(Sequence::new(ticket, request, role, order, at)) as u32 };
        self.send(at, Command::Arrive, handle, config);
        handle
    }

    /// Queues a command, and cuts the current stretch at the step where it takes effect.
    #[inline]
    pub(crate) fn send(&mut self, at: Time, command: Command, handle: Handle, config: &SchedulerConfig<'_>) {
        self.inbox.push(Reverse((at, command, handle)));
        if let Some(stretch) = &mut self.stretch {
            stretch.cut(at, config.overlap);
        }
    }

    /// When [`Replica::wake`] is due.
    #[inline]
    pub(crate) fn wake_at(&self) -> Time {
        match &self.stretch {
            Some(stretch) => stretch.end,
            None => self.inbox.peek().map_or(Time::NEVER, |Reverse((at, ..))| *at),
        }
    }

    /// Ends the current stretch, and plans the next.
    pub(crate) fn wake(&mut self, now: Time, shared: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        if let Some(stretch) = self.stretch.take() {
            // With overlap, the coming step was planned when the last one began.
            let planned = if shared.config.overlap { stretch.last_step_start() } else { now };
            self.complete(&stretch, shared, outputs);
            self.receive(planned, now, shared, outputs);
            if self.plan(now, shared, outputs) {
                return;
            }
        }
        self.receive(now + Time::TICK, now, shared, outputs);
        self.plan(now, shared, outputs);
    }

    /// Books the steps that ended before `now`, without ending the stretch.
    pub(crate) fn settle(&mut self, now: Time, shared: &mut PoolContext<'_>, outputs: &mut EngineOutputs) {
        if let Some(mut stretch) = self.stretch.take() {
            let done = stretch.steps_before(now);
            if done > 0 {
                self.account(&stretch, done, shared, outputs);
                stretch.skip(done);
            }
            self.stretch = Some(stretch);
        }
    }

    /// Requests waiting to be admitted.
    pub(crate) fn waiting(&self) -> u32 {
        self.ranks.iter().map(|rank| rank.queued).sum()
    }

    /// Its state at `now`, read in closed form.
    pub(crate) fn sample(&self, now: Time, config: &SchedulerConfig<'_>) -> Sample {
        let step = self.step + self.stretch.as_ref().map_or(0, |stretch| stretch.steps_before(now));
        let held: i64 = self.ranks.iter().map(|rank| rank.held(step, &config.kv)).sum();
        let kv_use = held as f64 / (config.kv.capacity as f64 * f64::from(config.ranks));
        Sample { time_s: now.secs(), waiting: self.waiting(), running: self.running(), kv_use, replicas: 1 }
    }

    fn running(&self) -> u32 {
        self.ranks.iter().map(|rank| rank.running).sum()
    }

    /// The most tokens of this prompt that one rank has cached.
    pub(crate) fn cached_tokens(&self, request: &Request, config: &SchedulerConfig<'_>) -> u32 {
        self.ranks.iter().map(|rank| rank.cached_tokens(request, config)).max().unwrap_or(0)
    }

    /// Checks, request by request, that the sums and the KV pool add up. It panics if they do not.
    pub(crate) fn audit(&self, config: &SchedulerConfig<'_>) {
        for (index, rank) in self.ranks.iter().enumerate() {
            let own =
                self.sequences.iter().map(|(_, sequence)| sequence).filter(|sequence| sequence.rank as usize == index);
            let last_step = self.step + self.stretch.as_ref().map_or(0, |stretch| stretch.steps - 1);
            rank.audit(own.filter(|sequence| sequence.state != State::Arriving), last_step, config);
        }
    }

    /// Whether it holds no request.
    pub(crate) fn is_empty(&self) -> bool {
        self.sequences.is_empty()
    }
}
