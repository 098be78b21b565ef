//! A run's record in, a summary out. Each metric is defined here, once.
//!
//! Read `record.rs` for what a run leaves behind, `summarise.rs` for what is made of it, and `stability.rs` for the
//! verdict on overload.

mod collector;
mod group;
mod histogram;
mod outcome;
mod pool;
mod record;
mod scheduler_stats;
mod span;
mod stability;
mod summarise;
mod summary;
mod tally;
mod timeline;
mod transfer;
pub(crate) mod trust;
mod warning;

pub(crate) use collector::{Collector, Groups};
pub use group::{Curves, Group, PromptClass, Requests, SloMiss, SloSummary, Throughput, Tokens};
pub use histogram::{Distribution, Histogram};
pub use outcome::{Ending, Outcome, Phase, Refusal};
pub use pool::{PhaseSummary, PoolSummary, StepCause};
pub(crate) use record::{HostedRecord, LastArrival, LoadShape, PoolRecord, ReplicaSetRecord, RunRecord};
pub(crate) use scheduler_stats::{Activity, Blocked, SchedulerStats};
pub(crate) use span::Span;
pub use stability::Stability;
pub(crate) use summarise::summarise;
pub use summary::{CacheSummary, Costs, Interval, LongRuns, Measured, Noise, Summary, Trust, WindowSummary};
pub use timeline::Sample;
pub(crate) use timeline::Timeline;
pub use transfer::{LinkKind, TransferSummary};
pub use warning::{TailPercentile, Warning};

pub use crate::deployment::Assumption;
pub use crate::formats::trace::TraceInfo;
