//! A measured point: a set-up as a scenario, and what was measured on it.

use crate::error::Result;
use crate::formats::benchmark::{ArrivalPattern, TimeLimit};
use crate::formats::{Doubt, Metrics};
use crate::scenario::{Arrivals, Source, Stage, Workload};
use crate::units::Rate;

/// One deployment under one load, and the figures that were measured on it.
#[derive(Debug, Clone)]
pub struct Measurement {
    /// What reports call it: a row's `id`, or the path of a result file.
    pub id: String,
    /// Its set-up and load, or why they cannot be simulated. It never depends on the measured latencies.
    pub source: Result<Source>,
    /// The set-up is a scenario of the user's, so a flag that it leaves out had the engine's default.
    pub flags_known: bool,
    /// In our own definitions of the metrics, whatever the file's were.
    pub measured: Metrics,
    /// What was assumed in reading it, or is wrong with its data.
    pub warnings: Vec<Doubt>,
    /// The rate that the client aimed for, if the concurrency of `source` was only its cap.
    pub(super) rate_under_cap: Option<OpenLoop>,
    pub(super) time_limit: Option<TimeLimit>,
}

impl Measurement {
    /// A point on a set-up of the user's.
    pub(super) fn new(id: String, source: Result<Source>, measured: Metrics) -> Self {
        Self { id, source, flags_known: true, measured, warnings: Vec::new(), rate_under_cap: None, time_limit: None }
    }
}

/// Requests that are sent however slow the answers are.
#[derive(Debug, Clone)]
pub(super) struct OpenLoop {
    /// The highest, if there is a schedule.
    pub rate: Rate,
    pub pattern: Option<ArrivalPattern>,
    pub schedule: Vec<Stage>,
}

impl OpenLoop {
    pub(super) fn steady(per_second: f64, pattern: Option<ArrivalPattern>) -> Self {
        Self { rate: Rate(per_second), pattern, schedule: Vec::new() }
    }

    /// Makes it a workload's load.
    pub(super) fn apply(&self, workload: &mut Workload) {
        (workload.concurrency, workload.rate, workload.daily) = (None, Some(self.rate), None);
        workload.schedule.clone_from(&self.schedule);
        workload.arrivals = self.pattern.map(|pattern| match pattern {
            ArrivalPattern::Even => Arrivals::Even,
            ArrivalPattern::Gamma { burstiness } => Arrivals::Gamma { burstiness },
        });
    }
}
