//! A scenario with every choice made. Simulation, trust and launch commands all read this one resolution.

use indexmap::IndexMap;

use super::demand::Demand;
use super::pool::Deployment;
use super::run_plan::RunPlan;
use super::tenant::{ResolvedTenant, RunLength};
use super::{launch, layout};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::random::combine;
use crate::scenario::{Pool, Scenario};
use crate::units::{Bandwidth, Time};

/// A scenario whose traces are read, whose pools are fitted to their hardware, and whose length is settled.
#[derive(Debug, Clone)]
pub(crate) struct ResolvedScenario {
    scenario: Scenario,
    deployments: Vec<Option<Deployment>>,
    tenants: Vec<ResolvedTenant>,
    demand: Demand,
    plan: RunPlan,
}

impl ResolvedScenario {
    #[cfg(test)]
    pub(crate) fn of(scenario: &Scenario) -> Result<Self> {
        Self::new(scenario.clone(), &Context::default())
    }

    pub(crate) fn new(mut scenario: Scenario, context: &Context<'_>) -> Result<Self> {
        context.keep_going()?;
        // Studies and callers edit typed scenarios freely, so each is checked again before it runs.
        scenario.check()?;
        let tenants = ResolvedTenant::all(&scenario, context)?;
        let demand = ResolvedTenant::combined_demand(&tenants);
        let mut deployments = Vec::new();
        for (name, pool) in &mut scenario.pools {
            let Pool::Served(pool) = pool else {
                deployments.push(None);
                continue;
            };
            let deployment =
                layout::deploy(pool, &demand).map_err(|cause| Error::from(cause).at(format_args!("pools.{name}")))?;
            pool.parallel = Some(deployment.parallel());
            deployments.push(Some(deployment));
        }
        let plan = RunPlan::new(&scenario, &deployments, &tenants);
        Ok(Self { scenario, deployments, tenants, demand, plan })
    }

    /// The scenario with each pool's layout filled in. Resolving it again gives the same deployments.
    pub(crate) fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// One for each pool, in order; a hosted pool has none.
    pub(crate) fn deployments(&self) -> &[Option<Deployment>] {
        &self.deployments
    }

    /// The pools on simulated hardware, by name.
    pub(crate) fn served(&self) -> impl Iterator<Item = (&String, &Deployment)> + Clone {
        self.scenario.pools.keys().zip(&self.deployments).filter_map(|(name, pool)| Some((name, pool.as_ref()?)))
    }

    pub(crate) fn tenants(&self) -> &[ResolvedTenant] {
        &self.tenants
    }

    /// What the tenants ask together.
    pub(crate) fn demand(&self) -> &Demand {
        &self.demand
    }

    pub(crate) fn plan(&self) -> &RunPlan {
        &self.plan
    }

    /// The length of the run, if it is the default. It is then the same for all tenants.
    pub(crate) fn default_length(&self) -> Option<RunLength> {
        self.plan.is_default.then(|| self.plan.lengths[0])
    }

    /// The same deployments and traffic, with every tenant sending for this long.
    pub(crate) fn with_length(&self, length: RunLength) -> Self {
        let mut other = self.clone();
        let resolved = other.tenants.iter_mut().map(|tenant| &mut tenant.workload);
        for workload in other.scenario.workloads_mut().chain(resolved) {
            (workload.requests, workload.sessions, workload.duration) = match length {
                RunLength::Count(count) if workload.session.is_some() => (None, Some(count), None),
                RunLength::Count(count) => (Some(count), None, None),
                RunLength::Duration(duration) => (None, None, Some(duration)),
            };
        }
        other.plan = RunPlan::new(&other.scenario, &other.deployments, &other.tenants);
        other
    }

    /// The same for long enough to judge it.
    pub(crate) fn lengthened(&self) -> Self {
        self.plan.long_run.map_or_else(|| self.clone(), |length| self.with_length(length))
    }

    /// The same on the `index`th other seed.
    pub(crate) fn on_other_seed(&self, index: u64) -> Self {
        let mut other = self.clone();
        // 48 bits survive any reader of JSON.
        other.scenario.seed = combine(self.scenario.seed, index) >> 16;
        other
    }

    /// The command that starts one replica, for each pool whose engine has a template.
    pub(crate) fn launch_commands(&self) -> IndexMap<String, String> {
        let commands = self.served().map(|(name, deployment)| (name.clone(), launch::command(deployment)));
        commands.filter(|(_, command)| !command.is_empty()).collect()
    }

    /// The bandwidth of one replica's KV link.
    pub(crate) fn link_bandwidth(&self, deployment: &Deployment) -> Bandwidth {
        let (transfer, hardware) = (self.scenario.kv_transfer, &deployment.pool.hardware);
        let per_device = if transfer.same_node { hardware.scale_up.bandwidth } else { hardware.scale_out.bandwidth };
        transfer.bandwidth.unwrap_or_else(|| deployment.kv_bandwidth(per_device))
    }

    pub(crate) fn link_latency(&self, receiver: &Deployment) -> Time {
        self.scenario.kv_transfer.latency.unwrap_or(receiver.pool.hardware.scale_out.latency)
    }
}
