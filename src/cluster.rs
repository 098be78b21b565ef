//! One run: the event calendar, clients, gateway, routers and KV links around the replicas.

mod calendar;
mod call;
mod client;
mod fleet;
mod gateway;
mod handoff;
mod hosted;
mod link;
mod measure;
mod operations;
mod results;
mod router;
mod serving;

use slab::Slab;

use self::calendar::{Calendar, Due, Timer};
use self::call::Call;
use self::client::{OpenSession, TenantState};
use self::fleet::Fleet;
use self::gateway::GatewayState;
use self::link::Link;
use self::measure::Census;
use crate::context::Context;
use crate::deployment::{Deployment, ResolvedScenario, RunLength};
use crate::error::{Infeasible, Result};
use crate::metrics::{
    Collector, Groups, Histogram, Outcome, RunRecord, Sample, Stability, Summary, Timeline, summarise,
};
use crate::replica::{AttemptId, EngineEvent, EngineOutputs, Replica};
use crate::scenario::{Measure, Scenario};
use crate::units::Time;
use crate::workload::Request;

/// The most requests in flight at once.
const IN_FLIGHT_LIMIT: usize = 3_000_000;
/// A run looks for its cancellation this often, which is about every millisecond.
const EVENTS_BETWEEN_CHECKS: u32 = 4096;

/// How to simulate. The defaults are the fast ones, and no option changes a result.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Visit every step instead of jumping between events.
    pub stepping: bool,
    /// After every event, recount requests and KV blocks, and panic if they do not add up.
    pub audit: bool,
}

/// Hears of each request as it ends.
pub trait Observer {
    /// The run starts, or starts again because it was too short to leave out its ramp. It expects so many requests.
    fn begin(&mut self, _expected: u64) {}
    /// A request has ended.
    fn ended(&mut self, _outcome: &Outcome) {}
}

impl Observer for () {}

/// A run's summary, and the data behind its charts.
#[derive(Debug, Clone)]
pub struct Run {
    /// The results.
    pub summary: Summary,
    /// Each pool's samples over time.
    pub timeline: Vec<Vec<Sample>>,
}

/// Runs a scenario.
pub fn simulate(scenario: &Scenario, options: Options, observer: &mut dyn Observer) -> Result<Run> {
    let context = Context::default();
    simulate_resolved(&ResolvedScenario::new(scenario.clone(), &context)?, options, observer, &context)
}

pub(crate) fn simulate_resolved(
    resolved: &ResolvedScenario,
    options: Options,
    observer: &mut dyn Observer,
    context: &Context<'_>,
) -> Result<Run> {
    let pass = |resolved: &ResolvedScenario, measure, options, observer: &mut dyn Observer| -> Result<RunRecord> {
        let mut simulation = Simulation::new(resolved, measure, options, observer)?;
        simulation.run(context)?;
        Ok(simulation.into_record())
    };
    let report =
        |record: RunRecord, load| Run { summary: summarise(resolved, &record, load), timeline: record.timeline };
    let plan = resolved.plan();
    let record = pass(resolved, plan.measure, options, observer)?;
    if plan.measure == Measure::All || record.has_steady_part() {
        let load = Stability::of(&record);
        return Ok(report(record, load));
    }
    let record = pass(resolved, Measure::All, options, observer)?;
    let mut load = Stability::of(&record);
    // A run this short can end before an overload shows, so a longer one is asked.
    if let (Stability::Stable, Some(duration)) = (load, plan.overload_probe) {
        let longer = resolved.with_length(RunLength::Duration(duration));
        if let Ok(probe) = pass(&longer, Measure::All, Options::default(), &mut ()) {
            load = Stability::of(&probe);
        }
        context.keep_going()?;
    }
    Ok(report(record, load))
}

fn deployment(resolved: &ResolvedScenario, pool: u32) -> &Deployment {
    resolved.deployments()[pool as usize].as_ref().expect("only a served pool is asked for its deployment")
}

/// A replica, with its place in its pool and its KV link.
struct Node {
    replica: Replica,
    pool: u32,
    link: Link,
}

