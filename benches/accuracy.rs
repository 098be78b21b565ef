//! Error against `../shared/measurements`. It fails if a figure has regressed. Run with `cargo bench --bench accuracy`.
//!
//! Given the JSON of `tokencast refit` as an argument, it also reports the cross-validated errors.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use serde_json::{Value, json};
use statrs::statistics::{Data, OrderStatistics};
use tokencast::study::{Measurement, Metric, Study, calibrate, read_measurements, validate};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn median(errors: impl Iterator<Item = f64>) -> f64 {
    100.0 * Data::new(errors.map(f64::abs).collect::<Vec<_>>()).median()
}

fn row(name: &str, figures: &[f64]) {
    println!("| {name} | {} |", figures.iter().map(|figure| format!("{figure:.1}%")).collect::<Vec<_>>().join(" | "));
}

/// Mean TPOT and TTFT on the peer's rows; then mean TPOT, p99 TPOT and mean TTFT on all.
fn figures(validation: &Value, peer: &HashMap<String, [f64; 2]>) -> [f64; 5] {
    let of = |metric: &str, all: bool| {
        let points = validation["points"].as_array().into_iter().flatten();
        median(
            points
                .filter(|point| all || point["id"].as_str().is_some_and(|id| peer.contains_key(id)))
                .filter_map(|point| point["error"][metric].as_f64()),
        )
    };
    [
        of("tpot_mean_ms", false),
        of("ttft_mean_ms", false),
        of("tpot_mean_ms", true),
        of("tpot_p99_ms", true),
        of("ttft_mean_ms", true),
    ]
}

fn calibrated(points: &[Measurement], on: &[Measurement]) -> Outcome<Vec<tokencast::study::Compared>> {
    let calibration = json!(calibrate(on, Study::default())?.calibration);
    let apply = |point: &Measurement| Measurement {
        source: point.source.clone().and_then(|source| source.with("calibration", calibration.clone())),
        ..point.clone()
    };
    Ok(validate(&points.iter().map(apply).collect::<Vec<_>>(), Study::default()).points)
}

/// Calibrates each sweep of concurrency on its two ends. Returns the TPOT and TTFT errors between them.
fn between_the_ends(points: &[Measurement]) -> Outcome<[f64; 2]> {
    let mut sweeps: BTreeMap<&str, BTreeMap<u32, Measurement>> = BTreeMap::new();
    for point in points.iter().filter(|point| point.measured.contains_key(&Metric::TpotMeanMs)) {
        if let Some((sweep, Ok(clients))) = point.id.rsplit_once("_c").map(|(sweep, clients)| (sweep, clients.parse()))
        {
            sweeps.entry(sweep).or_default().insert(clients, point.clone());
        }
    }
    let (mut compared, mut seconds) = (Vec::new(), Vec::new());
    for sweep in sweeps.into_values().map(|sweep| sweep.into_values().collect::<Vec<_>>()) {
        if let [lowest, between @ .., highest] = &sweep[..]
            && !between.is_empty()
        {
            let started = Instant::now();
            compared.extend(calibrated(between, &[lowest.clone(), highest.clone()])?);
            seconds.push(started.elapsed().as_secs_f64());
        }
    }
    let (sweeps, mut seconds) = (seconds.len(), Data::new(seconds));
    println!(
        "{sweeps} sweeps with {} points between; seconds per fit: median {:.3}, p95 {:.2}, most {:.2}",
        compared.len(),
        seconds.median(),
        seconds.percentile(95),
        seconds.percentile(100)
    );
    Ok([Metric::TpotMeanMs, Metric::TtftMeanMs]
        .map(|metric| median(compared.iter().filter_map(|point| point.error.get(&metric).copied()))))
}

fn main() -> Outcome<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let data = root.join("../shared/measurements");
    let points = read_measurements(&[data.join("serving.csv")], None)?;
    let mut peer: HashMap<String, [f64; 2]> = HashMap::new();
    for record in csv::Reader::from_path(data.join("peer-predictions.csv"))?.deserialize() {
        let (id, _, ttft, tpot): (String, String, f64, f64) = record?;
        peer.insert(id, [tpot, ttft]);
    }
    println!(
        "| | TPOT, peer's rows | TTFT, peer's rows | TPOT, all | p99 TPOT, all | TTFT, all |\n|---|---|---|---|---|---|"
    );
    let of_peer = |index: usize, metric: Metric| {
        median(points.iter().filter_map(|point| Some(peer.get(&point.id)?[index] / point.measured.get(&metric)? - 1.0)))
    };
    row("AIConfigurator 0.12", &[of_peer(0, Metric::TpotMeanMs), of_peer(1, Metric::TtftMeanMs)]);
    let validation = validate(&points, Study::default());
    let fitted = figures(&json!(validation), &peer);
    row("tokencast, fitted", &fitted);
    if let Some(path) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        let refit: Value = serde_json::from_str(&std::fs::read_to_string(path)?)?;
        row("tokencast, deployment left out", &figures(&refit["other_deployments"], &peer));
        row("tokencast, model left out", &figures(&refit["other_models"], &peer));
    }
    println!("{} of {} points were skipped", validation.summary.all.skipped, points.len());
    let between = between_the_ends(&points)?;
    row("TPOT and TTFT between two calibrated ends", &between);

    let mut runs: Vec<PathBuf> =
        root.join("benches/runs").read_dir()?.map(|entry| Ok(entry?.path())).collect::<Outcome<_>>()?;
    runs.sort();
    let mut worst = [0.0_f64; 2];
    for run in read_measurements(&runs, None)?.chunks(1) {
        let both = [validate(run, Study::default()).points, calibrated(run, run)?];
        let errors = both.map(|points| {
            [Metric::E2eP50Ms, Metric::E2eP90Ms, Metric::E2eP99Ms].map(|metric| 100.0 * points[0].error[&metric])
        });
        row(&format!("{}: p50, p90 and p99, then calibrated", run[0].id), errors.as_flattened());
        worst = [0, 1].map(|index| errors[index].iter().fold(worst[index], |worst, error| worst.max(error.abs())));
    }

    // Each limit is a little above the figure in docs/accuracy.md.
    let limits = [(&fitted[..], &[7.4, 23.5, 7.8, 16.5, 24.5][..]), (&between, &[5.0, 15.0]), (&worst, &[20.0, 5.0])];
    let holds = validation.summary.all.skipped == 0
        && limits.iter().all(|(figures, limits)| figures.iter().zip(*limits).all(|(figure, limit)| figure <= limit));
    println!("{}", if holds { "Accuracy holds." } else { "Accuracy has regressed." });
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
