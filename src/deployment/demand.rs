//! What the traffic asks of a pool.

/// The shape of requests, for choosing a pool's layout and the length of a run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Demand {
    /// Mean prompt length, with a session's history.
    pub input_tokens: f64,
    /// Mean output length, reasoning included.
    pub output_tokens: f64,
    /// Input and output of a long request.
    pub longest: f64,
    /// Clients of closed loops, if all workloads are closed loops.
    pub clients: Option<u32>,
    /// Some requests start with the same text, so a prefix cache can hit.
    pub shares_prefixes: bool,
}
