//! Planning: commands take effect, decodes get room, prompts fill the step, and the stretch is priced and bounded.

use std::cmp::Reverse;

use super::batch::Growth;
use super::sequence::{Handle, State};
use super::stretch::Stretch;
use super::{Command, EngineEvent, EngineOutputs, PoolContext, Replica, SchedulerConfig};
use crate::deployment::{BatchShape, LinearStepTime};
use crate::metrics::{Blocked, Refusal};
use crate::profile::{Batching, Reserve};
use crate::scenario::Role;
use crate::units::Time;

/// After a retraction, SGLang expects this many more tokens of each request than it has made.
const RETRACTION_TOKENS: u64 = 20;

impl Replica {
    /// Carries out the commands from before `before`.
    #[inline]
    pub(super) fn receive(
        &mut self,
        before: Time,
        now: Time,
        shared: &mut PoolContext<'_>,
        outputs: &mut EngineOutputs,
    ) {
        while let Some(&Reverse((_, command, handle))) = self.inbox.peek().filter(|Reverse((at, ..))| *at < before) {
            self.inbox.pop();
            let slot = handle.slot;
            let Some(sequence) =
                self.sequences.get_mut(slot as usize).filter(|sequence| sequence.order == handle.order)
            else {
                continue;
            };
            match (command, sequence.state) {
                (Command::Arrive, _) => self.enqueue(handle, &shared.config, outputs),
                (Command::Resume, _) => {
                    sequence.computed = sequence.request.input;
                    let recompute = shared.config.deployment.pool.engine.handoff.recompute_first_token;
                    self.ranks[sequence.rank as usize].publish(sequence, sequence.computed, &shared.config);
                    // From here on it is served as any other request, also if it is preempted.
                    sequence.role = Role::Colocated;
                    if recompute {
                        self.join(slot, &shared.config)
                    } else {
                        self.sample_token(slot, now, shared, outputs)
                    }
                }
                (Command::Cancel, state) => {
                    match state {
                        State::Arriving => {}
                        State::Waiting => self.ranks[sequence.rank as usize].queued -= 1,
                        _ => self.vacate(slot, shared),
                    }
                    self.sequences.remove(slot as usize);
                }
            }
        }
    }

    /// Queues a new request on the rank with the least work, counting the part of its prompt that is not cached there.
    #[inline]
    fn enqueue(&mut self, handle: Handle, config: &SchedulerConfig<'_>, outputs: &mut EngineOutputs) {
        let sequence = &mut self.sequences[handle.slot as usize];
        if config.kv.units(sequence.request.input) > config.kv.capacity {
            outputs.events.push((sequence.ticket, EngineEvent::Dropped(Refusal::TooLongForPool)));
            self.sequences.remove(handle.slot as usize);
            return;
        }
        if self.ranks.len() > 1 {
            let request = &sequence.request;
            let load = |index: &usize| {
                let rank = &self.ranks[*index];
                let cached = if request.prefix.is_some() { rank.cached_tokens(request, config) } else { 0 };
                i64::from(rank.queued + rank.running) * i64::from(request.input) - 2 * i64::from(cached)
            };
            sequence.rank = (0..self.ranks.len()).min_by_key(load).unwrap_or(0) as u32;
        }
        sequence.state = State::Waiting;
        let rank = &mut self.ranks[sequence.rank as usize];
        rank.waiting.push(Reverse(handle));
        rank.queued += 1;
    }

    /// Preempts the newest requests of the lowest priority until the rank's next step fits.
    #[cold]
    fn make_room(&mut self, index: usize, shared: &mut PoolContext<'_>) {
        while !self.ranks[index].fits(self.step, 0, &shared.config.kv) {
            let rank = &self.ranks[index];
            let prefilling =
                rank.prefilling.iter().map(|&slot| Handle { order: self.sequences[slot as usize].order, slot });
            let victim = rank.decoding.iter().copied().chain(prefilling).max().expect("only decoding requests grow");
            self.sequences[victim.slot as usize].preempted = true;
            self.vacate(victim.slot, shared);
            self.ranks[index].waiting.push(Reverse(victim));
            self.ranks[index].queued += 1;
            shared.stats.preemptions += 1;
        }
        if shared.config.reserve == Reserve::Decaying && !shared.config.pinned_outputs {
            let (mut expected, mut limits) = (0, 1);
            for handle in &self.ranks[index].decoding {
                let sequence = &self.sequences[handle.slot as usize];
                let context = (sequence.stint.growth.at(self.step) / LinearStepTime::SUBTOKENS) as u64;
                expected += context - u64::from(sequence.request.input) + RETRACTION_TOKENS;
                limits += u64::from(sequence.request.max_output);
            }
            self.ranks[index].ratio = ((expected as f64 / limits as f64).min(1.0), self.step);
        }
    }

