//! One data-parallel rank: its queue, its running requests and its KV pool. Most replicas have one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::SchedulerConfig;
use super::batch::{Contexts, Growth};
use super::prefix_cache::{Hold, Path, PrefixCache};
use super::sequence::{Handle, Sequence, State};
use crate::deployment::{KvLayout, LinearStepTime};
use crate::profile::Reserve;
use crate::workload::Request;

#[derive(Debug)]
pub(super) struct Rank {
    /// It may still list requests that were cancelled.
    pub waiting: BinaryHeap<Reverse<Handle>>,
    pub queued: u32,
    pub running: u32,
    /// In order of admission.
    pub prefilling: Vec<u32>,
    pub decoding: Vec<Handle>,
    /// All decoding requests, and those of them still under the model's window or top-k.
    pub all: Contexts,
    pub uncapped: Contexts,
    /// Units that do not grow with the step counter, less those that the cache accounts for.
    fixed: i64,
    /// Units that the running requests would hold at the end of their reserves, likewise.
    promised: i64,
    /// A decaying reserve's ratio, and the step from which it falls.
    pub ratio: (f64, u64),
    pub cache: PrefixCache,
    pub host: PrefixCache,
}

impl Rank {
    pub(super) fn new(config: &SchedulerConfig<'_>) -> Self {
        let block_size = config.kv.block_size;
        Self {
            waiting: BinaryHeap::new(),
            queued: 0,
            running: 0,
            prefilling: Vec::new(),
            decoding: Vec::new(),
            all: Contexts::new(block_size, config.slack),
            uncapped: Contexts::new(block_size, config.slack),
            fixed: 0,
            promised: 0,
            ratio: (config.starting_ratio(), 0),
            cache: PrefixCache::new(block_size),
            host: PrefixCache::new(block_size),
        }
    }

    /// Units that requests hold during a step.
    pub(super) fn held(&self, step: u64, kv: &KvLayout) -> i64 {
        let windowed = if kv.windowed > 0 { kv.windowed * self.uncapped.blocks(step) } else { 0 };
        self.fixed + kv.full * (self.all.blocks(step) + self.cache.pinned) + windowed
    }

    /// Units that they would hold at the end of their reserves.
    pub(super) fn promised(&self, kv: &KvLayout) -> i64 {
        self.promised + kv.full * self.cache.pinned
    }

    /// Whether a step fits, with `extra` units more.
    #[inline]
    pub(super) fn fits(&self, step: u64, extra: i64, kv: &KvLayout) -> bool {
        let room = kv.capacity - extra - self.fixed - kv.full * self.cache.pinned;
        self.all.most_tokens(step) * KvLayout::BLOCK <= room * i64::from(kv.block_size)
            || self.held(step, kv) + extra <= kv.capacity
    }

    /// How many of the `wanted` steps from `step` on fit. The first does.
    #[inline]
    pub(super) fn steps_that_fit(&self, step: u64, wanted: u64, kv: &KvLayout) -> u64 {
        if self.fits(step + wanted - 1, 0, kv) {
            return wanted;
        }
        let (mut fitting, mut failing) = (1, wanted);
        while failing - fitting > 1 {
            let middle = u64::midpoint(fitting, failing);
            *(if self.fits(step + middle - 1, 0, kv) { &mut fitting } else { &mut failing }) = middle;
        }
        fitting
    }

    /// The context sum, and the sum with each request cut to the cap.
    #[inline]
    pub(super) fn context(&self, cap: Option<u32>) -> [Growth; 2] {
        let at_cap =
            cap.map_or(0, |cap| (self.all.count - self.uncapped.count) * i64::from(cap) * LinearStepTime::SUBTOKENS);
        [self.all.sum, Growth { offset: self.uncapped.sum.offset + at_cap, ..self.uncapped.sum }]
    }

    /// Brings the sums up to date with a request's state.
    #[inline]
    pub(super) fn charge(&mut self, sequence: &mut Sequence, config: &SchedulerConfig<'_>) {
        let kv = &config.kv;
        let own = match sequence.state {
            State::Arriving | State::Waiting => 0,
            State::Decoding => kv.state + if sequence.stint.capped { kv.window_units(u32::MAX) } else { 0 },
            State::Prefilling | State::AwaitingKv | State::Parked => kv.units(sequence.known()),
        };
        let in_cache = kv.full * i64::from(sequence.hold.blocks);
        let reserving = config.reserve != Reserve::None && sequence.state != State::Waiting;
        let promised = if reserving { kv.units(sequence.horizon) - in_cache } else { 0 };
        self.fixed += own - in_cache - std::mem::replace(&mut sequence.fixed, own - in_cache);
        self.promised += promised - std::mem::replace(&mut sequence.promised, promised);
    }

