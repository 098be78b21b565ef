//! The accuracy gate: errors against `../shared/measurements`, and the limits that they have to stay within.

mod calibrated;
mod published;
mod row;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokencast::study::read_measurements;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The JSON of `refit`, whose cross-validated errors are then printed too
    refit: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments, repository: &Path) -> Result<ExitCode> {
    let data = repository.join("../shared/measurements");
    let points = read_measurements(&[data.join("serving.csv")], None)?;
    let verdicts = [
        published::check(&points, &data.join("peer-predictions.csv"), arguments.refit.as_deref())?,
        calibrated::check_sweeps(&points)?,
        calibrated::check_runs(&read_measurements(&files_in(&repository.join("xtask/runs"))?, None)?)?,
    ];
    if verdicts.contains(&false) {
        println!("Accuracy has regressed.");
        return Ok(ExitCode::FAILURE);
    }
    println!("Accuracy holds.");
    Ok(ExitCode::SUCCESS)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().with_context(|| folder.display().to_string())? {
        files.push(entry?.path());
    }
    files.sort();
    Ok(files)
}
