//! Sizing each design to the load, and confirming the cheapest with the judge.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::design::{BatchLimit, Design, PoolDesign, ReplicaConfig};
use super::findings::{Finalist, Found, Rejection};
use super::sizing::{devices_at, fewest_replicas, grown_until_it_holds, shrunk_while_it_holds};
use super::space::{Cost, Space};
use super::trial::Trial;
use crate::scenario::Role;

/// Designs are sized in waves of this many, so that pruning does not depend on the number of threads.
const WAVE: usize = 4;
/// A design is dropped once it costs this many times the best so far.
const RUNNER_UP: f64 = 1.6;
/// The best prefill and decode replicas of which every pair is tried.
const PAIRED: usize = 2;
const FINALISTS: usize = 3;
/// Token budgets that are tried where the scenario states none.
const SMALLER_BUDGETS: [u32; 2] = [2048, 512];

pub(super) fn search(space: &Space<'_>) -> Found {
    let mut found = Found::default();
    let mut designs = colocated(space, &mut found);
    designs.extend(disaggregated(space, &mut found));
    confirm_cheapest(designs, space, &mut found);
    found.device_range = found.finalists.first().map(|winner| device_range(&winner.design, space));
    found
}

/// A configuration at the fewest replicas that its bound allows.
fn at_bound(config: &Arc<ReplicaConfig>, space: &Space<'_>) -> PoolDesign {
    let replicas = (space.target_load().amount / config.bounds.load_per_replica).ceil() as u32;
    PoolDesign::new(config, replicas.clamp(1, 1 << 20))
}

/// Sizes one role of each design, from the cheapest bound up, and drops those that cannot be near the best.
fn size_all(mut designs: Vec<Design>, role: Role, space: &Space<'_>, found: &mut Found) -> Vec<Design> {
    let alone = |design: &Design| Design::single(design.pool(role).clone());
    let cost = |design: &Design| space.cost(&alone(design));
    designs.sort_by(|a, b| Cost::order(cost(a), cost(b)));
    let mut sized: Vec<Design> = Vec::new();
    for wave in designs.chunks(WAVE) {
        let near = |design: &Design, best: &Design| match (cost(design), cost(best)) {
            (Cost::UsdPerHour(own), Cost::UsdPerHour(best)) => own <= RUNNER_UP * best,
            _ => true,
        };
        let allowed =
            |design: &Design| space.within_budget(&alone(design)) && sized.iter().all(|best| near(design, best));
        let size = |design: &Design| fewest_replicas(design, role, &allowed, Trial::SEARCH, space);
        let outcomes: Vec<_> = wave.par_iter().with_max_len(1).map(size).collect();
        for (design, outcome) in wave.iter().zip(outcomes) {
            match outcome {
                Ok(design) => sized.push(design),
                Err(rejection) => {
                    let name = format!("{}, {role}, at the scenario's batch limits", design.pool(role).kind());
                    found.ruled_out.insert(name, if sized.is_empty() { rejection } else { Rejection::TooExpensive });
                }
            }
        }
    }
    sized.sort_by(|a, b| Cost::order(cost(a), cost(b)));
    sized
}

fn colocated(space: &Space<'_>, found: &mut Found) -> Vec<Design> {
    let configs = space.configs().of(Role::Colocated);
    let unsized_designs: Vec<Design> = configs.map(|config| Design::single(at_bound(config, space))).collect();
    let mut designs = size_all(unsized_designs.clone(), Role::Colocated, space, found);
    // Lower limits are tried on the cheapest designs, where they count if they save a replica. If no design holds,
    // they may be what makes one possible.
    let starts = if designs.is_empty() { &unsized_designs[..] } else { &designs[..designs.len().min(FINALISTS)] };
    let trials: Vec<(Design, Cost)> =
        starts.iter().flat_map(|start| with_lower_limits(start).map(|lower| (lower, space.cost(start)))).collect();
    let size = |(design, before): &(Design, Cost)| {
        let allowed =
            |design: &Design| space.within_budget(design) && (designs.is_empty() || space.cost(design) < *before);
        fewest_replicas(design, Role::Colocated, &allowed, Trial::SEARCH, space).ok()
    };
    let cheaper: Vec<Design> = trials.par_iter().with_max_len(1).filter_map(size).collect();
    designs.extend(cheaper);
    designs
}

