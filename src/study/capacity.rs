//! The highest load that a deployment carries within its SLO.

use serde::Serialize;
use serde_with::SerializeDisplay;

use super::layouts::with_own_layouts;
use super::load::{LoadControl, TotalLoad};
use super::load_search::{Bracket, LoadSearch};
use super::points::{Job, run_points};
use super::run::Study;
use super::sweep::Sweep;
use super::verdict::Breach;
use crate::error::Result;
use crate::metrics::{SloMiss, Summary};
use crate::scenario::{Point, Source};

/// The search ends when the loads that hold and fail are this near.
const TOLERANCE: f64 = 0.015;
/// The chart shows these multiples of the answer.
const CURVE: [f64; 9] = [0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0, 1.1, 1.25];

/// The result of `capacity`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Capacity {
    /// The version of this document's format.
    pub format: u32,
    /// For an open loop; 0 if no load meets the SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rate_per_s: Option<f64>,
    /// For a closed loop; likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrency: Option<u32>,
    /// The limit that breaks first; absent if the search found none.
    pub limited_by: Option<Limit>,
    /// What happens just above the answer.
    pub reason: Ceiling,
    /// A long run at that load, or a run at the lowest that was tried.
    pub result: Summary,
    /// The load on the way there, and just beyond.
    pub curve: Sweep,
    /// The load that the scenario states.
    #[serde(skip)]
    pub stated: TotalLoad,
}

/// What bounds a capacity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, derive_more::Display)]
#[non_exhaustive]
pub enum Limit {
    /// One of the SLO's limits.
    Slo(SloMiss),
    /// The cluster falls behind before it misses any.
    #[display("throughput")]
    Throughput,
}

/// What happens at the lowest load that does not hold.
#[derive(Debug, Clone, PartialEq, SerializeDisplay)]
#[non_exhaustive]
pub enum Ceiling {
    /// At this load, a run fails in this way.
    Breach(TotalLoad, Breach),
    /// At this load, the queue grows so fast that a run cannot finish.
    Unbounded(TotalLoad),
    /// Every load that was tried holds.
    NotFound,
}

impl Capacity {
    /// The answer, whichever kind of load it is.
    pub fn most(&self) -> f64 {
        self.max_rate_per_s.or(self.max_concurrency.map(f64::from)).unwrap_or(0.0)
    }
}

/// Finds the highest rate or concurrency at which the cluster keeps up and meets its SLO in the long run.
pub fn capacity(source: &Source, study: Study<'_>) -> Result<Capacity> {
    let runner = study.runner();
    let scenario = with_own_layouts(source.resolve()?, &runner)?;
    let control = LoadControl::of(&scenario, &runner.context)?;
    let stated = control.stated();
    let search = LoadSearch { scenario: &scenario, control: &control, tolerance: TOLERANCE, context: &runner.context };
    let Bracket { holds, fails } = match search.roughly(stated.amount)? {
        Bracket { holds: Some((rough, _)), fails: Some(_) } => search.confirmed(rough)?,
        unbounded => unbounded,
    };
    let most = holds.as_ref().map(|(load, _)| *load);
    let shown = most.or(fails.as_ref().map(|(load, _)| *load)).unwrap_or(stated);
    let (limited_by, reason) = match fails {
        Some((load, Some(breach))) => {
            (Some(breach.limit().map_or(Limit::Throughput, Limit::Slo)), Ceiling::Breach(load, breach))
        }
        Some((load, None)) => (Some(Limit::Throughput), Ceiling::Unbounded(load)),
        None => (None, Ceiling::NotFound),
    };

    let factors: &[f64] = if limited_by.is_some() { &CURVE } else { &[1.0] };
    let mut loads: Vec<TotalLoad> = factors.iter().map(|&factor| shown.times(factor)).collect();
    loads.dedup();
    let jobs = Job::numbered(loads.iter().map(|&load| Point { variant: None, set: control.as_overrides(load) }));
    let axes = vec![control.axis(&loads)];
    let at = |load: TotalLoad| runner.resolve(control.apply(&scenario, load));
    let points = run_points(&jobs, &axes, &runner.context, |job| runner.judged(&at(loads[job.index])?))?;

    let result = match holds {
        Some((_, judged)) => runner.with_noise(judged.result, &at(shown)?.lengthened())?,
        None => runner.reported(&at(shown)?)?,
    };
    let most = most.map_or(0.0, |load| load.amount);
    Ok(Capacity {
        format: 1,
        max_rate_per_s: (!stated.is_closed()).then_some(most),
        max_concurrency: stated.is_closed().then_some(most as u32),
        limited_by,
        reason,
        result,
        curve: Sweep::new(&source.alone(), axes, points),
        stated,
    })
}
