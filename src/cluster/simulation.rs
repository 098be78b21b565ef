//! The event loop of one pass. It takes an event, calls the part that it is for, and passes on what comes of it.

use super::clients::{Clients, Sending, Started, TaskState};
use super::event_queue::{Event, EventQueue, Timer};
use super::gateway::{Admission, Gateway};
use super::ids::{PoolId, ReplicaId, ReplicaSetId, SessionId, TenantId};
use super::in_flight::InFlightRequest;
use super::kv_transfers::KvTransfers;
use super::operations::Operations;
use super::options::{Observer, Options};
use super::pools::Pools;
use super::serving::{Progress, Serving, Step};
use super::window::{MeasurementWindow, Moved};
use crate::context::Context;
use crate::deployment::ResolvedScenario;
use crate::error::{Infeasible, Result};
use crate::metrics::{Collector, Ending, Groups, LoadShape, Refusal, RunRecord, Timeline};
use crate::replica::{AttemptId, Timing};
use crate::scenario::Measure;
use crate::units::Time;

/// The most requests and sessions that are open at once.
const IN_FLIGHT_LIMIT: usize = 3_000_000;
/// A run looks for its cancellation this often, which is about every millisecond.
const EVENTS_BETWEEN_CHECKS: u32 = 4096;

pub(super) struct Simulation<'a, 'o> {
    resolved: &'a ResolvedScenario,
    options: Options,
    events: EventQueue,
    clients: Clients<'a>,
    gateway: Gateway,
    pools: Pools<'a>,
    transfers: KvTransfers<'a>,
    operations: Operations<'a>,
    window: MeasurementWindow,
    collector: Collector,
    timeline: Timeline,
    observer: &'o mut dyn Observer,
}

impl<'a, 'o> Simulation<'a, 'o> {
    pub(super) fn new(
        resolved: &'a ResolvedScenario,
        measure: Measure,
        options: Options,
        observer: &'o mut dyn Observer,
    ) -> Result<Self> {
        observer.begin(resolved.plan().expected_requests);
        let (pools, tenants) = (Pools::new(resolved, options), resolved.tenants());
        let clients = tenants.iter().filter_map(|tenant| tenant.workload.concurrency).map(u64::from).sum();
        Ok(Self {
            resolved,
            options,
            events: EventQueue::new(pools.replica_count()),
            clients: Clients::new(resolved)?,
            gateway: Gateway::new(resolved),
            transfers: KvTransfers::new(resolved, pools.deployments()),
            operations: Operations::new(&pools),
            pools,
            window: MeasurementWindow::new(measure, tenants.len(), clients),
            collector: Collector::new(Groups::of(resolved)),
            timeline: Timeline::new(resolved.scenario().pools.len(), resolved.plan().expected_duration),
            observer,
        })
    }

    pub(super) fn run(mut self, context: &Context<'_>) -> Result<RunRecord> {
        self.start()?;
        let mut handled = 0_u32;
        while !self.window.is_run_over() {
            handled = handled.wrapping_add(1);
            if handled.is_multiple_of(EVENTS_BETWEEN_CHECKS) {
                context.keep_going()?;
            }
            let event = self.events.next().expect("an open task always has an event ahead");
            if self.events.now() > Time::LIMIT {
                return Err(Infeasible::RunTooLong { limit: Time::LIMIT }.into());
            }
            match event {
                Event::Wake(replica) => self.wake(replica),
                Event::Timer(timer) => self.fire(timer)?,
            }
        }
        Ok(self.into_record())
    }

    fn start(&mut self) -> Result<()> {
        if self.window.span().is_open() {
            self.pools.start_measuring(Time::ZERO);
        }
        self.events.schedule(Time::ZERO, Timer::Sample);
        self.operations.start(&mut self.events);
        for tenant in (0..self.resolved.tenants().len()).map(TenantId::new) {
            let sending = self.clients.start_tenant(tenant, &mut self.events)?;
            self.note_sending(sending);
        }
        Ok(())
    }

