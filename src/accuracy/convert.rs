//! The one converter from files of results to measured points: what a file says becomes a scenario.

mod benchmark;
mod names;
mod release;
mod replay;
mod server;
mod table;
mod values;

use std::path::{Path, PathBuf};

use super::measurement::Measurement;
use crate::error::{At, Error, Result, ensure};
use crate::formats::Doubt;
use crate::formats::results::{self, Results, extension};
use crate::scenario::Source;

pub(crate) fn read_measurements(paths: &[PathBuf], setup: Option<&Source>) -> Result<Vec<Measurement>> {
    let mut all = Vec::new();
    for path in paths {
        if path.is_dir() {
            all.extend(read_measurements(&files_in(path)?, setup)?);
        } else {
            let points = read_file(path, setup)?;
            ensure!(!points.is_empty(), "{}: there are no measured points in it", path.display());
            all.extend(points);
        }
    }
    Ok(all)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files: Vec<PathBuf> = folder.read_dir().at(folder.display())?.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| results::EXTENSIONS.contains(&extension(file).as_str()));
    files.sort();
    ensure!(!files.is_empty(), "{}: there are no .csv, .tsv, .json or .jsonl files in it", folder.display());
    Ok(files)
}

fn read_file(path: &Path, setup: Option<&Source>) -> Result<Vec<Measurement>> {
    if matches!(extension(path).as_str(), "yaml" | "yml") {
        return Ok(vec![replay::of_scenario(Source::open(path)?).at(path.display())?]);
    }
    let setup = setup.ok_or_else(|| {
        Error::invalid("this file does not say what it ran on; give the model and the pools with `--scenario FILE`")
            .at(path.display())
    });
    match results::read(path)? {
        Results::Table(mut rows) => {
            if setup.is_ok() {
                rows.iter_mut().for_each(|row| row.doubts.push(Doubt::ScenarioNotUsed));
            }
            table::points(rows, path.parent().unwrap_or(Path::new(""))).at(path.display())
        }
        Results::RequestLog => Ok(vec![replay::of_log(path, setup?)?]),
        Results::Runs(runs) => {
            let mut points = Vec::new();
            for (run, number) in runs.iter().zip(1..) {
                let id =
                    if runs.len() > 1 { format!("{}#{number}", path.display()) } else { path.display().to_string() };
                points.push(benchmark::point(id, run, setup.clone()?).at(path.display())?);
            }
            match points.first().map(|point| &point.source) {
                Some(Err(reason)) if points.iter().all(|point| point.source.is_err()) => {
                    Err(reason.clone().at(path.display()))
                }
                _ => Ok(points),
            }
        }
    }
}
