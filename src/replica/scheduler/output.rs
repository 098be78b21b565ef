//! What schedulers decide for a step.

use crate::deployment::BatchShape;
use crate::metrics::Blocked;
use crate::units::Time;

/// Of one rank, or of all ranks together.
#[derive(Debug, Clone, Copy)]
pub(in crate::replica) struct SchedulerOutput {
    pub shape: BatchShape,
    /// To bring cached KV back to the device, before the step computes.
    pub reload_time: Time,
    pub blocked: Blocked,
    /// For this many decode steps the decision would be the same, unless a request comes or goes.
    pub max_steps: u64,
}

impl SchedulerOutput {
    pub(in crate::replica) fn empty(max_steps: u64) -> Self {
        Self { shape: BatchShape::default(), reload_time: Time::ZERO, blocked: Blocked::No, max_steps }
    }

    /// Ranks step together, so each waits for the slowest.
    #[inline]
    pub(in crate::replica) fn add_rank(&mut self, rank: &Self) {
        self.shape.add_rank(&rank.shape);
        self.reload_time = self.reload_time.max(rank.reload_time);
        self.blocked = self.blocked.max(rank.blocked);
        self.max_steps = self.max_steps.min(rank.max_steps);
    }
}
