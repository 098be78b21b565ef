//! Fits six factors to a user's own measurements, held near 1 where the points do not determine them.

use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::fit::{Linear, Weight, minimise};
use super::validate::{Compared, compare, predict, prepared};
use super::{Errors, Measurement, Metric, Metrics, Study, Validation};
use crate::error::{Result, bail};
use crate::profile::Calibration;
use crate::scenario::{Pool, Scenario, Source};
use crate::units::{figure, percent, significant};

/// The prior's standard deviation of each factor's logarithm, and the factor's limits, in the order of the factors.
const PRIORS: [(f64, f64, f64); 6] =
    [(0.35, 0.1, 8.0), (0.2, 0.5, 3.0), (0.45, 0.2, 8.0), (0.3, 0.4, 4.0), (0.5, 0.1, 10.0), (0.9, 0.02, 30.0)];
const ROUNDS: usize = 6;
/// Up to this many points, each left-out fit is simulated anew. Beyond, it comes from the last linearisation.
const EXACT_FOLDS: usize = 8;
/// An error after the fit that points to a set-up other than the stated one.
const CONTRADICTION: f64 = 0.25;

/// The result of `calibrate`.
#[derive(Debug, Clone, Serialize)]
pub struct Calibrated {
    /// What to save as `calibration.yaml`.
    pub calibration: Calibration,
    /// Errors with the defaults.
    pub before: Errors,
    /// Errors with the calibration, on the points that it was fitted to.
    pub after: Errors,
    /// Errors on each point when it is left out of the fit, given three points or more.
    pub leave_one_out: Option<Errors>,
    /// The points with the calibration.
    #[serde(flatten)]
    pub validation: Validation,
}

/// The figures of a point that a fit uses: one each for TPOT and TTFT, else whatever was measured.
pub(super) fn observed(measured: &Metrics) -> Vec<(Metric, f64)> {
    let first = |metrics: &[Metric], sigma: f64| {
        metrics.iter().find(|metric| measured.contains_key(metric)).map(|&metric| (metric, sigma))
    };
    let [ttft, tpot, e2e] = Metric::LATENCIES;
    let mut figures: Vec<_> = [first(&tpot[..2], 1.0), first(&ttft[..2], 2.5)].into_iter().flatten().collect();
    if measured.contains_key(&Metric::E2eP90Ms) {
        figures.extend([Metric::E2eP50Ms, Metric::E2eP90Ms, Metric::E2eP99Ms].map(|metric| (metric, 1.0)));
    } else if first(&tpot[..2], 1.0).is_none() {
        figures.extend(first(&[e2e[0], e2e[1], Metric::OutputTokensPerS], 1.0));
    }
    figures
}

/// The logarithm of predicted over measured for each observed figure. A point that cannot run counts as far off.
pub(super) fn residuals(measured: &Metrics, predicted: &Result<Metrics>) -> Vec<f64> {
    let of = |metric: &Metric| Some((predicted.as_ref().ok()?.get(metric)?.max(1e-9) / measured[metric]).ln());
    observed(measured).iter().map(|(metric, _)| of(metric).unwrap_or(1.0)).collect()
}

fn factors(logarithms: &[f64]) -> [f64; 6] {
    std::array::from_fn(|index| logarithms[index].exp().clamp(PRIORS[index].1, PRIORS[index].2))
}

fn calibrated(scenario: &Scenario, calibration: &Calibration) -> Scenario {
    let mut scenario = scenario.clone();
    for pool in scenario.pools.values_mut() {
        if let Pool::Served(served) = pool {
            served.calibration = Some(calibration.clone());
        }
    }
    scenario
}

struct Point<'a> {
    measurement: &'a Measurement,
    source: Result<Source>,
    scenario: Scenario,
}

impl Point<'_> {
    fn compare(&self, logarithms: &[f64]) -> Compared {
        compare(self.measurement, &self.source, |_| {
            Ok(calibrated(&self.scenario, &Calibration::from_factors(factors(logarithms))))
        })
    }
}

