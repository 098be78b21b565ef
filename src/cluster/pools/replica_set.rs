//! A pool on simulated hardware: equal replicas behind one router.

use super::front_end::FrontEnd;
use super::slots::{ReplicaSlots, Status};
use crate::cluster::event_queue::{EventQueue, Timer};
use crate::cluster::ids::{PerReplica, PoolId, ReplicaId, ReplicaSetId, SessionId};
use crate::cluster::options::Options;
use crate::cluster::routing::{Query, Routed, Router, SessionAffinity};
use crate::deployment::{Deployment, ResolvedScenario, StepTimeModel};
use crate::metrics::{Activity, Refusal, ReplicaSetRecord, Sample, SchedulerStats};
use crate::random::combine;
use crate::replica::{AttemptId, Command, EngineOutputs, Handle, PoolContext, Replica, SchedulerConfig};
use crate::scenario::{Failure, Role};
use crate::units::{Bytes, Time};
use crate::workload::Request;

/// Where a request comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::cluster) enum Origin {
    /// It passes the engine's front end first.
    Gateway,
    /// The other pool of a disaggregated pair, which has parsed and tokenised it already.
    Partner,
}

/// A request, and the part of it that a replica is to serve.
#[derive(Debug, Clone, Copy)]
pub(in crate::cluster) struct Submission<'r> {
    pub attempt: AttemptId,
    pub request: &'r Request,
    pub role: Role,
    pub origin: Origin,
    pub priority: u8,
    /// Its session, if that asks for affinity.
    pub session: Option<SessionId>,
}

/// A request's place on a replica.
#[derive(Debug, Clone, Copy)]
pub(in crate::cluster) struct Assignment {
    set: ReplicaSetId,
    routed: Routed,
    handle: Handle,
    /// When it reaches the scheduler; no command may overtake it.
    arrives: Time,
}

impl Assignment {
    #[inline]
    pub(in crate::cluster) fn set(&self) -> ReplicaSetId {
        self.set
    }

    #[inline]
    pub(in crate::cluster) fn replica(&self) -> ReplicaId {
        self.routed.replica()
    }
}

pub(in crate::cluster) struct ReplicaSet<'a> {
    id: ReplicaSetId,
    pool: PoolId,
    context: PoolContext<'a>,
    front_end: FrontEnd,
    router: Router,
    replicas: PerReplica<Replica>,
    slots: ReplicaSlots,
    audit: bool,
    /// Between the last two calls of [`ReplicaSet::close_period`].
    period_activity: Activity,
    period_bill: u128,
}

impl<'a> ReplicaSet<'a> {
    pub(super) fn new(
        id: ReplicaSetId,
        pool: PoolId,
        first: ReplicaId,
        deployment: &'a Deployment,
        resolved: &ResolvedScenario,
        options: Options,
    ) -> Self {
        let (settings, tenants) = (&deployment.pool, resolved.tenants());
        let pinned_outputs = tenants.iter().all(|tenant| tenant.workload.max_output_tokens.is_none());
        let track_gaps = tenants.iter().any(|tenant| tenant.slo.is_some_and(|slo| slo.itl.is_some()));
        let max_span_steps = if options.stepping { 1 } else { u64::MAX };
        let config = SchedulerConfig::new(deployment, pinned_outputs, track_gaps, max_span_steps);
        let mut step_times = StepTimeModel::new(deployment);
        let (count, seed) = (settings.most_replicas(), combine(resolved.scenario().seed, pool.index() as u64));
        let mut set = Self {
            id,
            pool,
            front_end: FrontEnd::new(deployment, &mut step_times),
            router: Router::new(settings.router, first, count, seed),
            replicas: PerReplica::new(first, count, || Replica::new(&config)),
            slots: ReplicaSlots::new(first, count),
            context: PoolContext { config, step_times, stats: SchedulerStats::default() },
            audit: options.audit,
            period_activity: Activity::default(),
            period_bill: 0,
        };
        for index in (first.index()..).take(settings.replicas as usize) {
            set.set_status(ReplicaId::new(index), Status::Up, Time::ZERO);
        }
        set
    }

