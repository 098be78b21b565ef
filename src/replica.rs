//! One engine: batching, paged KV, the prefix cache and speculation.
//!
//! A replica pays per event, not per token. While its batch is unchanged, step time is `a + b*k`, and it jumps the
//! whole [`Stretch`] in closed form. Ending a stretch early never changes a result.
//!
//! Read `schedule.rs` for how a step is planned, and `complete.rs` for what happens when it ends.

mod admission;
mod batch;
mod complete;
mod decoding;
mod prefix_cache;
mod rank;
mod rules;
mod schedule;
mod sequence;
mod speculation;
mod stretch;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use slab::Slab;

use self::decoding::{GapHistory, Mark};
use self::rank::Rank;
pub(crate) use self::rules::Rules;
pub(crate) use self::sequence::{Event, Handle, Leg, Ticket, Timing};
use self::sequence::{Sequence, State};
use self::stretch::Stretch;
use crate::deployment::Prices;
use crate::metrics::{Histogram, Meter, Sample};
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
pub(crate) struct Shared<'a> {
    pub rules: Rules<'a>,
    pub prices: Prices<'a>,
    pub meter: Meter,
}

/// What a replica reports to.
pub(crate) struct Sink {
    pub events: Vec<(Ticket, Event)>,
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
    pub(crate) fn new(rules: &Rules<'_>) -> Self {
        Self {
            sequences: Slab::new(),
            inbox: BinaryHeap::new(),
            ranks: (0..rules.ranks).map(|_| Rank::new(rules)).collect(),
            step: 0,
            marks: BinaryHeap::new(),
            fresh: Vec::new(),
            decoding: 0,
            speculating: rules.acceptance.is_some(),
            stretch: None,
            last_decode_end: Time::ZERO,
            stalled: Time::ZERO,
            stalled_since_decode: Time::ZERO,
            gaps: GapHistory::default(),
            serial: 0,
        }
    }

    /// Forgets every request and all cached KV. Old handles stay invalid.
    pub(crate) fn restart(&mut self, rules: &Rules<'_>) {
        *self = Self { serial: self.serial, ..Self::new(rules) };
    }

    /// Hands over a request that reaches the scheduler at `at`. Lower priorities go first.
    #[inline]
    pub(crate) fn submit(
        &mut self,
        at: Time,
        ticket: Ticket,
        request: Request,
        leg: Leg,
        priority: u8,
        rules: &Rules<'_>,
    ) -> Handle {
        self.serial += 1;
        let order = u64::from(priority) << 56 | self.serial;
        let handle =
            Handle { order, slot: self.sequences.insert(Sequence::new(ticket, request, leg, order, at)) as u32 };
        self.send(at, Command::Arrive, handle, rules);
        handle
    }

    /// Queues a command, and cuts the current stretch at the step where it takes effect.
    #[inline]
    pub(crate) fn send(&mut self, at: Time, command: Command, handle: Handle, rules: &Rules<'_>) {
        self.inbox.push(Reverse((at, command, handle)));
        if let Some(stretch) = &mut self.stretch {
            stretch.cut(at, rules.overlap);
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
    pub(crate) fn wake(&mut self, now: Time, shared: &mut Shared<'_>, sink: &mut Sink) {
        if let Some(stretch) = self.stretch.take() {
            // With overlap, the coming step was planned when the last one began.
            let planned = if shared.rules.overlap { stretch.last_step_start() } else { now };
            self.complete(&stretch, shared, sink);
            self.receive(planned, now, shared, sink);
            if self.plan(now, shared, sink) {
                return;
            }
        }
        self.receive(now + Time::TICK, now, shared, sink);
        self.plan(now, shared, sink);
    }

    /// Books the steps that ended before `now`, without ending the stretch.
    pub(crate) fn settle(&mut self, now: Time, shared: &mut Shared<'_>, sink: &mut Sink) {
        if let Some(mut stretch) = self.stretch.take() {
            let done = stretch.steps_before(now);
            if done > 0 {
                self.account(&stretch, done, shared, sink);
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
    pub(crate) fn sample(&self, now: Time, rules: &Rules<'_>) -> Sample {
        let step = self.step + self.stretch.as_ref().map_or(0, |stretch| stretch.steps_before(now));
        let held: i64 = self.ranks.iter().map(|rank| rank.held(step, &rules.kv)).sum();
        let kv_use = held as f64 / (rules.kv.capacity as f64 * f64::from(rules.ranks));
        Sample { time_s: now.secs(), waiting: self.waiting(), running: self.running(), kv_use, replicas: 1 }
    }

    fn running(&self) -> u32 {
        self.ranks.iter().map(|rank| rank.running).sum()
    }

    /// The most tokens of this prompt that one rank has cached.
    pub(crate) fn cached_tokens(&self, request: &Request, rules: &Rules<'_>) -> u32 {
        self.ranks.iter().map(|rank| rank.cached_tokens(request, rules)).max().unwrap_or(0)
    }

    /// Checks, request by request, that the sums and the KV pool add up. It panics if they do not.
    pub(crate) fn audit(&self, rules: &Rules<'_>) {
        for (index, rank) in self.ranks.iter().enumerate() {
            let own =
                self.sequences.iter().map(|(_, sequence)| sequence).filter(|sequence| sequence.rank as usize == index);
            let last_step = self.step + self.stretch.as_ref().map_or(0, |stretch| stretch.steps - 1);
            rank.audit(own.filter(|sequence| sequence.state != State::Arriving), last_step, rules);
        }
    }

    /// Whether it holds no request.
    pub(crate) fn is_empty(&self) -> bool {
        self.sequences.is_empty()
    }
}
