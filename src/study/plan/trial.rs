//! One run of one design.

use super::design::Design;
use super::findings::Failure;
use super::space::Space;
use crate::deployment::RunLength;
use crate::error::Result;
use crate::metrics::Summary;
use crate::study::load::TotalLoad;
use crate::study::verdict::breach;

/// A brief run has this many requests, or two fifths of the default if that is more.
const BRIEF_REQUESTS: u64 = 3000;
/// Fresh seeds are numbered from here, clear of those that `--runs` takes.
const FIRST_FRESH_SEED: u64 = 1000;

/// How a design is tried.
#[derive(Debug, Clone, Copy)]
pub(super) struct Trial {
    /// Default: the stated load with its headroom.
    pub load: Option<TotalLoad>,
    /// Default: the scenario's own.
    pub fresh_seed: Option<u64>,
    /// Every time is this many times as long.
    pub slowdown: f64,
    /// A long run of default length is cut short, as is enough for searching.
    pub brief: bool,
}

pub(super) struct Tried {
    /// Absent if the run could not finish.
    pub result: Option<Summary>,
    pub failure: Option<Failure>,
}

impl Tried {
    pub(super) fn holds(&self) -> bool {
        self.failure.is_none()
    }
}

impl Trial {
    pub(super) const SEARCH: Self = Self { load: None, fresh_seed: None, slowdown: 1.0, brief: true };
    pub(super) const WHOLE: Self = Self { brief: false, ..Self::SEARCH };

    /// A whole run on a seed that the search has not seen.
    pub(super) fn fresh(number: u64) -> Self {
        Self { fresh_seed: Some(number), ..Self::WHOLE }
    }

    pub(super) fn run(self, design: &Design, space: &Space<'_>) -> Tried {
        let tried = space.runner().context.step(|| self.simulate(design, space));
        tried.unwrap_or_else(|error| Tried { result: None, failure: Some(Failure::Error(error)) })
    }

    fn simulate(self, design: &Design, space: &Space<'_>) -> Result<Tried> {
        let load = self.load.unwrap_or(space.target_load());
        let mut scenario = space.scenario(design, Some(load).filter(|&load| load != space.load().stated()));
        if self.slowdown != 1.0 {
            for (_, pool) in scenario.served_mut() {
                pool.calibration = Some(pool.calibration.take().unwrap_or_default().slowed(self.slowdown));
            }
        }
        let mut resolved = space.runner().resolve(scenario)?;
        if let Some(number) = self.fresh_seed {
            resolved = resolved.on_other_seed(FIRST_FRESH_SEED + number);
        }
        if let (true, Some(RunLength::Count(count))) = (self.brief, resolved.default_length()) {
            resolved = resolved.with_length(RunLength::Count(count.min(BRIEF_REQUESTS).max(count * 2 / 5)));
        }
        let result = space.runner().once(&resolved)?;
        Ok(Tried { failure: breach(&result, resolved.scenario()).map(Failure::Breach), result: Some(result) })
    }
}
