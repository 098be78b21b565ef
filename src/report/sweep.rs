//! The reports of `sweep`, `compare` and `capacity`.

use serde_json::json;
use strum::IntoEnumIterator;

use super::words::{self, Tail};
use super::{Report, Table, run_charts, sentences, sweep_charts, to_csv};
use crate::input::document::plain;
use crate::metrics::Summary;
use crate::study::{Capacity, Comparison, Figure, Sweep, SweepPoint, TotalLoad};
use crate::units::{figure, percent};

const PRINTED_POINTS: usize = 40;

pub(super) fn results(sweep: &Sweep) -> impl Iterator<Item = (&SweepPoint, &Summary)> + Clone {
    sweep.points.iter().filter_map(|point| Some((point, point.result.as_ref()?)))
}

fn points_table(title: &str, sweep: &Sweep, printed: usize) -> Table {
    let tail = Tail::of(results(sweep).next().map(|(_, result)| result));
    let sessions = results(sweep).any(|(_, result)| result.overall.session_ms.is_some());
    let row = |(point, result): (&SweepPoint, &Summary)| {
        let is = |mark: fn(&crate::study::Series) -> Option<usize>| {
            sweep.series.iter().any(|series| mark(series) == Some(point.index))
        };
        let marks = [
            Some(words::status(result)),
            is(|series| series.knee).then_some("knee"),
            (!sweep.axes.is_empty() && is(|series| series.last_within_slo)).then_some("last in SLO"),
        ];
        let speed = words::cell(result.overall.tokens_per_s_per_user, |speed| figure(speed.p50));
        let estimate = (!result.trust.estimates.is_empty() && result.pools.values().any(|pool| pool.peak_running > 1)
            || result.trust.estimates.contains(&crate::profile::Estimate::Speed))
        .then_some("estimate");
        let mut row = vec![point.name.clone()];
        row.extend(tail.cells(&result.overall));
        row.extend(sessions.then(|| words::cell(result.overall.session_ms.map(tail.1), words::time)));
        row.extend([
            speed,
            words::price(result, result.cost.usd_per_million_output_tokens),
            marks.into_iter().chain([estimate]).flatten().collect::<Vec<_>>().join(", "),
        ]);
        row
    };
    let header = [String::new()]
        .into_iter()
        .chain(tail.header())
        .chain(sessions.then(|| format!("task {}", tail.0)))
        .chain(["per user", "$/M out", ""].map(str::to_owned));
    Table { title: title.to_owned(), header: header.collect(), rows: results(sweep).map(row).collect(), printed }
}

fn points_csv(sweep: &Sweep) -> String {
    let mut header = vec!["name".to_owned()];
    header.extend(sweep.axes.iter().map(|axis| axis.key.clone()));
    header.extend(["load", "devices"].map(str::to_owned));
    header.extend(sentences(Figure::iter()));
    header.push("infeasible".to_owned());
    let row = |point: &SweepPoint| {
        let result = point.result.as_ref();
        let mut row = vec![Some(point.name.clone())];
        row.extend(sweep.axes.iter().map(|axis| axis.value_in(&point.set)));
        row.push(result.map(|result| plain(&json!(result.load))));
        row.push(result.map(|result| result.devices.to_string()));
        row.extend(Figure::iter().map(|figure| Some(json!(figure.of(result?)?).to_string())));
        row.push(point.infeasible.clone());
        row.into_iter().map(Option::unwrap_or_default).collect()
    };
    to_csv(std::iter::once(header).chain(sweep.points.iter().map(row)))
}

impl Report {
    /// Adds what the points have in common, and those that could not run.
    fn describe_points(&mut self, sweep: &Sweep) {
        self.note(&sweep.scenario);
        let failed = sweep.points.iter().filter_map(|point| Some(vec![point.name.clone(), point.infeasible.clone()?]));
        self.tables.push(Table::new("Points that cannot run", &["cannot run", "reason"], failed, 5));
        self.attachments.push(("points.csv".to_owned(), points_csv(sweep)));
        let distinct = |mut texts: Vec<String>| {
            let mut seen = std::collections::HashSet::new();
            texts.retain(|text| seen.insert(text.clone()));
            texts.truncate(6);
            texts
        };
        for trust in distinct(results(sweep).map(|(_, result)| words::trust(&result.trust)).collect()) {
            self.fact("Trust", trust);
        }
        let noise = results(sweep)
            .filter_map(|(_, result)| Some((result.noise.as_ref()?.runs, Figure::E2eP95.interval(result)?)));
        if let Some((runs, width)) =
            noise.map(|(runs, interval)| (runs, interval.high / interval.mean - 1.0)).max_by(|a, b| a.1.total_cmp(&b.1))
        {
            self.fact(
                "Noise",
                format!(
                    "over {runs} seeds, end-to-end p95 is within {} at every point; the JSON has all intervals",
                    percent(width)
                ),
            );
        }
        self.assumptions.extend(distinct(
            results(sweep).flat_map(|(_, result)| result.assumptions.iter().map(ToString::to_string)).collect(),
        ));
        let unserved = results(sweep)
            .filter(|(_, result)| result.overall.requests.completed < result.overall.requests.offered)
            .count();
        let thin = results(sweep).filter(|(_, result)| result.overall.requests.measured < 200).count();
        self.warnings.extend((unserved > 0).then(|| {
            format!("At {unserved} points some requests were rejected or failed; their latencies are of the others.")
        }));
        self.warnings.extend(
            (thin > 0).then(|| format!("At {thin} points fewer than 200 requests are measured, too few for a p95.")),
        );
    }

    /// Of a sweep.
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
        let (ran, holding) = (results(sweep).count(), results(sweep).filter(|(_, result)| result.holds()).count());
        let judged = results(sweep).any(|(_, result)| result.overall.slo.is_some());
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
            report
                .charts
                .extend(side_by_side(results(sweep).map(|(point, result)| (point.name.clone(), result)).collect()));
        }
        report.describe_points(sweep);
        report
    }

    /// Of a comparison.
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
        report.charts.extend(side_by_side(designs));
        report.describe_points(stated);
        report
    }

    /// Of a search for the highest load.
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

/// Several designs at one setting.
fn side_by_side(designs: Vec<(String, &Summary)>) -> Vec<super::Chart> {
    let Some((_, first)) = designs.first() else { return Vec::new() };
    let setup = format!("{}; {}", first.name, words::traffic(first, true));
    let curves: Vec<_> = designs.iter().map(|(name, result)| (name.clone(), &result.curves)).collect();
    [
        run_charts::windows(&designs, &setup),
        run_charts::distributions(&curves, first, &setup),
        run_charts::breakdown(&designs, &setup),
    ]
    .into_iter()
    .flatten()
    .collect()
}
