//! How long each tenant sends, and which part of the run is measured.

use super::pool::Deployment;
use super::step_time::StepTimeModel;
use super::tenant::{ResolvedTenant, RunLength};
use crate::scenario::{Measure, Pool, Role, Scenario};
use crate::units::{Rate, Seconds, Time};

/// A run of default length has this many requests for its p99, and lasts this many task lifetimes.
const LEAST_REQUESTS: f64 = 2000.0;
const LEAST_SESSIONS: f64 = 100.0;
const LIFETIMES: f64 = 20.0;
/// It has at most this many requests, but a closed loop lasts at least this many lifetimes.
const MOST_REQUESTS: f64 = 2e6;
const LEAST_CLOSED_LIFETIMES: f64 = 5.0;
/// A run that settles a verdict is this many times the default, up to this many requests.
const LONG_RUN_FACTOR: f64 = 10.0;
const LONG_RUN_REQUESTS: f64 = 300_000.0;
/// A run that only looks for overload has at most this many requests.
const PROBE_REQUESTS: f64 = 20_000.0;
/// Results over time come in about this many windows, of one of these lengths in seconds.
const WINDOWS: f64 = 30.0;
const WINDOW_LENGTHS: [f64; 12] = [1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 21_600.0, 86_400.0];
const LONGEST_WINDOW: Time = Time(7 * Time::DAY.0);

#[derive(Debug, Clone)]
pub(crate) struct RunPlan {
    /// One for each tenant.
    pub lengths: Vec<RunLength>,
    /// No tenant states or implies a length.
    pub is_default: bool,
    pub measure: Measure,
    /// The length of the windows that results are also reported by.
    pub window: Option<Time>,
    /// The load or the cluster changes over time, so there is no steady state.
    pub varies: bool,
    /// Estimates, for progress and for the spacing of samples.
    pub expected_requests: u64,
    pub expected_duration: Time,
    /// If an open loop's stated length is too short to show an overload: a duration that would, and is still quick.
    pub overload_probe: Option<Time>,
    /// If the load is steady and some tenant stops sooner: a length for all of them that shows slow effects.
    pub long_run: Option<RunLength>,
}

/// A rough estimate of one tenant's traffic.
#[derive(Debug, Clone, Copy)]
struct Pace {
    task_rate: Rate,
    /// From a task's first request to its last answer.
    lifetime: Seconds,
}

impl RunPlan {
    pub(super) fn new(scenario: &Scenario, deployments: &[Option<Deployment>], tenants: &[ResolvedTenant]) -> Self {
        let paced: Vec<_> = tenants.iter().map(|tenant| (tenant, Pace::of(tenant, scenario, deployments))).collect();
        let request_rate =
            Rate(paced.iter().map(|(tenant, pace)| pace.task_rate.0 * tenant.task_shape().calls()).sum());
        let stated_seconds = paced.iter().filter_map(|(tenant, pace)| Some(pace.seconds(tenant.stated_length()?)));
        let stated_seconds = stated_seconds.reduce(Seconds::max);

        let all_closed = tenants.iter().all(|tenant| tenant.workload.concurrency.is_some());
        let lifetime = paced[0].1.lifetime;
        let wanted = wanted_seconds(scenario, &paced, request_rate);
        let least = if all_closed { lifetime * LEAST_CLOSED_LIFETIMES } else { Seconds::ZERO };
        let most = request_rate.time_for(MOST_REQUESTS).max(least);
        let longest = Time::LIMIT.seconds() / 2.0;
        let default_seconds = wanted.min(most).min(longest);
        let seconds = stated_seconds.unwrap_or(default_seconds);
        // Several tenants stop together, so that none runs on alone.
        let lasting = |seconds: Seconds, pace: &Pace| match tenants.len() {
            1 => RunLength::Count(pace.task_rate.count_in(seconds).round().max(1.0) as u64),
            _ => RunLength::Duration(Time::from(seconds)),
        };

        let cluster_changes = scenario.served().any(|(_, pool)| pool.autoscale.is_some() || !pool.failures.is_empty());
        let changes = cluster_changes || tenants.iter().any(|tenant| tenant.workload.is_shaped());
        let varies = changes || tenants.iter().any(ResolvedTenant::replays);
        let stated_measure = tenants.iter().find_map(|tenant| tenant.workload.measure);
        let expected_duration = Time::from(seconds.max(lifetime));
        let probe = Time::from(wanted.min(request_rate.time_for(PROBE_REQUESTS)));
        let needs_probe = !all_closed && !varies && stated_seconds.is_some() && probe > expected_duration;
        let long = (default_seconds * LONG_RUN_FACTOR).min(request_rate.time_for(LONG_RUN_REQUESTS)).min(longest);
        let long = long.max(default_seconds);
        let stops_sooner = |(tenant, pace): &(&ResolvedTenant, Pace)| {
            tenant.stated_length().map_or(seconds, |length| pace.seconds(length)) < long
        };
        let needs_long_run = !varies && paced.iter().any(stops_sooner);
        let length =
            |(tenant, pace): &(&ResolvedTenant, Pace)| tenant.stated_length().unwrap_or(lasting(seconds, pace));
        Self {
            lengths: paced.iter().map(length).collect(),
            is_default: stated_seconds.is_none(),
            measure: stated_measure.unwrap_or(if varies { Measure::All } else { Measure::Steady }),
            window: scenario.window.or(changes.then(|| window_for(expected_duration))),
            varies,
            expected_requests: request_rate.count_in(seconds).round() as u64,
            expected_duration,
            overload_probe: needs_probe.then_some(probe),
            long_run: needs_long_run.then(|| lasting(long, &paced[0].1)),
        }
    }
}

