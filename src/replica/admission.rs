//! Who may start: filling one rank's step with prompts, within its token budget, batch limit and KV room.

use std::cmp::Reverse;

use super::prefix_cache::Hit;
use super::rank::Rank;
use super::sequence::{Sequence, State};
use super::{EngineEvent, EngineOutputs, PoolContext, Replica, SchedulerConfig};
use crate::deployment::BatchShape;
use crate::metrics::{Blocked, Refusal};
use crate::profile::{Batching, Reserve};
use crate::scenario::Role;
use crate::units::Time;

/// SGLang's reserve: the most output that it counts, and its ratio at the start and after so many steps.
const RESERVE_TOKENS: u32 = 4096;
const STARTING_RATIO: f64 = 0.7;
const FINAL_SHARE: f64 = 0.14;
const DECAY_STEPS: f64 = 600.0;
/// With data-parallel attention it starts lower by this factor.
const RANKS_FACTOR: f64 = 0.3;

/// One rank's part of a step.
#[derive(Debug, Clone, Copy)]
pub(super) struct Filled {
    pub work: BatchShape,
    /// Tokens that come back from host memory first.
    pub reloaded: u32,
    pub blocked: Blocked,
    /// A lower bound on the decode steps before a decaying reserve lets the next request in.
    pub patience: u64,
}

impl SchedulerConfig<'_> {
    pub(super) fn starting_ratio(&self) -> f64 {
        STARTING_RATIO * if self.ranks > 1 { RANKS_FACTOR } else { 1.0 }
    }

    /// The context that a request's reserve runs to.
    fn horizon(&self, sequence: &Sequence) -> u32 {
        let left = sequence.request.max_output - sequence.generated - 1;
        let reserved = match self.reserve {
            _ if sequence.role == Role::Prefill => return sequence.known(),
            Reserve::None => return sequence.known(),
            Reserve::Full => left,
            Reserve::Decaying => left.min(RESERVE_TOKENS),
        };
        sequence.known() + reserved + self.slack.unwrap_or(0)
    }
}

impl Rank {
    /// The share of the running requests' reserves that counts at a step, and how fast it falls.
    fn reserve_ratio(&self, step: u64, config: &SchedulerConfig<'_>) -> (f64, f64) {
        if config.reserve == Reserve::Full || config.pinned_outputs {
            return (1.0, 0.0);
        }
        let least = config.starting_ratio() * FINAL_SHARE;
        let decay = (config.starting_ratio() - least) / DECAY_STEPS;
        let ratio = self.ratio.0 - decay * (step - self.ratio.1) as f64;
        if ratio > least { (ratio, decay) } else { (least, 0.0) }
    }

    /// `None` if there is room for a request now; otherwise a lower bound on the steps until there may be.
    #[inline]
    fn wait_for_room(&self, sequence: &Sequence, hit: Hit, step: u64, config: &SchedulerConfig<'_>) -> Option<u64> {
        let kv = &config.kv;
        let shared = kv.full * i64::from(hit.pinned);
        if !self.fits(step, kv.units(sequence.known()) - shared, kv) {
            return Some(u64::MAX);
        }
        let promised = self.promised(kv);
        let room = kv.capacity - (kv.units(config.horizon(sequence)) - shared);
        if config.reserve == Reserve::None || promised <= room || promised == 0 {
            return None;
        }
        let (held, (ratio, decay)) = (self.held(step, kv), self.reserve_ratio(step, config));
        let reserves = (promised - held).max(0) as f64;
        let excess = (held - room) as f64 + ratio * reserves;
        (excess > 0.0).then(|| ((excess / (decay * reserves)) as u64).saturating_sub(1).max(1))
    }
}

