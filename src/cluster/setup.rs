//! What is settled before a run: each pool's deployment, and how long each workload sends.

use crate::deployment::{Demand, Deployment, StepTimeModel};
use crate::error::{At, Error, Result};
use crate::metrics::Groups;
use crate::random::combine;
use crate::scenario::{Measure, Pool, Role, Scenario, Tenant};
use crate::units::{Bandwidth, Time};
use crate::workload::{RunLength, Traffic};

/// A run of default length has this many requests for its p99, and lasts this many task lifetimes.
const LEAST_REQUESTS: f64 = 2000.0;
const LEAST_SESSIONS: f64 = 100.0;
const LIFETIMES: f64 = 20.0;
/// A run that only looks for overload has at most this many.
const PROBE_REQUESTS: f64 = 20_000.0;
const MOST_REQUESTS: f64 = 2e6;
/// Results over time come in about this many windows, of one of these lengths in seconds.
const WINDOWS: f64 = 30.0;
const WINDOW_LENGTHS: [f64; 12] = [1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 21_600.0, 86_400.0];

/// A scenario that is known to fit its hardware.
pub struct Setup<'a> {
    /// The scenario.
    pub scenario: &'a Scenario,
    /// One for each pool, in order; a hosted pool has none.
    pub deployments: Vec<Option<Deployment>>,
    /// What the workloads ask, on average.
    pub demand: Demand,
    /// Some workload leaves its length to the default.
    defaulted: bool,
    pub(super) tenants: Vec<(String, Tenant)>,
    pub(super) extents: Vec<RunLength>,
    pub(super) measure: Measure,
    pub(super) expected_requests: u64,
    pub(super) expected_duration: Time,
    probe_duration: Time,
    /// Clients of all closed loops.
    pub(super) clients: u64,
    pub(super) has_open_loop: bool,
    /// The load or the cluster changes over time.
    pub(super) uneven: bool,
}

impl<'a> Setup<'a> {
    /// Reads any traces, and fits each pool to its hardware.
    pub fn new(scenario: &'a Scenario) -> Result<Self> {
        let tenants = scenario.all_tenants();
        let traffic: Vec<Traffic<'_>> =
            tenants.iter().map(|tenant| Self::traffic(scenario, tenant)).collect::<Result<_>>()?;
        let demand = combined(&traffic);
        let deploy = |(name, pool): (&String, &Pool)| {
            pool.served()
                .map(|pool| Deployment::new(pool, &demand).map_err(Error::from))
                .transpose()
                .at(format_args!("pools.{name}"))
        };
        let deployments: Vec<_> = scenario.pools.iter().map(deploy).collect::<Result<_>>()?;

        // Each workload's tasks per second, and seconds per task.
        let paces: Vec<(f64, f64)> = traffic.iter().map(|traffic| pace(scenario, &deployments, traffic)).collect();
        let calls = |traffic: &Traffic<'_>| traffic.task_shape().0 * traffic.task_shape().1;
        let request_rate: f64 = traffic.iter().zip(&paces).map(|(traffic, (rate, _))| rate * calls(traffic)).sum();
        let length = |traffic: &Traffic<'_>, rate: f64| match traffic.extent? {
            RunLength::Count(count) => Some(count as f64 / rate),
            RunLength::Duration(duration) => Some(duration.secs()),
        };
        let stated =
            traffic.iter().zip(&paces).filter_map(|(traffic, &(rate, _))| length(traffic, rate)).reduce(f64::max);
        let wanted = traffic.iter().zip(&paces).map(|(traffic, &(rate, lifetime))| {
            let sessions = if traffic.workload.session.is_some() { LEAST_SESSIONS / rate } else { 0.0 };
            (LIFETIMES * lifetime).max(sessions).max(LEAST_REQUESTS * tenants.len() as f64 / request_rate)
        });
        let last_failure = scenario
            .served()
            .flat_map(|(_, pool)| &pool.failures)
            .map(|failure| failure.at + failure.duration.unwrap_or_default())
            .max();
        let wanted = wanted.fold(last_failure.map_or(0.0, |end| 2.0 * end.secs()), f64::max);
        let most = (MOST_REQUESTS / request_rate).max(5.0 * paces[0].1 * f64::from(u8::from(demand.clients.is_some())));
        let seconds = stated.unwrap_or(wanted.min(most).min(Time::LIMIT.secs() / 2.0));
        let default = |rate: f64| match tenants.len() {
            1 => RunLength::Count((rate * seconds).round().max(1.0) as u64),
            _ => RunLength::Duration(Time::from_secs(seconds)),
        };
        let extents =
            traffic.iter().zip(&paces).map(|(traffic, &(rate, _))| traffic.extent.unwrap_or(default(rate))).collect();

