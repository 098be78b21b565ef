//! The charts of single runs, alone or side by side.

use strum::IntoEnumIterator;

use super::chart::{Axis, Body, Chart, Panel, Series, Spacing, Style};
use super::words::{self, Tail};
use crate::cluster::Run;
use crate::metrics::{Curves, Phase, Sample, Summary, WindowSummary};

pub(super) fn all(run: &Run) -> Vec<Chart> {
    let (result, setup) = (&run.summary, words::setup(&run.summary));
    let distributions = distributions(&[("requests".to_owned(), &result.curves)], result, &setup);
    let breakdown = breakdown(&[("mean request".to_owned(), result)], &setup);
    [
        distributions,
        windows(&[(String::new(), result)], &setup),
        timeline(run, &setup),
        breakdown,
        roofline(result, &setup),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Several designs at one setting.
pub(super) fn side_by_side(designs: Vec<(String, &Summary)>) -> Vec<Chart> {
    let Some((_, first)) = designs.first() else { return Vec::new() };
    let setup = format!("{}; {}", first.name, words::traffic(first, true));
    let curves: Vec<_> = designs.iter().map(|(name, result)| (name.clone(), &result.curves)).collect();
    [windows(&designs, &setup), distributions(&curves, first, &setup), breakdown(&designs, &setup)]
        .into_iter()
        .flatten()
        .collect()
}

/// Cumulative distributions of the four latencies, with the SLO's limits.
fn distributions(designs: &[(String, &Curves)], judged: &Summary, setup: &str) -> Option<Chart> {
    let slo = words::slo(judged);
    let limits = slo.map_or([None; 4], |slo| {
        [
            slo.ttft.or(slo.ttfat.filter(|_| judged.overall.ttfat_ms == judged.overall.ttft_ms)),
            slo.tpot,
            slo.itl,
            slo.e2e,
        ]
    });
    let names = ["Time to first token", "Time per output token", "Gap between tokens", "End-to-end latency"];
    let panel = |index: usize| {
        let longest =
            designs.iter().filter_map(|(_, curves)| curves[index].last()).map(|point| point.0).fold(0.0, f64::max);
        let (unit, size) = if longest >= 5000.0 { ("s", 1e3) } else { ("ms", 1.0) };
        let curve = |(name, curves): &(String, &Curves)| {
            Series::new(name, Style::Curve, curves[index].iter().map(|(value, share)| (value / size, share * 100.0)))
        };
        let limit = limits[index]
            .map(|limit| Series::new("SLO", Style::Guide, [0.0, 100.0].map(|share| (limit.ms() / size, share))));
        let y = if index == 2 { "Gaps within it (%)" } else { "Requests within it (%)" };
        Panel {
            x: Axis::new(format!("{} ({unit})", names[index]), Spacing::Auto),
            y: Axis::new(y, Spacing::Percent),
            series: designs.iter().map(curve).chain(limit).collect(),
        }
    };
    Chart::new("latency", "Latency distributions", setup, Body::Panels((0..4).map(panel).collect()))
}

pub(super) fn breakdown(results: &[(String, &Summary)], setup: &str) -> Option<Chart> {
    let longest =
        results.iter().filter_map(|(_, result)| result.overall.e2e_ms).map(|e2e| e2e.mean).fold(0.0, f64::max);
    let (unit, size) = if longest >= 5000.0 { ("s", 1e3) } else { ("ms", 1.0) };
    let rows = results
        .iter()
        .map(|(name, result)| (name.clone(), result.breakdown_ms.values().map(|time| time / size).collect()))
        .collect();
    let parts = Phase::iter().map(|phase| phase.to_string().replace('_', " ")).collect();
    Chart::new(
        "breakdown",
        "Where a request's time goes",
        setup,
        Body::Bars { label: format!("Mean time ({unit})"), parts, rows },
    )
}

/// An axis of simulated time, and the seconds in its unit.
fn clock(seconds: f64) -> (Axis, f64) {
    let (unit, size) =
        [("h", 3600.0), ("min", 60.0)].into_iter().find(|(_, size)| seconds >= 5.0 * size).unwrap_or(("s", 1.0));
    (Axis::new(format!("Time ({unit})"), Spacing::Linear), size)
}

fn timeline(run: &Run, setup: &str) -> Option<Chart> {
    let (x, size) = clock(run.summary.measured.duration_s);
    let panel = |label: &str, spacing: Spacing, value: fn(&Sample) -> f64| {
        let line = |(name, samples): (&String, &Vec<Sample>)| {
            Series::new(name, Style::Curve, samples.iter().map(|sample| (sample.time_s / size, value(sample))))
        };
        Panel {
            x: x.clone(),
            y: Axis::new(label, spacing),
            series: run.summary.pools.keys().zip(&run.timeline).map(line).collect(),
        }
    };
    let mut panels = vec![
        panel("Requests waiting", Spacing::Linear, |sample| sample.waiting.into()),
        panel("Requests running", Spacing::Linear, |sample| sample.running.into()),
        panel("KV pool in use (%)", Spacing::Percent, |sample| sample.kv_use * 100.0),
    ];
    if run.timeline.iter().any(|samples| samples.iter().any(|sample| sample.replicas != samples[0].replicas)) {
        panels.push(panel("Replicas up", Spacing::Linear, |sample| sample.replicas.into()));
    }
    Chart::new("timeline", "Queue and KV use over time", setup, Body::Panels(panels))
}

fn windows(results: &[(String, &Summary)], setup: &str) -> Option<Chart> {
    let (tail, (x, size)) = (Tail::of(Some(results.first()?.1)), clock(results[0].1.measured.duration_s));
    let panel = |label: String, spacing: Spacing, value: &dyn Fn(&WindowSummary) -> Option<f64>| {
        let line = |(name, result): &(String, &Summary)| {
            let points = result
                .windows
                .iter()
                .filter(|window| window.results.requests.offered > 0)
                .filter_map(|window| Some((window.from_s / size, value(window)?)));
            Series::new(if name.is_empty() { "by the time a request was sent" } else { name }, Style::Marked, points)
        };
        Panel { x: x.clone(), y: Axis::new(label, spacing), series: results.iter().map(line).collect() }
    };
    let panels = vec![
        panel("Requests served (/s)".to_owned(), Spacing::Linear, &|window| {
            Some(window.results.throughput.requests_per_s)
        }),
        panel(format!("TTFT {tail} (ms)"), Spacing::Auto, &|window| {
            window.results.ttft_ms.map(|latency| tail.value(latency))
        }),
        panel("Within the SLO (%)".to_owned(), Spacing::Percent, &|window| {
            window.results.slo.as_ref().map(|slo| slo.attainment * 100.0)
        }),
        panel("Replicas up".to_owned(), Spacing::Linear, &|window| window.replicas.filter(|&replicas| replicas > 0.0)),
    ];
    Chart::new("windows", "Results over time", setup, Body::Panels(panels))
}

/// Each pool's datasheet roof, and its mean steps under it.
fn roofline(result: &Summary, setup: &str) -> Option<Chart> {
    let mut series: Vec<Series> = Vec::new();
    for (name, pool) in &result.pools {
        let (Some(hardware), Some((peak, bandwidth))) = (&pool.hardware, pool.roof) else { continue };
        let steps = [("steps with prefill", &pool.prefill), ("decode steps", &pool.decode)]
            .into_iter()
            .filter_map(|(kind, phase)| Some((kind, phase.as_ref()?)));
        let ridge = peak / bandwidth;
        let (least, most) = steps.clone().fold((ridge / 30.0, ridge * 10.0), |(least, most), (_, phase)| {
            (least.min(phase.flops_per_byte / 2.0), most.max(phase.flops_per_byte * 2.0))
        });
        let roof = [least, ridge, most].map(|intensity| (intensity, peak.min(intensity * bandwidth) / 1e12));
        series.push(Series::new(format!("{hardware} datasheet limit"), Style::Guide, roof));
        series.extend(steps.map(|(kind, phase)| {
            Series::new(format!("{name}: {kind}"), Style::Dots, [(phase.flops_per_byte, phase.flops_per_s / 1e12)])
        }));
    }
    let panel = Panel {
        x: Axis::new("Arithmetic intensity (FLOP per byte)", Spacing::Log),
        y: Axis::new("TFLOP/s per device", Spacing::Log),
        series,
    };
    Chart::new("roofline", "Roofline", setup, Body::Panels(vec![panel]))
}
