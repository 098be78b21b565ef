//! Refits the shipped constants: operator curves to single kernels, then a few physical constants to serving points.

mod constants;
mod kernels;

use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use self::constants::Constants;
use super::{Label, Latency, Measurement, Study, Validation};
use crate::accuracy::fit::{Fit, Loss, Model, Weight};
use crate::accuracy::residuals::Target;
use crate::accuracy::{compare, predict, raise_unstated_limits};
use crate::context::Context;
use crate::error::Result;
use crate::input::document::to_yaml;
use crate::metrics::trust::{ClassError, LEAST_POINTS, Record};
use crate::profile::{Kind, Library};
use crate::random::combine;
use crate::scenario::Source;

const ROUNDS: usize = 9;
/// Longer points are validated but not fitted to; they would take most of the time.
const MOST_REQUESTS: u64 = 11_000;
const DEPLOYMENT_FOLDS: u64 = 10;
/// The standard deviation of a TPOT residual, and how many independent points one deployment's are worth at most.
const SIGMA: f64 = 0.12;
const POINTS_PER_DEPLOYMENT: f64 = 3.0;

/// The result of `refit`.
#[derive(Debug, Clone, Serialize)]
pub struct Refitted {
    /// The version of this document's format.
    pub format: u32,
    /// Median absolute error of the operator curves, by architecture and kernel table.
    pub kernel_errors: IndexMap<String, f64>,
    /// With every point in the fit.
    pub fitted: Validation,
    /// Each point predicted by a fit without its deployment: its model on its hardware under its engine.
    pub other_deployments: Validation,
    /// Each point predicted by a fit without its model.
    pub other_models: Validation,
    /// The profiles to write, by their path in the repository.
    #[serde(skip)]
    pub files: Vec<(String, String)>,
}

struct Point<'a> {
    measurement: &'a Measurement,
    source: Result<Source>,
    /// Its architecture and its engine, which say whose constants it depends on.
    scopes: [String; 2],
    /// Its deployment and its model.
    groups: [String; 2],
    fitted: bool,
}

impl<'a> Point<'a> {
    fn new(measurement: &'a Measurement, context: &Context<'_>) -> Self {
        let source = raise_unstated_limits(measurement, context);
        let scenario = source.as_ref().ok().and_then(|source| source.resolve().ok());
        let pool = scenario.as_ref().and_then(|scenario| scenario.served().last()).map(|(_, pool)| pool);
        let short = scenario.as_ref().is_some_and(|scenario| {
            scenario.workload.requests.unwrap_or(0) <= MOST_REQUESTS && predict(scenario.clone(), context).is_ok()
        });
        // Checkpoints of one shape are one model.
        let model = pool.map(|pool| format!("{:.0}", pool.model.total_params() / 1e9)).unwrap_or_default();
        let deployment =
            pool.map(|pool| format!("{model} {} {}", pool.hardware.name, pool.engine.software)).unwrap_or_default();
        let scopes = pool.map(|pool| [pool.hardware.architecture.clone(), pool.engine.software.clone()]);
        Self { measurement, source, scopes: scopes.unwrap_or_default(), groups: [deployment, model], fitted: short }
    }

    fn compare(&self, library: &Library, context: &Context<'_>) -> super::Compared {
        let scenario = self.source.clone().and_then(|source| source.resolve_with(library));
        compare(self.measurement, self.source.as_ref().ok(), scenario, context)
    }
}

struct Serving<'a> {
    constants: &'a Constants,
    library: &'a Library,
    points: &'a [&'a Point<'a>],
    owners: &'a [(&'a Point<'a>, f64)],
    context: &'a Context<'a>,
}

impl Model for Serving<'_> {
    fn residuals(&self, parameters: &[f64]) -> Result<Vec<f64>> {
        let library = self.constants.applied(self.library, parameters);
        let by_point = self.context.each(self.points, |point| {
            let scenario = point.source.as_ref().ok().and_then(|source| source.resolve_with(&library).ok());
            let predicted = scenario.and_then(|scenario| predict(scenario, self.context).ok());
            let targets = Target::all(&point.measurement.measured);
            targets.iter().map(|target| target.residual(predicted.as_ref())).collect::<Vec<_>>()
        });
        Ok(by_point.concat())
    }

    /// A point depends on one scope of each constant, so one probe of the shared value gives every scope's slopes.
    fn slopes(&self, parameters: &[f64], residuals: &[f64]) -> Result<Vec<Vec<f64>>> {
        let mut slopes = Vec::new();
        for (first, scopes) in self.constants.blocks() {
            let shared = self.probe(parameters, residuals, first)?;
            slopes.push(shared.clone());
            for scope in scopes {
                let owned = shared.iter().zip(self.owners);
                slopes.push(
                    owned.map(|(&slope, (point, _))| if point.scopes.contains(scope) { slope } else { 0.0 }).collect(),
                );
            }
        }
        Ok(slopes)
    }
}

