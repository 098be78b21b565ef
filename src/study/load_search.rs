//! The search for the load at which a deployment stops holding.

use super::judge::{Judged, judge, screen};
use super::load::{LoadControl, TotalLoad};
use super::verdict::Breach;
use crate::context::Context;
use crate::deployment::ResolvedScenario;
use crate::error::{Error, Result};
use crate::metrics::Summary;
use crate::scenario::{Pool, Scenario};

/// The search gives up this far above the stated load, and when requests are so rare that they hardly meet.
const MOST_GROWTH: f64 = 20_000.0;
const IDLE_IN_FLIGHT: f64 = 0.02;
/// On hosted APIs alone, it also gives up once a run that holds is this long.
const MOST_REQUESTS: u64 = 1_500_000;
/// Short runs overrate a deployment, so long ones start at this share of what those found, and move by this factor.
const FIRST_CONFIRMED_SHARE: f64 = 0.96;
const FIRST_CONFIRMING_STEP: f64 = 1.03;

/// The highest load that was found to hold, and the lowest that was found not to.
#[derive(Default)]
pub(super) struct Bracket {
    pub holds: Option<(TotalLoad, Judged)>,
    /// The breach is absent if the run could not even finish.
    pub fails: Option<(TotalLoad, Option<Breach>)>,
}

pub(super) struct LoadSearch<'a> {
    pub scenario: &'a Scenario,
    pub control: &'a LoadControl,
    /// It ends when the loads that hold and fail are within this share of each other.
    pub tolerance: f64,
    pub context: &'a Context<'a>,
}

impl LoadSearch<'_> {
    /// By one short run at each load.
    pub(super) fn roughly(&self, start: f64) -> Result<Bracket> {
        self.bracket(start, 2.0, screen)
    }

    /// By the judge, from what [`Self::roughly`] found.
    pub(super) fn confirmed(&self, rough: TotalLoad) -> Result<Bracket> {
        self.bracket(rough.amount * FIRST_CONFIRMED_SHARE, FIRST_CONFIRMING_STEP, judge)
    }

    /// Moves from `start` by a factor that grows until the outcome changes, then bisects.
    fn bracket(
        &self,
        start: f64,
        mut step: f64,
        test: fn(&ResolvedScenario, &Context<'_>) -> Result<Judged>,
    ) -> Result<Bracket> {
        let mut bracket = Bracket::default();
        let mut load = self.control.stated().near(start);
        loop {
            let resolved = ResolvedScenario::new(self.control.apply(self.scenario, load), self.context);
            let mut may_go_further = false;
            match resolved.and_then(|resolved| self.context.step(|| test(&resolved, self.context))) {
                Ok(judged) if judged.breach.is_none() => {
                    may_go_further = self.may_break_higher(load, &judged.result);
                    bracket.holds = Some((load, judged));
                }
                Ok(judged) => {
                    may_go_further = may_hold_lower(load, &judged.result);
                    bracket.fails = Some((load, judged.breach));
                }
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) if bracket.holds.is_none() && bracket.fails.is_none() => return Err(error),
                Err(Error::Infeasible(_)) if bracket.holds.is_some() => bracket.fails = Some((load, None)),
                Err(_) => return Ok(bracket),
            }
            let holds = bracket.holds.as_ref().map(|(load, _)| *load);
            let fails = bracket.fails.as_ref().map(|(load, _)| *load);
            let next = match (holds, fails) {
                (Some(low), Some(high)) if high.amount / low.amount > 1.0 + self.tolerance => {
                    low.near((low.amount * high.amount).sqrt())
                }
                (Some(low), None) if may_go_further => low.beyond(if low.amount > 8.0 * start { 4.0 } else { step }),
                (None, Some(high)) if may_go_further => high.beyond(step.recip()),
                _ => return Ok(bracket),
            };
            if [holds, fails].contains(&Some(next)) {
                return Ok(bracket);
            }
            (load, step) = (next, step.powi(2).min(2.0));
        }
    }

    fn may_break_higher(&self, load: TotalLoad, result: &Summary) -> bool {
        // Hosted APIs without rate limits take any load.
        let limited = |pool: &Pool| !matches!(pool, Pool::Hosted { hosted } if hosted.rate_limit.is_none());
        let has_a_limit = self.scenario.pools.values().any(limited)
            || self.scenario.gateway.max_in_flight.is_some()
            || self.scenario.tenants.values().any(|tenant| tenant.rate_limit.is_some());
        has_a_limit
            && load.amount < self.control.stated().amount * MOST_GROWTH
            && (result.devices > 0 || result.overall.requests.offered < MOST_REQUESTS)
    }
}

fn may_hold_lower(load: TotalLoad, result: &Summary) -> bool {
    load.is_closed() || load.amount * result.overall.e2e_ms.map_or(0.0, |e2e| e2e.mean / 1e3) > IDLE_IN_FLIGHT
}
