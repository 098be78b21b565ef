//! The report of `sweep`.

use super::contents::Report;
use super::points::{PRINTED_POINTS, points_table};
use super::{run_charts, sweep_charts};
use crate::study::Sweep;

impl Report {
    /// Each series' knee and last point within the SLO, with every point in a table and in charts.
    pub fn of_sweep(sweep: &Sweep) -> Self {
        let value = |index: usize| {
            let (axis, point) = (sweep.axes.first()?, sweep.points.get(index)?);
            Some(format!("{} {}", axis.label(), axis.value_in(&point.set)?))
        };
        let sentence = |series: &crate::study::Series| {
            let knee = series.knee.and_then(value).map(|at| format!("the knee is at {at}"));
            let last =
                series.last_within_slo.and_then(value).map(|at| format!("the last point within the SLO is {at}"));
            let parts: Vec<String> = last.into_iter().chain(knee).collect();
            (!parts.is_empty()).then(|| {
                format!(
                    "{}: {}.",
                    if series.name.is_empty() { "Along the sweep" } else { &series.name },
                    parts.join("; ")
                )
            })
        };
        let (ran, holding) = (sweep.results().count(), sweep.results().filter(|(_, result)| result.holds()).count());
        let judged = sweep.results().any(|(_, result)| result.overall.slo.is_some());
        let mut answer: Vec<String> = sweep.series.iter().filter_map(sentence).take(8).collect();
        answer.push(format!(
            "{ran} of {} points ran, and {holding} {}.",
            sweep.points.len(),
            if judged { "are within the SLO" } else { "keep up with their load" }
        ));
        let mut report = Self {
            title: sweep.name.clone(),
            answer,
            tables: vec![points_table("Points", sweep, PRINTED_POINTS)],
            ..Self::default()
        };
        report.charts = sweep_charts::all(sweep);
        if sweep.axes.is_empty() {
            report.charts.extend(run_charts::side_by_side(
                sweep.results().map(|(point, result)| (point.name.clone(), result)).collect(),
            ));
        }
        report.describe_points(sweep);
        report
    }
}
