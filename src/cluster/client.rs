//! The users' side: starting tasks and turns, the network, time-outs and retries, and how a request ends.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::call::{Call, Journey};
use super::gateway::TokenBucket;
use super::{Simulation, Timer};
use crate::deployment::{ResolvedScenario, ResolvedTenant, RunLength};
use crate::error::Result;
use crate::metrics::{Ending, Outcome, Refusal};
use crate::random::{Stream, combine};
use crate::replica::{AttemptId, Timing};
use crate::scenario::Client;
use crate::units::Time;
use crate::workload::{Conversation, Request, Task, Traffic};

/// A closed loop's client waits this long after a refusal, and starts a task at most this often, so that time moves.
const PAUSE_AFTER_REFUSAL: Time = Time::SECOND;
const SHORTEST_CYCLE: Time = Time::MILLISECOND;
/// TCP and TLS 1.3 take a round trip each.
const HANDSHAKE_TRIPS: f64 = 2.0;

pub(super) struct TenantState<'a> {
    pub tenant: &'a ResolvedTenant,
    pub traffic: Traffic<'a>,
    pub client: Client,
    pub priority: u8,
    pub pool: Option<u32>,
    pub bucket: Option<TokenBucket>,
    /// An open loop's next task, which was drawn to learn its time.
    next: Option<Task>,
    exhausted: bool,
}

impl<'a> TenantState<'a> {
    pub(super) fn new(resolved: &'a ResolvedScenario, index: usize) -> Result<Self> {
        let tenant = &resolved.tenants()[index];
        Ok(Self {
            tenant,
            traffic: Traffic::new(tenant, resolved.plan().lengths[index], resolved.scenario().seed)?,
            client: tenant.client,
            priority: tenant.priority,
            pool: tenant.pool.map(|index| index as u32),
            bucket: tenant.rate_limit.map(TokenBucket::new),
            next: None,
            exhausted: false,
        })
    }
}

pub(super) struct OpenSession {
    conversation: Conversation,
    tenant: u32,
    started: Time,
    /// Calls of this turn that have not ended, and the latest end of the others.
    open_calls: u32,
    turn_end: Time,
    refused: bool,
    first_turn: bool,
    /// The replica that took its last prompt.
    pub last_node: Option<u32>,
}

impl Simulation<'_, '_> {
    pub(super) fn start_tenant(&mut self, tenant: usize) -> Result<()> {
        match self.tenants[tenant].tenant.workload.concurrency {
            Some(clients) => {
                (0..clients).for_each(|_| self.calendar.schedule(Time::ZERO, Timer::Arrival(tenant as u32)))
            }
            None => self.draw_next(tenant)?,
        }
        Ok(())
    }

    /// Draws an open loop's next task, and sets its timer.
    #[inline]
    fn draw_next(&mut self, tenant: usize) -> Result<()> {
        match self.tenants[tenant].traffic.next(self.now)? {
            Some((at, task)) => {
                self.tenants[tenant].next = Some(task);
                self.calendar.schedule(at, Timer::Arrival(tenant as u32));
            }
            None => self.exhaust(tenant),
        }
        Ok(())
    }

    fn exhaust(&mut self, tenant: usize) {
        if !std::mem::replace(&mut self.tenants[tenant].exhausted, true) {
            self.note_exhausted();
        }
    }

    #[inline]
    pub(super) fn arrive(&mut self, tenant: usize) -> Result<()> {
        let state = &mut self.tenants[tenant];
        if let Some(task) = state.next.take() {
            self.start_task(tenant as u32, task);
            return self.draw_next(tenant);
        }
        let task = state.traffic.next(self.now)?;
        let was_last = task.is_none() || state.traffic.is_spent();
        task.into_iter().for_each(|(_, task)| self.start_task(tenant as u32, task));
        if was_last {
            self.exhaust(tenant);
        }
        Ok(())
    }

    #[inline]
    fn start_task(&mut self, tenant: u32, task: Task) {
        self.census.note_task();
        match task {
            Task::Single(request) => self.start_call(request, tenant, None, true),
            Task::Session(conversation) => {
                let slot = self.sessions.insert(OpenSession {
                    conversation,
                    tenant,
                    started: self.now,

                    open_calls: 0,
                    turn_end: self.now,
                    refused: false,
                    first_turn: true,
                    last_node: None,
                });
                self.start_turn(slot as u32);
            }
        }
    }

    pub(super) fn start_turn(&mut self, slot: u32) {
        let mut requests = std::mem::take(&mut self.turn);
        let session = &mut self.sessions[slot as usize];
        self.tenants[session.tenant as usize].traffic.next_turn(&mut session.conversation, &mut requests);
        session.open_calls = requests.len() as u32;
        let (tenant, mut opens_task) = (session.tenant, std::mem::take(&mut session.first_turn));
        for request in requests.drain(..) {
            self.start_call(request, tenant, Some(slot), std::mem::take(&mut opens_task));
        }
        self.turn = requests;
    }

    #[inline]
    fn start_call(&mut self, request: Request, tenant: u32, session: Option<u32>, opens_task: bool) {
        self.attempts = self.attempts.wrapping_add(1);
        let slot = self.calls.insert(Call {
            request,
            tenant,
            session,
            opens_task,
            attempt: self.attempts,
            retries: 0,
            escalate_to: None,
            sent: self.now,
            uplink: Time::ZERO,
            downlink: Time::ZERO,
            lost: Time::ZERO,
            journey: Journey::default(),
        });
        self.attempt(AttemptId { slot: slot as u32, attempt: self.attempts });
    }