    #[inline]
    fn fire(&mut self, timer: Timer) -> Result<()> {
        match timer {
            Timer::Arrival(tenant) => self.start_task(tenant)?,
            Timer::NextTurn(session) => self.send_turn(session),
            Timer::Retry(attempt) => self.send(attempt),
            Timer::Gateway(attempt) => self.admit(attempt),
            Timer::Timeout(attempt) => self.time_out(attempt),
            Timer::HostedReply(attempt) => self.serve(attempt, |serving| serving.on_hosted_reply()),
            Timer::Link { replica, version } => self.link_due(replica, version),
            Timer::Sample => self.sample(),
            Timer::Window => self.move_window(),
            Timer::Failure { set, number } => self.fail(set, number),
            Timer::Ready { replica, version } => self.pools.bring_up(replica, version, &mut self.events),
            Timer::Autoscale(set) => self.operations.autoscale(set, &mut self.pools, &mut self.events),
        }
        if self.clients.open_count() > IN_FLIGHT_LIMIT {
            return Err(Infeasible::TooManyInFlight { limit: IN_FLIGHT_LIMIT }.into());
        }
        Ok(())
    }

    #[inline]
    fn start_task(&mut self, tenant: TenantId) -> Result<()> {
        if let Some(task) = self.clients.start_task(tenant, self.events.now())? {
            self.window.task_started();
            match task {
                Started::Request(attempt) => self.send(attempt),
                Started::Session(session) => self.send_turn(session),
            }
        }
        let sending = self.clients.plan_next_task(tenant, &mut self.events)?;
        self.note_sending(sending);
        Ok(())
    }

    fn note_sending(&mut self, sending: Sending) {
        if sending == Sending::JustStopped {
            self.window.tenant_stopped(self.pools.waiting(), &mut self.events);
        }
    }

    fn send_turn(&mut self, session: SessionId) {
        self.clients.begin_turn(session);
        while let Some(attempt) = self.clients.next_of_turn(session, self.events.now()) {
            self.send(attempt);
        }
    }

    #[inline]
    fn send(&mut self, attempt: AttemptId) {
        let request = self.clients.send(attempt, &mut self.events);
        match request.round_trip.uplink + self.gateway.delay(&request.request) {
            Time::ZERO => self.admit(attempt),
            delay => self.events.schedule_in(delay, Timer::Gateway(attempt)),
        }
    }

    #[inline]
    fn admit(&mut self, attempt: AttemptId) {
        let (Some(request), now) = (self.clients.request(attempt), self.events.now()) else { return };
        match self.gateway.admit(request, now, |pool| self.pools.load(pool)) {
            Admission::To(pool) => self.dispatch(attempt, pool),
            Admission::Cached { wrong } => self.end(attempt, Ending::Cached { wrong }, &Timing::instant(now)),
            Admission::Refused(reason) => self.refuse(attempt, reason),
        }
    }

    fn dispatch(&mut self, attempt: AttemptId, pool: PoolId) {
        self.serve(attempt, |serving| serving.start(pool));
    }

    #[inline]
    fn wake(&mut self, replica: ReplicaId) {
        self.pools.wake(replica, &mut self.events);
        while let Some((attempt, report)) = self.pools.next_report() {
            self.serve(attempt, |serving| serving.on_report(&report));
        }
    }

    fn link_due(&mut self, replica: ReplicaId, version: u32) {
        if let Some(attempt) = self.transfers.link_due(replica, version, &mut self.events)
            && let Some(mut serving) = self.serving(attempt)
        {
            serving.on_link_done();
        }
    }

    /// `None` once that attempt is over.
    #[inline]
    fn serving(&mut self, attempt: AttemptId) -> Option<Serving<'_, 'a>> {
        let Self { clients, pools, transfers, events, window, .. } = self;
        Some(Serving { attempt, request: clients.request(attempt)?, pools, transfers, events, measured: window.span() })
    }

    /// Moves an attempt on through its pools, unless it is over, and passes on what comes of that.
    #[inline]
    fn serve(&mut self, attempt: AttemptId, step: impl FnOnce(&mut Serving<'_, 'a>) -> Step) {
        let Some(mut serving) = self.serving(attempt) else { return };
        match step(&mut serving) {
            Ok(Progress::Pending) => {}
            Ok(Progress::Responding) => self.note_response(attempt),
            Ok(Progress::Answered { pool, timing }) => self.answer(attempt, pool, &timing),
            Err(reason) => self.refuse(attempt, reason),
        }
    }

    #[inline]
    fn note_response(&mut self, attempt: AttemptId) {
        if self.clients.answers_task(attempt) {
            self.window.task_answered(&mut self.events);
        }
    }

