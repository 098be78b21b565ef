//! One call to a model.

use std::sync::Arc;

use crate::units::Time;

/// A stretch of tokens that other requests may have too. Equal keys mean equal text, from the prompt's start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Segment {
    pub key: u64,
    /// Tokens from the start of the prompt to the end of this stretch.
    pub end: u32,
}

#[derive(Debug, Clone)]
pub(crate) struct Request {
    /// Keys the request's own random draws. It depends on the seed and the workload, never on the cluster.
    pub key: u64,
    pub input: u32,
    /// All generated tokens, reasoning included. Schedulers and routers never read it.
    pub output: u32,
    pub reasoning: u32,
    /// The limit that the request states.
    pub max_output: u32,
    pub prefix: Option<Arc<[Segment]>>,
    pub retrieval: Time,
}
