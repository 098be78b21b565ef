//! Filling a budget with the design that carries the most load within the SLO.

use std::sync::Arc;

use super::space::{Design, Part, Space, Trial, Unit};
use super::{Finalist, Found};
use crate::scenario::{REPLICA_LIMIT, Role};
use crate::study::Study;
use crate::study::capacity::{Bracket, breach, search as bracket};

/// Replicas on the other side while one side's capacity is measured.
const AMPLE: u32 = 24;
const PAIRED: usize = 2;
const ROUGH: f64 = 0.08;
const FINE: f64 = 0.02;
/// A finalist's load is lowered in these steps until it holds on this many fresh seeds.
const BACK_OFF: f64 = 0.98;
const SEEDS: u64 = 8;

/// The most replicas of one part that the budget allows, if it allows any.
fn filled(space: &Space, design: &Design, part: usize) -> Option<Design> {
    let counts: Vec<u32> = (1..=REPLICA_LIMIT / 2).collect();
    let most = counts.partition_point(|&replicas| space.within_budget(&design.resized(part, replicas)));
    (most > 0).then(|| design.resized(part, most as u32))
}

fn capacity(space: &Space, design: &Design, tolerance: f64, study: Study<'_>) -> Result<f64, String> {
    let bound = design
        .0
        .iter()
        .map(|part| part.unit.bounds.load_per_replica * f64::from(part.replicas))
        .fold(f64::INFINITY, f64::min);
    let start = if bound.is_finite() { bound / 2.0 } else { space.load.stated };
    match space.scenario(design).and_then(|source| bracket(&source, &space.load, start, tolerance, study)) {
        Ok(Bracket { holds: Some((load, _)), .. }) => Ok(load),
        Ok(Bracket { fails, .. }) => Err(fails
            .and_then(|(_, result)| result)
            .map_or_else(String::new, |result| format!("even when idle, {}", breach(&result).1))),
        Err(error) => Err(error.to_string()),
    }
}

/// For the best prefill and decode replicas, the splits of the budget near the one that balances the two sides.
fn splits(space: &Space, study: Study<'_>) -> Vec<Design> {
    let fastest = |role: Role, time: fn(&Unit) -> f64| {
        space.units(role).min_by(|a, b| time(a).total_cmp(&time(b))).map(|unit| Part::new(unit, AMPLE))
    };
    let (Some(prefill), Some(decode)) =
        (fastest(Role::Prefill, |unit| unit.bounds.lone_prefill), fastest(Role::Decode, |unit| unit.bounds.lone_token))
    else {
        return Vec::new();
    };
    // Each kind's load per replica, best value first.
    let rated = |role: Role| {
        let units: Vec<&Arc<Unit>> = space.units(role).collect();
        let rate = |unit: &&Arc<Unit>| {
            let own = Part::new(unit, 2);
            let share = f64::from(filled(space, &Design(vec![own.clone()]), 0)?.0[0].replicas);
            let design =
                Design(if role == Role::Prefill { vec![own, decode.clone()] } else { vec![prefill.clone(), own] });
            capacity(space, &design, ROUGH, study).ok().map(|load| (Arc::clone(unit), load / 2.0, load * share))
        };
        let mut rated: Vec<_> = study.each(&units, rate).into_iter().flatten().collect();
        rated.sort_by(|a, b| b.2.total_cmp(&a.2));
        rated.truncate(PAIRED);
        rated
    };
    let (prefills, decodes) = (rated(Role::Prefill), rated(Role::Decode));
    let mut designs = Vec::new();
    for ((prefill, prefill_rate, _), (decode, decode_rate, _)) in
        prefills.iter().flat_map(|prefill| decodes.iter().map(move |decode| (prefill, decode)))
    {
        let split = |replicas: u32| filled(space, &Design(vec![Part::new(prefill, replicas), Part::new(decode, 1)]), 1);
        let carried = |design: &Design| {
            (prefill_rate * f64::from(design.0[0].replicas)).min(decode_rate * f64::from(design.0[1].replicas))
        };
        let mut all: Vec<Design> = (1..).map_while(split).collect();
        all.sort_by(|a, b| carried(b).total_cmp(&carried(a)));
        designs.extend(all.into_iter().take(2));
    }
    designs
}

pub(super) fn search(space: &Space, study: Study<'_>) -> Found {
    let mut found = Found::default();
    let mut designs: Vec<Design> =
        space.units(Role::Colocated).filter_map(|unit| filled(space, &Design(vec![Part::new(unit, 1)]), 0)).collect();
    designs.extend(splits(space, study));
    for (design, load) in designs.iter().zip(study.each(&designs, |design| capacity(space, design, FINE, study))) {
        match load {
            Ok(load) => {
                found.designs.push(Finalist { design: design.clone(), confirmed_on_seeds: 0, max_load: Some(load) })
            }
            Err(reason) => drop(found.ruled_out.insert(design.describe(), reason)),
        }
    }
    // The best design of each kind is confirmed, which can lower its load and let another take its place.
    loop {
        found.designs.sort_by(|a, b| b.max_load.partial_cmp(&a.max_load).expect("loads are numbers"));
        let is_best_of_kind = |index: usize| {
            found.designs[..index].iter().all(|other| other.design.mode() != found.designs[index].design.mode())
        };
        let Some(index) = (0..found.designs.len())
            .find(|&index| is_best_of_kind(index) && found.designs[index].confirmed_on_seeds == 0)
        else {
            break;
        };
        let finalist = &mut found.designs[index];
        let holds = |load: &f64| {
            study
                .each(&Vec::from_iter(0..SEEDS), |&seed| {
                    space.attempt_at(&finalist.design, *load, Trial::fresh(seed)).is_ok()
                })
                .iter()
                .all(|&held| held)
        };
        let loads = (0..40)
            .map(|steps| space.load.rounded(finalist.max_load.unwrap_or(0.0) * BACK_OFF.powi(steps * (steps + 1) / 2)));
        match loads.into_iter().find(holds) {
            Some(load) => (finalist.max_load, finalist.confirmed_on_seeds) = (Some(load), SEEDS as u32),
            None => drop(found.designs.remove(index)),
        }
    }
    for finalist in &mut found.designs {
        finalist.max_load = finalist.max_load.map(|load| space.load.rounded(load / (1.0 + space.settings.headroom.0)));
    }
    found
}