    /// Sends a call over the network, and through the gateway's own work.
    #[inline]
    pub(super) fn attempt(&mut self, ticket: AttemptId) {
        let (call, gateway) = (&mut self.calls[ticket.slot as usize], &self.resolved.scenario().gateway);
        let client = &self.tenants[call.tenant as usize].client;
        if client.rtt > Time::ZERO {
            let mut rng = Stream::Network.of(combine(call.request.key, call.retries.into()));
            let variance = (client.jitter.secs() / client.rtt.secs()).powi(2).ln_1p();
            let trip =
                client.rtt.secs() * (variance.sqrt() * rng.sample::<f64, _>(StandardNormal) - variance / 2.0).exp();
            let handshake = if rng.random_bool(client.new_connections.0) { HANDSHAKE_TRIPS } else { 0.0 };
            (call.uplink, call.downlink) = (Time::from_secs(trip * (0.5 + handshake)), Time::from_secs(trip / 2.0));
        }
        call.lost = self.now - call.sent;
        if let Some(timeout) = client.timeout {
            self.calendar.schedule(self.now + timeout, Timer::Timeout(ticket));
        }
        let lookup = gateway.semantic_cache.map_or(Time::ZERO, |cache| cache.lookup);
        // A hit skips retrieval too.
        let retrieval = if gateway.hits_cache(&call.request).is_some() { Time::ZERO } else { call.request.retrieval };
        match call.uplink + gateway.overhead + lookup + retrieval {
            Time::ZERO => self.reach_gateway(ticket),
            delay => self.calendar.schedule(self.now + delay, Timer::Gateway(ticket)),
        }
    }

    pub(super) fn time_out(&mut self, ticket: AttemptId) {
        if let Some(call) = self.call(ticket) {
            call.downlink = Time::ZERO;
            self.refuse(ticket, Refusal::TimedOut);
        }
    }

    /// Ends an attempt without an answer, and frees what it holds. The client tries again, or gives up.
    pub(super) fn refuse(&mut self, ticket: AttemptId, reason: Refusal) {
        self.abandon(ticket);
        self.leave_gateway(ticket, Some(reason));
        let call = &mut self.calls[ticket.slot as usize];
        let (heard, retries) = (self.now + call.downlink, self.tenants[call.tenant as usize].client.retries);
        let Some(retries) = retries.filter(|retries| reason.is_transient() && call.retries < retries.max) else {
            return self.end_call(ticket, Ending::Refused(reason), &Timing::instant(self.now));
        };
        let spread = 0.5 + Stream::Backoff.of(combine(call.request.key, call.retries.into())).random::<f64>();
        let wait = Time::from_secs(retries.backoff.secs() * 2_f64.powi(call.retries as i32) * spread);
        self.attempts = self.attempts.wrapping_add(1);
        (call.attempt, call.retries, call.journey) = (self.attempts, call.retries + 1, Journey::default());
        self.calendar.schedule(heard + wait, Timer::Attempt(AttemptId { attempt: self.attempts, ..ticket }));
    }

    /// Records a request's one ending, and lets its session or its client go on.
    #[inline]
    pub(super) fn end_call(&mut self, ticket: AttemptId, ending: Ending, timing: &Timing) {
        self.note_first_token(ticket);
        let call = &self.calls[ticket.slot as usize];
        let delivery = timing.lag + call.downlink;
        let end = timing.last_token + delivery;
        let arrival = |token: Time| {
            if self.tenants[call.tenant as usize].client.streaming || token == Time::NEVER {
                token + delivery
            } else {
                end
            }
        };
        let outcome = Outcome {
            tenant: call.tenant as usize,
            ending,
            retries: call.retries,
            input_tokens: call.request.input,
            output_tokens: call.request.output,
            sent: call.sent,
            first_token: arrival(timing.first_token),
            first_answer: arrival(timing.first_answer),
            end,
            generation: timing.last_token - timing.first_token,
            longest_gap: timing.longest_gap,
            phases: call.phases(timing, end),
        };
        let (tenant, session, refused) = (call.tenant, call.session, outcome.refusal().is_some());
        self.calls.remove(ticket.slot as usize);
        self.collector.add(&outcome, self.now, self.census.span);
        self.observer.ended(&outcome);
        match session {
            Some(slot) => self.continue_session(slot, end, refused),
            None => self.end_task(tenant, outcome.sent, end, refused),
        }
    }

    /// A session goes on when all calls of its turn have ended, and stops at the first that was not served.
    fn continue_session(&mut self, slot: u32, end: Time, refused: bool) {
        let session = &mut self.sessions[slot as usize];
        session.open_calls -= 1;
        session.turn_end = session.turn_end.max(end);
        session.refused |= refused;
        if session.open_calls > 0 {
            return;
        }
        if session.refused || session.conversation.is_over() {
            let OpenSession { tenant, started, turn_end, refused, .. } = self.sessions.remove(slot as usize);
            self.collector.add_session(tenant as usize, (!refused).then_some(turn_end - started), self.census.span);
            return self.end_task(tenant, started, turn_end, refused);
        }
        let pause = self.tenants[session.tenant as usize].traffic.pause(&mut session.conversation);
        self.calendar.schedule(session.turn_end + pause, Timer::Turn(slot));
    }

    #[inline]
    fn end_task(&mut self, tenant: u32, started: Time, end: Time, refused: bool) {
        let TenantState { tenant: settings, traffic, exhausted, .. } = &self.tenants[tenant as usize];
        if settings.workload.concurrency.is_some() && !exhausted {
            let earliest =
                if matches!(traffic.length(), RunLength::Duration(_)) { started + SHORTEST_CYCLE } else { end };
            self.calendar
                .schedule(if refused { end + PAUSE_AFTER_REFUSAL } else { end.max(earliest) }, Timer::Arrival(tenant));
        }
        self.note_task_end();
    }
}
