//! What a caller can ask of a run beside its scenario.

use crate::metrics::Outcome;

/// How to simulate. The defaults are the fast ones, and no option changes a result.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Visit every step instead of jumping between events.
    pub stepping: bool,
    /// After every event, recount requests and KV blocks, and panic if they do not add up.
    pub audit: bool,
}

/// Hears of each request as it ends.
pub trait Observer {
    /// The run starts, or starts again because it was too short to leave out its ramp. It expects so many requests.
    fn begin(&mut self, _expected: u64) {}
    /// It is called once for each request, however many attempts that took.
    fn ended(&mut self, _outcome: &Outcome) {}
}

impl Observer for () {}
