//! The price of a step, from sums over its batch. Operator costs are computed once per token count.

use std::ops::{Add, Mul};

use rustc_hash::FxHashMap;

use super::{BatchShape, Demand, Deployment};
use crate::cost::{Cost, Forward, Rates};
use crate::profile::{Attention, Ffn};
use crate::scenario::Method;
use crate::units::Time;

/// The price of a decode step in picoseconds, as a linear function of its context sums.
#[derive(Debug, Clone, Copy, Default)]
pub struct LinearStepTime {
    /// Device time with no context.
    pub base: u64,
    /// Per [`LinearStepTime::SUBTOKENS`]th of a token of context.
    pub slope: u64,
    /// The same, for capped context.
    pub capped_slope: u64,
    /// The device time is raised to this, when the host runs beside it.
    pub least: u64,
    /// Added after that.
    pub serial: u64,
}

impl LinearStepTime {
    /// Context is counted in these parts of a token, so that speculation can advance it at a fixed-point rate.
    pub const SUBTOKENS: i64 = 16;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Local,
    Pooled,
    Head,
    DraftLocal,
    DraftPooled,
    DraftHead,
}

/// Seconds alone, for the simulation, or seconds by cause, for its explanation.
trait Amount: Copy + Default + Add<Output = Self> + Mul<f64, Output = Self> {
    fn part(step_times: &mut StepTimeModel<'_>, part: Part, tokens: u32) -> Self;
    fn tariff<'a>(step_times: &'a StepTimeModel<'_>) -> &'a AttentionRates<Self>;
    fn overhead(seconds: f64) -> Self;
    fn seconds(self) -> f64;
    fn slowed(self, factor: f64) -> Self;

    /// Raised to `seconds` by waiting for the host.
    fn at_least(self, seconds: f64) -> Self {
        self + Self::overhead((seconds - self.seconds()).max(0.0))
    }
}

impl Amount for f64 {
    #[inline]
    fn part(step_times: &mut StepTimeModel<'_>, part: Part, tokens: u32) -> Self {
        match step_times.tables[part as usize].get(tokens as usize) {
            Some(&seconds) if seconds >= 0.0 => seconds,
            _ => step_times.remember(part, tokens),
        }
    }
    fn tariff<'a>(step_times: &'a StepTimeModel<'_>) -> &'a AttentionRates<Self> {
        &step_times.seconds
    }
    fn overhead(seconds: f64) -> Self {
        seconds
    }
    fn seconds(self) -> f64 {
        self
    }
    fn slowed(self, factor: f64) -> Self {
        self * factor
    }
}

impl Amount for Cost {
    fn part(step_times: &mut StepTimeModel<'_>, part: Part, tokens: u32) -> Self {
        step_times.compute(part, tokens)
    }
    fn tariff<'a>(step_times: &'a StepTimeModel<'_>) -> &'a AttentionRates<Self> {
        &step_times.costs
    }
    fn overhead(seconds: f64) -> Self {
        Self::overhead(seconds)
    }
    fn seconds(self) -> f64 {
        Self::seconds(&self)
    }
    fn slowed(self, factor: f64) -> Self {
        Self::slowed(self, factor)
    }
}

/// Attention's rates, with the drafter's.
#[derive(Debug, Clone, Copy)]
struct AttentionRates<T> {
    /// Without and with speculation.
    decode: [Rates<T>; 2],
    prefill: Rates<T>,
}

/// Token counts up to this are remembered in a flat table.
const TABLE_SIZE: usize = 1 << 16;

/// Step prices of one pool.
#[derive(Debug, Clone)]
pub struct StepTimeModel<'a> {
    deployment: &'a Deployment,
    tables: [Vec<f64>; 6],
    beyond_tables: FxHashMap<(Part, u32), f64>,
    seconds: AttentionRates<f64>,
    costs: AttentionRates<Cost>,
    /// Tokens that a speculating request brings to a step.
    width: u32,
    stages: u32,
    /// Prompt tokens in one stage, if single tokens can follow each other down the pipeline.
    token_chunk: Option<u32>,
    per_step: f64,
    per_sequence: f64,
    per_draft: f64,
    host: f64,
    launch: f64,
}

