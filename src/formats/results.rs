//! Tells the kinds of file with measured results apart.

use std::path::Path;

use indexmap::IndexSet;

use super::benchmark::{self, BenchmarkRun, aiperf};
use super::measurement_table::{self, MeasuredRow};
use super::trace;
use crate::error::{At, Result};
use crate::input::table::Table;

/// The extensions that are read from a folder.
pub(crate) const EXTENSIONS: [&str; 4] = ["csv", "tsv", "json", "jsonl"];

pub(crate) enum Results {
    /// Each row says what it ran on.
    Table(Vec<MeasuredRow>),
    /// A benchmark client's runs, which say only what they sent.
    Runs(Vec<BenchmarkRun>),
    /// A log may be long, so it is left for [`super::request_log::read`] to stream.
    RequestLog,
}

/// In lower case, and empty if there is none. That of `a.json.gz` is `json`.
pub(crate) fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

/// Any file that is not named as JSON is taken for a table, whose columns tell its kind.
pub(crate) fn read(path: &Path) -> Result<Results> {
    if matches!(extension(path).as_str(), "json" | "jsonl") {
        return benchmark::read(path).map(Results::Runs);
    }
    let mut telltales = IndexSet::<&str>::from_iter(measurement_table::telltales());
    telltales.extend(trace::INPUT.map(|(name, _)| name));
    telltales.insert(aiperf::TELLTALE);
    let table = Table::open(path, &Vec::from_iter(telltales))?;
    if measurement_table::is_one(&table).at(path.display())? {
        Ok(Results::Table(measurement_table::read(table).at(path.display())?))
    } else if let Some(titles) = table.column(&[aiperf::TELLTALE])? {
        Ok(Results::Runs(vec![aiperf::read_table(table, titles).at(path.display())?]))
    } else {
        Ok(Results::RequestLog)
    }
}