/// Long enough for each tenant's tail and lifetimes, and for as long again after the last outage.
fn wanted_seconds(scenario: &Scenario, paced: &[(&ResolvedTenant, Pace)], request_rate: Rate) -> Seconds {
    let failures = scenario.served().flat_map(|(_, pool)| &pool.failures);
    let last_outage = failures.map(|failure| failure.at + failure.duration.unwrap_or_default()).max();
    let mut seconds = last_outage.unwrap_or_default().seconds() * 2.0;
    seconds = seconds.max(request_rate.time_for(LEAST_REQUESTS * paced.len() as f64));
    for (tenant, pace) in paced {
        seconds = seconds.max(pace.lifetime * LIFETIMES);
        if tenant.workload.session.is_some() {
            seconds = seconds.max(pace.task_rate.time_for(LEAST_SESSIONS));
        }
    }
    seconds
}

fn window_for(duration: Time) -> Time {
    let fitting = WINDOW_LENGTHS.into_iter().find(|length| length * WINDOWS >= duration.secs());
    fitting.map_or(LONGEST_WINDOW, Time::from_secs)
}

impl Pace {
    /// By Little's law, on the first pool that generates tokens.
    fn of(tenant: &ResolvedTenant, scenario: &Scenario, deployments: &[Option<Deployment>]) -> Self {
        const ITERATIONS: usize = 12;
        let (demand, task) = (tenant.demand(), tenant.task_shape());
        let Some(deployment) = deployments.iter().flatten().find(|other| other.pool.role != Role::Prefill) else {
            let Pool::Hosted { hosted } = &scenario.pools[0] else { unreachable!("a prefill pool has a decode pool") };
            let generation = (demand.output_tokens - 1.0) / hosted.tokens_per_s.shape.mean();
            return Self::at_latency(tenant, Seconds(hosted.ttft.shape.mean() + generation));
        };
        let mut step_times = StepTimeModel::new(deployment);
        let prefill = step_times.lone_prefill(demand.input_tokens as u32);
        // The share of other requests' prompts that hold up a request's own steps.
        let stalling =
            if deployment.pool.role == Role::Colocated { 1.0 / f64::from(deployment.parallel().ranks()) } else { 0.0 };
        let room = f64::from(deployment.room_for(&demand).max(1));
        let mut latency = prefill;
        for _ in 0..ITERATIONS {
            let call_rate = Rate(Self::at_latency(tenant, latency).task_rate.0 * task.turns * task.calls_per_turn);
            let batch = (call_rate.count_in(latency) / f64::from(deployment.pool.replicas)).clamp(1.0, room);
            latency = prefill * (1.0 + stalling * (batch - 1.0))
                + step_times.token_time(batch.round() as u32, &demand) * demand.output_tokens;
        }
        Self::at_latency(tenant, latency)
    }

    /// When each call takes `latency`.
    fn at_latency(tenant: &ResolvedTenant, latency: Seconds) -> Self {
        let task = tenant.task_shape();
        let lifetime = (latency * task.turns + task.between_turns * (task.turns - 1.0)).max(Seconds(1e-4));
        let closed_rate = Rate(f64::from(tenant.workload.concurrency.unwrap_or(1)) / lifetime.0);
        Self { task_rate: tenant.rate().unwrap_or(closed_rate), lifetime }
    }

    fn seconds(&self, length: RunLength) -> Seconds {
        match length {
            RunLength::Count(count) => self.task_rate.time_for(count as f64),
            RunLength::Duration(duration) => duration.seconds(),
        }
    }
}
