//! Refits the shipped constants: operator curves to single kernels, then a few physical constants to serving points.

mod amount;
mod constants;
mod curves;
mod kernel_tables;
mod point;
mod record;
mod serving;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use tokencast::internals::{self, Predictor, Record};
use tokencast::profile::Library;
use tokencast::report::Report;
use tokencast::study::{Latency, Measurement, Validation, read_measurements};
use tokencast::units::percent;

use self::constants::Constants;
use self::point::Point;
use self::serving::ServingFit;
use crate::progress::Bar;

const DEPLOYMENT_FOLDS: u64 = 10;
const HEADER: &str =
    "# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Measurement tables, and scenarios whose trace has measured latencies
    #[arg(required = true)]
    measurements: Vec<PathBuf>,
    /// Also refit the operator curves, to the kernel tables in this folder
    #[arg(long, value_name = "DIR")]
    kernels: Option<PathBuf>,
    /// The checkout whose profiles are rewritten [default: this one]
    #[arg(long, value_name = "DIR")]
    repository: Option<PathBuf>,
    /// Write a report of the errors with each deployment left out into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print every point as JSON, and nothing else
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Refitted {
    /// The version of this document's format.
    format: u32,
    /// Median absolute error of the operator curves, by architecture and kernel table.
    kernel_errors: IndexMap<String, f64>,
    /// With every point in the fit.
    fitted: Validation,
    /// Each point predicted by a fit without its deployment: its model on its hardware under its engine.
    other_deployments: Validation,
    /// Each point predicted by a fit without its model.
    other_models: Validation,
    #[serde(skip)]
    library: Library,
}

pub(crate) fn run(arguments: &Arguments, repository: &Path) -> Result<()> {
    let repository = arguments.repository.as_deref().unwrap_or(repository);
    ensure!(
        repository.join("hardware-profiles").is_dir(),
        "{}: this is not a checkout of tokencast",
        repository.display()
    );
    let constants = Constants::built_in();
    let refitted = refit(&read_measurements(&arguments.measurements, None)?, arguments.kernels.as_deref(), &constants)?;

    let record = serde_json::to_string_pretty(&record::of(&refitted.other_deployments))?;
    write(&repository.join(Record::PATH), &format!("{record}\n"))?;
    for (kind, name) in constants.profiles() {
        let profile = serde_yaml::to_string(&internals::profile(&refitted.library, kind, name)?)?;
        write(&repository.join(kind.folder()).join(format!("{name}.yaml")), &format!("{HEADER}\n{profile}"))?;
    }
    if arguments.json {
        println!("{}", serde_json::to_string_pretty(&refitted)?);
    } else {
        print_errors(&refitted);
    }
    if let Some(folder) = &arguments.out {
        std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        for (name, text) in Report::of_validation(&refitted.other_deployments).files("cargo xtask refit") {
            write(&folder.join(name), &text)?;
        }
    }
    Ok(())
}

fn refit(measurements: &[Measurement], kernel_tables: Option<&Path>, constants: &Constants) -> Result<Refitted> {
    let mut library = Library::built_in().clone();
    let kernel_errors = match kernel_tables {
        Some(folder) => curves::fit(kernel_tables::read(folder)?, &mut library)?,
        None => IndexMap::new(),
    };
    let bar = Bar::new();
    let predictor = Predictor::new(&bar);
    let points = predictor.each(measurements, |measurement| Point::new(measurement, &predictor));
    let fit = ServingFit::new(&points, constants, &library, &predictor)?;
    let other_deployments = fit.cross_validate(|point| internals::stable_hash(&point.deployment) % DEPLOYMENT_FOLDS);
    let other_models = fit.cross_validate(|point| internals::stable_hash(&point.model));
    let library = fit.library();
    let fitted = internals::validation(predictor.each(&points, |point| point.compare(&library, &predictor)));
    Ok(Refitted { format: 1, kernel_errors, fitted, other_deployments, other_models, library })
}

fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| path.display().to_string())
}

fn print_errors(refitted: &Refitted) {
    for (name, error) in &refitted.kernel_errors {
        println!("Median error of the curves, {name}: {}", percent(*error));
    }
    let fits = [
        ("fitted", &refitted.fitted),
        ("deployment left out", &refitted.other_deployments),
        ("model left out", &refitted.other_models),
    ];
    for (name, validation) in fits {
        let error = |latency: Latency| validation.summary.all.typical(&latency.averages()).map_or("-".into(), percent);
        println!("Median error, {name}: TPOT {}, TTFT {}", error(Latency::Tpot), error(Latency::Ttft));
    }
    print!(
        "\nWith each point's deployment left out of the fit:\n{}",
        Report::of_validation(&refitted.other_deployments)
    );
}
