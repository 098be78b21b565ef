//! Tells the kinds of file with measured results apart.

use std::path::Path;

use super::benchmark::{self, BenchmarkRun, aiperf};
use super::measurement_table::{self, MeasuredRow};
use super::request_log;
use crate::error::{At, Result};
use crate::input::table::Table;

/// The extensions that are read from a folder.
pub(crate) const EXTENSIONS: [&str; 4] = ["csv", "tsv", "json", "jsonl"];

pub(crate) enum Results {
    /// Each row says what it ran on.
    Table(Vec<MeasuredRow>),
    /// A benchmark client's runs, which say only what they sent.
    Runs(Vec<BenchmarkRun>),
    /// A log may be long, so it is left for [`request_log::read`] to stream.
    RequestLog,
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Any file that is not named as JSON is taken for a table, whose columns tell its kind.
pub(crate) fn read(path: &Path) -> Result<Results> {
    if matches!(extension(path).as_str(), "json" | "jsonl") {
        return benchmark::read(path).map(Results::Runs);
    }
    let telltales = [measurement_table::telltales(), vec![request_log::TELLTALE, aiperf::TELLTALE]].concat();
    let table = Table::open(path, &telltales)?;
    if measurement_table::is_one(&table).at(path.display())? {
        Ok(Results::Table(measurement_table::read(table).at(path.display())?))
    } else if let Some(titles) = table.column(&[aiperf::TELLTALE])? {
        Ok(Results::Runs(vec![aiperf::read_table(table, titles).at(path.display())?]))
    } else {
        Ok(Results::RequestLog)
    }
}
