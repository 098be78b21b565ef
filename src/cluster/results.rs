//! Gathers a finished run's counters into its record.

use super::Simulation;
use super::fleet::Backend;
use crate::metrics::{HostedRecord, LoadShape, PoolRecord, RunRecord};

impl Simulation<'_, '_> {
    pub(super) fn into_record(mut self) -> RunRecord {
        let record = |(index, fleet): (usize, &super::Fleet<'_>)| match &fleet.backend {
            Backend::Api(api) => {
                PoolRecord::Hosted(HostedRecord { peak_in_flight: api.stats.peak_running, usd: api.usd })
            }
            Backend::Engines(engines) => {
                let mut record = self.census.measured.get(index).cloned().unwrap_or_default();
                record.stats =
                    crate::metrics::SchedulerStats { activity: record.stats.activity, ..engines.shared.stats };
                PoolRecord::Replicas(Box::new(record))
            }
        };
        let (pools, ended) = (self.fleets.iter().enumerate().map(record).collect(), self.now);
        if self.options.audit {
            self.audit_end();
        }
        RunRecord {
            measure: self.census.measure(),
            span: self.census.span,
            ended,
            load_shape: LoadShape::of(self.resolved),
            last_arrival: self.census.last_arrival,
            requests: self.collector,
            gaps: self.census.gaps,
            pools,
            timeline: self.timeline.into_samples(),
            clipped_outputs: self.tenants.iter().map(|tenant| tenant.traffic.clipped_outputs()).collect(),
        }
    }
}
