//! A session under way. It goes on when all requests of a turn have ended, and stops if one was not served.

use crate::cluster::ids::TenantId;
use crate::units::Time;
use crate::workload::{Conversation, Request, Traffic};

/// When a task ran, on its client's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct TaskEnd {
    pub started: Time,
    pub ended: Time,
    pub was_refused: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AfterRequest {
    TurnGoesOn,
    NextTurnAt(Time),
    Ended(TaskEnd),
}

pub(super) struct OpenSession {
    conversation: Conversation,
    tenant: TenantId,
    /// `ended` is the latest end of a request so far.
    so_far: TaskEnd,
    open_requests: usize,
    has_sent: bool,
}

impl OpenSession {
    pub(super) fn new(conversation: Conversation, tenant: TenantId, now: Time) -> Self {
        let so_far = TaskEnd { started: now, ended: now, was_refused: false };
        Self { conversation, tenant, so_far, open_requests: 0, has_sent: false }
    }

    pub(super) fn tenant(&self) -> TenantId {
        self.tenant
    }

    /// Fills the empty `requests` with those of the next turn.
    pub(super) fn begin_turn(&mut self, traffic: &mut Traffic<'_>, requests: &mut Vec<Request>) {
        traffic.next_turn(&mut self.conversation, requests);
        self.open_requests = requests.len();
    }

    /// Notes that a request is sent, and returns whether it is the session's first.
    pub(super) fn request_sent(&mut self) -> bool {
        !std::mem::replace(&mut self.has_sent, true)
    }

    pub(super) fn request_ended(&mut self, at: Time, was_refused: bool, traffic: &Traffic<'_>) -> AfterRequest {
        self.open_requests -= 1;
        self.so_far.ended = self.so_far.ended.max(at);
        self.so_far.was_refused |= was_refused;
        if self.open_requests > 0 {
            AfterRequest::TurnGoesOn
        } else if self.so_far.was_refused || self.conversation.is_over() {
            AfterRequest::Ended(self.so_far)
        } else {
            AfterRequest::NextTurnAt(self.so_far.ended + traffic.pause(&mut self.conversation))
        }
    }
}
