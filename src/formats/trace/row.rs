//! One request of a trace.

use std::sync::Arc;

use crate::units::Time;

/// The most tokens in a prompt or an answer.
pub(crate) const TOKEN_LIMIT: u32 = 20_000_000;

/// A run of tokens that other requests may have too. Equal keys mean equal text, from the prompt's start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Segment {
    pub key: u64,
    /// Tokens from the start of the prompt to the end of this run.
    pub end: u32,
}

#[derive(Debug, Clone)]
pub(crate) struct Row {
    /// Since the first arrival.
    pub at: Time,
    pub input: u32,
    pub output: u32,
    pub prefix: Option<Arc<[Segment]>>,
}
