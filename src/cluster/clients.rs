//! The users' side: tenants that start tasks, sessions, and each request from its first attempt to its end.

mod arrivals;
mod connection;
mod session;
#[cfg(test)]
mod tests;

use slotmap::SlotMap;

use self::arrivals::Arrivals;
pub(super) use self::arrivals::Sending;
use self::connection::Connection;
use self::session::{AfterRequest, OpenSession, TaskEnd};
use super::event_queue::{EventQueue, Timer};
use super::ids::{SessionId, TenantId};
use super::in_flight::InFlightRequest;
use crate::deployment::ResolvedScenario;
use crate::error::Result;
use crate::metrics::{Ending, Outcome, Refusal};
use crate::replica::{AttemptId, Timing};
use crate::units::Time;
use crate::workload::{Request, Task, Traffic};

/// A task that has started, and has sent nothing yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Started {
    Request(AttemptId),
    Session(SessionId),
}

/// What the end of a request means for its task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskState {
    SessionGoesOn,
    RequestEnded,
    /// It has no `duration` if it was cut short by a request that was not served.
    SessionEnded {
        duration: Option<Time>,
    },
}

struct Tenant<'a> {
    traffic: Traffic<'a>,
    arrivals: Arrivals,
    connection: Connection,
    priority: u8,
    wants_affinity: bool,
}

pub(super) struct Clients<'a> {
    tenants: Vec<Tenant<'a>>,
    sessions: SlotMap<SessionId, OpenSession>,
    requests: SlotMap<AttemptId, InFlightRequest>,
    /// The requests of the turn that is being sent, the next one last.
    unsent: Vec<Request>,
}

impl<'a> Clients<'a> {
    pub(super) fn new(resolved: &'a ResolvedScenario) -> Result<Self> {
        let mut tenants = Vec::new();
        for (index, (tenant, &length)) in resolved.tenants().iter().zip(&resolved.plan().lengths).enumerate() {
            tenants.push(Tenant {
                traffic: Traffic::new(tenant, length, resolved.scenario().seed)?,
                arrivals: Arrivals::new(TenantId::new(index), tenant.workload.concurrency),
                connection: Connection::new(tenant.client),
                priority: tenant.priority,
                wants_affinity: tenant.workload.session.as_ref().is_some_and(|session| session.affinity),
            });
        }
        Ok(Self { tenants, sessions: SlotMap::with_key(), requests: SlotMap::with_key(), unsent: Vec::new() })
    }

    /// Requests and sessions that have not ended.
    #[inline]
    pub(super) fn open_count(&self) -> usize {
        self.requests.len() + self.sessions.len()
    }

