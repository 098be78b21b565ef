//! Steps with an unchanged batch, whose times form an arithmetic progression.

use super::batch::Growth;
use crate::deployment::BatchShape;
use crate::metrics::Blocked;
use crate::units::Time;

#[derive(Debug, Clone, Copy)]
pub(super) struct Stretch {
    pub start: Time,
    pub end: Time,
    pub steps: u64,
    /// The first step's picoseconds, and what each later one adds.
    pub first: u64,
    pub growth: u64,
    /// A stretch with prompt tokens has one step.
    pub work: BatchShape,
    /// The slowest rank's context and capped context, by the replica's step counter.
    pub context: [Growth; 2],
    /// The part of the step that decoding requests lose to prompts.
    pub stall: Time,
    pub lag: Time,
    pub blocked: Blocked,
}

impl Stretch {
    /// The time of the first `steps` steps.
    #[inline]
    pub(super) fn span(&self, steps: u64) -> Time {
        Time(self.first * steps + self.growth * (steps * steps.saturating_sub(1) / 2))
    }

    /// Sets the number of steps, or fewer if their sum could overflow.
    #[inline]
    pub(super) fn limit(&mut self, steps: u64) {
        self.steps = steps.min(1 << 20);
        while ((u128::from(self.first) + u128::from(self.growth) * u128::from(self.steps)) * u128::from(self.steps))
            >> 59
            != 0
            && self.steps > 1
        {
            self.steps /= 2;
        }
        self.end = self.start + self.span(self.steps);
    }

    pub(super) fn last_step_start(&self) -> Time {
        self.start + self.span(self.steps - 1)
    }

    /// The steps that end before `at`. The last step never counts.
    #[inline]
    pub(super) fn steps_before(&self, at: Time) -> u64 {
        let elapsed = at - self.start;
        if self.steps == 1 || elapsed.0 <= self.first {
            return 0;
        }
        // The root of the quadratic, in a form that is stable when the growth is tiny, then made exact.
        let (time, growth) = (elapsed.0 as f64, self.growth as f64);
        let linear = self.first as f64 - growth / 2.0;
        let root = 2.0 * time / (linear + (linear * linear + 2.0 * growth * time).sqrt());
        let mut steps = (root as u64).min(self.steps - 1);
        while steps > 0 && self.span(steps) >= elapsed {
            steps -= 1;
        }
        while steps + 1 < self.steps && self.span(steps + 1) < elapsed {
            steps += 1;
        }
        steps
    }

    /// Ends before the first step that is planned after `at`. With overlap, steps are planned one ahead.
    #[inline]
    pub(super) fn cut(&mut self, at: Time, overlap: bool) {
        if self.steps > 1 && at < self.end {
            let steps = self.steps_before(at + Time::TICK) + 1 + u64::from(overlap && at >= self.start);
            self.steps = self.steps.min(steps);
            self.end = self.start + self.span(self.steps);
        }
    }

    /// Drops the first `steps` steps.
    pub(super) fn skip(&mut self, steps: u64) {
        self.start += self.span(steps);
        self.first += self.growth * steps;
        self.steps -= steps;
    }
}
