//! The batch that a replica runs, and how long its steps take: one step with prompts, or a span of decode steps.

use super::config::PoolContext;
use super::context::{AttentionContext, SUBTOKENS};
use super::scheduler::SchedulerOutput;
use super::span::StepSpan;
use crate::deployment::{BatchShape, LinearStepTime, StepTime};
use crate::metrics::{Activity, Blocked};
use crate::profile::Batching;
use crate::units::Time;

/// The times of decode steps, for as long as they are linear.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct DecodeTimes {
    first: Time,
    growth: Time,
    max_steps: u64,
}

impl DecodeTimes {
    const NONE: Self = Self { first: Time::ZERO, growth: Time::ZERO, max_steps: 1 };

    #[inline]
    fn new(linear: LinearStepTime, context: AttentionContext, step: u64) -> Self {
        let attention = |full: i64, capped: i64| {
            linear.slope.saturating_mul(full as u64).saturating_add(linear.capped_slope.saturating_mul(capped as u64))
        };
        let device = linear.base.saturating_add(attention(context.full.at(step), context.capped.at(step)));
        let growth = attention(context.full.rate, context.capped.rate);
        let first = Time(device.max(linear.least).saturating_add(linear.serial).max(1));
        if device < linear.least {
            // The host sets the pace until the device catches up with it.
            Self { first, growth: Time::ZERO, max_steps: (linear.least - device).div_ceil(growth.max(1)) }
        } else {
            Self { first, growth: Time(growth), max_steps: u64::MAX }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct ScheduledBatch {
    pub span: StepSpan,
    shape: BatchShape,
    /// Of the slowest rank's decodes.
    context: AttentionContext,
    blocked: Blocked,
    stall: Time,
    lag: Time,
}

impl ScheduledBatch {
    /// Times a batch that starts at `now`, with the step counter at `step`.
    #[inline]
    pub(super) fn new(
        scheduled: &SchedulerOutput,
        context: AttentionContext,
        step: u64,
        now: Time,
        pool: &mut PoolContext<'_>,
    ) -> Self {
        let (mut shape, blocked) = (scheduled.shape, scheduled.blocked);
        if shape.all_prefill > 0 && pool.config.policy.batching == Batching::PrefillFirst {
            shape.decodes = 0;
            shape.all_decodes = 0;
        }
        let decodes = match shape.all_decodes {
            0 => DecodeTimes::NONE,
            _ => DecodeTimes::new(pool.step_times.linear_decode_time(&shape), context, step),
        };
        if shape.all_prefill == 0 {
            let span = StepSpan::new(now, decodes.first, decodes.growth, scheduled.max_steps.min(decodes.max_steps));
            return Self { span, shape, context, blocked, stall: Time::ZERO, lag: Time::ZERO };
        }

        let mut mixed = shape;
        if shape.all_decodes > 0 {
            mixed.context += context.full.at(step) as f64 / SUBTOKENS as f64;
            mixed.capped_context += context.capped.at(step) as f64 / SUBTOKENS as f64;
        }
        let StepTime { duration, lag } = pool.step_times.time(&mixed);
        let time = (duration + scheduled.reload_time).max(decodes.first);
        Self {
            span: StepSpan::new(now, time, Time::ZERO, 1),
            shape,
            context,
            blocked,
            stall: time - decodes.first,
            lag,
        }
    }

    pub(super) fn has_prefills(&self) -> bool {
        self.shape.all_prefill > 0
    }

    pub(super) fn has_decodes(&self) -> bool {
        self.shape.all_decodes > 0
    }

    /// What the step takes beyond its decodes' own time.
    pub(super) fn stall(&self) -> Time {
        self.stall
    }

    /// How long after the step its prompts' tokens leave a pipeline.
    pub(super) fn lag(&self) -> Time {
        self.lag
    }

    /// Adds its first `num_steps` steps to the pool's sums. The step counter was at `step` when they began.
    #[inline]
    pub(super) fn add_to(&self, activity: &mut Activity, step: u64, num_steps: u64) {
        let (shape, duration) = (&self.shape, u128::from(self.span.duration_of(num_steps).0));
        activity.blocked[self.blocked] += duration;
        let sums = if self.has_prefills() { &mut activity.with_prefill } else { &mut activity.decode_only };
        sums.steps += num_steps;
        sums.time += duration;
        if self.has_prefills() {
            sums.prefill += u64::from(shape.prefill);
            sums.all_prefill += u64::from(shape.all_prefill);
            sums.prompts += u64::from(shape.prompts);
            sums.pairs += shape.pairs;
            sums.capped_pairs += shape.capped_pairs;
        }
        if self.has_decodes() {
            sums.context += self.context.full.sum_over(step, num_steps);
            sums.capped_context += self.context.capped.sum_over(step, num_steps);
            sums.decodes += u64::from(shape.decodes) * num_steps;
            sums.all_decodes += u64::from(shape.all_decodes) * num_steps;
            sums.speculating += u64::from(shape.speculating) * num_steps;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::context::LinearContext;

    /// At step 0 the device takes 1000 + 2 * 1600 + 3 * 160, and each step adds 2 * 16.
    fn times(least: u64, step: u64) -> DecodeTimes {
        let linear = LinearStepTime { base: 1000, slope: 2, capped_slope: 3, least, serial: 7 };
        let context = AttentionContext {
            full: LinearContext { offset: 1600, rate: 16 },
            capped: LinearContext { offset: 160, rate: 0 },
        };
        DecodeTimes::new(linear, context, step)
    }

    #[test]
    fn decode_steps_grow_with_the_context() {
        assert_eq!(times(0, 0), DecodeTimes { first: Time(4680 + 7), growth: Time(32), max_steps: u64::MAX });
    }

    #[test]
    fn a_slower_host_holds_steps_level_until_the_device_passes_it() {
        assert_eq!(times(4780, 0), DecodeTimes { first: Time(4780 + 7), growth: Time::ZERO, max_steps: 4 });
        assert_eq!(times(4780, 4).first, Time(4680 + 4 * 32 + 7));
    }
}
