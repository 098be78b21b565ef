//! Other people's files, one module each, as plain typed data. Nothing here knows of scenarios.

pub(crate) mod benchmark;
mod column;
mod doubt;
pub(crate) mod huggingface;
pub(crate) mod measurement_table;
pub(crate) mod metric;
pub(crate) mod request_log;
pub(crate) mod results;
pub(crate) mod timing;
pub(crate) mod trace;

pub use doubt::Doubt;
pub use metric::{Latency, Metric, Metrics};
