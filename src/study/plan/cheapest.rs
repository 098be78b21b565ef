//! Sizing each design to the load, and confirming the cheapest on fresh seeds.

use rayon::prelude::*;

use super::space::{Design, Part, Space, Trial};
use super::{Finalist, Found};
use crate::scenario::Role;
use crate::study::Study;

/// Designs are sized in waves of this many, so that pruning does not depend on the number of threads.
const WAVE: usize = 4;
/// A design is dropped once it costs this many times the best so far.
const RUNNER_UP: f64 = 1.6;
/// The best prefill and decode replicas of which every pair is tried.
const PAIRED: usize = 2;
const FINALISTS: usize = 3;
/// A finalist has to hold on this many fresh seeds, or on fewer if its runs are long and so vary little.
const SEEDS: u32 = 16;
const FEWEST_SEEDS: u32 = 4;
const CONFIRMING_REQUESTS: u64 = 160_000;
/// More replicas are futile once those that there are stand this idle.
const IDLE: f64 = 0.03;

type Sized = Result<Design, String>;

struct Search<'a> {
    space: &'a Space,
    study: Study<'a>,
}

impl Search<'_> {
    fn holds(&self, design: &Design, slowdown: f64) -> Result<(), (String, bool)> {
        self.study.progress.expect(1);
        let outcome = self.space.attempt(design, Trial { slowdown, ..Trial::SEARCH });
        self.study.progress.advance();
        outcome.map(drop).map_err(|(reason, result)| {
            let idle = |pool: &crate::metrics::PoolSummary| {
                pool.devices == 0 || pool.busy < IDLE || pool.peak_running <= 1 && pool.busy < 0.5
            };
            (reason, result.is_some_and(|result| result.pools.values().all(idle)))
        })
    }

    /// The fewest replicas of one part that hold, to within 2%, starting from its own count and as long as `allowed`.
    fn size(&self, design: &Design, part: usize, allowed: &dyn Fn(&Design) -> bool, slowdown: f64) -> Sized {
        let start = design.0[part].replicas;
        let (mut failing, mut next, mut reason) = (start - 1, start, "it needs more than the budget allows".to_owned());
        let mut holding = loop {
            while next > failing && !allowed(&design.resized(part, next)) {
                next = u32::midpoint(failing, next);
            }
            if next == failing {
                return Err(reason);
            }
            match self.holds(&design.resized(part, next), slowdown) {
                Ok(()) => break next,
                Err((why, true)) => return Err(format!("even with idle replicas, {why}")),
                Err((why, false)) => reason = format!("with {next} replicas, {why}"),
            }
            (failing, next) = (next, next + (next - start).max(next / 4).max(1));
        };
        while holding - failing > (holding / 50).max(1) {
            let middle = u32::midpoint(failing, holding);
            *(if self.holds(&design.resized(part, middle), slowdown).is_ok() { &mut holding } else { &mut failing }) =
                middle;
        }
        Ok(design.resized(part, holding))
    }

    /// Sizes one part of each design, from the cheapest bound up, dropping those that cannot be near the best.
    fn size_all(&self, mut designs: Vec<Design>, part: usize, found: &mut Found) -> Vec<Design> {
        let own = |design: &Design| Design(vec![design.0[part].clone()]);
        let cost = |design: &Design| self.space.cost(&own(design));
        let by_cost = |a: &Design, b: &Design| cost(a).partial_cmp(&cost(b)).expect("costs are numbers");
        designs.sort_by(by_cost);
        let mut sized: Vec<Design> = Vec::new();
        for wave in designs.chunks(WAVE) {
            let near_best = |design: &Design| {
                sized
                    .iter()
                    .map(cost)
                    .filter(|best| !best.0 && !cost(design).0)
                    .all(|best| cost(design).1 <= RUNNER_UP * best.1)
            };
            let allowed = |design: &Design| self.space.within_budget(&own(design)) && near_best(design);
            let outcomes: Vec<Sized> =
                wave.par_iter().with_max_len(1).map(|design| self.size(design, part, &allowed, 1.0)).collect();
            for (design, outcome) in wave.iter().zip(outcomes) {
                let role = design.0[part].unit.deployment.pool.role;
                let name = format!("{}, {role}, at the scenario's batch limits", design.0[part].kind());
                match outcome {
                    Ok(design) => sized.push(design),
                    Err(reason) if sized.is_empty() => drop(found.ruled_out.insert(name, reason)),
                    Err(_) => drop(
                        found
                            .ruled_out
                            .insert(name, "it would cost far more than the best, or pass the budget".to_owned()),
                    ),
                }
            }
        }
        sized.sort_by(by_cost);
        sized
    }

    /// Each kind of replica for a role, at the fewest that its bound allows.
    fn parts(&self, role: Role) -> Vec<Part> {
        let load = self.space.load.stated * (1.0 + self.space.settings.headroom.0);
        self.space
            .units(role)
            .map(|unit| Part::new(unit, ((load / unit.bounds.load_per_replica).ceil() as u32).clamp(1, 1 << 20)))
            .collect()
    }

    /// Sizes each side against an ample other side, then joins the best of both.
    fn disaggregated(&self, found: &mut Found) -> Vec<Design> {
        let (prefills, decodes) = (self.parts(Role::Prefill), self.parts(Role::Decode));
        let clients = if self.space.load.closed { self.space.load.stated as u32 / 4 } else { 0 };
        let ample = |parts: &[Part], time: &dyn Fn(&Part) -> f64| {
            let fastest = parts.iter().min_by(|a, b| time(a).total_cmp(&time(b)))?;
            Some(Part { replicas: (4 * fastest.replicas + 8).max(clients).min(2000), ..fastest.clone() })
        };
        let (Some(prefill), Some(decode)) = (
            ample(&prefills, &|part| part.unit.bounds.lone_prefill),
            ample(&decodes, &|part| part.unit.bounds.lone_token),
        ) else {
            return Vec::new();
        };
        let prefills =
            self.size_all(prefills.into_iter().map(|part| Design(vec![part, decode.clone()])).collect(), 0, found);
        let decodes =
            self.size_all(decodes.into_iter().map(|part| Design(vec![prefill.clone(), part])).collect(), 1, found);
        let pair = |prefill: &Design| {
            decodes
                .iter()
                .take(PAIRED)
                .map(|decode| Design(vec![prefill.0[0].clone(), decode.0[1].clone()]))
                .collect::<Vec<_>>()
        };
        let pairs: Vec<Design> = prefills.iter().take(PAIRED).flat_map(pair).collect();
        pairs.into_par_iter().filter_map(|design| self.grow(design, Trial::SEARCH)).collect()
    }

    /// Adds replicas where they help most, until the design holds in a trial.
    fn grow(&self, mut design: Design, trial: Trial) -> Option<Design> {
        let attainment = |design: &Design| match self.space.attempt(design, trial) {
            Ok(_) => f64::MAX,
            Err((_, result)) => result.and_then(|result| result.overall.slo).map_or(0.0, |slo| slo.attainment),
        };
        let mut reached = if self.space.within_budget(&design) { attainment(&design) } else { return None };
        for _ in 0..24 {
            if reached == f64::MAX {
                return Some(design);
            }
            let mut larger: Vec<Design> =
                (0..design.0.len()).map(|part| design.resized(part, design.0[part].replicas * 26 / 25 + 1)).collect();
            larger.retain(|design| self.space.within_budget(design));
            larger.sort_by(|a, b| self.space.cost(b).1.total_cmp(&self.space.cost(a).1));
            (reached, design) =
                larger.into_iter().map(|design| (attainment(&design), design)).max_by(|a, b| a.0.total_cmp(&b.0))?;
        }
        None
    }

    /// Other batch limits for a colocated design, where they save a replica.
    fn tuned(&self, design: &Design) -> Vec<Design> {
        let unit = &design.0[0].unit;
        let limits = [("max_batch_tokens", 2048), ("max_batch_tokens", 512), ("max_batch_size", unit.bounds.batch)];
        let current = |key: &str| {
            if key == "max_batch_size" { unit.deployment.max_batch_size } else { unit.deployment.max_batch_tokens }
        };
        let untried =
            limits.into_iter().filter(|&(key, value)| unit.tree["engine"][key].is_null() && value < current(key));
        untried
            .map(|limit| {
                Design(vec![Part {
                    limit: Some(limit),
                    replicas: (design.0[0].replicas * 3 / 4).max(1),
                    ..design.0[0].clone()
                }])
            })
            .collect()
    }

    /// The design, grown until it holds on every fresh seed, and the number of seeds.
    fn confirm(&self, mut design: Design) -> Option<(Design, u32)> {
        let requests = match self.space.attempt(&design, Trial::WHOLE) {
            Ok(result) => result.overall.requests.offered,
            Err((_, result)) => result?.overall.requests.offered,
        };
        let seeds = (CONFIRMING_REQUESTS / requests.max(1)).clamp(FEWEST_SEEDS.into(), SEEDS.into());
        let trials: Vec<Trial> = (0..seeds).map(Trial::fresh).chain([Trial::WHOLE]).collect();
        for _ in 0..8 {
            match trials.par_iter().find_first(|&&trial| self.space.attempt(&design, trial).is_err()) {
                None => return Some((design, seeds as u32)),
                Some(&trial) => design = self.grow(design, trial)?,
            }
        }
        None
    }

    /// The devices that a design needs when every time is `slowdown` times as long.
    fn devices_at(&self, design: &Design, slowdown: f64) -> Option<u32> {
        let shrunk = Design(
            design
                .0
                .iter()
                .map(|part| Part {
                    replicas: ((f64::from(part.replicas) * slowdown.min(1.0).powi(2)) as u32).max(1),
                    ..part.clone()
                })
                .collect(),
        );
        let unbounded = |larger: &Design| larger.devices() <= 4 * design.devices();
        let sized = if design.0.len() == 1 {
            self.size(&shrunk, 0, &unbounded, slowdown).ok()
        } else {
            self.grow(shrunk, Trial { slowdown, ..Trial::SEARCH })
        };
        sized.map(|design| design.with_spares(self.space.settings.spare_replicas).devices())
    }
}