impl<'a> StepTimeModel<'a> {
    /// Compiles a deployment's prices.
    pub fn new(deployment: &'a Deployment) -> Self {
        let Deployment { pool, target, drafter, calibration, .. } = deployment;
        let width = pool.speculation.as_ref().map_or(1, |speculation| speculation.drafts() + 1);
        let of_drafter = |rates: fn(&Forward) -> Rates<Cost>, passes: u32| {
            let rates = drafter.as_ref().map(rates).unwrap_or_default().map(|rate| rate * f64::from(passes));
            // Only the target's window is tracked, so a drafter with another one is priced as if it had none.
            let same_cap =
                drafter.as_ref().is_none_or(|draft| draft.placement.model.context_cap() == pool.model.context_cap());
            if same_cap {
                rates
            } else {
                Rates { per_key: rates.per_key + rates.per_capped_key, per_capped_key: Cost::default(), ..rates }
            }
        };
        let costs = AttentionRates {
            decode: [
                target.decode_attention(1),
                target.decode_attention(width) + of_drafter(|draft| draft.decode_attention(1), width - 1),
            ],
            prefill: target.prefill_attention() + of_drafter(Forward::prefill_attention, 1),
        };
        let in_seconds = |rates: Rates<Cost>| rates.map(|rate| rate.seconds());
        let (overheads, pipeline) = (pool.engine.overheads, pool.hardware.pipeline);
        let launches = pool.model.layers.iter().map(|layer| {
            let routed = layer.ffn.and_then(Ffn::experts).map_or(Time::ZERO, |_| overheads.moe_launch);
            let plain = matches!(layer.attention, None | Some(Attention::Grouped { .. }));
            f64::from(layer.count)
                * (overheads.launch + routed + if plain { Time::ZERO } else { overheads.attention_launch }).secs()
        });
        let host = overheads.host.secs() * calibration.floor_time;
        let is_mtp = pool.speculation.as_ref().is_some_and(|speculation| speculation.method == Method::Mtp);
        let overlap = pool.engine.overlap;
        Self {
            deployment,
            tables: Default::default(),
            beyond_tables: FxHashMap::default(),
            seconds: AttentionRates { decode: costs.decode.map(in_seconds), prefill: in_seconds(costs.prefill) },
            costs,
            width,
            stages: if pipeline.is_some_and(|pipeline| pipeline.regions) {
                pool.model.depth()
            } else {
                deployment.parallel().pp
            },
            token_chunk: pipeline.map(|pipeline| pipeline.chunk),
            per_step: overheads.step.secs() * calibration.floor_time + if overlap { 0.0 } else { host },
            per_sequence: overheads.sequence.secs() * calibration.sequence_time,
            per_draft: (overheads.draft + if is_mtp { overheads.mtp } else { Time::ZERO }).secs()
                * calibration.floor_time,
            host: if overlap { host } else { 0.0 },
            launch: launches.sum::<f64>() * calibration.launch_time,
        }
    }

    fn compute(&self, part: Part, tokens: u32) -> Cost {
        let Deployment { target, drafter, .. } = self.deployment;
        let draft = |price: fn(&Forward, u32) -> Cost| {
            drafter.as_ref().map_or_else(Cost::default, |drafter| price(drafter, tokens))
        };
        match part {
            Part::Local => target.local(tokens),
            Part::Pooled => target.pooled(tokens),
            Part::Head => target.head(tokens),
            Part::DraftLocal => draft(Forward::local),
            Part::DraftPooled => draft(Forward::pooled),
            Part::DraftHead => draft(Forward::head),
        }
    }

    #[cold]
    fn remember(&mut self, part: Part, tokens: u32) -> f64 {
        if let Some(&seconds) = self.beyond_tables.get(&(part, tokens)) {
            return seconds;
        }
        let (seconds, index) = (self.compute(part, tokens).seconds(), tokens as usize);
        let table = &mut self.tables[part as usize];
        if index < TABLE_SIZE {
            table.resize(table.len().max((index + 1).next_power_of_two()), -1.0);
            table[index] = seconds;
        } else if self.beyond_tables.len() < TABLE_SIZE {
            self.beyond_tables.insert((part, tokens), seconds);
        }
        seconds
    }

    /// Tokens that a decoding request brings to a step.
    pub fn width(&self, speculating: bool) -> u32 {
        if speculating { self.width } else { 1 }
    }

    /// Prompt tokens that a rank may add to a step that already has `decode_tokens`.
    pub fn prefill_budget(&self, decode_tokens: u32) -> u32 {
        let budget = self.deployment.max_batch_tokens.saturating_mul(self.stages).saturating_sub(decode_tokens);
        // Prompts fill the room that decodes leave in the stages, but get a quarter of it, or as many tokens as decodes.
        let free = |room: u32| room.saturating_sub(decode_tokens).max(room.div_ceil(4)).max(decode_tokens);
        self.token_chunk.map_or(budget, |chunk| budget.min(free(chunk.saturating_mul(self.stages))))
    }