fn weights(points: &[&Point<'_>], left_out: Option<usize>) -> Vec<Weight> {
    let of = |(index, point): (usize, &&Point<'_>)| {
        let share = f64::from(u8::from(Some(index) != left_out));
        observed(&point.measurement.measured).into_iter().map(move |(_, sigma)| Weight { sigma: 0.02 * sigma, share })
    };
    points.iter().enumerate().flat_map(of).collect()
}

fn fit(points: &[&Point<'_>]) -> Linear {
    let evaluate = |logarithms: &[f64]| -> Vec<f64> {
        let calibration = Calibration::from_factors(factors(logarithms));
        points
            .par_iter()
            .flat_map_iter(|point| {
                residuals(&point.measurement.measured, &predict(&calibrated(&point.scenario, &calibration)))
            })
            .collect()
    };
    let problem = (&weights(points, None)[..], &PRIORS.map(|(sigma, ..)| sigma)[..]);
    minimise(vec![0.0; 6], problem, ROUNDS, evaluate, |at, residuals| Linear::probe(at, residuals, evaluate))
}

/// Fits a calibration to measured points.
pub fn calibrate(measurements: &[Measurement], study: Study<'_>) -> Result<Calibrated> {
    let defaults = study.each(measurements, |measurement| {
        let source = prepared(measurement);
        let scenario = calibrated(&source.as_ref().map_err(Clone::clone)?.resolve()?, &Calibration::default());
        predict(&scenario).map(|_| Point { measurement, source, scenario })
    });
    let usable = |point: &&Point<'_>| {
        !observed(&point.measurement.measured).is_empty() && point.scenario.served().next().is_some()
    };
    let points: Vec<&Point<'_>> = defaults.iter().flatten().filter(usable).collect();
    let skipped: Vec<String> = measurements
        .iter()
        .zip(&defaults)
        .filter_map(|(point, result)| Some(format!("{} is left out: {}.", point.id, result.as_ref().err()?)))
        .collect();
    if points.is_empty() {
        bail!(
            "no point can be fitted. {}",
            skipped.first().map_or("None has both a measured figure and simulated hardware.", String::as_str)
        );
    }
    let whole = fit(&points);
    let indices: Vec<usize> = (0..points.len()).collect();
    let left_out = (points.len() >= 3).then(|| {
        study.each(&indices, |&index| {
            let others: Vec<&Point<'_>> =
                indices.iter().filter(|&&other| other != index).map(|&other| points[other]).collect();
            let linearised = || whole.solve(&weights(&points, Some(index)), &PRIORS.map(|(sigma, ..)| sigma));
            points[index].compare(&if points.len() <= EXACT_FOLDS { fit(&others).at } else { linearised() })
        })
    });
    let leave_one_out = left_out.map(|compared| Errors::of(compared.iter()));

    let names = |name: fn(&crate::scenario::Served) -> &String| {
        let mut names: Vec<String> =
            points.iter().flat_map(|point| point.scenario.served()).map(|(_, pool)| name(pool).clone()).collect();
        names.sort_unstable();
        names.dedup();
        names
    };
    let [ttft_error, tpot_error, _] =
        Metric::LATENCIES.map(|metrics| Some(significant(leave_one_out.as_ref()?.typical(&metrics)?, 2)));
    let calibration = Calibration {
        models: names(|pool| &pool.model.name),
        hardware: names(|pool| &pool.hardware.name),
        tuned: points.iter().all(|point| point.scenario.served().all(|(_, pool)| pool.engine.tuned)),
        points: points.len(),
        tpot_error,
        ttft_error,
        ..Calibration::from_factors(factors(&whole.at).map(|factor| significant(factor, 4)))
    };
    let before = Errors::of(study.each(&points, |point| point.compare(&[0.0; 6])).iter());
    let mut validation = Validation::new(study.each(&points, |point| {
        let source = point
            .source
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|source| source.with("calibration", json!(calibration)));
        compare(point.measurement, &source, |_| Ok(calibrated(&point.scenario, &calibration)))
    }));
    validation.warnings.extend(skipped);
    validation.warnings.extend(doubts(&calibration, &before, &validation.summary.all));
    Ok(Calibrated { calibration, before, after: validation.summary.all.clone(), leave_one_out, validation })
}

/// Signs that the measurements come from another set-up than the stated one.
fn doubts(calibration: &Calibration, before: &Errors, after: &Errors) -> Vec<String> {
    let advice = "Check the model, the device count, the quantization and speculation";
    let mut doubts = Vec::new();
    for (name, metrics) in ["TTFT", "TPOT", "End-to-end latency"].into_iter().zip(Metric::LATENCIES) {
        let bias = metrics.iter().find_map(|metric| before.errors.get(metric)).map_or(0.0, |spread| spread.bias);
        if let Some(error) = after.typical(&metrics).filter(|&error| error > CONTRADICTION) {
            doubts.push(format!(
                "{name} is still {} off: the data contradicts the stated set-up. {advice}.",
                percent(error)
            ));
        } else if name == "TPOT" && !(-0.5..=0.7).contains(&bias) {
            doubts.push(format!(
                "Measured TPOT is {} times what this set-up should give. {advice}.",
                figure(1.0 / (1.0 + bias))
            ));
        }
    }
    for ((name, factor), (_, least, most)) in Calibration::FACTORS.into_iter().zip(calibration.factors()).zip(PRIORS) {
        if factor <= least || factor >= most {
            doubts.push(format!("{name} is held at {factor}, the limit of what is physically plausible."));
        }
    }
    if calibration.models.len() > 1 || calibration.hardware.len() > 1 {
        doubts
            .push("The points cover several models or devices, and one calibration has to serve them all.".to_owned());
    }
    doubts
}
