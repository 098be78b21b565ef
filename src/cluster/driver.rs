//! The passes that make up a run: usually one, and up to three if the run is short.

use super::options::{Observer, Options};
use super::simulation::Simulation;
use crate::context::Context;
use crate::deployment::{ResolvedScenario, RunLength};
use crate::error::Result;
use crate::metrics::{RunRecord, Sample, Stability, Summary, summarise};
use crate::scenario::{Measure, Scenario};

/// A run's summary, and the data behind its charts.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Run {
    /// What `--json` prints.
    pub summary: Summary,
    /// Each pool's samples over time, in the scenario's order of pools.
    pub timeline: Vec<Vec<Sample>>,
}

/// Runs a scenario. If it is too short to have a steady part, it runs again and is measured whole.
pub fn simulate(scenario: &Scenario, options: Options, observer: &mut dyn Observer) -> Result<Run> {
    let context = Context::default();
    simulate_resolved(&ResolvedScenario::new(scenario.clone(), &context)?, options, observer, &context)
}

pub(crate) fn simulate_resolved(
    resolved: &ResolvedScenario,
    options: Options,
    observer: &mut dyn Observer,
    context: &Context<'_>,
) -> Result<Run> {
    let measure = resolved.plan().measure;
    let mut record = Simulation::new(resolved, measure, options, observer)?.run(context)?;
    let stability = if measure == Measure::All || record.has_steady_part() {
        Stability::of(&record)
    } else {
        record = Simulation::new(resolved, Measure::All, options, observer)?.run(context)?;
        stability_of_short_run(resolved, &record, context)?
    };
    Ok(Run { summary: summarise(resolved, &record, stability), timeline: record.timeline })
}

/// A short run can end before an overload shows, so one that looks stable is checked by a longer one.
fn stability_of_short_run(resolved: &ResolvedScenario, record: &RunRecord, context: &Context<'_>) -> Result<Stability> {
    let own = Stability::of(record);
    let (Stability::Stable, Some(duration)) = (own, resolved.plan().overload_probe) else { return Ok(own) };
    let longer = resolved.with_length(RunLength::Duration(duration));
    let probe = Simulation::new(&longer, Measure::All, Options::default(), &mut ())?.run(context);
    // A probe that cannot finish decides nothing, but one that was cancelled ends the run.
    context.keep_going()?;
    Ok(probe.map_or(own, |probe| Stability::of(&probe)))
}
