//! A pool during a run: its replicas' states and its bill, or a hosted API.

use super::hosted::Api;
use super::link::Link;
use super::router::Balancer;
use super::{Node, Options};
use crate::deployment::{ResolvedScenario, StepTimeModel};
use crate::metrics::{ReplicaSetRecord, SchedulerStats};
use crate::random::combine;
use crate::replica::{PoolContext, Replica, SchedulerConfig};
use crate::scenario::{Pool, Role};
use crate::units::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Off,
    Starting,
    Up,
    /// It takes no more requests, and goes off when its last has ended.
    Draining,
    Failed,
}

/// The replicas of a pool on simulated hardware.
pub(super) struct Engines<'a> {
    pub shared: PoolContext<'a>,
    pub router: Balancer,
    pub usage: ReplicaSetRecord,
    /// The number of its first replica in the cluster.
    pub first_node: u32,
    /// Each replica's status, and how often that has changed.
    pub statuses: Vec<(Status, u32)>,
    /// Replicas that are not off, and when the bill was last brought up to date.
    pub billed: (u32, Time),
    /// Since when the autoscaler has wanted fewer replicas, and the most that it wanted in that time.
    pub surplus: Option<(Time, u32)>,
    /// Front-end time per request and per prompt token, and hand-off time.
    pub frontend: (Time, u64),
    pub handoff: Time,
}

pub(super) enum Backend<'a> {
    Engines(Box<Engines<'a>>),
    Api(Box<Api<'a>>),
}

pub(super) struct Fleet<'a> {
    pub backend: Backend<'a>,
    /// For a prefill pool, the decode pools of the same model.
    pub partners: Vec<u32>,
}

impl<'a> Fleet<'a> {
    pub(super) fn new(resolved: &'a ResolvedScenario, index: usize, options: Options, nodes: &mut Vec<Node>) -> Self {
        let scenario = resolved.scenario();
        let deployment = match (&scenario.pools[index], &resolved.deployments()[index]) {
            (Pool::Hosted { hosted }, _) => {
                return Self { backend: Backend::Api(Box::new(Api::new(hosted))), partners: Vec::new() };
            }
            (Pool::Served(_), deployment) => deployment.as_ref().expect("a served pool has a deployment"),
        };
        let pool = &deployment.pool;
        let tenants = || resolved.tenants().iter();
        let pinned_outputs = tenants().all(|tenant| tenant.workload.max_output_tokens.is_none());
        let track_gaps = tenants().any(|tenant| tenant.slo.is_some_and(|slo| slo.itl.is_some()));
        let config =
            SchedulerConfig::new(deployment, pinned_outputs, track_gaps, if options.stepping { 1 } else { u64::MAX });
        let (first_node, most) = (nodes.len() as u32, pool.most_replicas());
        let link = Link::new(resolved.link_bandwidth(deployment));
        nodes.extend((0..most).map(|_| Node {
            replica: Replica::new(&config),
            pool: index as u32,
            link: link.clone(),
        }));
        let calibrated = |time: Time| Time::from_secs(time.secs() * deployment.calibration.frontend_time);
        let overheads = pool.engine.overheads;
        let mut step_times = StepTimeModel::new(deployment);
        let held_back = if pool.engine.tuned || deployment.calibration.tuned { overheads.tuned_steps } else { 0.0 };
        let frontend =
            overheads.frontend + Time::from_secs((overheads.frontend_steps + held_back) * step_times.lone_step().0);
        let mut engines = Engines {
            shared: PoolContext { config, step_times, stats: SchedulerStats::default() },
            router: Balancer::new(pool.router, most, combine(scenario.seed, index as u64)),
            first_node,
            usage: ReplicaSetRecord::default(),
            statuses: vec![(Status::Off, 0); most as usize],
            billed: (0, Time::ZERO),
            surplus: None,
            frontend: (calibrated(frontend), calibrated(overheads.tokenize).0),
            handoff: calibrated(overheads.handoff),
        };
        (0..pool.replicas).for_each(|replica| engines.set_status(replica, Status::Up, Time::ZERO));
        let is_partner = |other: &u32| {
            let other = scenario.pools[*other as usize].served();
            pool.role == Role::Prefill
                && other.is_some_and(|other| other.role == Role::Decode && other.model.layers == pool.model.layers)
        };
        Self {
            backend: Backend::Engines(Box::new(engines)),
            partners: (0..scenario.pools.len() as u32).filter(is_partner).collect(),
        }
    }

    /// Its replicas. Only a pool that has some is asked.
    #[inline]
    pub(super) fn engines(&mut self) -> &mut Engines<'a> {
        match &mut self.backend {
            Backend::Engines(engines) => engines,
            Backend::Api(_) => unreachable!("a hosted pool has no replicas"),
        }
    }

    /// Requests in flight per replica that is up. A hosted pool counts as one replica.
    pub(super) fn load(&self) -> f64 {
        match &self.backend {
            Backend::Engines(engines) if engines.router.accepting.is_empty() => f64::INFINITY,
            Backend::Engines(engines) => f64::from(engines.router.in_flight) / engines.router.accepting.len() as f64,
            Backend::Api(api) => api.in_flight.into(),
        }
    }
}

impl Engines<'_> {
    pub(super) fn bill(&mut self, now: Time) {
        let (replicas, since) = self.billed;
        self.usage.billed += u128::from(replicas) * u128::from((now - since).0);
        self.billed.1 = now;
    }

    pub(super) fn set_status(&mut self, replica: u32, status: Status, now: Time) {
        self.bill(now);
        let idle = self.router.loads[replica as usize].requests == 0;
        let status = if status == Status::Draining && idle { Status::Off } else { status };
        let (old, epoch) = &mut self.statuses[replica as usize];
        self.billed.0 = self.billed.0 + u32::from(status != Status::Off) - u32::from(*old != Status::Off);
        (*old, *epoch) = (status, *epoch + 1);
        self.router.set_accepting(replica, status == Status::Up);
    }

    /// Its replicas' numbers in the cluster.
    pub(super) fn nodes(&self) -> std::ops::Range<usize> {
        self.first_node as usize..self.first_node as usize + self.statuses.len()
    }
}
