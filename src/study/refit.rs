//! Refits the shipped constants: operator curves to single kernels, then a few physical constants to serving points.

mod constants;
mod kernels;

use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use self::constants::Constants;
use super::calibrate::{observed, residuals};
use super::fit::{Linear, PROBE, Weight, minimise};
use super::validate::{compare, predict, prepared};
use super::{Measurement, Metric, Study, Validation};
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
    fn new(measurement: &'a Measurement) -> Self {
        let source = prepared(measurement);
        let scenario = source.as_ref().ok().and_then(|source| source.resolve().ok());
        let pool = scenario.as_ref().and_then(|scenario| scenario.served().last()).map(|(_, pool)| pool);
        let short = scenario.as_ref().is_some_and(|scenario| {
            scenario.workload.requests.unwrap_or(0) <= MOST_REQUESTS && predict(scenario).is_ok()
        });
        // Checkpoints of one shape are one model.
        let model = pool.map(|pool| format!("{:.0}", pool.model.total_params() / 1e9)).unwrap_or_default();
        let deployment =
            pool.map(|pool| format!("{model} {} {}", pool.hardware.name, pool.engine.software)).unwrap_or_default();
        let scopes = pool.map(|pool| [pool.hardware.architecture.clone(), pool.engine.software.clone()]);
        Self { measurement, source, scopes: scopes.unwrap_or_default(), groups: [deployment, model], fitted: short }
    }
}

/// Fits the constants to measured points, and to the kernel tables in a folder if one is given.
pub fn refit(measurements: &[Measurement], kernel_tables: Option<&Path>, study: Study<'_>) -> Result<Refitted> {
    let mut library = Library::built_in().clone();
    let kernel_errors = kernel_tables.map(|folder| kernels::fit(folder, &mut library)).transpose()?.unwrap_or_default();
    let constants = Constants::built_in();
    let points = study.each(measurements, Point::new);
    let fitted: Vec<&Point<'_>> =
        points.iter().filter(|point| point.fitted && constants.covers(&point.scopes)).collect();
    // The point that each residual belongs to.
    let owners: Vec<(&Point<'_>, f64)> = fitted
        .iter()
        .flat_map(|&point| observed(&point.measurement.measured).into_iter().map(move |(_, sigma)| (point, sigma)))
        .collect();
    let weigh = |&(point, sigma): &(&Point<'_>, f64)| {
        let alike = fitted.iter().filter(|other| other.groups[0] == point.groups[0]).count() as f64;
        Weight { sigma: SIGMA * sigma, share: (POINTS_PER_DEPLOYMENT / alike).sqrt().min(1.0) }
    };
    let (weights, priors): (Vec<Weight>, _) = (owners.iter().map(weigh).collect(), constants.priors());

    let evaluate = |parameters: &[f64]| -> Vec<f64> {
        let library = constants.applied(&library, parameters);
        let of = |point: &&Point<'_>| {
            let scenario = point.source.as_ref().map_err(Clone::clone).and_then(|source| source.resolve_with(&library));
            residuals(&point.measurement.measured, &scenario.and_then(|scenario| predict(&scenario)))
        };
        fitted.par_iter().with_max_len(8).flat_map_iter(of).collect()
    };
    // A point depends on one scope of each constant, so one probe of the shared value gives every scope's column.
    let linearise = |at: &[f64], residuals: &[f64]| {
        study.context().progress().expect(constants.blocks().count() as u64);
        let columns = constants.blocks().flat_map(|(first, scopes)| {
            let mut moved = at.to_vec();
            moved[first] += PROBE;
            let shared: Vec<f64> =
                evaluate(&moved).iter().zip(residuals).map(|(after, before)| (after - before) / PROBE).collect();
            study.context().progress().advance();
            let of_scope = |scope: &String| {
                shared
                    .iter()
                    .zip(&owners)
                    .map(|(&slope, (point, _))| if point.scopes.contains(scope) { slope } else { 0.0 })
                    .collect()
            };
            let own: Vec<Vec<f64>> = scopes.iter().map(of_scope).collect();
            std::iter::once(shared).chain(own)
        });
        Linear { at: at.to_vec(), residuals: residuals.to_vec(), columns: columns.collect() }
    };
    let best = minimise(vec![0.0; priors.len()], (&weights, &priors), ROUNDS, evaluate, linearise);

    // A fold's constants move as the linearised problem's do when its points are taken out. They are then simulated in full.
    let whole = best.solve(&weights, &priors);
    let cross_validate = |fold_of: &(dyn Fn(&Point<'_>) -> u64 + Sync)| {
        let mut folds: Vec<u64> = points.iter().map(fold_of).collect();
        folds.sort_unstable();
        folds.dedup();
        let libraries = study.each(&folds, |&fold| {
            let without = |(weight, (point, _)): (&Weight, &(&Point<'_>, f64))| {
                if fold_of(point) == fold { Weight { share: 0.0, ..*weight } } else { *weight }
            };
            let solved = best.solve(&weights.iter().zip(&owners).map(without).collect::<Vec<_>>(), &priors);
            constants.applied(
                &library,
                &(0..priors.len()).map(|index| best.at[index] + solved[index] - whole[index]).collect::<Vec<_>>(),
            )
        });
        let library = |point: &Point<'_>| &libraries[folds.partition_point(|&fold| fold < fold_of(point))];
        Validation::new(study.each(&points, |point| {
            compare(point.measurement, &point.source, |source| source.resolve_with(library(point)))
        }))
    };
    let hash = |name: &str| name.bytes().fold(0, |hash, byte| combine(hash, byte.into()));
    let other_deployments = cross_validate(&|point| hash(&point.groups[0]) % DEPLOYMENT_FOLDS);
    let other_models = cross_validate(&|point| hash(&point.groups[1]));

    let library = constants.applied(&library, &best.at);
    let mut files = vec![(Record::PATH.to_owned(), format!("{:#}\n", serde_json::json!(record(&other_deployments))))];
    for (kind, name) in constants.profiles() {
        let header =
            "# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.";
        files.push((
            format!("{}/{name}.yaml", Kind::folder(kind)),
            format!("{header}\n{}", to_yaml(library.file(kind, name)?)),
        ));
    }
    let fitted = Validation::new(
        study.each(&points, |point| compare(point.measurement, &point.source, |source| source.resolve_with(&library))),
    );
    Ok(Refitted { format: 1, kernel_errors, fitted, other_deployments, other_models, files })
}

/// The errors that summaries quote.
fn record(validation: &Validation) -> Record {
    let [ttft, tpot, _] = Metric::LATENCIES;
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
        hardware: by["hardware"]
            .iter()
            .filter(|(_, errors)| enough(errors).is_some())
            .map(|(name, _)| name.clone())
            .collect(),
        classes: by["class"].iter().filter_map(class).collect(),
    }
}
