//! A request as one replica knows it, and what the replica tells the cluster about it.

use super::attempt::AttemptId;
use super::batch::Growth;
use super::prefix_cache::{Hold, Path};
use crate::metrics::Refusal;
use crate::scenario::Role;
use crate::units::Time;
use crate::workload::Request;

/// A replica's name for a request. Handles sort by priority, then by arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle {
    pub(super) order: u64,
    pub(super) slot: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Arriving,
    Waiting,
    Prefilling,
    /// Admitted on a decode worker, with its KV still to come.
    AwaitingKv,
    Decoding,
    /// Prefilled, and holding its KV until the transfer ends.
    Parked,
}

/// A request's times on one replica. Each is [`Time::NEVER`] until it has come.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub arrived: Time,
    pub admitted: Time,
    pub first_token: Time,
    pub first_answer: Time,
    pub last_token: Time,
    pub stalled: Time,
    pub longest_gap: Time,
    /// How much later than these times its tokens leave a pipeline.
    pub lag: Time,
}

impl Timing {
    /// Of an answer that takes no time.
    pub(crate) fn instant(at: Time) -> Self {
        let zero = Time::ZERO;
        Self {
            arrived: at,
            admitted: at,
            first_token: at,
            first_answer: at,
            last_token: at,
            stalled: zero,
            longest_gap: zero,
            lag: zero,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum EngineEvent {
    /// A prefill leg has started, or a decode leg has its memory, of which `cached` tokens need no transfer.
    Admitted {
        cached: u32,
    },
    /// A prefill leg is done.
    Prefilled(Timing),
    FirstToken,
    Finished(Timing),
    Dropped(Refusal),
}

/// A request's time in the decoding batch, from one join to the next interruption.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Stint {
    /// Tells this stint's marks from older ones.
    pub stamp: u32,
    /// Its place in the rank's list of decoding requests.
    pub position: u32,
    pub joined: u64,
    /// The step counts at which its context reaches the cap, its answer begins, and it ends.
    pub capped_at: u64,
    pub answers_at: u64,
    pub ends_at: u64,
    pub growth: Growth,
    pub capped: bool,
    /// The replica's stall time when it joined.
    pub stalled_before: Time,
}

#[derive(Debug)]
pub(super) struct Sequence {
    pub ticket: AttemptId,
    pub request: Request,
    pub role: Role,
    pub order: u64,
    pub state: State,
    pub rank: u32,
    pub preempted: bool,
    /// Output tokens so far; while decoding, as of the join.
    pub generated: u32,
    /// Tokens whose KV exists, while prefilling.
    pub computed: u32,
    /// Tokens in the planned step.
    pub chunk: u32,
    pub hold: Hold,
    /// Its parts of the rank's sums of the same names.
    pub fixed: i64,
    pub promised: i64,
    /// The context that its reserve runs to.
    pub horizon: u32,
    pub stint: Stint,
    pub timing: Timing,
}

impl Sequence {
    #[inline]
    pub(super) fn new(ticket: AttemptId, request: Request, role: Role, order: u64, arrived: Time) -> Self {
        Self {
            ticket,
            request,
            role,
            order,
            state: State::Arriving,
            rank: 0,
            preempted: false,
            generated: 0,
            computed: 0,
            chunk: 0,
            hold: Hold::default(),
            fixed: 0,
            promised: 0,
            horizon: 0,
            stint: Stint::default(),
            timing: Timing { arrived, ..Timing::instant(Time::NEVER) },
        }
    }

    /// The prompt and the output so far: what needs KV before the next token can be sampled.
    pub(super) fn known(&self) -> u32 {
        self.request.input + self.generated
    }

    /// Its text as the prefix cache knows it. After a preemption that includes its own blocks.
    pub(super) fn path(&self) -> Path<'_> {
        Path {
            shared: self.request.prefix.as_deref().unwrap_or_default(),
            own: self.preempted.then_some(self.request.key),
        }
    }
}
