//! One rank's scheduler: its waiting queue, admission, token budget and reserves, and whom it preempts.

mod output;
mod policy;
mod prefill_batch;
mod queue;
mod rank_scheduler;
mod reserve;
#[cfg(test)]
mod tests;

pub(super) use self::output::SchedulerOutput;
pub(super) use self::policy::Policy;
pub(super) use self::rank_scheduler::{Scheduler, Step};
pub(super) use self::reserve::ReserveConfig;