struct Simulation<'a, 'o> {
    resolved: &'a ResolvedScenario,
    options: Options,
    observer: &'o mut dyn Observer,
    now: Time,
    calendar: Calendar,
    tenants: Vec<TenantState<'a>>,
    sessions: Slab<OpenSession>,
    calls: Slab<Call>,
    attempts: u32,
    gateway: GatewayState,
    fleets: Vec<Fleet<'a>>,
    nodes: Vec<Node>,
    outputs: EngineOutputs,
    collector: Collector,
    census: Census,
    timeline: Timeline,
    /// Buffers that are kept between events.
    events: Vec<(AttemptId, EngineEvent)>,
    turn: Vec<Request>,
}

impl<'a, 'o> Simulation<'a, 'o> {
    fn new(
        resolved: &'a ResolvedScenario,
        measure: Measure,
        options: Options,
        observer: &'o mut dyn Observer,
    ) -> Result<Self> {
        observer.begin(resolved.plan().expected_requests);
        let mut nodes = Vec::new();
        let fleets = (0..resolved.scenario().pools.len())
            .map(|index| Fleet::new(resolved, index, options, &mut nodes))
            .collect();
        let tenants: Vec<_> =
            (0..resolved.tenants().len()).map(|index| TenantState::new(resolved, index)).collect::<Result<_>>()?;
        let census = Census::new(measure, resolved);
        Ok(Self {
            resolved,
            options,
            observer,
            now: Time::ZERO,
            calendar: Calendar::new(nodes.len()),
            tenants,
            sessions: Slab::new(),
            calls: Slab::new(),
            attempts: 0,
            gateway: GatewayState::new(resolved.scenario()),
            fleets,
            nodes,
            outputs: EngineOutputs { events: Vec::new(), gaps: (measure == Measure::All).then(Histogram::default) },
            collector: Collector::new(Groups::of(resolved)),
            census,
            timeline: Timeline::new(resolved.scenario().pools.len(), resolved.plan().expected_duration),
            events: Vec::new(),
            turn: Vec::new(),
        })
    }

    fn run(&mut self, context: &Context<'_>) -> Result<()> {
        self.calendar.schedule(Time::ZERO, Timer::Sample);
        self.schedule_operations();
        (0..self.tenants.len()).try_for_each(|tenant| self.start_tenant(tenant))?;
        let mut events = 0_u32;
        while !self.census.is_over() {
            events = events.wrapping_add(1);
            if events.is_multiple_of(EVENTS_BETWEEN_CHECKS) {
                context.keep_going()?;
            }
            let (now, due) = self.calendar.next().expect("an open request always has an event ahead");
            if now > Time::LIMIT {
                return Err(Infeasible::RunTooLong { limit: Time::LIMIT }.into());
            }
            self.now = now;
            match due {
                Due::Wake(node) => self.wake(node),
                Due::Timer(timer) => self.fire(timer)?,
            }
        }
        self.close_run();
        Ok(())
    }

    #[inline]
    fn fire(&mut self, timer: Timer) -> Result<()> {
        match timer {
            Timer::Arrival(tenant) => self.arrive(tenant as usize)?,
            Timer::Turn(session) => self.start_turn(session),
            Timer::Attempt(ticket) => self.attempt(ticket),
            Timer::Gateway(ticket) => self.reach_gateway(ticket),
            Timer::Timeout(ticket) => self.time_out(ticket),
            Timer::Hosted(ticket) => self.end_hosted(ticket),
            Timer::Link(node, version) => self.link_due(node, version),
            Timer::Sample => self.sample(),
            Timer::Window => self.move_window(),
            Timer::Fail(pool, failure) => self.fail_replicas(pool as usize, failure as usize),
            Timer::Ready(node, epoch) => self.bring_up(node, epoch),
            Timer::Scale(pool) => self.autoscale(pool as usize),
        }
        if self.calls.len() + self.sessions.len() > IN_FLIGHT_LIMIT {
            return Err(Infeasible::TooManyInFlight { limit: IN_FLIGHT_LIMIT }.into());
        }
        Ok(())
    }

    /// The call that a ticket names, unless that attempt is over.
    #[inline]
    fn call(&mut self, ticket: AttemptId) -> Option<&mut Call> {
        self.calls.get_mut(ticket.slot as usize).filter(|call| call.attempt == ticket.attempt)
    }
}