    #[inline]
    pub(in crate::cluster) fn pool(&self) -> PoolId {
        self.pool
    }

    #[inline]
    pub(in crate::cluster) fn deployment(&self) -> &'a Deployment {
        self.context.config.deployment
    }

    #[inline]
    pub(in crate::cluster) fn in_flight(&self) -> u32 {
        self.router.in_flight()
    }

    /// Requests in flight per replica that is up, which is infinite if none is.
    pub(super) fn load(&self) -> f64 {
        match self.router.accepting().len() {
            0 => f64::INFINITY,
            up => f64::from(self.in_flight()) / up as f64,
        }
    }

    #[inline]
    pub(super) fn assign(
        &mut self,
        submission: Submission<'_>,
        affinity: &mut SessionAffinity,
        events: &mut EventQueue,
    ) -> Result<Assignment, Refusal> {
        let Submission { attempt, request, role, origin, priority, session } = submission;
        let config = &self.context.config;
        if request.input + request.output > config.deployment.max_context {
            return Err(Refusal::TooLongForModel);
        }
        let query = Query { role, prompt_tokens: request.input, has_prefix: request.prefix.is_some(), session };
        let cached = |replica: ReplicaId| self.replicas[replica].cached_tokens(request);
        let routed = self.router.route(query, affinity, cached).ok_or(Refusal::NoReplica)?;
        let arrives = match origin {
            Origin::Gateway => events.now() + self.front_end.delay(request.input),
            Origin::Partner => events.now(),
        };
        let replica = &mut self.replicas[routed.replica()];
        let handle = replica.submit(arrives, attempt, request.clone(), role, priority, config);
        events.set_wake(routed.replica(), replica.wake_at());
        Ok(Assignment { set: self.id, routed, handle, arrives })
    }

    #[inline]
    pub(in crate::cluster) fn prompt_computed(&mut self, assignment: &mut Assignment) {
        self.router.prompt_computed(&mut assignment.routed);
    }

    /// Lets a request decode once the engine has taken over the KV that came at `kv_arrives`, and returns that time.
    #[inline]
    pub(in crate::cluster) fn resume(
        &mut self,
        assignment: &Assignment,
        kv_arrives: Time,
        events: &mut EventQueue,
    ) -> Time {
        let resumes = kv_arrives + self.front_end.handoff;
        self.command(assignment, resumes, Command::Resume, events);
        resumes
    }

    /// The replica frees the request's KV at `at`, and the router counts it out now.
    #[inline]
    pub(in crate::cluster) fn cancel(&mut self, assignment: &Assignment, at: Time, events: &mut EventQueue) {
        self.command(assignment, at, Command::Cancel, events);
        self.release(assignment, events.now());
    }

    /// Counts out a request that its replica has finished.
    #[inline]
    pub(in crate::cluster) fn release(&mut self, assignment: &Assignment, now: Time) {
        let replica = assignment.replica();
        self.router.release(assignment.routed);
        if self.slots.status(replica) == Status::Draining && self.router.is_idle(replica) {
            self.set_status(replica, Status::Off, now);
        }
    }

    #[inline]
    fn command(&mut self, assignment: &Assignment, at: Time, command: Command, events: &mut EventQueue) {
        let replica = &mut self.replicas[assignment.replica()];
        replica.send(at.max(assignment.arrives), command, assignment.handle, &self.context.config);
        events.set_wake(assignment.replica(), replica.wake_at());
    }

    #[inline]
    pub(super) fn wake(&mut self, id: ReplicaId, outputs: &mut EngineOutputs, events: &mut EventQueue) {
        let replica = &mut self.replicas[id];
        replica.wake(events.now(), &mut self.context, outputs);
        events.set_wake(id, replica.wake_at());
        if self.audit {
            replica.audit();
        }
    }

    fn set_status(&mut self, replica: ReplicaId, status: Status, now: Time) {
        self.slots.set_status(replica, status, now);
        self.router.set_accepting(replica, status == Status::Up);
    }

    /// It comes up after `delay`, unless its status changes before.
    fn expect_up(&self, replica: ReplicaId, delay: Time, events: &mut EventQueue) {
        events.schedule_in(delay, Timer::Ready { replica, version: self.slots.version(replica) });
    }

    /// Answers [`Timer::Ready`].
    pub(super) fn bring_up(
        &mut self,
        replica: ReplicaId,
        version: u32,
        outputs: &mut EngineOutputs,
        events: &mut EventQueue,
    ) {
        if self.slots.version(replica) == version {
            self.set_status(replica, Status::Up, events.now());
            self.restart(replica, outputs, events);
        }
    }

    /// A replica loses its requests and its cache. The steps that it has finished still count.
    pub(super) fn restart(&mut self, id: ReplicaId, outputs: &mut EngineOutputs, events: &mut EventQueue) {
        let replica = &mut self.replicas[id];
        replica.settle(events.now(), &mut self.context, outputs);
        replica.restart(&self.context.config);
        events.set_wake(id, Time::NEVER);
    }

    /// Takes the first replicas that are up out of service, and returns them in order.
    pub(in crate::cluster) fn fail(&mut self, failure: &Failure, events: &mut EventQueue) -> Vec<ReplicaId> {
        let failed: Vec<_> = self.router.accepting().iter().copied().take(failure.replicas as usize).collect();
        for &replica in &failed {
            self.set_status(replica, Status::Failed, events.now());
            if let Some(duration) = failure.duration {
                self.expect_up(replica, duration, events);
            }
        }
        failed
    }

    /// The replicas that are up, and then those that are starting.
    pub(in crate::cluster) fn active(&self) -> Vec<ReplicaId> {
        self.slots.with_status(Status::Up).chain(self.slots.with_status(Status::Starting)).collect()
    }

    /// Draining replicas come back first and at once. Others take `startup`.
    pub(in crate::cluster) fn add_replicas(&mut self, count: u32, startup: Time, events: &mut EventQueue) {
        let spare = self.slots.with_status(Status::Draining).chain(self.slots.with_status(Status::Off));
        for replica in spare.take(count as usize).collect::<Vec<_>>() {
            if self.slots.status(replica) == Status::Draining {
                self.set_status(replica, Status::Up, events.now());
            } else {
                self.set_status(replica, Status::Starting, events.now());
                self.expect_up(replica, startup, events);
            }
        }
    }

    /// Drains all but the first `count` active replicas.
    pub(in crate::cluster) fn keep_replicas(&mut self, count: u32, now: Time) {
        for replica in self.active().into_iter().skip(count as usize) {
            let status = if self.router.is_idle(replica) { Status::Off } else { Status::Draining };
            self.set_status(replica, status, now);
        }
    }

    pub(super) fn waiting(&self) -> u32 {
        self.replicas.values().map(Replica::waiting).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.replicas.values().all(Replica::is_empty)
    }

    pub(super) fn sample(&self, now: Time) -> Sample {
        let mut sum =
            Sample { time_s: now.secs(), replicas: self.router.accepting().len() as u32, ..Sample::default() };
        // A drained replica is off at once, though a cancelled request holds its KV until the step ends.
        for (_, replica) in self.replicas.iter().filter(|&(id, _)| self.slots.status(id) != Status::Off) {
            let own = replica.sample(now, &self.context.config);
            sum.waiting += own.waiting;
            sum.running += own.running;
            sum.kv_use += own.kv_use;
        }
        Sample { kv_use: sum.kv_use / f64::from(self.slots.on().max(1)), ..sum }
    }

    /// Sets aside the steps that ended before `now` and the bill up to `billed_until`, and counts anew.
    pub(super) fn close_period(&mut self, now: Time, billed_until: Time, outputs: &mut EngineOutputs) {
        for replica in self.replicas.values_mut() {
            replica.settle(now, &mut self.context, outputs);
        }
        self.period_activity = std::mem::take(&mut self.context.stats.activity);
        self.period_bill = self.slots.take_bill(billed_until);
    }

    /// Of the period that was closed last.
    pub(super) fn record(&self, link_bytes: Bytes) -> ReplicaSetRecord {
        let stats = SchedulerStats { activity: self.period_activity, ..self.context.stats };
        ReplicaSetRecord { stats, billed: self.period_bill, link_bytes }
    }
}

#[cfg(test)]
mod tests;
