//! The cheapest deployment that meets the SLO, or the most goodput within a budget.
//!
//! Physical bounds prune the designs, full simulations size the rest, and fresh seeds confirm the finalists.

mod bounds;
mod cheapest;
mod launch;
mod richest;
mod space;

use indexmap::IndexMap;
use serde::Serialize;

use self::space::{Design, Space};
use super::{Load, Study};
use crate::error::Result;
use crate::metrics::Summary;
use crate::scenario::{Mode, Source};

/// A deployment that meets the SLO.
#[derive(Debug, Clone, Serialize)]
pub struct Candidate {
    /// Its pools, in words.
    pub name: String,
    /// Its kind.
    pub mode: Mode,
    /// Devices in the planned pools, spares included.
    pub devices: u32,
    /// Their price, if known.
    pub usd_per_hour: Option<f64>,
    /// For a device with no known price, the price per hour at which it would cost as much as the best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub break_even_usd_per_device_hour: Option<f64>,
    /// The fresh seeds on which it met the SLO, if it was a finalist.
    pub confirmed_on_seeds: u32,
    /// Within a budget: the highest load that it carries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_load: Option<f64>,
    /// No other candidate is both cheaper and faster.
    pub on_frontier: bool,
    /// It, as a runnable scenario.
    pub scenario: Source,
    /// That scenario's result.
    pub result: Summary,
}

/// The result of `plan`.
#[derive(Debug, Clone, Serialize)]
pub struct Planned {
    /// The version of this document's format.
    pub format: u32,
    /// The scenario's name.
    pub name: String,
    /// The winner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<Candidate>,
    /// Why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infeasible: Option<String>,
    /// The winner and its runners-up, best first.
    pub candidates: Vec<Candidate>,
    /// The winner's devices if every time is shorter, or longer, by the model's typical error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_range: Option<(u32, Option<u32>)>,
    /// The command that starts one replica of each of the winner's pools.
    pub launch: IndexMap<String, String>,
    /// The designs that were left out, and why.
    pub ruled_out: IndexMap<String, String>,
    /// What the search took as given.
    pub assumptions: Vec<String>,
    /// What the load counts.
    #[serde(skip)]
    pub load: Load,
}

/// What a search found, best first.
#[derive(Default)]
struct Found {
    designs: Vec<Finalist>,
    ruled_out: IndexMap<String, String>,
    device_range: Option<(u32, Option<u32>)>,
}

struct Finalist {
    design: Design,
    confirmed_on_seeds: u32,
    max_load: Option<f64>,
}

/// Searches hardware, layouts, replicas, batch limits and disaggregation.
pub fn plan(source: &Source, study: Study<'_>) -> Result<Planned> {
    let space = Space::new(source)?;
    let mut found = if space.settings.maximize.is_some() {
        richest::search(&space, study)
    } else {
        cheapest::search(&space, study)
    };
    found.ruled_out.extend(space.ruled_out.clone());
    let candidate = |finalist: &Finalist| -> Result<Candidate> {
        let design = finalist.design.with_spares(space.settings.spare_replicas);
        let mut source = space.scenario(&design)?;
        if let Some(load) = finalist.max_load {
            source = space.load.applied(&source, load)?;
        }
        let result = study.summary(&source)?;
        Ok(Candidate {
            name: design.describe(),
            mode: design.mode(),
            devices: design.devices(),
            usd_per_hour: design.usd_per_hour(),
            break_even_usd_per_device_hour: None,
            confirmed_on_seeds: finalist.confirmed_on_seeds,
            max_load: finalist.max_load,
            on_frontier: false,
            scenario: result.scenario.clone(),
            result,
        })
    };
    let mut candidates: Vec<Candidate> = study.each(&found.designs, candidate).into_iter().collect::<Result<_>>()?;
    annotate(&mut candidates);
    let best = candidates.first().cloned();
    let launch =
        found.designs.first().map(|finalist| launch::commands(&space.scenario(&finalist.design)?)).transpose()?;
    let infeasible = best.is_none().then(|| match found.ruled_out.first() {
        Some((design, reason)) => format!("No design meets the SLO. The nearest is {design}: {reason}."),
        None => "No design fits the budget.".to_owned(),
    });
    Ok(Planned {
        format: 1,
        name: source.name(),
        best,
        infeasible,
        candidates,
        device_range: found.device_range,
        launch: launch.unwrap_or_default(),
        ruled_out: found.ruled_out,
        assumptions: space.assumptions,
        load: space.load,
    })
}

/// Marks the cost-latency frontier, and gives unpriced devices the price at which they would tie with the best.
fn annotate(candidates: &mut [Candidate]) {
    let worth = |candidate: &Candidate| candidate.max_load.unwrap_or(1.0);
    let best = candidates.iter().find_map(|candidate| Some(candidate.usd_per_hour? / worth(candidate)));
    let place = |candidate: &Candidate| {
        let cost = if best.is_some() { candidate.usd_per_hour? } else { candidate.devices.into() };
        Some((cost / worth(candidate), candidate.result.overall.e2e_ms?.p95))
    };
    let places: Vec<Option<(f64, f64)>> = candidates.iter().map(place).collect();
    for (candidate, place) in candidates.iter_mut().zip(&places) {
        let beats = |own: (f64, f64), other: &(f64, f64)| other.0 <= own.0 && other.1 <= own.1 && *other != own;
        candidate.on_frontier = place.is_some_and(|own| !places.iter().flatten().any(|other| beats(own, other)));
        let unpriced = best.filter(|_| candidate.usd_per_hour.is_none() && candidate.mode == Mode::Colocated);
        candidate.break_even_usd_per_device_hour =
            unpriced.map(|usd| usd * worth(candidate) / f64::from(candidate.devices));
    }
}
