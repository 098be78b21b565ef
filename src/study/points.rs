//! Runs the points of a grid, for sweeps, comparisons and capacity curves.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::metrics::Summary;
use crate::scenario::{Axis, Overrides, Point};

/// One setting and its result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepPoint {
    /// Its variant and swept values, in words.
    pub name: String,
    /// Its position in the whole sweep.
    pub index: usize,
    /// The line of a chart that it lies on: its variant, and its values of all swept keys but the first.
    pub series: String,
    /// What to set in the scenario to get it.
    pub set: Overrides,
    /// Absent if it cannot run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Summary>,
    /// Why it cannot run, in words, since a stored sweep is read back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infeasible: Option<String>,
}

/// A point to run, with its position in the whole sweep.
pub(super) struct Job {
    pub index: usize,
    pub point: Point,
}

impl Job {
    pub(super) fn numbered(points: impl IntoIterator<Item = Point>) -> Vec<Self> {
        points.into_iter().enumerate().map(|(index, point)| Self { index, point }).collect()
    }
}

/// Runs the jobs in parallel. A point that cannot run is a finding, and is kept with the reason.
pub(super) fn run_points(
    jobs: &[Job],
    axes: &[Axis],
    context: &Context<'_>,
    run: impl Fn(&Job) -> Result<Summary> + Sync,
) -> Result<Vec<SweepPoint>> {
    let results = context.each(jobs, |job| context.keep_going().and_then(|()| run(job)));
    context.keep_going()?;
    refuse_mistakes(jobs, axes, &results)?;
    let point = |(job, result): (&Job, Result<Summary>)| SweepPoint {
        name: job.point.name(axes),
        index: job.index,
        series: job.point.name(axes.get(1..).unwrap_or_default()),
        set: job.point.set.clone(),
        infeasible: result.as_ref().err().map(Error::to_string),
        result: result.ok(),
    };
    Ok(jobs.iter().zip(results).map(point).collect())
}

/// Input that is wrong at every point of a variant, or at every point with some swept value, is the user's mistake.
fn refuse_mistakes(jobs: &[Job], axes: &[Axis], results: &[Result<Summary>]) -> Result<()> {
    let all_wrong = |alike: &dyn Fn(&Point) -> bool| {
        jobs.iter().zip(results).all(|(job, result)| !alike(&job.point) || matches!(result, Err(Error::Input(_))))
    };
    for (Job { point, .. }, result) in jobs.iter().zip(results) {
        let Err(error @ Error::Input(_)) = result else { continue };
        let wrong_value = |axis: &Axis| all_wrong(&|other| other.set.get(&axis.key) == point.set.get(&axis.key));
        if all_wrong(&|other| other.variant == point.variant) || axes.iter().any(wrong_value) {
            return Err(error.clone().at(format_args!("at `{}`", point.name(axes))));
        }
    }
    Ok(())
}
