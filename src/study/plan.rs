//! The cheapest deployment that meets the SLO, or the most goodput within a budget.
//!
//! Physical bounds prune the designs, full simulations size the rest, and fresh seeds confirm the finalists.

mod bounds;
mod cheapest;
mod configs;
mod design;
mod findings;
mod max_goodput;
mod sizing;
mod space;
mod trial;

use indexmap::IndexMap;
use serde::Serialize;

pub use self::bounds::Unreachable;
use self::findings::Finalist;
pub use self::findings::{Failure, NoDesign, Premise, Rejection};
use self::space::Space;
use super::load::TotalLoad;
use super::run::Study;
use crate::deployment::ResolvedScenario;
use crate::error::Result;
use crate::metrics::Summary;
use crate::scenario::{Mode, Source};

/// A deployment that meets the SLO.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its pools, in words.
    pub name: String,
    /// Colocated or disaggregated.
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
    pub max_load: Option<TotalLoad>,
    /// No other candidate is both cheaper and faster.
    pub on_frontier: bool,
    /// The scenario with this design in place, ready to run.
    pub scenario: Source,
    /// That scenario's result.
    pub result: Summary,
}

/// The result of `plan`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Planned {
    /// The version of this document's format.
    pub format: u32,
    /// The scenario's name.
    pub name: String,
    /// The first of the candidates, if there is any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<Candidate>,
    /// Why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infeasible: Option<NoDesign>,
    /// The winner and its runners-up, best first.
    pub candidates: Vec<Candidate>,
    /// The winner's devices if every time is shorter, or longer, by the model's typical error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_range: Option<(u32, Option<u32>)>,
    /// The command that starts one replica of each of the winner's pools.
    pub launch: IndexMap<String, String>,
    /// The designs that were left out, and why.
    pub ruled_out: IndexMap<String, Rejection>,
    /// What the search took as given.
    pub assumptions: Vec<Premise>,
    /// The load that the scenario states.
    #[serde(skip)]
    pub stated: TotalLoad,
}

/// Searches hardware, layouts, replicas, batch limits and disaggregation.
pub fn plan(source: &Source, study: Study<'_>) -> Result<Planned> {
    let runner = study.runner();
    let space = Space::new(source, &runner)?;
    let mut found =
        if space.settings().maximize.is_some() { max_goodput::search(&space) } else { cheapest::search(&space) };
    // A cancelled run looks to a search like a design that fails, so what it found is void.
    runner.context.keep_going()?;
    found.ruled_out.extend(space.configs().ruled_out.clone());

    let finals = runner.context.each(&found.finalists, |finalist| final_run(finalist, &space));
    let (mut candidates, resolved): (Vec<_>, Vec<_>) = finals.into_iter().collect::<Result<_>>()?;
    mark_frontier(&mut candidates);
    let infeasible = candidates.is_empty().then(|| match found.ruled_out.first() {
        Some((design, reason)) => NoDesign::MissesSlo { nearest: design.clone(), reason: reason.clone() },
        None => NoDesign::OverBudget,
    });
    Ok(Planned {
        format: 1,
        name: source.name(),
        best: candidates.first().cloned(),
        infeasible,
        candidates,
        device_range: found.device_range,
        launch: resolved.first().map(ResolvedScenario::launch_commands).unwrap_or_default(),
        ruled_out: found.ruled_out,
        assumptions: space.premises().to_vec(),
        stated: space.load().stated(),
    })
}

/// Runs a finalist as the user would deploy it, with its spares.
fn final_run(finalist: &Finalist, space: &Space<'_>) -> Result<(Candidate, ResolvedScenario)> {
    let design = space.with_spares(&finalist.design);
    let resolved = space.runner().resolve(space.scenario(&design, finalist.max_load))?;
    let result = space.runner().reported(&resolved)?;
    let candidate = Candidate {
        name: design.to_string(),
        mode: design.mode(),
        devices: design.devices(),
        usd_per_hour: design.usd_per_hour(),
        break_even_usd_per_device_hour: None,
        confirmed_on_seeds: finalist.confirmed_on_seeds,
        max_load: finalist.max_load,
        on_frontier: false,
        scenario: result.scenario.clone(),
        result,
    };
    Ok((candidate, resolved))
}

/// Marks the cost-latency frontier, and gives unpriced devices the price at which they would tie with the best.
fn mark_frontier(candidates: &mut [Candidate]) {
    let carried = |candidate: &Candidate| candidate.max_load.map_or(1.0, |load| load.amount);
    let best_price = candidates.iter().find_map(|candidate| Some(candidate.usd_per_hour? / carried(candidate)));
    let cost_and_latency = |candidate: &Candidate| {
        let cost = if best_price.is_some() { candidate.usd_per_hour? } else { candidate.devices.into() };
        Some((cost / carried(candidate), candidate.result.overall.e2e_ms?.p95))
    };
    let places: Vec<Option<(f64, f64)>> = candidates.iter().map(cost_and_latency).collect();
    let is_beaten =
        |own: (f64, f64)| places.iter().flatten().any(|&other| other.0 <= own.0 && other.1 <= own.1 && other != own);
    for (candidate, place) in candidates.iter_mut().zip(&places) {
        candidate.on_frontier = place.is_some_and(|own| !is_beaten(own));
        if candidate.usd_per_hour.is_none() && candidate.mode == Mode::Colocated {
            candidate.break_even_usd_per_device_hour =
                best_price.map(|price| price * carried(candidate) / f64::from(candidate.devices));
        }
    }
}