        let changing = scenario.served().any(|(_, pool)| pool.autoscale.is_some() || !pool.failures.is_empty());
        let uneven = changing || traffic.iter().any(|traffic| traffic.replays() || traffic.workload.is_shaped());
        let measure = tenants.iter().find_map(|(_, tenant)| tenant.workload.measure);
        let clients = tenants.iter().filter_map(|(_, tenant)| tenant.workload.concurrency).map(u64::from).sum();
        drop(traffic);
        Ok(Self {
            scenario,
            deployments,
            demand,
            defaulted: stated.is_none(),
            extents,
            measure: measure.unwrap_or(if uneven { Measure::All } else { Measure::Steady }),
            expected_requests: (request_rate * seconds).round() as u64,
            expected_duration: Time::from_secs(seconds.max(paces[0].1)),
            probe_duration: Time::from_secs(wanted.min(PROBE_REQUESTS / request_rate)),
            clients,
            has_open_loop: demand.clients.is_none(),
            uneven,
            tenants,
        })
    }

    fn survey<T>(scenario: &Scenario, read: impl Fn(&[Traffic<'_>]) -> T) -> Result<T> {
        let tenants = scenario.all_tenants();
        Ok(read(&tenants.iter().map(|tenant| Self::traffic(scenario, tenant)).collect::<Result<Vec<_>>>()?))
    }

    /// What a scenario's workloads ask, whether or not its pools fit.
    pub fn demand(scenario: &Scenario) -> Result<Demand> {
        Self::survey(scenario, combined)
    }

    /// Each workload's rate, or its clients.
    pub fn loads(scenario: &Scenario) -> Result<Vec<f64>> {
        Self::survey(scenario, |traffic| traffic.iter().map(Traffic::load).collect())
    }

    /// If the scenario leaves its length to the default: the key that would state it, and its count or picoseconds.
    pub fn default_length(&self) -> Option<(&'static str, u64)> {
        self.defaulted.then(|| match self.extents[0] {
            RunLength::Duration(duration) => ("workload.duration", duration.0),
            RunLength::Count(count) if self.tenants[0].1.workload.session.is_some() => ("workload.sessions", count),
            RunLength::Count(count) => ("workload.requests", count),
        })
    }

    /// The same steady arrivals for a run of default length, or as near to that as is quick, if that is longer.
    pub(super) fn lengthened(&self) -> Option<Scenario> {
        let mut longer = self.scenario.clone();
        let tenants = longer.tenants.values_mut().map(|tenant| &mut tenant.workload);
        for workload in tenants.chain([&mut longer.workload]) {
            (workload.requests, workload.sessions, workload.duration) = (None, None, Some(self.probe_duration));
        }
        (self.has_open_loop && !self.uneven && !self.defaulted && self.probe_duration > self.expected_duration)
            .then_some(longer)
    }

    /// A tenant's traffic. Its seed follows from its name, so other tenants leave it as it is.
    pub(super) fn traffic<'t>(scenario: &Scenario, (name, tenant): &'t (String, Tenant)) -> Result<Traffic<'t>> {
        let seed = name.bytes().fold(combine(0, scenario.seed), |seed, byte| combine(seed, byte.into()));
        Traffic::new(&tenant.workload, seed).at(if name.is_empty() {
            "workload".to_owned()
        } else {
            format!("tenants.{name}.workload")
        })
    }

    pub(super) fn deployment(&self, pool: u32) -> &Deployment {
        self.deployments[pool as usize].as_ref().expect("only a served pool is asked for its deployment")
    }

    /// The bandwidth of one replica's KV link.
    pub fn link_bandwidth(&self, deployment: &Deployment) -> Bandwidth {
        let (transfer, hardware) = (self.scenario.kv_transfer, &deployment.pool.hardware);
        let per_device = if transfer.same_node { hardware.scale_up.bandwidth } else { hardware.scale_out.bandwidth };
        transfer.bandwidth.unwrap_or_else(|| deployment.kv_bandwidth(per_device))
    }

    pub(super) fn link_latency(&self, receiver: &Deployment) -> Time {
        self.scenario.kv_transfer.latency.unwrap_or(receiver.pool.hardware.scale_out.latency)
    }

    pub(super) fn groups(&self) -> Groups {
        let scenario = self.scenario;
        let tenants = || self.tenants.iter().map(|(_, tenant)| tenant);
        let changing = scenario.served().any(|(_, pool)| pool.autoscale.is_some() || !pool.failures.is_empty());
        let fitting = WINDOW_LENGTHS.into_iter().find(|length| length * WINDOWS >= self.expected_duration.secs());
        let window = (changing || tenants().any(|tenant| tenant.workload.is_shaped()))
            .then(|| fitting.map_or(Time(7 * Time::DAY.0), Time::from_secs));
        let endings = scenario.pools.values().filter(|pool| pool.role() != Role::Prefill).count();
        Groups {
            slos: tenants().map(|tenant| tenant.slo).collect(),
            by_tenant: !scenario.tenants.is_empty(),
            pools: if endings > 1 { scenario.pools.len() } else { 0 },
            by_cache: scenario.gateway.semantic_cache.is_some(),
            window: scenario.window.or(window),
            reasoning: tenants().any(|tenant| tenant.workload.reasoning_tokens.is_some()),
        }
    }
}

