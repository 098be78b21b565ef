//! Filling a budget with the design that carries the most load within the SLO.

use std::sync::Arc;

use super::design::{Design, PoolDesign, ReplicaConfig};
use super::findings::{Finalist, Found, Rejection};
use super::space::Space;
use crate::bisect::largest_passing;
use crate::scenario::{REPLICA_LIMIT, Role, Scenario};
use crate::study::load::TotalLoad;
use crate::study::load_search::{Bracket, LoadSearch};

/// One side's capacity is measured on this many replicas, with ample ones on the other side.
const MEASURED_REPLICAS: u32 = 2;
const AMPLE_REPLICAS: u32 = 24;
/// The best prefill and decode replicas of which every pair is tried, and the splits that are tried of each pair.
const PAIRED: usize = 2;
const SPLITS: usize = 2;
/// Tolerances of the search for a capacity: of one side, and of a whole design.
const ROUGH: f64 = 0.08;
const FINE: f64 = 0.02;

pub(super) fn search(space: &Space<'_>) -> Found {
    let colocated = space.configs().of(Role::Colocated).map(|config| Design::single(PoolDesign::new(config, 1)));
    let mut designs: Vec<Design> = colocated.filter_map(|design| filled(&design, Role::Colocated, space)).collect();
    designs.extend(balanced_splits(space));

    let mut found = Found::default();
    let capacities = space.runner().context.each(&designs, |design| capacity(design, FINE, space));
    for (design, capacity) in designs.into_iter().zip(capacities) {
        match capacity {
            Ok(load) => found.finalists.push(Finalist { design, confirmed_on_seeds: 0, max_load: Some(load) }),
            Err(rejection) => {
                found.ruled_out.insert(design.to_string(), rejection);
            }
        }
    }
    confirm_best_of_each_mode(&mut found.finalists, space);
    for finalist in &mut found.finalists {
        finalist.max_load = finalist.max_load.map(|load| load.near(load.amount / (1.0 + space.settings().headroom.0)));
    }
    found
}

/// The design with the most replicas in one role that the budget allows, if it allows any.
fn filled(design: &Design, role: Role, space: &Space<'_>) -> Option<Design> {
    let resized = |replicas: u64| design.resized(role, replicas as u32);
    let most = largest_passing(0, REPLICA_LIMIT.into(), |replicas| space.within_budget(&resized(replicas)));
    (most > 0).then(|| resized(most))
}

fn load_search<'a>(scenario: &'a Scenario, tolerance: f64, space: &'a Space<'_>) -> LoadSearch<'a> {
    LoadSearch { scenario, control: space.load(), tolerance, context: &space.runner().context }
}

fn capacity(design: &Design, tolerance: f64, space: &Space<'_>) -> Result<TotalLoad, Rejection> {
    let bounds = design.pools().iter().map(|pool| pool.config.bounds.load_per_replica * f64::from(pool.replicas));
    let bound = bounds.fold(f64::INFINITY, f64::min);
    let start = if bound.is_finite() { bound / 2.0 } else { space.load().stated().amount };
    match load_search(&space.scenario(design, None), tolerance, space).roughly(start) {
        Ok(Bracket { holds: Some((load, _)), .. }) => Ok(load),
        Ok(Bracket { fails: Some((_, Some(breach))), .. }) => Err(Rejection::FailsAtAnyLoad(breach)),
        Ok(Bracket { .. }) => unreachable!("a search in which nothing holds starts with a run that has a breach"),
        Err(error) => Err(Rejection::CannotRun(error)),
    }
}

/// One side of a disaggregated design, and the load that each of its replicas carries.
struct RatedSide {
    config: Arc<ReplicaConfig>,
    load_per_replica: f64,
    /// What it would carry with the whole budget.
    load_in_budget: f64,
}

/// The configurations of one role that carry the most within the budget, when the other side is no limit.
fn best_sides(role: Role, other: &Arc<ReplicaConfig>, space: &Space<'_>) -> Vec<RatedSide> {
    let rate = |config: &&Arc<ReplicaConfig>| {
        let own = PoolDesign::new(config, MEASURED_REPLICAS);
        let affordable = filled(&Design::single(own.clone()), role, space)?.pool(role).replicas;
        let load = capacity(&Design::pair(own, PoolDesign::new(other, AMPLE_REPLICAS)), ROUGH, space).ok()?;
        let load_per_replica = load.amount / f64::from(MEASURED_REPLICAS);
        Some(RatedSide {
            config: Arc::clone(config),
            load_per_replica,
            load_in_budget: load_per_replica * f64::from(affordable),
        })
    };
    let configs: Vec<_> = space.configs().of(role).collect();
    let mut sides: Vec<RatedSide> = space.runner().context.each(&configs, rate).into_iter().flatten().collect();
    sides.sort_by(|a, b| b.load_in_budget.total_cmp(&a.load_in_budget));
    sides.truncate(PAIRED);
    sides
}

/// For the best prefill and decode replicas, the splits of the budget that come nearest to balancing the two sides.
fn balanced_splits(space: &Space<'_>) -> Vec<Design> {
    let (Some(fastest_prefill), Some(fastest_decode)) =
        (space.configs().fastest(Role::Prefill), space.configs().fastest(Role::Decode))
    else {
        return Vec::new();
    };
    let prefills = best_sides(Role::Prefill, fastest_decode, space);
    let decodes = best_sides(Role::Decode, fastest_prefill, space);
    let mut designs = Vec::new();
    for prefill in &prefills {
        for decode in &decodes {
            let split = |replicas: u32| {
                let pair = Design::pair(PoolDesign::new(&prefill.config, replicas), PoolDesign::new(&decode.config, 1));
                filled(&pair, Role::Decode, space)
            };
            let carried = |design: &Design| {
                let of = |side: &RatedSide| side.load_per_replica * f64::from(design.pool(side.config.role()).replicas);
                of(prefill).min(of(decode))
            };
            let mut splits: Vec<Design> = (1..).map_while(split).collect();
            splits.sort_by(|a, b| carried(b).total_cmp(&carried(a)));
            designs.extend(splits.into_iter().take(SPLITS));
        }
    }
    designs
}

/// Confirming can lower a design's load and let another take its place, so it goes on until both leaders are confirmed.
fn confirm_best_of_each_mode(finalists: &mut Vec<Finalist>, space: &Space<'_>) {
    let carried = |finalist: &Finalist| finalist.max_load.map_or(0.0, |load| load.amount);
    loop {
        finalists.sort_by(|a, b| carried(b).total_cmp(&carried(a)));
        let leads_its_mode =
            |index: usize| finalists[..index].iter().all(|other| other.design.mode() != finalists[index].design.mode());
        let unconfirmed = |&index: &usize| leads_its_mode(index) && finalists[index].confirmed_on_seeds == 0;
        let Some(index) = (0..finalists.len()).find(unconfirmed) else { return };
        let finalist = &mut finalists[index];
        let scenario = space.scenario(&finalist.design, None);
        let confirmed = finalist.max_load.and_then(|rough| load_search(&scenario, FINE, space).confirmed(rough).ok());
        if let Some(Bracket { holds: Some((load, judged)), .. }) = confirmed {
            (finalist.max_load, finalist.confirmed_on_seeds) = (Some(load), judged.seeds);
        } else {
            finalists.remove(index);
        }
    }
}
