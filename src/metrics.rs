//! Histograms and counters in, a summary out. Each metric is defined here, once.

mod collector;
mod group;
mod histogram;
mod outcome;
mod pool;
mod summary;
mod tally;
mod timeline;
pub(crate) mod trust;

pub(crate) use collector::{Collector, Groups, Window};
pub use group::{Group, Requests, SloMiss, SloSummary, Throughput, Tokens};
pub use histogram::{Distribution, Histogram};
pub use outcome::{Ending, Outcome, Phase, Refusal};
pub(crate) use pool::{Activity, Blocked, SchedulerStats};
pub use pool::{PhaseSummary, PoolSummary, StepCause};
pub use summary::*;
pub use timeline::Sample;
pub(crate) use timeline::Timeline;

pub use crate::formats::trace::TraceInfo;