/// The workloads' demands, weighted by their load.
fn combined(traffic: &[Traffic<'_>]) -> Demand {
    let total: f64 = traffic.iter().map(Traffic::load).sum();
    traffic.iter().fold(Demand { clients: Some(0), ..Demand::default() }, |sum, traffic| {
        let (own, share) = (traffic.demand(), traffic.load() / total);
        Demand {
            input_tokens: sum.input_tokens + own.input_tokens * share,
            output_tokens: sum.output_tokens + own.output_tokens * share,
            longest: sum.longest.max(own.longest),
            clients: sum.clients.zip(own.clients).map(|(sum, own)| sum + own),
            shares_prefixes: sum.shares_prefixes || own.shares_prefixes,
        }
    })
}

/// A rough estimate of a workload's tasks per second and of a task's lifetime, by Little's law on one pool.
fn pace(scenario: &Scenario, deployments: &[Option<Deployment>], traffic: &Traffic<'_>) -> (f64, f64) {
    let (demand, (turns, calls, pause)) = (traffic.demand(), traffic.task_shape());
    let task = |latency: f64| (turns * latency + (turns - 1.0) * pause).max(1e-4);
    let rate = |latency: f64| traffic.rate().unwrap_or_else(|| f64::from(demand.clients.unwrap_or(1)) / task(latency));
    let Some(deployment) = deployments.iter().flatten().find(|deployment| deployment.pool.role != Role::Prefill) else {
        let Pool::Hosted { hosted } = &scenario.pools[0] else { unreachable!("a prefill pool has a decode pool") };
        let latency = hosted.ttft.shape.mean() + (demand.output_tokens - 1.0) / hosted.tokens_per_s.shape.mean();
        return (rate(latency), task(latency));
    };
    let mut step_times = StepTimeModel::new(deployment);
    let prefill = step_times.lone_prefill(demand.input_tokens as u32);
    let shares_steps =
        f64::from(u8::from(deployment.pool.role == Role::Colocated)) / f64::from(deployment.parallel().ranks());
    let (mut latency, room) = (prefill, f64::from(deployment.room_for(&demand).max(1)));
    for _ in 0..12 {
        let batch = (rate(latency) * turns * calls * latency / f64::from(deployment.pool.replicas)).clamp(1.0, room);
        latency = prefill * (1.0 + shares_steps * (batch - 1.0))
            + demand.output_tokens * step_times.token_time(batch.round() as u32, &demand);
    }
    (rate(latency), task(latency))
}
