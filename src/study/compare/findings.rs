//! What a comparison shows over all its settings, and what makes it unfair.

use serde_with::SerializeDisplay;

use super::ranking::Verdict;
use crate::study::sweep::{Series, Sweep};

/// Budgets that differ by less than this share are equal.
const EQUAL_BUDGET: f64 = 0.02;
/// The highest loads are listed for up to this many series.
const MOST_LISTED: usize = 6;

/// One statement of a comparison's answer.
#[derive(Debug, Clone, PartialEq, SerializeDisplay)]
#[non_exhaustive]
pub enum Finding {
    /// No design can run at the scenario's own setting.
    NoDesignRuns,
    /// The verdict at that setting.
    Verdict(Verdict),
    /// Who leads along the sweep, in order.
    Leaders(Vec<Leader>),
    /// Each series' name, and the highest of the loads tried that it carries within the SLO.
    HighestLoads(Vec<(String, Option<String>)>),
}

/// A design, and the neighbouring settings at which it leads.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leader {
    /// The design's name.
    pub design: String,
    /// The first of the settings, in words.
    pub from: String,
    /// The last, unless there is only one.
    pub to: Option<String>,
    /// Its lead is beyond doubt at one of them or more.
    pub decisive: bool,
}

/// A reason to doubt that a comparison is fair.
#[derive(Debug, Clone, PartialEq, SerializeDisplay)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Unfairness {
    /// A `scenario`'s own `section` was replaced `by` the first scenario's.
    TrafficReplaced { scenario: String, section: &'static str, by: String },
    /// A `variant` sets a `key` of the traffic.
    TrafficDiffers { variant: String, key: String },
    /// The designs differ in devices or in price.
    UnequalBudgets(Vec<Budget>),
}

/// What one design has to work with.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Budget {
    /// The name of its series.
    pub design: String,
    /// In all its pools.
    pub devices: u32,
    /// Absent if some pool has no known price.
    pub usd_per_hour: Option<f64>,
}

pub(super) fn leaders(verdicts: &[Verdict]) -> Option<Finding> {
    let leader = |led: &[Verdict]| Leader {
        design: led[0].best.clone(),
        from: led[0].at.clone(),
        to: led[1..].last().map(|last| last.at.clone()),
        decisive: led.iter().any(Verdict::is_decisive),
    };
    (verdicts.len() > 1).then(|| Finding::Leaders(verdicts.chunk_by(|a, b| a.best == b.best).map(leader).collect()))
}

pub(super) fn highest_loads(sweep: &Sweep) -> Option<Finding> {
    let axis = sweep.axes.first().filter(|axis| axis.is_load())?;
    if sweep.series.len() > MOST_LISTED || sweep.series.iter().all(|series| series.last_within_slo.is_none()) {
        return None;
    }
    let highest = |series: &Series| {
        (series.name.clone(), series.last_within_slo.and_then(|index| axis.value_in(&sweep.points[index].set)))
    };
    Some(Finding::HighestLoads(sweep.series.iter().map(highest).collect()))
}

pub(super) fn unequal_budgets(sweep: &Sweep) -> Option<Unfairness> {
    let mut budgets = Vec::new();
    for (name, points) in sweep.lines() {
        if let Some(result) = points.iter().find_map(|point| point.result.as_ref()) {
            let (devices, usd_per_hour) = (result.devices, result.cost.usd_per_hour);
            budgets.push(Budget { design: name.to_owned(), devices, usd_per_hour });
        }
    }
    let differ = |amount: fn(&Budget) -> f64| {
        let least = budgets.iter().map(amount).fold(f64::MAX, f64::min);
        budgets.iter().any(|budget| amount(budget) > least * (1.0 + EQUAL_BUDGET))
    };
    let unequal = differ(|budget| budget.devices.into()) || differ(|budget| budget.usd_per_hour.unwrap_or(0.0));
    unequal.then_some(Unfairness::UnequalBudgets(budgets))
}
