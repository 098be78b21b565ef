//! Measured points: a set-up as a scenario, and what was measured on it, in our own definitions of the metrics.

mod aiperf;
mod benchmark;
mod guidellm;
mod replay;
mod table;
mod vllm;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{At, Result, ensure};
use crate::input::table::Table;
use crate::metrics::{Distribution, Summary};
use crate::scenario::Source;

/// A measured figure, named as the columns of a measurement table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Metric {
    TtftMeanMs,
    TtftP50Ms,
    TtftP99Ms,
    TpotMeanMs,
    TpotP50Ms,
    TpotP99Ms,
    E2eMeanMs,
    E2eP50Ms,
    E2eP90Ms,
    E2eP99Ms,
    OutputTokensPerS,
}

impl Metric {
    /// Every metric, with its column.
    pub const ALL: [(Self, &str); 11] = [
        (Self::TtftMeanMs, "ttft_mean_ms"),
        (Self::TtftP50Ms, "ttft_p50_ms"),
        (Self::TtftP99Ms, "ttft_p99_ms"),
        (Self::TpotMeanMs, "tpot_mean_ms"),
        (Self::TpotP50Ms, "tpot_p50_ms"),
        (Self::TpotP99Ms, "tpot_p99_ms"),
        (Self::E2eMeanMs, "e2e_mean_ms"),
        (Self::E2eP50Ms, "e2e_p50_ms"),
        (Self::E2eP90Ms, "e2e_p90_ms"),
        (Self::E2eP99Ms, "e2e_p99_ms"),
        (Self::OutputTokensPerS, "output_tokens_per_s"),
    ];
    /// The mean, median and p99 of TTFT, of TPOT and of end-to-end latency.
    pub const LATENCIES: [[Self; 3]; 3] = [
        [Self::TtftMeanMs, Self::TtftP50Ms, Self::TtftP99Ms],
        [Self::TpotMeanMs, Self::TpotP50Ms, Self::TpotP99Ms],
        [Self::E2eMeanMs, Self::E2eP50Ms, Self::E2eP99Ms],
    ];

    /// Its column.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// Figures by metric.
pub type Metrics = BTreeMap<Metric, f64>;

/// Enters a figure, if it is one that an error can be taken against.
fn enter(metrics: &mut Metrics, metric: Metric, value: Option<f64>) {
    metrics.extend(value.filter(|value| *value > 0.0 && value.is_finite()).map(|value| (metric, value)));
}

/// The metrics of three latency distributions: TTFT, TPOT and end-to-end.
fn of_distributions(distributions: [Option<Distribution>; 3]) -> Metrics {
    let mut metrics = Metrics::new();
    for (names, distribution) in Metric::LATENCIES.into_iter().zip(distributions) {
        metrics.extend(distribution.into_iter().flat_map(|of| names.into_iter().zip([of.mean, of.p50, of.p99])));
    }
    metrics.extend(distributions[2].map(|e2e| (Metric::E2eP90Ms, e2e.p90)));
    metrics
}

pub(super) fn of_summary(summary: &Summary) -> Metrics {
    let all = &summary.overall;
    let mut metrics = of_distributions([all.ttft_ms, all.tpot_ms, all.e2e_ms]);
    metrics.insert(Metric::OutputTokensPerS, all.throughput.output_tokens_per_s);
    metrics
}

/// One measured point.
#[derive(Debug, Clone)]
pub struct Measurement {
    /// Its name.
    pub id: String,
    /// Its set-up and load, or why they cannot be simulated. It never depends on the measured figures.
    pub source: Result<Source>,
    /// The set-up is a scenario of the user's, so a flag that it leaves out had the engine's default.
    pub flags_known: bool,
    /// What was measured.
    pub measured: Metrics,
    /// Doubts about the data.
    pub warnings: Vec<String>,
}

/// Reads measurement tables, per-request logs and benchmark clients' result files, or folders of them.
///
/// All but tables need `setup` for what they do not record. A scenario whose trace holds measured latencies is its own.
pub fn read_measurements(paths: &[PathBuf], setup: Option<&Source>) -> Result<Vec<Measurement>> {
    let mut all = Vec::new();
    for path in paths {
        if path.is_dir() {
            let mut files: Vec<PathBuf> =
                path.read_dir().at(path.display())?.filter_map(|entry| Some(entry.ok()?.path())).collect();
            files.retain(|file| ["csv", "json", "jsonl"].contains(&extension(file).as_str()));
            files.sort();
            ensure!(!files.is_empty(), "{}: there are no .csv, .json or .jsonl files in it", path.display());
            all.extend(read_measurements(&files, setup)?);
        } else {
            let points = read_file(path, setup)?;
            ensure!(!points.is_empty(), "{}: there are no measured points in it", path.display());
            all.extend(points);
        }
    }
    Ok(all)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_file(path: &Path, setup: Option<&Source>) -> Result<Vec<Measurement>> {
    let needed = || match setup {
        Some(setup) => Ok(setup),
        None => Err("this file does not say what it ran on; give the model and the pools with `--scenario FILE`")
            .at(path.display()),
    };
    match extension(path).as_str() {
        "yaml" | "yml" => Ok(vec![replay::of_scenario(Source::open(path)?).at(path.display())?]),
        "json" | "jsonl" => {
            benchmark::read(path)?.into_iter().map(|run| run.on(needed()?).at(path.display())).collect()
        }
        _ => {
            let table = Table::open(path, &["hardware", "arrival_s", "metric"])?;
            if table.column(&["hardware"])?.is_some() {
                table::read(table, path).at(path.display())
            } else if table.column(&["metric"])?.is_some() {
                Ok(vec![aiperf::of_table(table, path).at(path.display())?.on(needed()?).at(path.display())?])
            } else {
                Ok(vec![replay::of_log(path, needed()?)?])
            }
        }
    }
}
