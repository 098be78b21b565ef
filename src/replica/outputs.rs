//! What a replica tells the cluster.

use super::attempt::AttemptId;
use crate::metrics::{Histogram, Refusal};
use crate::units::Time;

/// Where replicas leave what happened, for the cluster to take.
pub(crate) struct EngineOutputs {
    pub events: Vec<(AttemptId, EngineEvent)>,
    /// Gaps between tokens, while they are measured.
    pub gaps: Option<Histogram>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum EngineEvent {
    /// A prefill worker has started on the prompt, or a decode worker has memory for it. `cached` tokens were there.
    Admitted {
        cached: u32,
    },
    /// A prefill worker is done. It holds the KV until the request is cancelled.
    Prefilled(Timing),
    FirstToken,
    Finished(Timing),
    Dropped(Refusal),
}

/// A request's times on one replica. Each instant is [`Time::NEVER`] until it has come.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub arrived: Time,
    pub admitted: Time,
    pub first_token: Time,
    /// The first token after the reasoning.
    pub first_answer: Time,
    pub last_token: Time,
    /// The time after its first token that it lost to other requests' prompts and to preemption.
    pub stalled: Time,
    pub longest_gap: Time,
    /// How much later than these times its tokens leave a pipeline.
    pub lag: Time,
}

impl Timing {
    /// Of an answer that takes no time.
    pub(crate) fn instant(at: Time) -> Self {
        Self {
            arrived: at,
            admitted: at,
            first_token: at,
            first_answer: at,
            last_token: at,
            stalled: Time::ZERO,
            longest_gap: Time::ZERO,
            lag: Time::ZERO,
        }
    }
}
