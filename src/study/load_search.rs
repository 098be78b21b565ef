//! The search for the load at which a deployment stops holding.

use super::load::{LoadControl, TotalLoad};
use super::run::Runner;
use super::verdict::{Breach, breach};
use crate::error::{Error, Result};
use crate::metrics::Summary;
use crate::scenario::{Pool, Scenario};

/// The search gives up this far above the stated load, and when requests are so rare that they hardly meet.
const MOST_GROWTH: f64 = 20_000.0;
const IDLE_IN_FLIGHT: f64 = 0.02;
/// On hosted APIs alone, it also gives up once a run that holds is this long.
const MOST_REQUESTS: u64 = 1_500_000;

/// The highest load that was found to hold, and the lowest that was found not to.
#[derive(Default)]
pub(super) struct Bracket {
    pub holds: Option<TotalLoad>,
    /// The breach is absent if the run could not even finish.
    pub fails: Option<(TotalLoad, Option<Breach>)>,
}

/// Doubles or halves the load from `start` until the outcome changes, then bisects to within `tolerance`.
pub(super) fn bracket(
    scenario: &Scenario,
    control: &LoadControl,
    start: f64,
    tolerance: f64,
    runner: &Runner<'_>,
) -> Result<Bracket> {
    let mut bracket = Bracket::default();
    let mut load = control.stated().near(start);
    loop {
        let tried = runner.context.step(|| runner.once(&runner.resolve(control.apply(scenario, load))?));
        match &tried {
            Ok(result) => match breach(result, scenario) {
                None => bracket.holds = Some(load),
                broken => bracket.fails = Some((load, broken)),
            },
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) if bracket.holds.is_none() && bracket.fails.is_none() => return Err(error.clone()),
            Err(Error::Infeasible(_)) if bracket.holds.is_some() => bracket.fails = Some((load, None)),
            Err(_) => return Ok(bracket),
        }
        let fails = bracket.fails.as_ref().map(|(load, _)| *load);
        let next = match (bracket.holds, fails, &tried) {
            (Some(low), Some(high), _) if high.amount / low.amount > 1.0 + tolerance => {
                low.near((low.amount * high.amount).sqrt())
            }
            (Some(low), None, Ok(result)) if may_break_higher(low, result, scenario, control) => {
                low.times(if low.amount > 8.0 * start { 4.0 } else { 2.0 })
            }
            (None, Some(high), Ok(result)) if may_hold_lower(high, result) => high.times(0.5),
            _ => return Ok(bracket),
        };
        if [bracket.holds, fails].contains(&Some(next)) {
            return Ok(bracket);
        }
        load = next;
    }
}

fn may_break_higher(load: TotalLoad, result: &Summary, scenario: &Scenario, control: &LoadControl) -> bool {
    // Hosted APIs without rate limits take any load.
    let limited = |pool: &Pool| !matches!(pool, Pool::Hosted { hosted } if hosted.rate_limit.is_none());
    let has_a_limit = scenario.pools.values().any(limited)
        || scenario.gateway.max_in_flight.is_some()
        || scenario.tenants.values().any(|tenant| tenant.rate_limit.is_some());
    has_a_limit
        && load.amount < control.stated().amount * MOST_GROWTH
        && (result.devices > 0 || result.overall.requests.offered < MOST_REQUESTS)
}

fn may_hold_lower(load: TotalLoad, result: &Summary) -> bool {
    load.is_closed() || load.amount * result.overall.e2e_ms.map_or(0.0, |e2e| e2e.mean / 1e3) > IDLE_IN_FLIGHT
}