impl Replica {
    /// Continues half-done prompts, then admits waiting requests in order. Nobody overtakes one that does not fit.
    #[inline]
    pub(super) fn fill(
        &mut self,
        index: usize,
        admitting: bool,
        now: Time,
        shared: &mut PoolContext<'_>,
        outputs: &mut EngineOutputs,
    ) -> Filled {
        let PoolContext { config, step_times, stats } = shared;
        let (rank, step) = (&mut self.ranks[index], self.step);
        let mut filled = Filled { work: BatchShape::default(), reloaded: 0, blocked: Blocked::No, patience: u64::MAX };
        let mut budget = match config.batching {
            Batching::Mixed => {
                step_times.prefill_budget(rank.decoding.len() as u32 * step_times.width(self.speculating))
            }
            Batching::PrefillFirst => step_times.prefill_budget(0),
            Batching::Static => u32::MAX / 2,
        };
        let schedule = |rank: &mut Rank, sequence: &mut Sequence, work: &mut BatchShape, budget: &mut u32| {
            let left = sequence.known() - sequence.computed;
            sequence.chunk = if config.chunked { left.min(*budget) } else { left };
            *budget = budget.saturating_sub(sequence.chunk);
            if sequence.chunk > 0 {
                work.add_chunk(sequence.computed, sequence.chunk, config.cap);
                work.prompts += u32::from(sequence.chunk == left);
                rank.publish(sequence, sequence.computed + sequence.chunk, config);
            }
        };
        for position in 0..rank.prefilling.len() {
            let sequence = &mut self.sequences[rank.prefilling[position] as usize];
            schedule(rank, sequence, &mut filled.work, &mut budget);
        }
        let batch_is_closed = config.batching == Batching::Static && rank.running > 0;
        while let Some(&Reverse(handle)) = rank.waiting.peek() {
            let Some(sequence) =
                self.sequences.get_mut(handle.slot as usize).filter(|sequence| sequence.order == handle.order)
            else {
                rank.waiting.pop();
                continue;
            };
            let kv = &config.kv;
            if kv.units(sequence.known()) > kv.capacity {
                outputs.events.push((sequence.ticket, EngineEvent::Dropped(Refusal::OutgrewPool)));
                self.sequences.remove(handle.slot as usize);
                rank.queued -= 1;
                continue;
            }
            if !admitting || rank.running >= config.max_running || batch_is_closed {
                filled.blocked = if admitting { Blocked::BatchLimit } else { Blocked::KvRoom };
                break;
            }
            if budget == 0 && sequence.role != Role::Decode {
                break;
            }
            // At least one token is computed, to have logits to sample from.
            let cached = config.prefix_cache && !sequence.path().is_empty();
            let most = if cached { (sequence.known() - 1) / kv.block_size } else { 0 };
            let look_up = |rank: &Rank| if cached { rank.cache.look_up(sequence.path(), most) } else { Hit::default() };
            if let Some(patience) = rank.wait_for_room(sequence, look_up(rank), step, config) {
                // From the next step on, it is the closed batch that holds the queue.
                let closing = config.batching == Batching::Static && rank.running > 0;
                (filled.blocked, filled.patience) = (Blocked::KvRoom, if closing { 1 } else { patience });
                break;
            }
            rank.evict(step, kv);
            let on_device = look_up(rank).blocks;
            let reloading = cached && config.host_blocks > 0 && sequence.role != Role::Decode;
            let on_host = if reloading { rank.host.look_up(sequence.path(), most).blocks } else { 0 };
            let hit = on_device.max(on_host) * kv.block_size;
            // Without chunking a prompt waits for a step with room for it, or else has one to itself.
            if !config.chunked
                && filled.work.prefill > 0
                && sequence.known() - hit > budget
                && sequence.role != Role::Decode
            {
                break;
            }

            rank.waiting.pop();
            rank.queued -= 1;
            rank.running += 1;
            let reloaded = hit - on_device * kv.block_size;
            filled.reloaded += reloaded;
            if sequence.timing.admitted == Time::NEVER {
                sequence.timing.admitted = now;
                stats.input_tokens += u64::from(sequence.request.input);
                stats.cached_tokens += u64::from(hit);
                stats.reloaded_tokens += u64::from(reloaded);
                if sequence.role != Role::Colocated {
                    outputs.events.push((sequence.ticket, EngineEvent::Admitted { cached: hit }));
                }
            }
            sequence.computed = hit;
            sequence.horizon = config.horizon(sequence);
            sequence.state = if sequence.role == Role::Decode { State::AwaitingKv } else { State::Prefilling };
            rank.charge(sequence, config);
            if sequence.role == Role::Decode {
                rank.publish(sequence, hit, config);
            } else {
                rank.prefilling.push(handle.slot);
                schedule(rank, sequence, &mut filled.work, &mut budget);
            }
        }
        filled
    }
}