/// Fits the constants to measured points, and to the kernel tables in a folder if one is given.
pub fn refit(measurements: &[Measurement], kernel_tables: Option<&Path>, study: Study<'_>) -> Result<Refitted> {
    let mut library = Library::built_in().clone();
    let kernel_errors = kernel_tables.map(|folder| kernels::fit(folder, &mut library)).transpose()?.unwrap_or_default();
    let constants = Constants::built_in();
    let context = study.context();
    let points = study.context().each(measurements, |measurement| Point::new(measurement, &context));
    let fitted: Vec<&Point<'_>> =
        points.iter().filter(|point| point.fitted && constants.covers(&point.scopes)).collect();
    // The point that each residual belongs to.
    let owners: Vec<(&Point<'_>, f64)> = fitted
        .iter()
        .flat_map(|&point| {
            Target::all(&point.measurement.measured).into_iter().map(move |target| (point, target.noise))
        })
        .collect();
    let weigh = |&(point, sigma): &(&Point<'_>, f64)| {
        let alike = fitted.iter().filter(|other| other.groups[0] == point.groups[0]).count() as f64;
        Weight { sigma: SIGMA * sigma, share: (POINTS_PER_DEPLOYMENT / alike).sqrt().min(1.0) }
    };
    let (weights, priors): (Vec<Weight>, _) = (owners.iter().map(weigh).collect(), constants.priors());

    let serving =
        Serving { constants: &constants, library: &library, points: &fitted, owners: &owners, context: &context };
    let loss = Loss { weights: weights.clone(), priors: priors.clone() };
    let best = Fit::minimise(&serving, &loss, ROUNDS)?;

    // A fold's constants move as the linearised problem's do when its points are taken out. They are then simulated in full.
    let whole = best.solve_linearised(&loss);
    let cross_validate = |fold_of: &(dyn Fn(&Point<'_>) -> u64 + Sync)| {
        let mut folds: Vec<u64> = points.iter().map(fold_of).collect();
        folds.sort_unstable();
        folds.dedup();
        let libraries = study.context().each(&folds, |&fold| {
            let without = |(weight, (point, _)): (&Weight, &(&Point<'_>, f64))| {
                if fold_of(point) == fold { Weight { share: 0.0, ..*weight } } else { *weight }
            };
            let solved = best.solve_linearised(&Loss {
                weights: weights.iter().zip(&owners).map(without).collect(),
                priors: priors.clone(),
            });
            constants.applied(
                &library,
                &(0..priors.len())
                    .map(|index| best.parameters[index] + solved[index] - whole[index])
                    .collect::<Vec<_>>(),
            )
        });
        let library = |point: &Point<'_>| &libraries[folds.partition_point(|&fold| fold < fold_of(point))];
        Validation::new(study.context().each(&points, |point| point.compare(library(point), &context)))
    };
    let hash = |name: &str| name.bytes().fold(0, |hash, byte| combine(hash, byte.into()));
    let other_deployments = cross_validate(&|point| hash(&point.groups[0]) % DEPLOYMENT_FOLDS);
    let other_models = cross_validate(&|point| hash(&point.groups[1]));

    let library = constants.applied(&library, &best.parameters);
    let mut files = vec![(Record::PATH.to_owned(), format!("{:#}\n", serde_json::json!(record(&other_deployments))))];
    for (kind, name) in constants.profiles() {
        let header =
            "# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.";
        files.push((
            format!("{}/{name}.yaml", Kind::folder(kind)),
            format!("{header}\n{}", to_yaml(library.file(kind, name)?)),
        ));
    }
    let fitted = Validation::new(study.context().each(&points, |point| point.compare(&library, &context)));
    Ok(Refitted { format: 1, kernel_errors, fitted, other_deployments, other_models, files })
}

/// The errors that summaries quote.
fn record(validation: &Validation) -> Record {
    let (ttft, tpot) = (Latency::Ttft.metrics(), Latency::Tpot.metrics());
    let enough = |errors: &super::Errors| {
        tpot.iter()
            .filter_map(|metric| errors.errors.get(metric))
            .map(|spread| spread.points)
            .max()
            .filter(|&points| points >= LEAST_POINTS)
    };
    let rounded = |error: Option<f64>| error.map(|error| crate::units::significant(error, 2));
    let class = |(name, errors): (&String, &super::Errors)| {
        Some((
            name.clone(),
            ClassError {
                points: enough(errors)?,
                tpot: rounded(errors.typical(&tpot)),
                ttft: rounded(errors.typical(&ttft)),
            },
        ))
    };
    let by = &validation.summary.by;
    Record {
        hardware: by[&Label::Hardware]
            .iter()
            .filter(|(_, errors)| enough(errors).is_some())
            .map(|(name, _)| name.clone())
            .collect(),
        classes: by[&Label::Class].iter().filter_map(class).collect(),
    }
}
