//! The points of a grid as a table and as CSV, for every report that has many.

use serde_json::json;
use strum::IntoEnumIterator;

use super::contents::Report;
use super::table::Table;
use super::text::{sentences, to_csv};
use super::words::{self, Tail};
use crate::input::document::plain;
use crate::metrics::Summary;
use crate::study::{Figure, Sweep, SweepPoint};
use crate::units::{figure, percent};

pub(super) const PRINTED_POINTS: usize = 40;

pub(super) fn points_table(title: &str, sweep: &Sweep, printed: usize) -> Table {
    let tail = Tail::of(sweep.results().next().map(|(_, result)| result));
    let sessions = sweep.results().any(|(_, result)| result.overall.session_ms.is_some());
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
        row.extend(
            sessions.then(|| words::cell(result.overall.session_ms.map(|latency| tail.value(latency)), words::time)),
        );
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
        .chain(sessions.then(|| format!("task {tail}")))
        .chain(["per user", "$/M out", ""].map(str::to_owned));
    Table { title: title.to_owned(), header: header.collect(), rows: sweep.results().map(row).collect(), printed }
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
    pub(super) fn describe_points(&mut self, sweep: &Sweep) {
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
        for trust in distinct(sweep.results().map(|(_, result)| words::trust(&result.trust)).collect()) {
            self.fact("Trust", trust);
        }
        let noise = sweep
            .results()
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
            sweep.results().flat_map(|(_, result)| result.assumptions.iter().map(ToString::to_string)).collect(),
        ));
        let unserved = sweep
            .results()
            .filter(|(_, result)| result.overall.requests.completed < result.overall.requests.offered)
            .count();
        let thin = sweep.results().filter(|(_, result)| result.overall.requests.measured < 200).count();
        self.warnings.extend((unserved > 0).then(|| {
            format!("At {unserved} points some requests were rejected or failed; their latencies are of the others.")
        }));
        self.warnings.extend(
            (thin > 0).then(|| format!("At {thin} points fewer than 200 requests are measured, too few for a p95.")),
        );
    }
}
