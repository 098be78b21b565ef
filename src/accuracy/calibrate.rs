//! Fits six factors to a user's own measurements, held near 1 where the points do not determine them.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::IntoEnumIterator;

use super::caveat::Caveat;
use super::compare::{Compared, compare};
use super::errors::Errors;
use super::fit::{Fit, Loss, Model, Weight};
use super::load::scenario_of;
use super::measurement::Measurement;
use super::prediction::predict;
use super::residuals::Target;
use super::validate::Validation;
use crate::context::Context;
use crate::error::{Result, bail, ensure};
use crate::formats::{Latency, Metrics};
use crate::profile::Calibration;
use crate::scenario::{Pool, Scenario};
use crate::units::significant;

/// What is believed of one factor before any data.
struct Prior {
    /// The standard deviation of its logarithm.
    sigma: f64,
    least: f64,
    most: f64,
}

/// In the order of [`Calibration::FACTORS`].
const PRIORS: [Prior; 6] = [
    Prior { sigma: 0.35, least: 0.1, most: 8.0 },
    Prior { sigma: 0.2, least: 0.5, most: 3.0 },
    Prior { sigma: 0.45, least: 0.2, most: 8.0 },
    Prior { sigma: 0.3, least: 0.4, most: 4.0 },
    Prior { sigma: 0.5, least: 0.1, most: 10.0 },
    Prior { sigma: 0.9, least: 0.02, most: 30.0 },
];
/// The standard deviation of a TPOT residual on one user's own set-up.
const SIGMA: f64 = 0.02;
const ROUNDS: usize = 6;
/// From this many points on, each is also predicted by a fit without it.
const LEAST_FOLDS: usize = 3;
/// Up to this many points, each left-out fit is simulated anew. Beyond, it comes from the last linearisation.
const EXACT_FOLDS: usize = 8;
/// An error after the fit that points to a set-up other than the stated one.
const CONTRADICTION: f64 = 0.25;
/// The errors in TPOT, before the fit, that the stated set-up can explain.
const PLAUSIBLE_TPOT_BIAS: std::ops::RangeInclusive<f64> = -0.5..=0.7;

/// The result of `calibrate`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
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

pub(crate) fn calibrate(measurements: &[Measurement], context: &Context<'_>) -> Result<Calibrated> {
    let (points, left_out) = usable_points(measurements, context)?;
    let all = FittedPoints { points: points.iter().collect(), context };
    let fit = all.fit()?;
    let leave_one_out = if points.len() >= LEAST_FOLDS { Some(all.leave_one_out(&fit)?) } else { None };
    let calibration = calibration_of(&fit, &points, leave_one_out.as_ref());
    let before = Errors::of(&all.compare(&Calibration::default())?);
    let mut validation = Validation::new(all.compare(&calibration)?);
    let after = validation.summary.all.clone();
    validation.warnings.extend(left_out);
    validation.warnings.extend(caveats(&calibration, &before, &after));
    Ok(Calibrated { calibration, before, after, leave_one_out, validation })
}

/// The points that can be fitted, and a caveat for each of the others.
fn usable_points<'a>(
    measurements: &'a [Measurement],
    context: &Context<'_>,
) -> Result<(Vec<FittedPoint<'a>>, Vec<Caveat>)> {
    let tried = context.each(measurements, |measurement| FittedPoint::new(measurement, context));
    context.keep_going()?;
    let (mut points, mut left_out) = (Vec::new(), Vec::new());
    for (measurement, point) in measurements.iter().zip(tried) {
        match point {
            Ok(point) => points.push(point),
            Err(reason) => left_out.push(Caveat::LeftOut { id: measurement.id.clone(), reason }),
        }
    }
    match (points.is_empty(), left_out.first()) {
        (true, Some(first)) => bail!("no point can be fitted. {first}"),
        (true, None) => bail!("there is no point to fit"),
        (false, _) => Ok((points, left_out)),
    }
}

/// A measurement that can be simulated.
struct FittedPoint<'a> {
    measurement: &'a Measurement,
    scenario: Scenario,
    targets: Vec<Target>,
}

impl<'a> FittedPoint<'a> {
    fn new(measurement: &'a Measurement, context: &Context<'_>) -> Result<Self> {
        let scenario = scenario_of(measurement, context)?;
        let point = Self { measurement, scenario, targets: Target::all(&measurement.measured) };
        ensure!(!point.targets.is_empty(), "it has no measured figure that can be fitted");
        ensure!(point.scenario.served().next().is_some(), "it has no simulated hardware");
        point.predict(&Calibration::default(), context)?;
        Ok(point)
    }

    fn calibrated(&self, calibration: &Calibration) -> Scenario {
        let mut scenario = self.scenario.clone();
        for pool in scenario.pools.values_mut() {
            if let Pool::Served(served) = pool {
                served.calibration = Some(calibration.clone());
            }
        }
        scenario
    }

    fn predict(&self, calibration: &Calibration, context: &Context<'_>) -> Result<Metrics> {
        Ok(predict(self.calibrated(calibration), self.measurement.time_limit, context)?.metrics)
    }

    fn compare(&self, calibration: &Calibration, context: &Context<'_>) -> Compared {
        compare(self.measurement, Ok(self.calibrated(calibration)), context)
    }
}

/// The points of one fit. Its parameters are the logarithms of the factors.
struct FittedPoints<'a> {
    points: Vec<&'a FittedPoint<'a>>,
    context: &'a Context<'a>,
}

