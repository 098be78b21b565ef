//! What one row says. The range of its numbers is not checked here.

use crate::formats::benchmark::{ArrivalPattern, Prefixes};
use crate::formats::doubt::Doubt;
use crate::formats::metric::Metrics;

/// Words that name a choice, such as a storage type, are in lower case.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MeasuredRow {
    /// Its `id`, or else `row N`.
    pub id: String,
    pub line: u64,
    pub measured: Metrics,
    /// A name, or a path relative to the table. So are `hardware` and `engine`.
    pub model: Option<String>,
    pub hardware: Option<String>,
    pub weight_dtype: Option<String>,
    pub kv_dtype: Option<String>,
    pub engine: Option<String>,
    pub engine_version: Option<String>,
    pub speculation: Option<RowSpeculation>,
    /// The columns that start with `prefill_`, if the row is disaggregated.
    pub prefill_pool: Option<RowPool>,
    /// The only pool, or the decode pool.
    pub pool: RowPool,
    pub workload: RowWorkload,
    pub doubts: Vec<Doubt>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RowSpeculation {
    pub method: String,
    pub draft_tokens: Option<f64>,
    pub accepted_length: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct RowPool {
    pub dp_attention: bool,
    pub replicas: Option<f64>,
    pub tp: Option<f64>,
    pub pp: Option<f64>,
    pub ep: Option<f64>,
    pub max_batch_size: Option<f64>,
    pub max_batch_tokens: Option<f64>,
    pub max_context: Option<f64>,
    pub memory_utilization: Option<f64>,
}

impl RowPool {
    pub(super) fn devices(&self) -> f64 {
        [self.replicas, self.tp, self.pp].into_iter().flatten().product()
    }
}

/// Rates are in requests per second.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RowLoad {
    Concurrency(f64),
    Rate(f64),
    CappedRate { rate: f64, cap: f64 },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RowLengths {
    /// Uniform from a share of the longest up to it.
    UpTo { longest: f64, shortest_share: f64 },
    /// `cv` is the standard deviation over the mean.
    Spread { mean: f64, cv: f64 },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct RowWorkload {
    pub load: RowLoad,
    /// Absent for Poisson arrivals.
    pub arrivals: Option<ArrivalPattern>,
    pub requests: Option<f64>,
    pub input_tokens: RowLengths,
    pub output_tokens: RowLengths,
    pub prefixes: Option<Prefixes>,
}
