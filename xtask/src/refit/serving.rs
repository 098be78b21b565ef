//! Fits the physical constants to serving points, and cross-validates the fit.

use std::collections::{BTreeMap, BTreeSet};

use tokencast::Result;
use tokencast::internals::{self, Fit, Loss, Model, Predictor, Weight};
use tokencast::profile::Library;
use tokencast::study::Validation;

use super::constants::Constants;
use super::point::Point;

const ROUNDS: usize = 9;
/// The standard deviation of a TPOT residual.
const SIGMA: f64 = 0.12;
/// A deployment with more points than this has each of them weighted down.
const POINTS_PER_DEPLOYMENT: f64 = 3.0;

/// The residuals of the fitted points, as a function of the constants.
struct Serving<'a> {
    fitted: Vec<&'a Point<'a>>,
    constants: &'a Constants,
    library: &'a Library,
    predictor: &'a Predictor<'a>,
}

impl Serving<'_> {
    /// The point that each residual belongs to.
    fn owners(&self) -> impl Iterator<Item = &Point<'_>> {
        self.fitted.iter().flat_map(|&point| point.targets.iter().map(move |_| point))
    }

    fn loss(&self) -> Loss {
        let mut weights = Vec::new();
        for point in &self.fitted {
            let alike = self.fitted.iter().filter(|other| other.deployment == point.deployment).count();
            let share = (POINTS_PER_DEPLOYMENT / alike as f64).sqrt().min(1.0);
            weights.extend(point.targets.iter().map(|target| Weight { sigma: SIGMA * target.noise, share }));
        }
        Loss { weights, priors: self.constants.priors() }
    }
}

impl Model for Serving<'_> {
    fn residuals(&self, parameters: &[f64]) -> Result<Vec<f64>> {
        let library = self.constants.applied(self.library, parameters);
        Ok(self.predictor.each(&self.fitted, |point| point.residuals(&library, self.predictor)).concat())
    }

    /// A point uses one profile's value of each constant, so one probe of the shared value serves every profile.
    fn slopes(&self, parameters: &[f64], residuals: &[f64]) -> Result<Vec<Vec<f64>>> {
        let mut slopes = Vec::new();
        for block in self.constants.blocks() {
            let shared = self.probe(parameters, residuals, block.shared)?;
            slopes.push(shared.clone());
            for profile in block.profiles {
                let own = |(point, &slope): (&Point<'_>, _)| if point.uses(block.kind, profile) { slope } else { 0.0 };
                slopes.push(self.owners().zip(&shared).map(own).collect());
            }
        }
        Ok(slopes)
    }
}

/// The constants that fit the serving points best.
pub(super) struct ServingFit<'a> {
    points: &'a [Point<'a>],
    model: Serving<'a>,
    loss: Loss,
    fit: Fit,
}

impl<'a> ServingFit<'a> {
    pub(super) fn new(
        points: &'a [Point<'a>],
        constants: &'a Constants,
        library: &'a Library,
        predictor: &'a Predictor<'a>,
    ) -> Result<Self> {
        let is_fitted = |point: &&Point<'_>| point.is_fittable && constants.cover(&point.architecture, &point.software);
        let model = Serving { fitted: points.iter().filter(is_fitted).collect(), constants, library, predictor };
        let loss = model.loss();
        let fit = Fit::minimise(&model, &loss, ROUNDS)?;
        Ok(Self { points, model, loss, fit })
    }

    /// The profiles with the fitted constants.
    pub(super) fn library(&self) -> Library {
        self.model.constants.applied(self.model.library, &self.fit.parameters)
    }

    /// Predicts each point with the constants of a fit without its fold.
    ///
    /// A fold's constants move as the linearised problem's do when its points are taken out. Those are then simulated in
    /// full.
    pub(super) fn cross_validate(&self, fold_of: impl Fn(&Point<'_>) -> u64 + Sync) -> Validation {
        let Serving { constants, library, predictor, .. } = self.model;
        let folds: Vec<u64> = self.points.iter().map(&fold_of).collect::<BTreeSet<_>>().into_iter().collect();
        let with_all = self.fit.solve_linearised(&self.loss);
        let libraries = predictor.each(&folds, |&fold| {
            let mut loss = self.loss.clone();
            for (weight, point) in loss.weights.iter_mut().zip(self.model.owners()) {
                if fold_of(point) == fold {
                    weight.share = 0.0;
                }
            }
            let without = self.fit.solve_linearised(&loss);
            let moved = |index: usize| self.fit.parameters[index] + without[index] - with_all[index];
            (fold, constants.applied(library, &(0..without.len()).map(moved).collect::<Vec<_>>()))
        });
        let libraries = BTreeMap::from_iter(libraries);
        internals::validation(
            predictor.each(self.points, |point| point.compare(&libraries[&fold_of(point)], predictor)),
        )
    }
}
