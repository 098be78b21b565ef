//! How many replicas one design needs.

use super::design::Design;
use super::findings::Rejection;
use super::space::{Cost, Space};
use super::trial::{Trial, Tried};
use crate::bisect::bisect;
use crate::metrics::PoolSummary;
use crate::scenario::Role;

/// More replicas are futile once those that there are stand this idle.
const IDLE: f64 = 0.03;
/// A design that has grown this often and still fails is given up.
const MOST_GROWTH_STEPS: usize = 24;

/// The fewest replicas in one role that hold, to within 2%, from the design's own count up and as long as `allowed`.
pub(super) fn fewest_replicas(
    design: &Design,
    role: Role,
    allowed: &dyn Fn(&Design) -> bool,
    trial: Trial,
    space: &Space<'_>,
) -> Result<Design, Rejection> {
    let start = design.pool(role).replicas;
    let (mut failing, mut next, mut rejection) = (start - 1, start, Rejection::OverBudget);
    let holding = loop {
        while next > failing && !allowed(&design.resized(role, next)) {
            next = u32::midpoint(failing, next);
        }
        if next == failing {
            return Err(rejection);
        }
        let Tried { result, failure, .. } = trial.run(&design.resized(role, next), space);
        let Some(failure) = failure else { break next };
        if result.is_some_and(|result| result.pools.values().all(is_idle)) {
            return Err(Rejection::FailsWithIdleReplicas(failure));
        }
        rejection = Rejection::FailsAtMost(next, failure);
        (failing, next) = (next, next + (next - start).max(next / 4).max(1));
    };
    let between =
        |holding: u32, failing: u32| (holding - failing > (holding / 50).max(1)).then(|| failing.midpoint(holding));
    let fewest =
        bisect(holding, failing, between, |replicas| trial.run(&design.resized(role, replicas), space).holds());
    Ok(design.resized(role, fewest))
}

fn is_idle(pool: &PoolSummary) -> bool {
    pool.devices == 0 || pool.busy < IDLE || (pool.peak_running <= 1 && pool.busy < 0.5)
}

/// Adds replicas to whichever pool gains more by them, until the design holds in a trial.
pub(super) fn grown_until_it_holds(mut design: Design, trial: Trial, space: &Space<'_>) -> Option<Design> {
    let attainment = |design: &Design| match trial.run(design, space) {
        Tried { failure: None, .. } => f64::INFINITY,
        Tried { result, .. } => result.and_then(|result| result.overall.slo).map_or(0.0, |slo| slo.attainment),
    };
    if !space.within_budget(&design) {
        return None;
    }
    let mut reached = attainment(&design);
    for _ in 0..MOST_GROWTH_STEPS {
        if reached == f64::INFINITY {
            return Some(design);
        }
        let larger = design.pools().iter().map(|pool| design.resized(pool.config.role(), pool.replicas * 26 / 25 + 1));
        let mut larger: Vec<Design> = larger.filter(|larger| space.within_budget(larger)).collect();
        // Of equal attainments the last is taken, so the cheapest goes last.
        larger.sort_by(|a, b| Cost::order(space.cost(b), space.cost(a)));
        let tried = larger.into_iter().map(|larger| (attainment(&larger), larger));
        (reached, design) = tried.max_by(|a, b| a.0.total_cmp(&b.0))?;
    }
    None
}

/// Takes replicas from a design that holds in a trial, about 2% at a time, for as long as it still does.
pub(super) fn shrunk_while_it_holds(mut design: Design, trial: Trial, space: &Space<'_>) -> Design {
    let roles: Vec<Role> = design.pools().iter().map(|pool| pool.config.role()).collect();
    for role in roles {
        while let replicas @ 2.. = design.pool(role).replicas {
            let smaller = design.resized(role, replicas - (replicas / 50).max(1));
            if !trial.run(&smaller, space).holds() {
                break;
            }
            design = smaller;
        }
    }
    design
}

/// The devices that a design needs, spares included, when every time is `slowdown` times as long.
pub(super) fn devices_at(design: &Design, slowdown: f64, space: &Space<'_>) -> Option<u32> {
    let trial = Trial { slowdown, ..Trial::SEARCH };
    let too_few = design.with_replicas(|pool| ((f64::from(pool.replicas) * slowdown.min(1.0).powi(2)) as u32).max(1));
    let sized = match design.pools() {
        [_] => {
            let within_reach = |larger: &Design| larger.devices() <= 4 * design.devices();
            fewest_replicas(&too_few, Role::Colocated, &within_reach, trial, space).ok()
        }
        _ => grown_until_it_holds(too_few, trial, space),
    };
    sized.map(|design| space.with_spares(&design).devices())
}
