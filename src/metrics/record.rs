//! What one pass over a scenario leaves behind: counts and sums, from which every result is computed.

use super::collector::Collector;
use super::histogram::Histogram;
use super::scheduler_stats::SchedulerStats;
use super::span::Span;
use super::timeline::Sample;
use crate::deployment::ResolvedScenario;
use crate::scenario::Measure;
use crate::units::{Bytes, Time};

/// A steady part is used if it holds this many requests, and this share of all.
const LEAST_MEASURED: u64 = 20;
const LEAST_MEASURED_SHARE: f64 = 0.3;

pub(crate) struct RunRecord {
    pub measure: Measure,
    /// The measured part. It has no end if the run ended first.
    pub span: Span,
    /// Just after the last event.
    pub ended: Time,
    pub load_shape: LoadShape,
    pub last_arrival: LastArrival,
    pub requests: Collector,
    /// Between tokens, in the measured part.
    pub gaps: Histogram,
    /// These two have one entry for each pool, in the scenario's order.
    pub pools: Vec<PoolRecord>,
    pub timeline: Vec<Vec<Sample>>,
    /// For each tenant, the outputs that `max_output_tokens` cut short.
    pub clipped_outputs: Vec<u64>,
}

impl RunRecord {
    /// The measured part, which ends with the last request at the latest.
    pub(super) fn measured(&self) -> Span {
        self.span.or_until(self.requests.last_end())
    }

    /// Whether enough requests are left between the ramp and the drain to stand for the run.
    pub(crate) fn has_steady_part(&self) -> bool {
        let (measured, offered) = (self.requests.measured(), self.requests.offered());
        measured >= LEAST_MEASURED && measured as f64 >= LEAST_MEASURED_SHARE * offered as f64
    }
}

/// How load was offered, which decides what counts as overload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoadShape {
    /// Every client waits for its answer before it sends again.
    Closed,
    /// An open loop at one rate, on a cluster that stays as it is.
    Constant,
    /// An open loop whose rate, or whose cluster, changes over time.
    Varying,
}

impl LoadShape {
    pub(crate) fn of(resolved: &ResolvedScenario) -> Self {
        match resolved.demand().clients {
            Some(_) => Self::Closed,
            None if resolved.plan().varies => Self::Varying,
            None => Self::Constant,
        }
    }
}

/// The state of the cluster when the last task started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LastArrival {
    pub at: Time,
    /// All tasks of the run.
    pub tasks: u64,
    /// Requests that replicas had not admitted yet.
    pub waiting: u32,
}

pub(crate) enum PoolRecord {
    Replicas(Box<ReplicaSetRecord>),
    Hosted(HostedRecord),
}

impl PoolRecord {
    pub(super) fn replicas(&self) -> Option<&ReplicaSetRecord> {
        match self {
            Self::Replicas(replicas) => Some(replicas),
            Self::Hosted(_) => None,
        }
    }

    pub(super) fn preemptions(&self) -> u64 {
        self.replicas().map_or(0, |replicas| replicas.stats.preemptions)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct ReplicaSetRecord {
    /// Its `activity` is of the measured part, and its counters are of the whole run.
    pub stats: SchedulerStats,
    /// Picoseconds paid for in the measured part, summed over the replicas.
    pub billed: u128,
    /// Sent or received over the replicas' KV links in the measured part.
    pub link_bytes: Bytes,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct HostedRecord {
    pub peak_in_flight: u32,
    /// Paid for the measured part.
    pub usd: f64,
}
