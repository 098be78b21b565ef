//! How far to trust a result: the error that was measured for its class of deployment.

#![cfg_attr(not(feature = "internals"), allow(unreachable_pub, dead_code, reason = "`internals` exports the record"))]

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::summary::Trust;
use crate::deployment::ResolvedScenario;
use crate::profile::Estimate;
use crate::scenario::{Role, Scenario};

/// The fewest measured points that make a class validated.
pub const LEAST_POINTS: usize = 10;
/// Where a class has no measurements, a time is taken to be this uncertain: on a measured device, and on any other.
const MARGIN_ON_MEASURED_DEVICE: f64 = 0.2;
const MARGIN_UNMEASURED: f64 = 0.5;

/// Cross-validated errors of one class.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClassError {
    /// Those with a measured TPOT.
    pub points: usize,
    /// Median absolute error, as a share.
    pub tpot: Option<f64>,
    /// The same for TTFT.
    pub ttft: Option<f64>,
}

/// What `refit` found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The devices that were measured.
    pub hardware: Vec<String>,
    /// The classes that have enough points.
    pub classes: IndexMap<String, ClassError>,
}

impl Record {
    /// Where the repository keeps it.
    pub const PATH: &str = "src/metrics/accuracy.json";
}

static RECORD: LazyLock<Record> =
    LazyLock::new(|| serde_json::from_str(include_str!("accuracy.json")).expect("refit writes valid JSON"));

/// The class of a scenario's deployment, such as `hopper, dense, colocated`.
pub(crate) fn class(scenario: &Scenario) -> String {
    let any = |test: fn(&crate::scenario::Served) -> bool| scenario.served().any(|(_, pool)| test(pool));
    let mut words: Vec<&str> = scenario.served().map(|(_, pool)| pool.hardware.architecture.as_str()).collect();
    if words.is_empty() {
        return "hosted API".to_owned();
    }
    words.sort_unstable();
    words.dedup();
    words.push(if any(|pool| pool.model.experts().is_some()) { "MoE" } else { "dense" });
    words.push(if any(|pool| pool.role != Role::Colocated) { "disaggregated" } else { "colocated" });
    words.extend(any(|pool| pool.speculation.is_some()).then_some("speculative"));
    words.extend(any(|pool| pool.parallel.is_some_and(|parallel| parallel.pp > 1)).then_some("pipelined"));
    words.extend(any(|pool| pool.parallel.is_some_and(|parallel| parallel.cp > 1)).then_some("context-parallel"));
    words.join(", ")
}

/// It reads the layouts that were simulated, so a pipeline counts as one whether it was stated or chosen.
pub(crate) fn assess(resolved: &ResolvedScenario) -> Trust {
    let scenario = resolved.scenario();
    let trust = measured(scenario);
    let of_device =
        |name: &String| if RECORD.hardware.contains(name) { MARGIN_ON_MEASURED_DEVICE } else { MARGIN_UNMEASURED };
    // Hosted pools run on the user's own figures, which are taken as right.
    let assumed = scenario.served().map(|(_, pool)| of_device(&pool.hardware.name)).fold(0.0, f64::max);
    Trust { margin: trust.tpot_error.unwrap_or(assumed), ..trust }
}

fn measured(scenario: &Scenario) -> Trust {
    let pools = || scenario.served().map(|(_, pool)| pool);
    let is_estimated = |estimate: &Estimate| pools().any(|pool| pool.hardware.estimates.contains(estimate));
    let estimates = [Estimate::Speed, Estimate::Load].into_iter().filter(is_estimated).collect();
    let unvalidated = Trust { class: class(scenario), estimates, ..Trust::default() };
    let calibration =
        pools().map(|pool| pool.calibration.as_ref()).collect::<Option<Vec<_>>>().and_then(|all| all.first().copied());
    let fitted_here = |pool: &crate::scenario::Served| {
        pool.calibration
            .as_ref()
            .is_some_and(|own| own.hardware.contains(&pool.hardware.name) && own.models.contains(&pool.model.name))
    };
    if let Some(calibration) =
        calibration.filter(|calibration| calibration.tpot_error.is_some() && pools().all(fitted_here))
    {
        let class = "your calibration".to_owned();
        return Trust {
            class,
            points: calibration.points,
            tpot_error: calibration.tpot_error,
            ttft_error: calibration.ttft_error,
            ..unvalidated
        };
    }
    let unmeasured =
        pools().find(|pool| !RECORD.hardware.contains(&pool.hardware.name) || pool.model.assumptions.is_some());
    match (RECORD.classes.get(&unvalidated.class), unmeasured) {
        (_, Some(pool)) if pool.model.assumptions.is_some() => {
            Trust { class: "a synthesised model".to_owned(), ..unvalidated }
        }
        (_, Some(pool)) => Trust { class: pool.hardware.name.clone(), ..unvalidated },
        (Some(error), None) => {
            Trust { points: error.points, tpot_error: error.tpot, ttft_error: error.ttft, ..unvalidated }
        }
        (None, None) => unvalidated,
    }
}