    /// One micro-batch through all stages, but for attention's work per request and token.
    #[inline]
    fn pass<T: Amount>(&mut self, work: &BatchShape) -> T {
        let width = self.width(work.speculating);
        let (tokens, all_tokens) = (work.decodes * width + work.prefill, work.all_decodes * width + work.all_prefill);
        self.pass_of(work, tokens, all_tokens, work.decodes * width + work.prompts)
    }

    #[inline]
    fn pass_of<T: Amount>(&mut self, work: &BatchShape, tokens: u32, all_tokens: u32, rows: u32) -> T {
        let mut time = T::part(self, Part::Local, tokens)
            + T::part(self, Part::Pooled, all_tokens)
            + T::part(self, Part::Head, rows);
        if work.decodes > 0 {
            time = time + T::tariff(self).decode[usize::from(work.speculating)].fixed;
        }
        if work.speculating && work.decodes > 0 {
            let draft = T::part(self, Part::DraftLocal, work.decodes)
                + T::part(self, Part::DraftPooled, work.all_decodes)
                + T::part(self, Part::DraftHead, work.decodes);
            time = time + (draft + T::overhead(self.per_draft)) * f64::from(self.width - 1);
        }
        if work.prefill > 0 {
            time = time + T::tariff(self).prefill.fixed;
            if self.width > 1 {
                time = time
                    + T::part(self, Part::DraftLocal, work.prefill)
                    + T::part(self, Part::DraftPooled, work.all_prefill);
            }
        }
        time
    }

    /// The decodes' pass without their context, their micro-batches, and the share of the context in each.
    #[inline]
    fn decode_pass<T: Amount>(&mut self, work: &BatchShape) -> (T, u32, f64) {
        let alone = BatchShape {
            decodes: work.decodes,
            all_decodes: work.all_decodes,
            speculating: work.speculating,
            ..BatchShape::default()
        };
        if self.stages == 1 {
            return (self.pass(&alone), 1, 1.0);
        }
        let split = BatchShape {
            decodes: work.decodes.div_ceil(self.stages),
            all_decodes: work.all_decodes.div_ceil(self.stages),
            ..alone
        };
        let share = f64::from(split.decodes) / f64::from(work.decodes);
        if self.token_chunk.is_none() {
            return (self.pass(&split), work.decodes.min(self.stages), share);
        }
        // A request's drafts trail each other down the pipeline, in a stage each.
        let width = self.width(work.speculating);
        let tokens = (work.decodes * width).div_ceil(self.stages);
        let pass: T = self.pass_of(&split, tokens, (work.all_decodes * width).div_ceil(self.stages), tokens);
        (
            pass.slowed(1.0 + f64::from(width - 1) / f64::from(self.stages)),
            (work.decodes * width).min(self.stages),
            share,
        )
    }

    fn serial(&self, work: &BatchShape) -> f64 {
        self.per_step + self.per_sequence * f64::from(work.decodes * self.width(work.speculating) + work.prompts)
    }

    /// The price of a step in which `work.decodes` requests decode and no prompt is computed.
    #[inline]
    pub fn decode_line(&mut self, work: &BatchShape) -> LinearStepTime {
        let (pass, _, share): (f64, _, _) = self.decode_pass(work);
        let rates = &self.seconds.decode[usize::from(work.speculating)];
        let slope = |rate: f64| (rate * share * (1e12 / LinearStepTime::SUBTOKENS as f64) + 0.999) as u64;
        LinearStepTime {
            base: Time::from_secs(pass + rates.per_query * f64::from(work.decodes) * share).0,
            slope: slope(rates.per_key),
            capped_slope: slope(rates.per_capped_key),
            least: Time::from_secs(self.host).0,
            serial: Time::from_secs(self.serial(work)).0,
        }
    }

    /// A step's time, and how much later than its end the last prompt token leaves the pipeline.
    #[inline]
    fn step<T: Amount>(&mut self, work: &BatchShape) -> (T, f64) {
        let tariff = T::tariff(self);
        let reading = tariff.decode[usize::from(work.speculating && work.decodes > 0)].of(
            work.decodes.into(),
            work.context,
            work.capped_context,
        );
        let prefilling = tariff.prefill.of(work.prefill.into(), work.pairs, work.capped_pairs);
        let launch = if work.prefill > 0 { self.launch } else { 0.0 };
        let (device, lag) = if self.stages == 1 {
            ((self.pass::<T>(work) + reading + prefilling).at_least(launch), 0.0)
        } else {
            self.rotation(work, reading, prefilling, launch)
        };
        (device.at_least(self.host) + T::overhead(self.serial(work)), lag)
    }

