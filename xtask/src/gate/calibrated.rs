//! The errors that remain after `calibrate`: between the ends of a sweep, and on runs that record every request.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use statrs::statistics::{Data, OrderStatistics};
use tokencast::study::{Compared, Measurement, Metric, Study, calibrate, validate};

use super::row::{self, median_size};

/// Each limit is a little above the figure in docs/accuracy.md.
const TPOT_LIMIT: f64 = 0.05;
const TTFT_LIMIT: f64 = 0.15;
const RUN_LIMIT: f64 = 0.2;
const CALIBRATED_RUN_LIMIT: f64 = 0.05;

/// Predicts `points` with a calibration to `fitted`.
fn calibrated(points: &[Measurement], fitted: &[Measurement]) -> Result<Vec<Compared>> {
    let calibration = calibrate(fitted, Study::default())?.calibration;
    let mut points = points.to_vec();
    for source in points.iter_mut().flat_map(|point| &mut point.source) {
        *source = source.edited(|file| file.calibration = Some(calibration.clone()))?;
    }
    Ok(validate(&points, Study::default()).points)
}

/// The points with a TPOT whose ids differ only in their ending `_cCLIENTS`, each sweep in order of its clients.
fn sweeps(points: &[Measurement]) -> Vec<Vec<Measurement>> {
    let mut sweeps: BTreeMap<&str, BTreeMap<u32, Measurement>> = BTreeMap::new();
    for point in points.iter().filter(|point| point.measured.contains_key(&Metric::TpotMeanMs)) {
        if let Some((sweep, clients)) = point.id.rsplit_once("_c")
            && let Ok(clients) = clients.parse()
        {
            sweeps.entry(sweep).or_default().insert(clients, point.clone());
        }
    }
    sweeps.into_values().map(|sweep| sweep.into_values().collect()).collect()
}

/// Calibrates each sweep on its two ends, and prints the errors between them. True if they are within their limits.
pub(super) fn check_sweeps(points: &[Measurement]) -> Result<bool> {
    let (mut compared, mut seconds) = (Vec::new(), Vec::new());
    for sweep in sweeps(points) {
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
    let error = |metric| median_size(compared.iter().filter_map(|point| point.error.get(&metric).copied()));
    let (tpot, ttft) = (error(Metric::TpotMeanMs), error(Metric::TtftMeanMs));
    row::print("TPOT and TTFT between two calibrated ends", &[tpot, ttft]);
    Ok(tpot <= TPOT_LIMIT && ttft <= TTFT_LIMIT)
}

/// Prints each run's end-to-end errors, before and after a calibration to it. True if they are within their limits.
pub(super) fn check_runs(runs: &[Measurement]) -> Result<bool> {
    let errors = |point: &Compared| {
        [Metric::E2eP50Ms, Metric::E2eP90Ms, Metric::E2eP99Ms]
            .map(|metric| point.error.get(&metric).copied().unwrap_or(f64::NAN))
    };
    let within = |errors: &[f64], limit: f64| errors.iter().all(|error| error.abs() <= limit);
    let mut holds = true;
    for run in runs {
        let alone = std::slice::from_ref(run);
        let before = errors(&validate(alone, Study::default()).points[0]);
        let after = errors(&calibrated(alone, alone)?[0]);
        row::print(&format!("{}: p50, p90 and p99, then calibrated", run.id), &[before, after].concat());
        holds &= within(&before, RUN_LIMIT) && within(&after, CALIBRATED_RUN_LIMIT);
    }
    Ok(holds)
}
