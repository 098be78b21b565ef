//! Request traces: CSV as Azure, Vidur and BurstGPT write it, and JSON lines as Mooncake and Bailian do.

mod blocks;
mod cache;
mod fields;
mod info;
mod json_lines;
mod object;
mod reader;
mod row;
mod scan;
mod table;
mod time;

pub(crate) use cache::TraceCache;
pub(super) use fields::INPUT;
pub use info::TraceInfo;
pub(crate) use row::{Row, Segment, TOKEN_LIMIT};
pub(crate) use scan::{Rows, Trace};
pub(super) use table::TableRows;
