//! The charts of many points.

use super::chart::{Axis, Body, Chart, Panel, Series, Spacing, Style};
use super::words::{self, Tail};
use crate::input::document::plain;
use crate::metrics::{Distribution, Stability, Summary};
use crate::scenario::AxisKind;
use crate::study::{Sweep, SweepPoint};

pub(super) fn all(sweep: &Sweep) -> Vec<Chart> {
    let Some((_, first)) = sweep.results().next() else { return Vec::new() };
    let alike = |describe: &dyn Fn(&Summary) -> String| {
        sweep.results().all(|(_, result)| describe(result) == describe(first)).then(|| describe(first))
    };
    let model =
        |result: &Summary| result.pools.values().filter_map(|pool| pool.model.clone()).next_back().unwrap_or_default();
    let along_load = sweep.axes.iter().any(|axis| axis.is_load());
    let setup = [
        Some(sweep.name.clone()),
        alike(&words::cluster).or_else(|| alike(&model)),
        Some(words::traffic(first, !along_load))
            .filter(|_| sweep.axes.iter().all(|axis| axis.kind() != AxisKind::Length)),
    ];
    let setup = setup.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ");
    [
        latency(sweep, first, &setup),
        throughput(sweep, &setup),
        cost(sweep, first, &setup),
        heat_map(sweep, first, &setup),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// One series for each line of the sweep.
fn lines(
    sweep: &Sweep,
    name: impl Fn(&str, &[&SweepPoint]) -> String,
    place: impl Fn(&SweepPoint, &Summary) -> Option<(f64, f64)>,
) -> Vec<Series> {
    let line = |(own, points): (&str, Vec<&SweepPoint>)| {
        let style = if sweep.axes.is_empty() { Style::Dots } else { Style::Marked };
        Series::new(
            name(if own.is_empty() { &sweep.name } else { own }, &points),
            style,
            points.iter().filter_map(|point| place(point, point.result.as_ref()?)),
        )
    };
    sweep.lines().into_iter().map(line).collect()
}

fn latency(sweep: &Sweep, first: &Summary, setup: &str) -> Option<Chart> {
    let axis = sweep.axes.first()?;
    let label = match (axis.is_load(), first.overall.session_ms.is_some()) {
        (true, _) if axis.kind() == AxisKind::Clients => "Concurrent users",
        (true, true) => "Sessions",
        (true, false) => "Requests",
        (false, _) => axis.label(),
    };
    let (values, x) = match axis.numbers().filter(|(values, _)| values.iter().all(|&value| value >= 0.0)) {
        Some((values, unit)) => (
            values,
            Axis::new(if unit.is_empty() { label.to_owned() } else { format!("{label} ({unit})") }, Spacing::Auto),
        ),
        None => (
            (0..axis.values.len()).map(|index| index as f64).collect(),
            Axis::new(label, Spacing::Named(axis.values.iter().map(plain).collect())),
        ),
    };
    let across = |point: &SweepPoint| {
        Some(values[axis.values.iter().position(|value| Some(value) == point.set.get(&axis.key))?])
    };
    let (slo, tail, alone) = (words::slo(first), Tail::of(Some(first)), sweep.series.len() == 1);
    let answers = slo.is_some_and(|slo| slo.ttfat.is_some() && slo.ttft.is_none());
    let panel = |name: &str, metric: &dyn Fn(&Summary) -> Option<Distribution>, limit: Option<crate::units::Time>| {
        let at = |tail: Tail| {
            move |point: &SweepPoint, result: &Summary| {
                across(point).zip(metric(result).map(|latency| tail.value(latency)))
            }
        };
        let tails = if alone {
            vec![Tail::P50, if tail == Tail::P90 { tail } else { Tail::P95 }, Tail::P99]
        } else {
            vec![tail]
        };
        let mut series: Vec<Series> = tails
            .into_iter()
            .flat_map(|tail| lines(sweep, |own, _| if alone { tail.to_string() } else { own.to_owned() }, at(tail)))
            .collect();
        series.extend(limit.map(|limit| Series::new("SLO", Style::Guide, [(values[0], limit.ms())])));
        let ring = |name: &str, mark: fn(&crate::study::Series) -> Option<usize>| {
            let marked = sweep
                .series
                .iter()
                .filter(|_| sweep.series.len() <= 4)
                .filter_map(|series| sweep.points.get(mark(series)?));
            Series::new(name, Style::Ring, marked.filter_map(|point| at(tail)(point, point.result.as_ref()?)))
        };
        series.push(ring("last within the SLO", |series| series.last_within_slo));
        series.extend(alone.then(|| ring("knee", |series| series.knee)));
        Panel {
            x: x.clone(),
            y: Axis::new(if alone { format!("{name} (ms)") } else { format!("{name}, {tail} (ms)") }, Spacing::Auto),
            series,
        }
    };
    let reasons = answers && first.overall.ttfat_ms != first.overall.ttft_ms;
    let first_token = if reasons { "Time to first answer token" } else { "Time to first token" };
    let panels = vec![
        panel(
            first_token,
            &|result| if answers { result.overall.ttfat_ms } else { result.overall.ttft_ms },
            slo.and_then(|slo| slo.ttft.or(slo.ttfat)),
        ),
        panel("Time per output token", &|result| result.overall.tpot_ms, slo.and_then(|slo| slo.tpot)),
    ];
    Chart::new(
        "latency-vs-load",
        format!("Latency against {}", if axis.is_load() { "load" } else { axis.label() }),
        setup,
        Body::Panels(panels),
    )
}

/// A series' name with its devices, if all its points have as many.
fn with_devices(name: &str, points: &[&SweepPoint]) -> String {
    let mut results = points.iter().filter_map(|point| point.result.as_ref());
    match results.next().filter(|first| first.devices > 0 && results.all(|other| other.devices == first.devices)) {
        Some(first) => format!(
            "{name} ({} devices{})",
            words::count(first.devices),
            if first.trust.estimates.is_empty() { "" } else { "; estimated" }
        ),
        None => name.to_owned(),
    }
}

/// Throughput against speed per user: per device, or per dollar and kilowatt when the hardware differs.
fn throughput(sweep: &Sweep, setup: &str) -> Option<Chart> {
    let mut kinds = sweep.results().flat_map(|(_, result)| result.pools.values().map(|pool| &pool.hardware));
    let first = kinds.next()?;
    let panel = |label: &str, per: fn(&Summary) -> Option<f64>| {
        let place = |_: &SweepPoint, result: &Summary| {
            Some((
                result.overall.tokens_per_s_per_user?.p50,
                result.overall.throughput.output_tokens_per_s / per(result)?,
            ))
        };
        Panel {
            x: Axis::new("Tokens/s per user, median", Spacing::Auto),
            y: Axis::new(label, Spacing::Auto),
            series: lines(sweep, with_devices, place),
        }
    };
    let panels = if first.is_some() && kinds.all(|kind| kind == first) {
        vec![panel("Output tokens/s per device", |result| {
            Some(result.pools.values().map(|pool| pool.mean_devices).sum())
        })]
    } else {
        vec![
            panel("Output tokens/s per $/h", |result| result.cost.usd_per_hour),
            panel("Output tokens/s per kW", |result| result.cost.kilowatts),
        ]
    };
    Chart::new("throughput-vs-speed", "Throughput against speed per user", setup, Body::Panels(panels))
}

fn cost(sweep: &Sweep, first: &Summary, setup: &str) -> Option<Chart> {
    let tail = Tail::of(Some(first));
    let place = |_: &SweepPoint, result: &Summary| {
        (result.load == Stability::Stable)
            .then_some((tail.value(result.overall.e2e_ms?) / 1e3, result.cost.usd_per_million_output_tokens?))
    };
    let (x, y) = (
        Axis::new(format!("End-to-end latency, {tail} (s)"), Spacing::Auto),
        Axis::new("$ per million output tokens", Spacing::Auto),
    );
    Chart::new(
        "cost-vs-latency",
        "Cost against latency",
        setup,
        Body::Panels(vec![Panel { x, y, series: lines(sweep, with_devices, place) }]),
    )
}

fn heat_map(sweep: &Sweep, first: &Summary, setup: &str) -> Option<Chart> {
    let [across, up] = &sweep.axes[..] else { return None };
    let tail = Tail::of(Some(first));
    let size = across.values.len() * up.values.len();
    let mut cells = vec![vec![None; across.values.len()]; up.values.len()];
    for (point, result) in sweep.results().filter(|(point, _)| point.index < size) {
        let position =
            |axis: &crate::scenario::Axis| axis.values.iter().position(|value| Some(value) == point.set.get(&axis.key));
        cells[position(up)?][position(across)?] =
            result.overall.e2e_ms.map(|e2e| (tail.value(e2e) / 1e3, !result.holds()));
    }
    let side = |axis: &crate::scenario::Axis| (axis.label().to_owned(), axis.values.iter().map(plain).collect());
    let setup = if sweep.points.len() > size { format!("{setup}; the first variant") } else { setup.to_owned() };
    let body = Body::Heat { x: side(across), y: side(up), label: format!("end-to-end {tail} (s)"), cells };
    Chart::new("heat-map", format!("End-to-end latency by {} and {}", across.label(), up.label()), &setup, body)
}
