//! What a reader had to assume about a result file, or found wrong with it.

/// A reason to doubt one measured point.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Doubt {
    /// So many requests failed or were cancelled, and the load that they caused is not known.
    FailedRequests { count: f64 },
    /// Of the responses that the file counts as `completed`, some are `empty`. They are left out of the figures.
    EmptyResponses { empty: usize, completed: usize },
    /// Only the mean lengths of a data set are saved, so a lognormal spread is assumed.
    LengthSpreadAssumed,
    /// The load is not recorded, so a closed loop of the peak concurrency is assumed.
    ClosedLoopAssumed,
    /// The load is not recorded, so the scenario's is used.
    LoadFromScenario,
}