    /// One rotation of a pipeline: the larger of one pass, and of the occupied micro-batches times the stage time.
    fn rotation<T: Amount>(&mut self, work: &BatchShape, reading: T, prefilling: T, launch: f64) -> (T, f64) {
        let stages = f64::from(self.stages);
        let (mut busy, mut longest, mut drained) = (T::default(), 0.0_f64, 0.0);
        // Prompt tokens that ride in the decodes' micro-batches, and the time that this saves.
        let (mut spare, mut saved) = (0, 0.0);
        if work.decodes > 0 {
            let (pass, batches, share): (T, _, _) = self.decode_pass(work);
            let pass = pass + reading * share;
            (busy, longest) = (pass * f64::from(batches), pass.seconds());
            spare = self.token_chunk.map_or(0, |chunk| {
                chunk.saturating_mul(batches).saturating_sub(work.decodes * self.width(work.speculating))
            });
        }
        if work.prefill > 0 {
            let chunk = self.token_chunk.map(|chunk| chunk.max(work.decodes.div_ceil(self.stages)));
            let chunks = work.prefill.div_ceil(chunk.unwrap_or(self.deployment.max_batch_tokens));
            let [prefill, all_prefill, prompts] =
                [work.prefill, work.all_prefill, work.prompts].map(|count| count.div_ceil(chunks));
            let attention = if work.decodes > 0 { prefilling } else { prefilling + reading };
            let pass = self.pass::<T>(&BatchShape { prefill, all_prefill, prompts, ..BatchShape::default() })
                + attention * (1.0 / f64::from(chunks));
            let pass = pass.at_least(launch);
            busy = busy + pass * f64::from(chunks);
            saved = pass.seconds() * f64::from(chunks) * f64::from(spare.min(work.prefill)) / f64::from(work.prefill);
            longest = longest.max(pass.seconds());
            drained = pass.seconds() * (1.0 + f64::from(chunks - 1) / stages);
        }
        let time = longest.max((busy.seconds() - saved) / stages);
        (busy.slowed(time / busy.seconds().max(f64::MIN_POSITIVE)), (drained - time).max(0.0))
    }

    /// The time of any step, and how much later than its end the last prompt token leaves the pipeline.
    #[inline]
    pub fn time(&mut self, work: &BatchShape) -> (Time, Time) {
        let (seconds, lag): (f64, _) = self.step(work);
        (Time::from_secs(seconds).clamp(Time::TICK, Time::DAY), Time::from_secs(lag))
    }

    /// A step's time by cause, with the work that one device per stage does in it.
    pub fn explain(&mut self, work: &BatchShape) -> Cost {
        self.step(work).0
    }

    /// Seconds for one request's decode step, without context or drafts.
    pub fn lone_step(&mut self) -> f64 {
        self.step::<f64>(&BatchShape { decodes: 1, all_decodes: 1, ..BatchShape::default() }).0
    }

    /// Seconds for one prompt of `tokens` on an idle replica.
    pub fn lone_prefill(&mut self, tokens: u32) -> f64 {
        let chunk = if self.deployment.pool.engine.chunked_prefill { self.prefill_budget(0) } else { tokens }.max(1);
        let (steps, cap) = (tokens.div_ceil(chunk).max(1), self.deployment.pool.model.context_cap());
        let mut middle = BatchShape { prompts: 1, ..BatchShape::default() };
        middle.add_chunk((tokens - tokens / steps) / 2, (tokens / steps).max(1), cap);
        let (seconds, lag): (f64, _) = self.step(&middle);
        seconds * f64::from(steps) + lag
    }

    /// Seconds per output token with `batch` requests of the demand's mean length decoding on a replica.
    pub fn token_time(&mut self, batch: u32, demand: &Demand) -> f64 {
        let pool = &self.deployment.pool;
        let speculation =
            pool.speculation.as_ref().filter(|speculation| speculation.max_batch_size.is_none_or(|most| batch <= most));
        let (decodes, tokens) =
            (batch.div_ceil(self.deployment.parallel().ranks()), demand.input_tokens + demand.output_tokens / 2.0);
        let capped = pool.model.context_cap().map_or(0.0, |cap| tokens.min(cap.into()));
        let [context, capped_context] = [tokens, capped].map(|each| each * f64::from(decodes));
        let work = BatchShape {
            decodes,
            all_decodes: batch,
            speculating: speculation.is_some(),
            context,
            capped_context,
            ..BatchShape::default()
        };
        self.step::<f64>(&work).0 / speculation.map_or(1.0, |speculation| speculation.mean_length())
    }
}