/// The design with each lower batch limit that the scenario leaves open, at three quarters of its replicas.
fn with_lower_limits(design: &Design) -> impl Iterator<Item = Design> {
    let pool = design.pool(Role::Colocated);
    let ReplicaConfig { deployment, bounds } = &*pool.config;
    let stated = deployment.pool.engine.stated();
    let mut limits = Vec::new();
    if stated.max_batch_tokens.is_none() {
        let smaller = SMALLER_BUDGETS.into_iter().filter(|&tokens| tokens < deployment.max_batch_tokens);
        limits.extend(smaller.map(BatchLimit::Tokens));
    }
    if stated.max_batch_size.is_none() && bounds.batch < deployment.max_batch_size {
        limits.push(BatchLimit::Requests(bounds.batch));
    }
    let replicas = (pool.replicas * 3 / 4).max(1);
    limits.into_iter().map(move |limit| Design::single(PoolDesign { limit: Some(limit), replicas, ..pool.clone() }))
}

/// Sizes each side against an ample other side, then joins the best of both.
fn disaggregated(space: &Space<'_>, found: &mut Found) -> Vec<Design> {
    let stated = space.load().stated();
    let ample = |role: Role| {
        let fastest = at_bound(space.configs().fastest(role)?, space);
        let for_clients = if stated.is_closed() { stated.amount as u32 / 4 } else { 0 };
        Some(PoolDesign { replicas: (4 * fastest.replicas + 8).max(for_clients).min(2000), ..fastest })
    };
    let (Some(ample_prefill), Some(ample_decode)) = (ample(Role::Prefill), ample(Role::Decode)) else {
        return Vec::new();
    };
    let mut best = |role: Role, other: &PoolDesign| -> Vec<PoolDesign> {
        let designs = space.configs().of(role).map(|config| Design::pair(at_bound(config, space), other.clone()));
        let sized = size_all(designs.collect(), role, space, found);
        sized.iter().take(PAIRED).map(|design| design.pool(role).clone()).collect()
    };
    let (prefills, decodes) = (best(Role::Prefill, &ample_decode), best(Role::Decode, &ample_prefill));
    let pairs =
        prefills.iter().flat_map(|prefill| decodes.iter().map(|decode| Design::pair(prefill.clone(), decode.clone())));
    let pairs: Vec<Design> = pairs.collect();
    pairs.into_par_iter().filter_map(|design| grown_until_it_holds(design, Trial::SEARCH, space)).collect()
}

/// Confirming can make a design dearer, so the cheapest is confirmed until the first few all are.
fn confirm_cheapest(designs: Vec<Design>, space: &Space<'_>, found: &mut Found) {
    let mut finalists: Vec<Finalist> =
        designs.into_iter().map(|design| Finalist { design, confirmed_on_seeds: 0, max_load: None }).collect();
    loop {
        finalists.sort_by(|a, b| Cost::order(space.cost(&a.design), space.cost(&b.design)));
        let Some(index) = finalists.iter().take(FINALISTS).position(|finalist| finalist.confirmed_on_seeds == 0) else {
            break;
        };
        match confirmed(&finalists[index].design, space) {
            Some(finalist) => finalists[index] = finalist,
            None => {
                found.ruled_out.shift_insert(0, finalists.remove(index).design.to_string(), Rejection::NotConfirmed);
            }
        }
    }
    let mut seen = HashSet::new();
    finalists.retain(|finalist| seen.insert(finalist.design.to_string()));
    found.finalists = finalists;
}

/// The design, resized to what holds in the long run.
fn confirmed(searched: &Design, space: &Space<'_>) -> Option<Finalist> {
    let mut design = grown_until_it_holds(searched.clone(), Trial::VERDICT, space)?;
    if design.devices() == searched.devices() {
        design = shrunk_while_it_holds(design, Trial::VERDICT, space);
    }
    Some(Finalist { confirmed_on_seeds: Trial::VERDICT.run(&design, space).seeds, design, max_load: None })
}

/// The devices that a design needs if every time is shorter, or longer, by the model's error.
fn device_range(design: &Design, space: &Space<'_>) -> (u32, Option<u32>) {
    let margin = Trial::SEARCH.run(design, space).result.map_or(0.0, |result| result.trust.margin);
    let own = space.with_spares(design).devices();
    let (fewest, most) =
        rayon::join(|| devices_at(design, 1.0 / (1.0 + margin), space), || devices_at(design, 1.0 + margin, space));
    (fewest.map_or(own, |fewest| fewest.min(own)), most.map(|most| most.max(own)))
}