impl Model for FittedPoints<'_> {
    fn residuals(&self, parameters: &[f64]) -> Result<Vec<f64>> {
        let calibration = Calibration::from_factors(factors(parameters));
        let by_point = self.context.each(&self.points, |point| {
            let predicted = point.predict(&calibration, self.context).ok();
            point.targets.iter().map(|target| target.residual(predicted.as_ref())).collect::<Vec<_>>()
        });
        self.context.keep_going()?;
        Ok(by_point.concat())
    }
}

impl FittedPoints<'_> {
    fn loss(&self, left_out: Option<usize>) -> Loss {
        let mut weights = Vec::new();
        for (index, point) in self.points.iter().enumerate() {
            let share = if left_out == Some(index) { 0.0 } else { 1.0 };
            weights.extend(point.targets.iter().map(|target| Weight { sigma: SIGMA * target.noise, share }));
        }
        Loss { weights, priors: PRIORS.iter().map(|prior| prior.sigma).collect() }
    }

    fn fit(&self) -> Result<Fit> {
        Fit::minimise(self, &self.loss(None), ROUNDS)
    }

    fn compare(&self, calibration: &Calibration) -> Result<Vec<Compared>> {
        let compared = self.context.each(&self.points, |point| point.compare(calibration, self.context));
        self.context.keep_going()?;
        Ok(compared)
    }

    /// The errors of each point under a fit to the others.
    fn leave_one_out(&self, whole: &Fit) -> Result<Errors> {
        let indices: Vec<usize> = (0..self.points.len()).collect();
        let compared = self.context.each(&indices, |&index| {
            let calibration = Calibration::from_factors(factors(&self.parameters_without(index, whole)?));
            Ok(self.points[index].compare(&calibration, self.context))
        });
        self.context.keep_going()?;
        Ok(Errors::of(&compared.into_iter().collect::<Result<Vec<_>>>()?))
    }

    fn parameters_without(&self, index: usize, whole: &Fit) -> Result<Vec<f64>> {
        self.context.keep_going()?;
        if self.points.len() > EXACT_FOLDS {
            return Ok(whole.solve_linearised(&self.loss(Some(index))));
        }
        let mut others = Self { points: self.points.clone(), context: self.context };
        others.points.remove(index);
        Ok(others.fit()?.parameters)
    }
}

fn factors(logarithms: &[f64]) -> [f64; 6] {
    std::array::from_fn(|index| logarithms[index].exp().clamp(PRIORS[index].least, PRIORS[index].most))
}

/// The fitted factors as they are saved, with the record of what they were fitted to.
fn calibration_of(fit: &Fit, points: &[FittedPoint<'_>], leave_one_out: Option<&Errors>) -> Calibration {
    let pools = || points.iter().flat_map(|point| point.scenario.served()).map(|(_, pool)| pool);
    let models: BTreeSet<String> = pools().map(|pool| pool.model.name.clone()).collect();
    let hardware: BTreeSet<String> = pools().map(|pool| pool.hardware.name.clone()).collect();
    let error = |latency: Latency| Some(significant(leave_one_out?.typical(&latency.metrics())?, 2));
    Calibration {
        models: models.into_iter().collect(),
        hardware: hardware.into_iter().collect(),
        tuned: pools().all(|pool| pool.engine.tuned),
        points: points.len(),
        tpot_error: error(Latency::Tpot),
        ttft_error: error(Latency::Ttft),
        ..Calibration::from_factors(factors(&fit.parameters).map(|factor| significant(factor, 4)))
    }
}

/// Signs that the measurements come from another set-up than the stated one.
fn caveats(calibration: &Calibration, before: &Errors, after: &Errors) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for latency in Latency::iter() {
        let bias = before.first(&latency.metrics()).map_or(0.0, |spread| spread.bias);
        if let Some(error) = after.typical(&latency.metrics()).filter(|&error| error > CONTRADICTION) {
            caveats.push(Caveat::Contradiction { latency, error });
        } else if latency == Latency::Tpot && !PLAUSIBLE_TPOT_BIAS.contains(&bias) {
            caveats.push(Caveat::ImplausibleTpot { ratio: 1.0 / (1.0 + bias) });
        }
    }
    for ((key, factor), prior) in Calibration::FACTORS.into_iter().zip(calibration.factors()).zip(PRIORS) {
        if factor <= prior.least || factor >= prior.most {
            caveats.push(Caveat::FactorAtLimit { key, factor });
        }
    }
    if calibration.models.len() > 1 || calibration.hardware.len() > 1 {
        caveats.push(Caveat::SeveralSetups);
    }
    caveats
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accuracy::errors::Spread;
    use crate::formats::Metric;

    fn tpot_off_by(bias: f64) -> Errors {
        let spread = Spread { points: 1, median: bias.abs(), p90: bias.abs(), bias };
        Errors { points: 1, skipped: 0, errors: [(Metric::TpotMeanMs, spread)].into() }
    }

    #[test]
    fn a_good_fit_to_implausible_data_is_still_doubted() {
        let doubts = |before, after| caveats(&Calibration::default(), &tpot_off_by(before), &tpot_off_by(after));
        assert_eq!(doubts(-0.25, 0.0), []);
        assert_eq!(doubts(-0.75, 0.0), [Caveat::ImplausibleTpot { ratio: 4.0 }]);
        assert_eq!(doubts(-0.75, -0.5), [Caveat::Contradiction { latency: Latency::Tpot, error: 0.5 }]);
    }

    #[test]
    fn a_factor_is_held_at_its_limit_and_named() {
        let calibration = Calibration::from_factors(factors(&[0.0, -9.0, 0.0, 0.0, 0.0, 0.0]));
        let doubts = caveats(&calibration, &Errors::default(), &Errors::default());
        assert_eq!(doubts, [Caveat::FactorAtLimit { key: "weight_time", factor: 0.5 }]);
    }
}
