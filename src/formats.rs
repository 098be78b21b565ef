//! Other people's files, one module each, as plain typed data. Nothing here knows of scenarios.

mod doubt;
pub(crate) mod huggingface;
pub(crate) mod metric;
pub(crate) mod trace;

pub use doubt::Doubt;
pub use metric::{Latency, Metric, Metrics};
