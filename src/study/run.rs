//! One scenario, run once or on several seeds.

use super::judge::{Judged, is_in_doubt, judge};
use super::noise;
use crate::cluster::{Observer, Options, Run, simulate_resolved};
use crate::context::{Context, Progress};
use crate::deployment::ResolvedScenario;
use crate::error::Result;
use crate::metrics::{LongRuns, Outcome, Summary};
use crate::scenario::{Scenario, Source};

/// A lone run reports a step of progress for this many requests.
const REQUESTS_PER_STEP: u64 = 1 << 12;

/// Where noise has to be measured, a run takes this many seeds. One of many requests varies little, and takes two.
const SEEDS_FOR_NOISE: u32 = 4;
const MANY_REQUESTS: u64 = 100_000;

/// Settings that every study shares.
#[derive(Clone, Copy)]
pub struct Study<'a> {
    /// Seeds per point. More than one gives confidence intervals.
    pub runs: u32,
    /// Hears how far the study has come, and can cancel it.
    pub progress: &'a dyn Progress,
}

impl Default for Study<'_> {
    fn default() -> Self {
        Self { runs: 1, progress: &() }
    }
}

/// Runs a scenario and summarises it. A verdict that is in doubt takes further, longer runs.
pub fn run(source: &Source) -> Result<Summary> {
    Ok(Study::default().run(source, &mut ())?.summary)
}

impl<'a> Study<'a> {
    /// Runs a scenario on its own seed, which the observer follows, and on `runs - 1` others for confidence intervals.
    pub fn run(&self, source: &Source, observer: &mut dyn Observer) -> Result<Run> {
        let runner = self.runner();
        let resolved = runner.resolve(source.resolve()?)?;
        let mut counter = RequestCounter { observer, progress: self.progress, ended: 0, steps_left: 0 };
        let mut run = simulate_resolved(&resolved, Options::default(), &mut counter, &runner.context)?;
        counter.finish_steps();
        run.summary = runner.with_noise(runner.with_verdict(run.summary, &resolved)?, &resolved)?;
        Ok(run)
    }

    pub(super) fn context(&self) -> Context<'a> {
        Context::new(self.progress)
    }

    pub(super) fn runner(&self) -> Runner<'a> {
        Runner { context: self.context(), runs: self.runs }
    }
}

/// Makes the runs of one study.
pub(super) struct Runner<'a> {
    pub context: Context<'a>,
    runs: u32,
}

impl Runner<'_> {
    pub(super) fn resolve(&self, scenario: Scenario) -> Result<ResolvedScenario> {
        ResolvedScenario::new(scenario, &self.context)
    }

    pub(super) fn once(&self, resolved: &ResolvedScenario) -> Result<Summary> {
        Ok(simulate_resolved(resolved, Options::default(), &mut (), &self.context)?.summary)
    }

    /// One run, with the judge's verdict if its own is in doubt.
    pub(super) fn judged(&self, resolved: &ResolvedScenario) -> Result<Summary> {
        self.with_verdict(self.once(resolved)?, resolved)
    }

    /// The same, with confidence intervals if the study asks for them.
    pub(super) fn reported(&self, resolved: &ResolvedScenario) -> Result<Summary> {
        self.with_noise(self.judged(resolved)?, resolved)
    }

    /// The same, always with confidence intervals.
    pub(super) fn replicated(&self, resolved: &ResolvedScenario) -> Result<Summary> {
        let fewest = if resolved.plan().expected_requests > MANY_REQUESTS { 2 } else { SEEDS_FOR_NOISE };
        self.on_seeds(self.judged(resolved)?, resolved, self.runs.max(fewest))
    }

    fn with_verdict(&self, mut own: Summary, resolved: &ResolvedScenario) -> Result<Summary> {
        if is_in_doubt(&own, resolved) {
            let Judged { result, breach, seeds } = judge(resolved, &self.context)?;
            let (requests, failure) = (result.overall.requests.offered, breach.map(|breach| breach.to_string()));
            own.long_runs = Some(LongRuns { holds: failure.is_none(), seeds, requests, failure });
        }
        Ok(own)
    }

    pub(super) fn with_noise(&self, first: Summary, resolved: &ResolvedScenario) -> Result<Summary> {
        self.on_seeds(first, resolved, self.runs)
    }

    fn on_seeds(&self, mut first: Summary, resolved: &ResolvedScenario, runs: u32) -> Result<Summary> {
        if runs > 1 {
            let seeds: Vec<u64> = (1..runs.into()).collect();
            let others = self.context.each(&seeds, |&index| self.once(&resolved.on_other_seed(index)));
            let others: Vec<Summary> = others.into_iter().collect::<Result<_>>()?;
            first.noise = Some(noise::of(&std::iter::once(&first).chain(&others).collect::<Vec<_>>()));
        }
        Ok(first)
    }
}

/// Turns a run's requests into steps of progress, on their way to the caller's observer.
struct RequestCounter<'a> {
    observer: &'a mut dyn Observer,
    progress: &'a dyn Progress,
    ended: u64,
    steps_left: u64,
}

impl RequestCounter<'_> {
    /// The expected number of requests is an estimate, so some announced steps may be left.
    fn finish_steps(&mut self) {
        for _ in 0..std::mem::take(&mut self.steps_left) {
            self.progress.advance();
        }
    }
}

impl Observer for RequestCounter<'_> {
    fn begin(&mut self, expected: u64) {
        self.finish_steps();
        self.steps_left = expected / REQUESTS_PER_STEP + 1;
        self.progress.expect(self.steps_left);
        self.observer.begin(expected);
    }

    #[inline]
    fn ended(&mut self, outcome: &Outcome) {
        self.ended += 1;
        if self.ended.is_multiple_of(REQUESTS_PER_STEP) && self.steps_left > 1 {
            self.steps_left -= 1;
            self.progress.advance();
        }
        self.observer.ended(outcome);
    }
}
