//! The report of `compare`.

use super::contents::Report;
use super::points::{PRINTED_POINTS, points_table};
use super::table::Table;
use super::text::sentences;
use super::{run_charts, sweep_charts, words};
use crate::metrics::Summary;
use crate::study::Comparison;

impl Report {
    /// Which design wins and why, with the designs side by side and along the load.
    pub fn of_comparison(comparison: &Comparison) -> Self {
        let (stated, curves) = (&comparison.stated, comparison.across_load.as_ref().unwrap_or(&comparison.stated));
        let mut report = Self {
            title: stated.name.clone(),
            answer: sentences(&comparison.answer),
            warnings: sentences(&comparison.warnings),
            ..Self::default()
        };
        let designs: Vec<(String, &Summary)> = comparison.featured().collect();
        let design = |(name, result): &(String, &Summary)| {
            vec![
                name.clone(),
                words::count(result.devices),
                words::price(result, result.cost.usd_per_hour),
                words::devices(result),
            ]
        };
        report.tables = vec![
            Table::new("Designs", &["design", "devices", "$/h", "replicas"], designs.iter().map(design), 12),
            points_table("Results", stated, PRINTED_POINTS),
            Table::new(
                "Verdicts",
                &["verdict"],
                comparison.verdicts.iter().map(|verdict| vec![verdict.to_string()]),
                0,
            ),
        ];
        report.tables.extend(comparison.across_load.iter().map(|sweep| points_table("At other loads", sweep, 0)));
        report.charts = sweep_charts::all(curves);
        report.charts.extend(run_charts::side_by_side(designs));
        report.describe_points(stated);
        report
    }
}
