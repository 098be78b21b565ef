//! What a search finds: its finalists, and why it left the other designs out.

use indexmap::IndexMap;
use serde_with::SerializeDisplay;

use super::bounds::Unreachable;
use super::design::Design;
use crate::error::Error;
use crate::study::load::TotalLoad;
use crate::study::verdict::Breach;

#[derive(Default)]
pub(super) struct Found {
    /// Best first.
    pub finalists: Vec<Finalist>,
    pub ruled_out: IndexMap<String, Rejection>,
    pub device_range: Option<(u32, Option<u32>)>,
}

pub(super) struct Finalist {
    /// Without its spares.
    pub design: Design,
    pub confirmed_on_seeds: u32,
    pub max_load: Option<TotalLoad>,
}

/// Why one run of a design does not count as holding.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Failure {
    /// It ran, and did not carry its load.
    Breach(Breach),
    /// It could not run to its end.
    Error(Error),
}

/// Why a design is not a candidate.
#[derive(Debug, Clone, PartialEq, SerializeDisplay)]
#[non_exhaustive]
pub enum Rejection {
    /// One request alone already misses the SLO.
    Unreachable(Unreachable),
    /// It does not fit its hardware, or its runs cannot finish.
    CannotRun(Error),
    /// Its fewest useful replicas already pass the budget.
    OverBudget,
    /// It fails with this many replicas, the most that were allowed.
    FailsAtMost(u32, Failure),
    /// It fails although its replicas stand idle, so more would not help.
    FailsWithIdleReplicas(Failure),
    /// It fails however low the load is.
    FailsAtAnyLoad(Breach),
    /// Its search was stopped once it could no longer be near the best.
    TooExpensive,
    /// It held during the search, and not on every fresh seed.
    NotConfirmed,
}

/// Why a plan has no answer.
#[derive(Debug, Clone, PartialEq, SerializeDisplay)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum NoDesign {
    /// Every design was ruled out. The `nearest` miss is named with its `reason`.
    MissesSlo { nearest: String, reason: Rejection },
    /// The budget does not buy one replica of any design.
    OverBudget,
}

/// Something in the scenario that a plan treats in its own way.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay)]
#[non_exhaustive]
pub enum Premise {
    /// Only this pool is planned, and the others stay as they are.
    OnlyPool(String),
    /// The pool's autoscaling is left out.
    FixedFleet,
    /// A stated `kv_tokens` is left out, since it belongs to one layout.
    ComputedKvPool,
}
