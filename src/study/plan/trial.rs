//! One test of one design: a short run while searching, or the judge's verdict.

use super::design::Design;
use super::findings::Failure;
use super::space::Space;
use crate::deployment::RunLength;
use crate::error::Result;
use crate::metrics::Summary;
use crate::study::judge::{Judged, judge, screen};

/// A brief run has this many requests, or two fifths of the default if that is more.
const BRIEF_REQUESTS: u64 = 3000;

/// How a design is tried, at the stated load with its headroom.
#[derive(Debug, Clone, Copy)]
pub(super) struct Trial {
    /// Every time is this many times as long.
    pub slowdown: f64,
    /// One run, cut short if it is long by default, takes the place of the judge.
    pub brief: bool,
}

pub(super) struct Tried {
    /// Absent if the run could not finish.
    pub result: Option<Summary>,
    pub failure: Option<Failure>,
    pub seeds: u32,
}

impl Tried {
    pub(super) fn holds(&self) -> bool {
        self.failure.is_none()
    }
}

impl Trial {
    pub(super) const SEARCH: Self = Self { slowdown: 1.0, brief: true };
    pub(super) const VERDICT: Self = Self { brief: false, ..Self::SEARCH };

    pub(super) fn run(self, design: &Design, space: &Space<'_>) -> Tried {
        let tried = space.runner().context.step(|| self.simulate(design, space));
        tried.unwrap_or_else(|error| Tried { result: None, failure: Some(Failure::Error(error)), seeds: 0 })
    }

    fn simulate(self, design: &Design, space: &Space<'_>) -> Result<Tried> {
        let load = Some(space.target_load()).filter(|&load| load != space.load().stated());
        let mut scenario = space.scenario(design, load);
        if self.slowdown != 1.0 {
            for (_, pool) in scenario.served_mut() {
                pool.calibration = Some(pool.calibration.take().unwrap_or_default().slowed(self.slowdown));
            }
        }
        let mut resolved = space.runner().resolve(scenario)?;
        if let (true, Some(RunLength::Count(count))) = (self.brief, resolved.default_length()) {
            resolved = resolved.with_length(RunLength::Count(count.min(BRIEF_REQUESTS).max(count * 2 / 5)));
        }
        let test = if self.brief { screen } else { judge };
        let Judged { result, breach, seeds } = test(&resolved, &space.runner().context)?;
        Ok(Tried { result: Some(result), failure: breach.map(Failure::Breach), seeds })
    }
}
