//! Request traces: CSV as Azure, Vidur and BurstGPT write it, and JSON lines as Mooncake and Bailian do.

mod cache;
mod reader;
mod row;
mod scan;

pub(crate) use cache::TraceCache;
pub(crate) use row::{Row, Segment, TOKEN_LIMIT};
pub use scan::TraceInfo;
pub(crate) use scan::{Rows, Trace};
