//! Tables, JSON, CSV, charts and HTML. This layer computes no metric.
//!
//! Each command's result becomes a [`Report`], which is then printed, or saved as a folder of files.

mod accuracy;
mod capacity;
mod catalog;
mod caveats;
mod chart;
mod comparison;
mod contents;
mod diagnostics;
mod errors;
mod files;
mod html;
mod plan;
mod points;
mod requests;
mod run;
mod run_charts;
mod sweep;
mod sweep_charts;
mod table;
mod terminal;
mod text;
mod verdicts;
mod words;

pub use chart::Chart;
pub use contents::Report;
pub use requests::RequestLog;
use table::Table;
#[cfg(feature = "cli")]
pub(crate) use text::printable;
