//! What results say about a trace.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// What a trace file holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TraceInfo {
    /// The format that it was read as.
    pub format: String,
    /// Usable rows.
    pub rows: u64,
    /// Rows that were left out, by reason.
    pub rejected_rows: IndexMap<String, u64>,
    /// The line of the first of them.
    pub first_rejected_line: Option<u64>,
    /// From the first arrival to the last, if it has times.
    pub duration_s: Option<f64>,
    /// Mean prompt length.
    pub mean_input_tokens: f64,
    /// Mean output length.
    pub mean_output_tokens: f64,
    /// The most input and output in one row.
    pub longest: u32,
    /// It identifies shared prefixes.
    pub has_prefixes: bool,
    /// Columns or keys that are not read, but for those that only number the rows or follow from the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused_columns: Vec<String>,
    /// Tokens to one of the `hash_ids`, if the lengths show another size than the format's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred_block_size: Option<u32>,
    /// Rows with too many or too few `hash_ids` for their length, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_with_unfitting_ids: Option<u64>,
    /// Its times were taken as milliseconds, as its format has them, and that gives a suspiciously high rate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_in_seconds: bool,
    /// What its dates are rounded to, if that makes most rows arrive together with the one before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_resolution_s: Option<f64>,
}

impl TraceInfo {
    /// Its own mean rate.
    pub fn rate(&self) -> f64 {
        self.rows.saturating_sub(1).max(1) as f64 / self.duration_s.unwrap_or(0.0).max(1e-6)
    }
}
