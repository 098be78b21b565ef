//! Measured points: a set-up as a scenario, and what was measured on it, in our own definitions of the metrics.

mod aiperf;
mod benchmark;
mod guidellm;
mod replay;
mod table;
mod vllm;

use std::path::{Path, PathBuf};

use super::measurement::Measurement;
use crate::context::Context;
use crate::error::{At, Result, ensure};
use crate::formats::metric::comparable;
use crate::formats::{Metric, Metrics};
use crate::input::table::Table;
use crate::scenario::Source;

fn enter(metrics: &mut Metrics, metric: Metric, value: Option<f64>) {
    metrics.extend(comparable([(metric, value)]));
}

/// Reads measurement tables, per-request logs and benchmark clients' result files, or folders of them.
///
/// All but tables need `setup` for what they do not record. A scenario whose trace holds measured latencies is its own.
pub(crate) fn read_measurements(
    paths: &[PathBuf],
    setup: Option<&Source>,
    context: &Context<'_>,
) -> Result<Vec<Measurement>> {
    let mut all = Vec::new();
    for path in paths {
        if path.is_dir() {
            let mut files: Vec<PathBuf> =
                path.read_dir().at(path.display())?.filter_map(|entry| Some(entry.ok()?.path())).collect();
            files.retain(|file| ["csv", "json", "jsonl"].contains(&extension(file).as_str()));
            files.sort();
            ensure!(!files.is_empty(), "{}: there are no .csv, .json or .jsonl files in it", path.display());
            all.extend(read_measurements(&files, setup, context)?);
        } else {
            let points = read_file(path, setup, context)?;
            ensure!(!points.is_empty(), "{}: there are no measured points in it", path.display());
            all.extend(points);
        }
    }
    Ok(all)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_file(path: &Path, setup: Option<&Source>, context: &Context<'_>) -> Result<Vec<Measurement>> {
    let needed = || match setup {
        Some(setup) => Ok(setup),
        None => Err("this file does not say what it ran on; give the model and the pools with `--scenario FILE`")
            .at(path.display()),
    };
    match extension(path).as_str() {
        "yaml" | "yml" => Ok(vec![replay::of_scenario(Source::open(path)?).at(path.display())?]),
        "json" | "jsonl" => {
            benchmark::read(path)?.into_iter().map(|run| run.on(needed()?, context).at(path.display())).collect()
        }
        _ => {
            let table = Table::open(path, &["hardware", "arrival_s", "metric"])?;
            if table.column(&["hardware"])?.is_some() {
                table::read(table, path).at(path.display())
            } else if table.column(&["metric"])?.is_some() {
                Ok(vec![aiperf::of_table(table, path).at(path.display())?.on(needed()?, context).at(path.display())?])
            } else {
                Ok(vec![replay::of_log(path, needed()?)?])
            }
        }
    }
}
