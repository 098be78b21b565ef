//! What tables and JSON lines share: the names of lengths, and the checks of one row.

use std::sync::Arc;

use super::row::{Segment, TOKEN_LIMIT};
use crate::input::table::normalise;

/// The names of prompt lengths, each with the format that a table with it has.
pub(in crate::formats) const INPUT: [(&str, &str); 9] = [
    ("input_tokens", "CSV"),
    ("ContextTokens", "Azure"),
    ("num_prefill_tokens", "Vidur"),
    ("Request tokens", BURST_GPT),
    ("prompt_tokens", "CSV"),
    ("input_length", "CSV"),
    ("input_len", "CSV"),
    ("prompt_len", "CSV"),
    ("tokens_prompt", "CSV"),
];
pub(super) const OUTPUT: [&str; 8] = [
    "output_tokens",
    "GeneratedTokens",
    "num_decode_tokens",
    "Response tokens",
    "completion_tokens",
    "output_length",
    "output_len",
    "tokens_completion",
];
pub(super) const BURST_GPT: &str = "BurstGPT";

/// Normalised names that only number the rows, or follow from the lengths.
const REDUNDANT: [&str; 8] = ["", "unnamed0", "index", "id", "requestid", "totaltokens", "numtotaltokens", "pdratio"];

pub(super) const NO_TIME: &str = "the time is missing, or is neither a number nor a date with a time";

/// Whether a field says nothing that a replay would lose.
pub(super) fn is_redundant(name: &str) -> bool {
    REDUNDANT.contains(&normalise(name).as_str())
}

#[derive(Debug, Clone)]
pub(in crate::formats) struct Parsed {
    /// In nanoseconds.
    pub at: Option<i64>,
    pub input: u32,
    pub output: u32,
    pub prefix: Option<Arc<[Segment]>>,
}

/// A row, or the reason to leave it out.
pub(super) type Verdict = Result<Parsed, &'static str>;

pub(super) fn checked(at: Option<i64>, input: Option<f64>, output: Option<f64>) -> Verdict {
    let tokens = |count: Option<f64>, none| match count {
        None => Err("a length is missing or not a number"),
        Some(count) if count <= 0.0 => Err(none),
        Some(count) if count > TOKEN_LIMIT.into() => Err("a length is above the limit of 20,000,000 tokens"),
        Some(count) if f64::from(count as u32) != count => Err("a length is not a whole number"),
        Some(count) => Ok(count as u32),
    };
    Ok(Parsed {
        at,
        input: tokens(input, "no input tokens")?,
        output: tokens(output, "no output tokens")?,
        prefix: None,
    })
}