    #[inline]
    fn answer(&mut self, attempt: AttemptId, pool: PoolId, timing: &Timing) {
        let Some(request) = self.clients.request(attempt) else { return };
        match self.gateway.review_answer(request, self.events.now()) {
            Some(next_pool) => self.dispatch(attempt, next_pool),
            None => self.end(attempt, Ending::Served(pool.index()), timing),
        }
    }

    fn time_out(&mut self, attempt: AttemptId) {
        if self.clients.time_out(attempt) {
            self.refuse(attempt, Refusal::TimedOut);
        }
    }

    /// Ends an attempt without an answer, and frees what it holds. Its client tries again, or gives up.
    fn refuse(&mut self, attempt: AttemptId, reason: Refusal) {
        let now = self.events.now();
        let Some(mut serving) = self.serving(attempt) else { return };
        serving.cancel();
        let Some(request) = self.clients.request(attempt) else { return };
        self.gateway.leave(request, Some(reason), now);
        if !self.clients.retry(attempt, reason, &mut self.events) {
            self.end(attempt, Ending::Refused(reason), &Timing::instant(now));
        }
    }

    /// Every request comes here exactly once.
    #[inline]
    fn end(&mut self, attempt: AttemptId, ending: Ending, timing: &Timing) {
        self.note_response(attempt);
        let outcome = self.clients.outcome(attempt, ending, timing);
        self.collector.add(&outcome, self.events.now(), self.window.span());
        self.observer.ended(&outcome);
        match self.clients.end(attempt, &outcome, &mut self.events) {
            TaskState::SessionGoesOn => {}
            TaskState::RequestEnded => self.window.task_ended(&mut self.events),
            TaskState::SessionEnded { duration } => {
                self.collector.add_session(outcome.tenant, duration, self.window.span());
                self.window.task_ended(&mut self.events);
            }
        }
    }

    /// Replicas that fail take their requests and their caches with them.
    fn fail(&mut self, set: ReplicaSetId, number: u32) {
        let failed = self.operations.fail(set, number, &mut self.pools, &mut self.events);
        let is_lost = |(_, request): &(AttemptId, &InFlightRequest)| {
            request.stage.assignments().any(|assignment| failed.binary_search(&assignment.replica()).is_ok())
        };
        let lost: Vec<_> = self.clients.requests().filter(is_lost).map(|(attempt, _)| attempt).collect();
        for attempt in lost {
            self.refuse(attempt, Refusal::ReplicaFailed);
        }
        for replica in failed {
            self.pools.restart(replica, &mut self.events);
        }
    }

    fn sample(&mut self) {
        let next = self.timeline.add(self.pools.samples(self.events.now()));
        self.events.schedule(next, Timer::Sample);
    }

    fn move_window(&mut self) {
        let now = self.events.now();
        match self.window.advance(&mut self.events) {
            Moved::Opened => self.pools.start_measuring(now),
            Moved::Closed => self.pools.stop_measuring(now, now),
        }
    }

    fn wake_replicas_before(&mut self, end: Time) {
        while let Some(replica) = self.events.next_wake_before(end) {
            self.wake(replica);
        }
    }

    fn into_record(mut self) -> RunRecord {
        let ended = self.events.now() + Time::TICK;
        if self.window.span().is_open() {
            // Steps that end at this very instant are finished first, as they would be had they been taken one by one.
            self.wake_replicas_before(ended);
            self.pools.stop_measuring(ended, self.collector.last_end());
        }
        let pools = self.pools.records(|set| self.transfers.measured_bytes(set));
        if self.options.audit {
            // The replicas have their last cancellations still to carry out.
            self.wake_replicas_before(Time::NEVER);
            assert!(self.clients.open_count() == 0, "a request never ended");
            assert!(self.pools.is_empty(), "a replica still holds a request");
        }
        RunRecord {
            measure: self.window.measure(),
            span: self.window.span(),
            ended,
            load_shape: LoadShape::of(self.resolved),
            last_arrival: self.window.last_arrival(),
            requests: self.collector,
            gaps: self.pools.into_gaps(),
            pools,
            timeline: self.timeline.into_samples(),
            clipped_outputs: self.clients.clipped_outputs(),
        }
    }
}
