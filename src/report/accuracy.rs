//! The reports of `validate` and `calibrate`.

use indexmap::IndexMap;
use strum::IntoEnumIterator;

use super::caveats::short_name;
use super::chart::{Axis, Body, Chart, Panel, Series, Spacing, Style};
use super::words::cell;
use super::{Report, Table};
use crate::profile::Calibration;
use crate::study::{Calibrated, Caveat, Errors, Label, Latency, Metric, Validation};
use crate::units::{figure, percent};

const HEADER: [&str; 6] = ["points", "TTFT", "TPOT", "TPOT p99", "E2E", "tokens/s"];

/// The metrics behind each column after the first; the first that was measured counts.
fn columns() -> [Vec<Metric>; 5] {
    let [ttft, tpot, e2e] = [Latency::Ttft, Latency::Tpot, Latency::E2e].map(|latency| latency.averages().to_vec());
    [ttft, tpot, vec![Metric::TpotP99Ms], e2e, vec![Metric::OutputTokensPerS]]
}

fn table<'a>(
    title: &str,
    first: &str,
    groups: impl IntoIterator<Item = (&'a str, &'a Errors)>,
    printed: usize,
) -> Table {
    let row = |(name, errors): (&str, &Errors)| {
        [name.to_owned(), errors.points.to_string()]
            .into_iter()
            .chain(columns().map(|metrics| cell(errors.typical(&metrics), percent)))
            .collect()
    };
    Table::new(title, &[&[first][..], &HEADER].concat(), groups.into_iter().map(row), printed)
}

fn headline(errors: &Errors) -> String {
    let mut known = Vec::new();
    for latency in Latency::iter() {
        if let Some(error) = errors.typical(&latency.metrics()) {
            known.push(format!("{} {}", short_name(latency), percent(error)));
        }
    }
    if let Some(error) = errors.typical(&[Metric::OutputTokensPerS]) {
        known.push(format!("throughput {}", percent(error)));
    }
    if known.is_empty() { "nothing can be compared".to_owned() } else { known.join(", ") }
}

fn scatter(validation: &Validation, subtitle: &str) -> Option<Chart> {
    let panel = |latency: Latency| {
        let (name, metrics) = (short_name(latency), latency.metrics());
        let mut groups: IndexMap<&str, Vec<(f64, f64)>> = IndexMap::new();
        for point in &validation.points {
            let pair = metrics
                .iter()
                .find_map(|metric| Some((*point.measured.get(metric)?, *point.predicted.as_ref()?.get(metric)?)));
            groups
                .entry(point.labels.get(&Label::Hardware).map_or("measured", String::as_str))
                .or_default()
                .extend(pair);
        }
        groups.sort_keys();
        let (low, high) = groups
            .values()
            .flatten()
            .flat_map(|&(x, y)| [x, y])
            .fold((f64::MAX, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        let mut series: Vec<Series> =
            groups.into_iter().map(|(hardware, pairs)| Series::new(hardware, Style::Dots, pairs)).collect();
        series.push(Series::new(
            "predicted = measured",
            Style::Guide,
            [(low / 1.2, low / 1.2), (high * 1.2, high * 1.2)],
        ));
        Panel {
            x: Axis::new(format!("{name}, measured (ms)"), Spacing::Log),
            y: Axis::new(format!("{name}, predicted (ms)"), Spacing::Log),
            series,
        }
    };
    Chart::new(
        "predicted-vs-measured",
        "Predicted against measured",
        subtitle,
        Body::Panels(Latency::iter().map(panel).collect()),
    )
}

impl Report {
    /// The errors overall, by label and point by point, with predicted against measured in a chart.
    pub fn of_validation(validation: &Validation) -> Self {
        let (all, few) = (&validation.summary.all, validation.points.len() <= 30);
        let answer = format!(
            "Median absolute error over {} of {} points: {}.",
            all.points - all.skipped,
            all.points,
            headline(all)
        );
        let mut report = Self {
            title: "Validation".to_owned(),
            charts: scatter(validation, &answer).into_iter().collect(),
            answer: vec![answer],
            ..Self::default()
        };
        let point = |point: &crate::study::Compared| {
            let signed = |metrics: Vec<Metric>| {
                let metric = metrics.into_iter().find(|metric| point.error.contains_key(metric))?;
                Some(format!("{} ({:+.0}%)", figure(point.measured[&metric]), point.error[&metric] * 100.0))
            };
            std::iter::once(point.id.clone())
                .chain(columns().map(|metrics| cell(signed(metrics), |text| text)))
                .collect()
        };
        for (label, groups) in validation.summary.by.iter().filter(|(_, groups)| groups.len() > 1) {
            let printed = if *label == Label::Class { 0 } else { 20 };
            report.tables.push(table(
                &format!("Median absolute error by {label}"),
                &label.to_string(),
                groups.iter().map(|(name, errors)| (name.as_str(), errors)),
                printed,
            ));
        }
        let header = [&["measured, in ms (error of the prediction)"][..], &HEADER[1..]].concat();
        report.tables.push(Table::new(
            "Points",
            &header,
            validation.points.iter().filter(|point| point.skipped.is_none()).map(point),
            if few { 30 } else { 0 },
        ));
        let skipped = validation
            .points
            .iter()
            .filter_map(|point| Some(vec![point.id.clone(), point.skipped.as_ref()?.to_string()]));
        report.tables.push(Table::new("Skipped", &["skipped", "reason"], skipped, 5));
        report.warnings = validation.warnings.iter().map(Caveat::to_string).collect();
        report
    }

    /// The errors before and after the fit, with `calibration.yaml` attached.
    pub fn of_calibration(calibrated: &Calibrated) -> Self {
        let mut report = Self { title: "Calibration".to_owned(), ..Self::of_validation(&calibrated.validation) };
        report.answer = vec![
            format!("Median absolute error before: {}.", headline(&calibrated.before)),
            format!("After: {}.", headline(&calibrated.after)),
        ];
        report.answer.push(match &calibrated.leave_one_out {
            Some(errors) => format!("On points left out of the fit: {}.", headline(errors)),
            None => "With three points or more, each would also be tested against a fit without it.".to_owned(),
        });
        let factors = Calibration::FACTORS
            .into_iter()
            .zip(calibrated.calibration.factors())
            .map(|(name, factor)| format!("{name} {}", figure(factor)));
        report.fact("Factors", factors.collect::<Vec<_>>().join(", "));
        report.attach_yaml(
            "calibration.yaml",
            "Factors on tokencast's default times. Give this file to any command with --calibration.",
            &calibrated.calibration,
        );
        report
    }
}
