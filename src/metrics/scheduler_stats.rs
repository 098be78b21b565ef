//! The sums and counters that replicas keep as they step.

use enum_map::{Enum, EnumMap};

use crate::deployment::{BatchShape, LinearStepTime};

/// Why the request at the head of a queue was not admitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Enum)]
pub(crate) enum Blocked {
    No,
    BatchLimit,
    KvRoom,
}

/// Sums over steps. Those of decode steps are integers, so that they do not depend on where spans end.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct StepSums {
    pub steps: u64,
    /// In picoseconds.
    pub time: u128,
    pub speculating: u64,
    pub decodes: u64,
    pub all_decodes: u64,
    /// Both are in [`LinearStepTime::SUBTOKENS`] to a token.
    pub context: u128,
    pub capped_context: u128,
    pub prefill: u64,
    pub all_prefill: u64,
    pub prompts: u64,
    pub pairs: f64,
    pub capped_pairs: f64,
}

impl StepSums {
    pub(super) fn mean_step(&self) -> BatchShape {
        let steps = self.steps as f64;
        let whole = |sum: u64| (sum as f64 / steps).round() as u32;
        let tokens = |sum: u128| sum as f64 / LinearStepTime::SUBTOKENS as f64 / steps;
        BatchShape {
            decodes: whole(self.decodes),
            all_decodes: whole(self.all_decodes).max(whole(self.decodes)),
            speculating: self.speculating * 2 > self.steps,
            context: tokens(self.context),
            capped_context: tokens(self.capped_context),
            prefill: whole(self.prefill),
            all_prefill: whole(self.all_prefill),
            prompts: whole(self.prompts),
            pairs: self.pairs / steps,
            capped_pairs: self.capped_pairs / steps,
        }
    }
}

/// Sums over one period of a run, such as its measured part.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Activity {
    pub decode_only: StepSums,
    pub with_prefill: StepSums,
    /// Picoseconds of steps, by what held up the queue during them.
    pub blocked: EnumMap<Blocked, u128>,
}

/// What the schedulers of one pool's replicas count together.
#[derive(Debug, Clone, Default)]
pub(crate) struct SchedulerStats {
    pub activity: Activity,
    pub peak_running: u32,
    pub preemptions: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub reloaded_tokens: u64,
    pub speculated_tokens: u64,
    pub speculated_steps: u64,
}