    /// Plans the next stretch. False if there is nothing to run.
    pub(super) fn plan(&mut self, now: Time, shared: &mut PoolContext<'_>, outputs: &mut EngineOutputs) -> bool {
        self.adapt_speculation(shared);
        let mut work = BatchShape { speculating: self.speculating, ..BatchShape::default() };
        let (mut steps, mut reloaded, mut blocked, mut running) = (shared.config.max_stretch, 0, Blocked::No, 0);
        for index in 0..self.ranks.len() {
            let mut admitting = true;
            if !self.ranks[index].fits(self.step, 0, &shared.config.kv) {
                self.make_room(index, shared);
                // A step that preempts admits nobody, but the next one may.
                (admitting, steps) = (self.ranks[index].decoding.is_empty(), 1);
            }
            if self.ranks[index].queued > 0 || !self.ranks[index].prefilling.is_empty() {
                let filled = self.fill(index, admitting, now, shared, outputs);
                work.add_rank(&filled.work);
                (steps, reloaded, blocked) =
                    (steps.min(filled.patience), reloaded.max(filled.reloaded), blocked.max(filled.blocked));
            }
            work.decodes = work.decodes.max(self.ranks[index].decoding.len() as u32);
            running += self.ranks[index].running;
        }
        shared.stats.peak_running = shared.stats.peak_running.max(running);
        work.all_decodes = self.decoding;
        if work.all_decodes + work.all_prefill == 0 {
            return false;
        }
        let context = self.slowest_context(shared.config.cap, &mut steps);
        let mut stretch = Stretch {
            start: now,
            end: now,
            steps: 1,
            first: 0,
            growth: 0,
            work,
            context,
            stall: Time::ZERO,
            lag: Time::ZERO,
            blocked,
        };
        let stalls_decodes = work.all_prefill > 0 && shared.config.batching == Batching::PrefillFirst;
        if stalls_decodes {
            (stretch.work.decodes, stretch.work.all_decodes) = (0, 0);
        } else if work.all_decodes > 0 {
            steps = steps.min(self.price_decodes(&mut stretch, shared));
        }
        if work.all_prefill > 0 {
            self.price_mixed(&mut stretch, reloaded, shared);
            steps = 1;
        }
        self.bound(&mut stretch, steps, &shared.config);
        self.stretch = Some(stretch);
        true
    }

    /// The context sums of the rank that prices the step. `steps` is cut to where another rank overtakes it.
    #[inline]
    fn slowest_context(&self, cap: Option<u32>, steps: &mut u64) -> [Growth; 2] {
        if let [only] = &self.ranks[..] {
            return only.context(cap);
        }
        let standing = |sum: Growth| (sum.at(self.step), sum.rate);
        let slowest = self.ranks.iter().max_by_key(|rank| standing(rank.all.sum)).expect("a replica has a rank");
        let (lead, pace) = standing(slowest.all.sum);
        for (context, rate) in self.ranks.iter().map(|rank| standing(rank.all.sum)).filter(|&(_, rate)| rate > pace) {
            *steps = (*steps).min(((lead - context) as u64).div_ceil((rate - pace) as u64));
        }
        slowest.context(cap)
    }

    /// StepTimeModel the decodes alone. Returns the steps for which that price stays linear.
    #[inline]
    fn price_decodes(&self, stretch: &mut Stretch, shared: &mut PoolContext<'_>) -> u64 {
        let line = shared.step_times.decode_line(&stretch.work);
        let [context, capped] = stretch.context;
        let along = |context: i64, capped: i64| {
            line.slope.saturating_mul(context as u64).saturating_add(line.capped_slope.saturating_mul(capped as u64))
        };
        let (device, growth) = (
            line.base.saturating_add(along(context.at(self.step), capped.at(self.step))),
            along(context.rate, capped.rate),
        );
        let (first, growth, linear) = match line.least.checked_sub(device) {
            Some(idle @ 1..) => (line.least, 0, idle.div_ceil(growth.max(1))),
            _ => (device, growth, u64::MAX),
        };
        (stretch.first, stretch.growth) = (first.saturating_add(line.serial).max(1), growth);
        linear
    }

    /// StepTimeModel a step with prompts. What it takes beyond the decodes' own price stalls them.
    #[inline]
    fn price_mixed(&self, stretch: &mut Stretch, reloaded: u32, shared: &mut PoolContext<'_>) {
        let mut work = stretch.work;
        if work.all_decodes > 0 {
            let [context, capped] =
                stretch.context.map(|sum| sum.at(self.step) as f64 / LinearStepTime::SUBTOKENS as f64);
            work.context += context;
            work.capped_context += capped;
        }
        let (mut time, lag) = shared.step_times.time(&work);
        if reloaded > 0 {
            time += Time::from_secs(f64::from(reloaded) * shared.config.reload_per_token);
        }
        (stretch.stall, stretch.lag) = (time - Time(stretch.first), lag);
        (stretch.first, stretch.growth) = (time.0.max(stretch.first), 0);
    }

    /// Ends the stretch at the next milestone, when memory runs out, or when a command takes effect.
    #[inline]
    fn bound(&self, stretch: &mut Stretch, mut steps: u64, config: &SchedulerConfig<'_>) {
        if steps > 1 {
            let first_token_due = self.fresh.iter().any(|&slot| self.sequences[slot as usize].generated == 0);
            steps = if first_token_due {
                1
            } else {
                steps.min(self.marks.peek().map_or(1, |Reverse((due, ..))| due - self.step))
            };
            steps = self.ranks.iter().fold(steps, |steps, rank| rank.steps_that_fit(self.step, steps, &config.kv));
        }
        stretch.limit(steps);
        if let Some(&Reverse((at, ..))) = self.inbox.peek() {
            stretch.cut(at, config.overlap);
        }
    }
}
