//! Watching a run: where its steady part begins and ends, and its timeline.

use super::fleet::{Backend, Status};
use super::{Simulation, Timer};
use crate::deployment::ResolvedScenario;
use crate::metrics::{Histogram, LastArrival, ReplicaSetRecord, Sample, Span};
use crate::replica::AttemptId;
use crate::scenario::Measure;
use crate::units::Time;

/// The ramp is over when this many times as many tasks have ended as are under way.
const RAMP_TURNOVERS: u64 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Ramp,
    Steady,
    /// The window is about to open or to close.
    Moving,
    Drain,
    Whole,
}

/// Counts of tasks, which are single requests or sessions.
pub(super) struct Census {
    stage: Stage,
    /// Clients of all closed loops.
    clients: u64,
    /// Tenants that still have tasks to start.
    sending: usize,
    open: u64,
    /// Those of them that have not had a first token.
    unstarted: u64,
    ended: u64,
    /// When the last task started, the tasks by then, and the requests waiting for a replica.
    pub last_arrival: LastArrival,
    pub span: Span,
    /// What was measured, once the window has closed.
    pub measured: Vec<ReplicaSetRecord>,
    pub gaps: Histogram,
}

impl Census {
    pub(super) fn new(measure: Measure, resolved: &ResolvedScenario) -> Self {
        Self {
            clients: resolved.tenants().iter().filter_map(|tenant| tenant.workload.concurrency).map(u64::from).sum(),
            stage: if measure == Measure::All { Stage::Whole } else { Stage::Ramp },
            sending: resolved.tenants().len(),
            open: 0,
            unstarted: 0,
            ended: 0,
            last_arrival: LastArrival::default(),
            span: if measure == Measure::All { Span::starting_at(Time::ZERO) } else { Span::NOT_BEGUN },
            measured: Vec::new(),
            gaps: Histogram::default(),
        }
    }

    pub(super) fn measure(&self) -> Measure {
        if self.stage == Stage::Whole { Measure::All } else { Measure::Steady }
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.open == 0 && self.sending == 0
    }

    #[inline]
    pub(super) fn note_task(&mut self) {
        self.open += 1;
        self.unstarted += 1;
    }
}

impl Simulation<'_, '_> {
    #[inline]
    pub(super) fn note_first_token(&mut self, ticket: AttemptId) {
        self.census.unstarted -= u64::from(std::mem::take(&mut self.calls[ticket.slot as usize].opens_task));
        self.review_window();
    }

    #[inline]
    pub(super) fn note_task_end(&mut self) {
        self.census.open -= 1;
        self.census.ended += 1;
        self.review_window();
    }

    pub(super) fn note_exhausted(&mut self) {
        self.census.sending -= 1;
        let waiting = self.nodes.iter().map(|node| node.replica.waiting()).sum();
        self.census.last_arrival = LastArrival { at: self.now, tasks: self.census.open + self.census.ended, waiting };
        self.review_window();
    }

    /// The window moves one tick later, so that every step that ends now is on the same side of it.
    #[inline]
    fn review_window(&mut self) {
        let census = &mut self.census;
        let due = match census.stage {
            Stage::Ramp => census.ended >= RAMP_TURNOVERS * (census.open - census.unstarted).max(census.clients).max(1),
            Stage::Steady => census.sending == 0 && census.unstarted == 0,
            _ => false,
        };
        if due {
            census.stage = Stage::Moving;
            self.calendar.schedule(self.now + Time::TICK, Timer::Window);
        }
    }

    /// Books everything up to now, and hands out what has been booked since the last time.
    fn take_activities(&mut self, until: Time) -> Vec<ReplicaSetRecord> {
        for node in &mut self.nodes {
            node.replica.settle(self.now, &mut self.fleets[node.pool as usize].engines().shared, &mut self.outputs);
        }
        let take = |fleet: &mut super::Fleet<'_>| {
            let Backend::Engines(engines) = &mut fleet.backend else { return ReplicaSetRecord::default() };
            engines.bill(until);
            engines.usage.stats.activity = std::mem::take(&mut engines.shared.stats.activity);
            std::mem::take(&mut engines.usage)
        };
        self.fleets.iter_mut().map(take).collect()
    }

    pub(super) fn move_window(&mut self) {
        self.census.measured = self.take_activities(self.now);
        if self.census.span.is_open() {
            (self.census.stage, self.census.span.to) = (Stage::Drain, self.now);
            self.census.gaps = self.outputs.gaps.take().unwrap_or_default();
        } else {
            (self.census.stage, self.census.span.from) = (Stage::Steady, self.now);
            self.outputs.gaps = Some(Histogram::default());
            self.review_window();
        }
    }

    /// Ends the measurement, if it is still going on.
    pub(super) fn close_run(&mut self) {
        self.now += Time::TICK;
        if self.census.span.is_open() {
            // Steps that end at this very instant are finished first, as they would be had they been taken one by one.
            while let (at, node) = self.calendar.next_wake()
                && at < self.now
            {
                let now = std::mem::replace(&mut self.now, at);
                self.wake(node);
                self.now = now;
            }
            self.census.measured = self.take_activities(self.collector.last_end());
            self.census.gaps = self.outputs.gaps.take().unwrap_or_default();
        }
    }

    /// Lets the replicas carry out their last cancellations, and checks that they then hold nothing.
    pub(super) fn audit_end(&mut self) {
        while let (at, node) = self.calendar.next_wake()
            && at != Time::NEVER
        {
            self.now = at;
            self.wake(node);
        }
        assert!(self.calls.is_empty() && self.sessions.is_empty(), "a request never ended");
        assert!(self.nodes.iter().all(|node| node.replica.is_empty()), "a replica still holds a request");
    }

    pub(super) fn sample(&mut self) {
        let (now, nodes) = (self.now, &self.nodes);
        let empty = Sample { time_s: now.secs(), ..Sample::default() };
        let next = self.timeline.add(self.fleets.iter().map(|fleet| match &fleet.backend {
            Backend::Api(api) => Sample { running: api.in_flight, ..empty },
            Backend::Engines(engines) => {
                let replicas = engines.router.accepting.len() as u32;
                // A drained replica is off at once, though a cancelled request holds its KV until the step ends.
                let on = nodes[engines.nodes()]
                    .iter()
                    .zip(&engines.statuses)
                    .filter(|(_, (status, _))| *status != Status::Off);
                let samples = on.map(|(node, _)| node.replica.sample(now, &engines.shared.config));
                let sum = samples.fold(empty, |sum, one| Sample {
                    waiting: sum.waiting + one.waiting,
                    running: sum.running + one.running,
                    kv_use: sum.kv_use + one.kv_use,
                    ..sum
                });
                Sample { replicas, kv_use: sum.kv_use / f64::from(engines.billed.0.max(1)), ..sum }
            }
        }));
        self.calendar.schedule(next, Timer::Sample);
    }
}
