//! Steps with an unchanged batch, whose times form an arithmetic progression.

use crate::units::Time;

const MAX_STEPS: u64 = 1 << 20;
/// A span's picoseconds stay below this, so that sums of them cannot overflow.
const MAX_DURATION: u128 = 1 << 59;

/// At least one step, each longer than the last by the same time.
#[derive(Debug, Clone, Copy)]
pub(super) struct StepSpan {
    start: Time,
    end: Time,
    num_steps: u64,
    first: Time,
    growth: Time,
}

impl StepSpan {
    /// It has `max_steps` steps, or fewer if they would last very long.
    #[inline]
    pub(super) fn new(start: Time, first: Time, growth: Time, max_steps: u64) -> Self {
        let longest = |steps: u128| (u128::from(first.0) + u128::from(growth.0) * steps) * steps;
        let mut num_steps = max_steps.min(MAX_STEPS);
        while num_steps > 1 && longest(num_steps.into()) >= MAX_DURATION {
            num_steps /= 2;
        }
        let mut span = Self { start, end: start, num_steps, first, growth };
        span.end = span.end_of(num_steps);
        span
    }

    pub(super) fn end(&self) -> Time {
        self.end
    }

    pub(super) fn num_steps(&self) -> u64 {
        self.num_steps
    }

    pub(super) fn growth(&self) -> Time {
        self.growth
    }

    /// The time of one step, counted from 0.
    #[inline]
    pub(super) fn step_time(&self, index: u64) -> Time {
        Time(self.first.0 + self.growth.0 * index)
    }

    /// The time of the first `num_steps` steps.
    #[inline]
    pub(super) fn duration_of(&self, num_steps: u64) -> Time {
        Time(self.first.0 * num_steps + self.growth.0 * (num_steps * num_steps.saturating_sub(1) / 2))
    }

    #[inline]
    pub(super) fn end_of(&self, num_steps: u64) -> Time {
        self.start + self.duration_of(num_steps)
    }

    pub(super) fn last_step_start(&self) -> Time {
        self.end_of(self.num_steps - 1)
    }

    /// The steps that end before `at`. The last step never counts.
    #[inline]
    pub(super) fn steps_before(&self, at: Time) -> u64 {
        let elapsed = at - self.start;
        if self.num_steps == 1 || elapsed <= self.first {
            return 0;
        }
        // The root of the quadratic, in a form that is stable when the growth is tiny, then made exact.
        let (time, growth) = (elapsed.0 as f64, self.growth.0 as f64);
        let linear = self.first.0 as f64 - growth / 2.0;
        let root = 2.0 * time / (linear + (linear * linear + 2.0 * growth * time).sqrt());
        let mut steps = (root as u64).min(self.num_steps - 1);
        while steps > 0 && self.duration_of(steps) >= elapsed {
            steps -= 1;
        }
        while steps + 1 < self.num_steps && self.duration_of(steps + 1) < elapsed {
            steps += 1;
        }
        steps
    }

    /// Ends before the first step that is planned after `at`. With overlap, steps are planned one ahead.
    #[inline]
    pub(super) fn cut(&mut self, at: Time, overlap: bool) {
        if self.num_steps > 1 && at < self.end {
            let num_planned = self.steps_before(at + Time::TICK) + 1 + u64::from(overlap && at >= self.start);
            self.num_steps = self.num_steps.min(num_planned);
            self.end = self.end_of(self.num_steps);
        }
    }

    /// Drops the first `num_steps` steps.
    pub(super) fn skip(&mut self, num_steps: u64) {
        self.start = self.end_of(num_steps);
        self.first = self.step_time(num_steps);
        self.num_steps -= num_steps;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Steps of 10, 12, 14, 16 and 18, which end at 110, 122, 136, 152 and 170.
    fn span() -> StepSpan {
        StepSpan::new(Time(100), Time(10), Time(2), 5)
    }

    #[test]
    fn a_step_counts_only_after_its_end_and_the_last_never_does() {
        assert_eq!([span().last_step_start(), span().end()], [Time(152), Time(170)]);
        let counts = [0, 110, 111, 136, 137, 1000].map(|at| span().steps_before(Time(at)));
        assert_eq!(counts, [0, 0, 1, 2, 3, 4]);
    }

    #[test]
    fn a_command_waits_for_the_running_step_and_with_overlap_for_the_next_too() {
        let end_after_cut = |at, overlap| {
            let mut span = span();
            span.cut(Time(at), overlap);
            span.end().0
        };
        assert_eq!([121, 122, 169].map(|at| end_after_cut(at, false)), [122, 136, 170]);
        assert_eq!([99, 100, 121, 169].map(|at| end_after_cut(at, true)), [110, 122, 136, 170]);
    }

    #[test]
    fn skipping_steps_leaves_the_others_where_they_were() {
        let mut span = span();
        span.skip(2);
        assert_eq!([span.end_of(1), span.end_of(span.num_steps())], [Time(136), Time(170)]);
    }

    #[test]
    fn very_long_spans_are_halved_until_they_cannot_overflow() {
        assert_eq!(StepSpan::new(Time::ZERO, Time(1 << 50), Time::ZERO, u64::MAX).num_steps(), 1 << 8);
    }
}
