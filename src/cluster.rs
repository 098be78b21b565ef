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
mod notes;
mod operations;
mod results;
mod router;
mod serving;
mod setup;

use slab::Slab;

use self::calendar::{Calendar, Due, Timer};
use self::call::Call;
use self::client::{OpenSession, TenantState};
use self::fleet::Fleet;
use self::gateway::GatewayState;
use self::link::Link;
use self::measure::Census;
pub use self::setup::Setup;
use crate::error::{Infeasible, Result};
use crate::metrics::{Collector, Histogram, Load, Outcome, Sample, Summary, Timeline};
use crate::replica::{AttemptId, EngineEvent, EngineOutputs, Replica};
use crate::scenario::{Measure, Scenario};
use crate::units::Time;
use crate::workload::Request;

/// The most requests in flight at once.
const IN_FLIGHT_LIMIT: usize = 3_000_000;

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
    let setup = Setup::new(scenario)?;
    let mut simulation = Simulation::new(&setup, setup.measure, options, observer)?;
    simulation.run()?;
    if setup.measure == Measure::All || simulation.has_steady_part() {
        let load = simulation.load();
        return Ok(simulation.results(load));
    }
    let mut simulation = Simulation::new(&setup, Measure::All, options, observer)?;
    simulation.run()?;
    // A run this short can end before an overload shows, so a longer one is asked.
    let overloaded =
        simulation.load() == Load::Overloaded || setup.lengthened().is_some_and(|longer| overloads(&longer));
    Ok(simulation.results(if overloaded { Load::Overloaded } else { Load::Stable }))
}

fn overloads(scenario: &Scenario) -> bool {
    let load = |setup: &Setup<'_>| {
        let mut quiet = ();
        let mut simulation = Simulation::new(setup, Measure::All, Options::default(), &mut quiet)?;
        simulation.run().map(|()| simulation.load())
    };
    Setup::new(scenario).and_then(|setup| load(&setup)) == Ok(Load::Overloaded)
}

/// A replica, with its place in its pool and its KV link.
struct Node {
    replica: Replica,
    pool: u32,
    link: Link,
}

struct Simulation<'a, 'o> {
    setup: &'a Setup<'a>,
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
    fn new(setup: &'a Setup<'a>, measure: Measure, options: Options, observer: &'o mut dyn Observer) -> Result<Self> {
        observer.begin(setup.expected_requests);
        let mut nodes = Vec::new();
        let fleets =
            (0..setup.scenario.pools.len()).map(|index| Fleet::new(setup, index, options, &mut nodes)).collect();
        let tenants: Vec<_> =
            (0..setup.tenants.len()).map(|index| TenantState::new(setup, index)).collect::<Result<_>>()?;
        let census = Census::new(measure, tenants.len());
        Ok(Self {
            setup,
            options,
            observer,
            now: Time::ZERO,
            calendar: Calendar::new(nodes.len()),
            tenants,
            sessions: Slab::new(),
            calls: Slab::new(),
            attempts: 0,
            gateway: GatewayState::new(setup.scenario),
            fleets,
            nodes,
            outputs: EngineOutputs { events: Vec::new(), gaps: (measure == Measure::All).then(Histogram::default) },
            collector: Collector::new(setup.groups(), census.opening_window()),
            census,
            timeline: Timeline::new(setup.scenario.pools.len(), setup.expected_duration),
            events: Vec::new(),
            turn: Vec::new(),
        })
    }

    fn run(&mut self) -> Result<()> {
        self.calendar.schedule(Time::ZERO, Timer::Sample);
        self.schedule_operations();
        (0..self.tenants.len()).try_for_each(|tenant| self.start_tenant(tenant))?;
        while !self.census.is_over() {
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