pub(super) fn search(space: &Space, study: Study<'_>) -> Found {
    let (search, mut found) = (Search { space, study }, Found::default());
    let plain: Vec<Design> = search.parts(Role::Colocated).into_iter().map(|part| Design(vec![part])).collect();
    let mut designs = search.size_all(plain.clone(), 0, &mut found);
    // Limits are tuned on the cheapest designs; if there are none, they may be what makes one possible.
    let starts = if designs.is_empty() { &plain[..] } else { &designs[..designs.len().min(FINALISTS)] };
    let tuned: Vec<(Design, (bool, f64))> = starts
        .iter()
        .flat_map(|design| search.tuned(design).into_iter().map(|tuned| (tuned, space.cost(design))))
        .collect();
    let cheaper = |(design, before): &(Design, (bool, f64))| {
        search
            .size(
                design,
                0,
                &|design| space.within_budget(design) && (designs.is_empty() || space.cost(design) < *before),
                1.0,
            )
            .ok()
    };
    designs.extend(tuned.par_iter().with_max_len(1).filter_map(cheaper).collect::<Vec<_>>());
    designs.extend(search.disaggregated(&mut found));

    // Confirming can only make a design dearer, so the cheapest is confirmed until the first few all are.
    let mut finalists: Vec<Finalist> =
        designs.into_iter().map(|design| Finalist { design, confirmed_on_seeds: 0, max_load: None }).collect();
    loop {
        finalists.sort_by(|a, b| space.cost(&a.design).partial_cmp(&space.cost(&b.design)).expect("costs are numbers"));
        let Some(index) = finalists.iter().take(FINALISTS).position(|finalist| finalist.confirmed_on_seeds == 0) else {
            break;
        };
        match search.confirm(finalists[index].design.clone()) {
            Some((design, confirmed_on_seeds)) => {
                finalists[index] = Finalist { design, confirmed_on_seeds, max_load: None }
            }
            None => {
                let name = finalists.remove(index).design.describe();
                found.ruled_out.shift_insert(
                    0,
                    name,
                    "it misses the SLO on some seeds, and the budget allows no more replicas".to_owned(),
                );
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    finalists.retain(|finalist| seen.insert(finalist.design.describe()));
    if let Some(Finalist { design, .. }) = finalists.first() {
        let margin = space.attempt(design, Trial::SEARCH).map_or(0.0, |result| result.trust.margin);
        let own = design.with_spares(space.settings.spare_replicas).devices();
        let (fewest, most) =
            rayon::join(|| search.devices_at(design, 1.0 / (1.0 + margin)), || search.devices_at(design, 1.0 + margin));
        found.device_range = Some((fewest.map_or(own, |fewest| fewest.min(own)), most.map(|most| most.max(own))));
    }
    found.designs = finalists;
    found
}
