//! The report of `capacity`.

use super::contents::Report;
use super::points::points_table;
use super::{sweep_charts, words};
use crate::study::{Capacity, TotalLoad};

impl Report {
    /// The highest load and what breaks above it, with the run at that load and the curve that leads there.
    pub fn of_capacity(capacity: &Capacity) -> Self {
        let (result, most) = (&capacity.result, capacity.most());
        let limited = words::slo(result).is_some_and(|slo| slo.has_limits()) || !result.tenants.is_empty();
        let goal = if limited { "within the SLO" } else { "before it falls behind" };
        let answer = if most > 0.0 {
            let at_least = if capacity.limited_by.is_none() { "at least " } else { "" };
            format!("This deployment holds {at_least}{} {goal}.", TotalLoad { amount: most, ..capacity.stated })
        } else {
            "This deployment meets the SLO at no load.".to_owned()
        };
        let mut report = Self {
            title: result.name.clone(),
            answer: vec![answer, capacity.reason.to_string()],
            charts: sweep_charts::all(&capacity.curve),
            ..Self::default()
        };
        report.describe(result);
        report.tables.push(points_table("Along the load", &capacity.curve, 0));
        report.attach_yaml("scenario.yaml", "The scenario at its capacity.", &result.scenario);
        report
    }
}