    /// Evicts the cached blocks that requests have taken by this step.
    #[inline]
    pub(super) fn evict(&mut self, step: u64, kv: &KvLayout) {
        if self.cache.idle > 0 {
            self.cache.trim((kv.capacity - self.held(step, kv)).max(0) / kv.full);
        }
    }

    /// Enters a request's first `tokens` in the prefix cache.
    #[inline]
    pub(super) fn publish(&mut self, sequence: &mut Sequence, tokens: u32, config: &SchedulerConfig<'_>) {
        if config.prefix_cache && !sequence.path().is_empty() {
            let mut hold = sequence.hold;
            self.cache.hold(sequence.path(), &mut hold, tokens / config.kv.block_size);
            sequence.hold = hold;
            self.charge(sequence, config);
        }
    }

    /// Frees a request's blocks, of which the first `tokens` hold KV that the caches may keep.
    #[inline]
    pub(super) fn free(&mut self, sequence: &mut Sequence, tokens: u32, config: &SchedulerConfig<'_>) {
        self.publish(sequence, tokens, config);
        if self.cache.idle > 0 || !sequence.path().is_empty() && config.prefix_cache {
            let blocks = tokens / config.kv.block_size;
            self.cache.release(sequence.path(), sequence.hold, blocks.saturating_sub(sequence.hold.blocks));
            if config.host_blocks > 0 {
                let mut copy = Hold::default();
                self.host.hold(sequence.path(), &mut copy, blocks);
                self.host.release(sequence.path(), copy, blocks - copy.blocks);
                self.host.trim(config.host_blocks);
            }
        }
        sequence.hold = Hold::default();
        sequence.state = State::Waiting;
        self.charge(sequence, config);
    }

    /// The tokens of this prompt that are cached on the device or the host.
    pub(super) fn cached_tokens(&self, request: &Request, config: &SchedulerConfig<'_>) -> u32 {
        let path = Path { shared: request.prefix.as_deref().unwrap_or_default(), own: None };
        let most = (request.input - 1) / config.kv.block_size;
        let on_host = if config.host_blocks > 0 { self.host.look_up(path, most).blocks } else { 0 };
        self.cache.look_up(path, most).blocks.max(on_host) * config.kv.block_size
    }

    /// Counts blocks and requests one by one, and panics if the sums disagree or the pool is exceeded.
    pub(super) fn audit<'s>(
        &self,
        sequences: impl Iterator<Item = &'s Sequence> + Clone,
        step: u64,
        config: &SchedulerConfig<'_>,
    ) {
        let kv = &config.kv;
        let count = |states: &[State]| sequences.clone().filter(|sequence| states.contains(&sequence.state)).count();
        assert_eq!(self.queued as usize, count(&[State::Waiting]), "waiting requests");
        assert_eq!(
            self.running as usize,
            count(&[State::Prefilling, State::AwaitingKv, State::Decoding]),
            "running requests"
        );
        assert_eq!(
            [self.prefilling.len(), self.decoding.len()],
            [count(&[State::Prefilling]), count(&[State::Decoding])]
        );
        assert!(self.running <= config.max_running, "the batch limit");
        self.cache.audit(sequences.clone().map(|sequence| sequence.hold));
        let own = sequences.clone().filter(|sequence| sequence.state != State::Waiting).map(|sequence| {
            let decoding = sequence.state == State::Decoding;
            let tokens = if decoding {
                (sequence.stint.growth.at(step) / LinearStepTime::SUBTOKENS) as u32
            } else {
                sequence.known()
            };
            kv.units(tokens) - kv.full * i64::from(sequence.hold.blocks)
        });
        let (counted, held) = (own.sum::<i64>() + kv.full * self.cache.pinned, self.held(step, kv));
        assert!(held <= kv.capacity, "{held} units held of {}", kv.capacity);
        assert!(counted == held || config.slack.is_some() && counted < held, "{counted} units counted, {held} held");
        assert!(sequences.count() > 0 || self.promised == 0, "a reserve outlived its request");
    }
}
