//! Watching a run: where its steady part begins and ends, its timeline, and whether it is overloaded.

use super::fleet::{Backend, Status};
use super::{Simulation, Timer};
use crate::deployment::ResolvedScenario;
use crate::metrics::{Activity, Histogram, Phase, Sample, Stability, Window};
use crate::replica::AttemptId;
use crate::scenario::Measure;
use crate::units::Time;

/// The ramp is over when this many times as many tasks have ended as are under way.
const RAMP_TURNOVERS: u64 = 2;
/// A steady part is used if it holds this many requests, and this share of all.
const LEAST_MEASURED: u64 = 20;
const LEAST_SHARE: f64 = 0.3;
/// A run that drops this share of its requests for lack of capacity is overloaded.
const DROPPED_SHARE: f64 = 0.05;
/// Uneven load overloads the cluster if its mean wait is above this, and above its mean time in service.
const LONG_WAIT_MS: f64 = 2000.0;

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
    last_arrival: (Time, u64, u32),
    /// What was measured, once the window has closed.
    pub activities: Vec<Activity>,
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
            last_arrival: (Time::ZERO, 0, 0),
            activities: Vec::new(),
            gaps: Histogram::default(),
        }
    }

    pub(super) fn opening_window(&self) -> Window {
        Window { from: if self.stage == Stage::Whole { Time::ZERO } else { Time::NEVER }, to: Time::NEVER }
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
        self.census.last_arrival = (self.now, self.census.open + self.census.ended, waiting);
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
    fn take_activities(&mut self, until: Time) -> Vec<Activity> {
        for node in &mut self.nodes {
            node.replica.settle(self.now, &mut self.fleets[node.pool as usize].engines().shared, &mut self.outputs);
        }
        let take = |fleet: &mut super::Fleet<'_>| {
            if let Backend::Engines(engines) = &mut fleet.backend {
                engines.bill(until);
            }
            std::mem::take(&mut fleet.stats().activity)
        };
        self.fleets.iter_mut().map(take).collect()
    }

    pub(super) fn move_window(&mut self) {
        self.census.activities = self.take_activities(self.now);
        if self.collector.window.is_open() {
            (self.census.stage, self.collector.window.to) = (Stage::Drain, self.now);
            self.census.gaps = self.outputs.gaps.take().unwrap_or_default();
        } else {
            (self.census.stage, self.collector.window.from) = (Stage::Steady, self.now);
            self.outputs.gaps = Some(Histogram::default());
            self.review_window();
        }
    }

    /// Ends the measurement, if it is still going on.
    pub(super) fn close_run(&mut self) {
        self.now += Time::TICK;
        if self.collector.window.is_open() {
            // Steps that end at this very instant are finished first, as they would be had they been taken one by one.
            while let (at, node) = self.calendar.next_wake()
                && at < self.now
            {
                let now = std::mem::replace(&mut self.now, at);
                self.wake(node);
                self.now = now;
            }
            self.census.activities = self.take_activities(self.collector.last_end);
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

    pub(super) fn has_steady_part(&self) -> bool {
        let (all, measured) = self.collector.counts();
        measured >= LEAST_MEASURED && measured as f64 >= LEAST_SHARE * all as f64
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

    /// A closed loop cannot overload a cluster. An open one does if a backlog builds up, or requests are dropped.
    pub(super) fn load(&self) -> Stability {
        let (end, tasks, backlog) = self.census.last_arrival;
        let early = |sample: &&Sample| (0.3 * end.secs()..=0.6 * end.secs()).contains(&sample.time_s);
        let mean_waiting = |samples: &Vec<Sample>| {
            samples.iter().filter(early).map(|sample| f64::from(sample.waiting)).sum::<f64>()
                / samples.iter().filter(early).count().max(1) as f64
        };
        let earlier: f64 = self.timeline.pools.iter().map(mean_waiting).sum();
        // A stable queue wanders too, by about the square root of the arrivals at most.
        let notable = (0.02 * tasks as f64).min(2.0 * (tasks as f64).sqrt()).max(8.0);
        let breakdown = self.collector.breakdown();
        let time = |phases: &[Phase]| phases.iter().map(|&phase| breakdown[phase]).sum::<f64>();
        let (wait, service) =
            (time(&[Phase::Queue, Phase::DecodeQueue]), time(&[Phase::Prefill, Phase::Decode, Phase::Stalls]));
        let growing = f64::from(backlog) > notable && f64::from(backlog) > 1.4 * earlier;
        let swamped = wait > LONG_WAIT_MS.max(service)
            && (self.resolved.plan().varies || end == Time::ZERO || wait > 100.0 * end.secs());
        let dropped: u64 =
            self.collector.refusals.iter().filter(|(reason, _)| reason.shows_overload()).map(|(_, count)| count).sum();
        let dropping = dropped as f64 > DROPPED_SHARE * self.collector.counts().0 as f64;
        if self.resolved.demand().clients.is_none() && (growing || swamped || dropping) {
            Stability::Overloaded
        } else {
            Stability::Stable
        }
    }
}