    /// `None` once that attempt is over.
    #[inline]
    pub(super) fn request(&mut self, attempt: AttemptId) -> Option<&mut InFlightRequest> {
        self.requests.get_mut(attempt)
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = (AttemptId, &InFlightRequest)> {
        self.requests.iter()
    }

    /// For each tenant, the outputs that `max_output_tokens` cut short.
    pub(super) fn clipped_outputs(&self) -> Vec<u64> {
        self.tenants.iter().map(|tenant| tenant.traffic.clipped_outputs()).collect()
    }

    /// Sets the timers of a tenant's first arrivals.
    pub(super) fn start_tenant(&mut self, tenant: TenantId, events: &mut EventQueue) -> Result<Sending> {
        let Tenant { arrivals, traffic, .. } = &mut self.tenants[tenant.index()];
        arrivals.start(traffic, events)
    }

    /// Answers [`Timer::Arrival`]. [`Clients::plan_next_task`] has to follow, once the task has sent its requests.
    #[inline]
    pub(super) fn start_task(&mut self, tenant: TenantId, now: Time) -> Result<Option<Started>> {
        let Tenant { arrivals, traffic, priority, .. } = &mut self.tenants[tenant.index()];
        let Some(task) = arrivals.take(traffic, now)? else { return Ok(None) };
        Ok(Some(match task {
            Task::Single(request) => {
                // Building it in its slot saves a copy that shows in the benchmark.
                let build = |_| InFlightRequest { priority: *priority, ..InFlightRequest::new(request, tenant, now) };
                Started::Request(self.requests.insert_with_key(build))
            }
            Task::Session(conversation) => {
                Started::Session(self.sessions.insert(OpenSession::new(conversation, tenant, now)))
            }
        }))
    }

    #[inline]
    pub(super) fn plan_next_task(&mut self, tenant: TenantId, events: &mut EventQueue) -> Result<Sending> {
        let Tenant { arrivals, traffic, .. } = &mut self.tenants[tenant.index()];
        arrivals.plan_next(traffic, events)
    }

    /// Draws a session's next turn, whose requests then come from [`Clients::next_of_turn`].
    pub(super) fn begin_turn(&mut self, session: SessionId) {
        let session = &mut self.sessions[session];
        session.begin_turn(&mut self.tenants[session.tenant().index()].traffic, &mut self.unsent);
        self.unsent.reverse();
    }

    pub(super) fn next_of_turn(&mut self, id: SessionId, now: Time) -> Option<AttemptId> {
        let request = self.unsent.pop()?;
        let session = &mut self.sessions[id];
        let tenant = &self.tenants[session.tenant().index()];
        Some(self.requests.insert(InFlightRequest {
            session: Some(id),
            affinity: tenant.wants_affinity.then_some(id),
            priority: tenant.priority,
            opens_task: session.request_sent(),
            ..InFlightRequest::new(request, session.tenant(), now)
        }))
    }

    /// Draws an attempt's round trip, and sets its time-out.
    #[inline]
    pub(super) fn send(&mut self, attempt: AttemptId, events: &mut EventQueue) -> &InFlightRequest {
        let request = &mut self.requests[attempt];
        let connection = &self.tenants[request.tenant.index()].connection;
        request.round_trip = connection.round_trip(request.request.key, request.retries);
        request.lost = events.now() - request.sent;
        if let Some(timeout) = connection.timeout() {
            events.schedule_in(timeout, Timer::Timeout(attempt));
        }
        request
    }

    /// Answers [`Timer::Timeout`] with whether the attempt is still under way. Its client knows at once.
    pub(super) fn time_out(&mut self, attempt: AttemptId) -> bool {
        let Some(request) = self.requests.get_mut(attempt) else { return false };
        request.round_trip.downlink = Time::ZERO;
        true
    }

    /// Whether this is the first sign of life of the attempt's task. It is true once for each task.
    #[inline]
    pub(super) fn answers_task(&mut self, attempt: AttemptId) -> bool {
        std::mem::take(&mut self.requests[attempt].opens_task)
    }

    /// Replaces a refused attempt by a later one with an id of its own. It is false if the client gives up.
    pub(super) fn retry(&mut self, attempt: AttemptId, reason: Refusal, events: &mut EventQueue) -> bool {
        let request = &self.requests[attempt];
        let connection = &self.tenants[request.tenant.index()].connection;
        let Some(backoff) = connection.backoff(request.request.key, request.retries, reason) else { return false };
        let wait = request.round_trip.downlink + backoff;
        let refused = self.requests.remove(attempt).expect("it was just looked up");
        let next = self.requests.insert(InFlightRequest { retries: refused.retries + 1, handoff: None, ..refused });
        events.schedule_in(wait, Timer::Retry(next));
        true
    }

    #[inline]
    pub(super) fn outcome(&self, attempt: AttemptId, ending: Ending, timing: &Timing) -> Outcome {
        let request = &self.requests[attempt];
        request.outcome(ending, timing, self.tenants[request.tenant.index()].connection.is_streamed())
    }

    /// Forgets a request that has had its `outcome`, and lets its session or its client go on.
    #[inline]
    pub(super) fn end(&mut self, attempt: AttemptId, outcome: &Outcome, events: &mut EventQueue) -> TaskState {
        let session = self.requests.remove(attempt).and_then(|request| request.session);
        let Tenant { arrivals, traffic, .. } = &self.tenants[outcome.tenant];
        let was_refused = outcome.refusal().is_some();
        let Some(session) = session else {
            arrivals.task_ended(
                TaskEnd { started: outcome.sent, ended: outcome.end, was_refused },
                traffic.length(),
                events,
            );
            return TaskState::RequestEnded;
        };
        match self.sessions[session].request_ended(outcome.end, was_refused, traffic) {
            AfterRequest::TurnGoesOn => TaskState::SessionGoesOn,
            AfterRequest::NextTurnAt(at) => {
                events.schedule(at, Timer::NextTurn(session));
                TaskState::SessionGoesOn
            }
            AfterRequest::Ended(task) => {
                self.sessions.remove(session);
                arrivals.task_ended(task, traffic.length(), events);
                TaskState::SessionEnded { duration: (!task.was_refused).then(|| task.ended - task.started) }
            }
        }
    }
}
