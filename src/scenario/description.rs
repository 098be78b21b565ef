//! A whole scenario, with its profiles looked up, and the checks that span its sections.

use indexmap::IndexMap;

use super::gateway::{Client, Gateway, KvTransfer};
use super::plan::Plan;
use super::pool::{Pool, REPLICA_LIMIT, Role, Served};
use super::slo::Slo;
use super::tenant::Tenant;
use super::workload::{Load, Workload};
use crate::error::{At, Result, ensure, unknown, within};
use crate::units::{Rate, Time};

/// A deployment, its traffic, and what counts as good service. [`ScenarioFile`](super::ScenarioFile) describes each key.
///
/// Studies derive the scenarios that they try by editing a clone. `Source::from` writes one as a document again.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of the file")]
pub struct Scenario {
    pub name: String,
    pub note: Option<String>,
    pub seed: u64,
    pub pools: IndexMap<String, Pool>,
    pub kv_transfer: KvTransfer,
    pub client: Client,
    pub gateway: Gateway,
    /// The traffic. With tenants it sends nothing itself: each tenant's workload already has what it inherits,
    /// so edit those, or change the load with [`Scenario::set_shared_load`].
    pub workload: Workload,
    pub tenants: IndexMap<String, Tenant>,
    pub slo: Option<Slo>,
    pub window: Option<Time>,
    pub plan: Plan,
}

impl Scenario {
    /// Every workload with its tenant's settings. A scenario without `tenants` has one, with an empty name.
    pub fn all_tenants(&self) -> Vec<(String, Tenant)> {
        let whole = |tenant: Tenant| Tenant {
            slo: tenant.slo.or(self.slo),
            client: tenant.client.or(Some(self.client)),
            ..tenant
        };
        if self.tenants.is_empty() {
            return vec![(String::new(), whole(Tenant { workload: self.workload.clone(), ..Tenant::default() }))];
        }
        self.tenants.iter().map(|(name, tenant)| (name.clone(), whole(tenant.clone()))).collect()
    }

    /// The scenario's own workload, and each tenant's.
    pub(crate) fn workloads_mut(&mut self) -> impl Iterator<Item = &mut Workload> {
        std::iter::once(&mut self.workload).chain(self.tenants.values_mut().map(|tenant| &mut tenant.workload))
    }

    /// Sets the scenario's own load. Tenants that have a `share` keep it.
    pub fn set_shared_load(&mut self, load: Load) {
        self.workload.set_load(load);
        for tenant in self.tenants.values_mut() {
            if let Some(share) = tenant.share {
                tenant.workload.set_load(load.part(share));
            }
        }
    }

    /// The pools that run on simulated hardware.
    pub fn served(&self) -> impl Iterator<Item = (&String, &Served)> + Clone {
        self.pools.iter().filter_map(|(name, pool)| Some((name, pool.served()?)))
    }

    /// The same, to edit.
    pub fn served_mut(&mut self) -> impl Iterator<Item = (&String, &mut Served)> {
        self.pools.iter_mut().filter_map(|(name, pool)| match pool {
            Pool::Served(served) => Some((name, &mut **served)),
            Pool::Hosted { .. } => None,
        })
    }

    /// The positions of the pools that a prefill pool hands requests to, or that a decode pool takes them from: those
    /// of the opposite role with the same model. A colocated or hosted pool has none.
    pub fn partners(&self, pool: usize) -> impl Iterator<Item = usize> {
        (0..self.pools.len()).filter(move |&other| match (self.pools[pool].served(), self.pools[other].served()) {
            (Some(own), Some(other)) => {
                own.role.opposite() == Some(other.role) && own.model.layers == other.model.layers
            }
            _ => false,
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("pools: their number", self.pools.len(), 1..=100)?;
        within("tenants: their number", self.tenants.len(), 0..=1000)?;
        within("window", self.window.unwrap_or(Time::SECOND), Time::MILLISECOND..=Time::LIMIT)?;
        for (name, pool) in &self.pools {
            pool.check().at(format_args!("pools.{name}"))?;
        }
        let replicas: u32 = self.served().map(|(_, pool)| pool.most_replicas()).sum();
        within("pools: their replicas together", replicas, 0..=REPLICA_LIMIT)?;
        self.check_roles()?;
        self.kv_transfer.check().at("kv_transfer")?;
        self.gateway.check().at("gateway")?;
        for name in self.gateway.pools() {
            self.check_entry(name).at("gateway")?;
        }
        self.plan.check().at("plan")?;
        self.check_tenants()
    }

    fn check_tenants(&self) -> Result<()> {
        let shares: f64 = self.tenants.values().filter_map(|tenant| tenant.share).map(|share| share.0).sum();
        ensure!(shares < 1.001, "tenants: the shares add up to {:.0}%", shares * 100.0);
        let tenants = self.all_tenants();
        let limits_sessions = tenants.iter().any(|(_, tenant)| tenant.slo.is_some_and(|slo| slo.session.is_some()));
        ensure!(
            !limits_sessions || tenants.iter().any(|(_, tenant)| tenant.workload.session.is_some()),
            "slo.session: no workload has a `session`"
        );
        for (name, tenant) in tenants {
            let place = |key: &str| if name.is_empty() { key.to_owned() } else { format!("tenants.{name}.{key}") };
            tenant.workload.check().at(place("workload"))?;
            tenant.slo.iter().try_for_each(Slo::check).at(place("slo"))?;
            tenant.client.iter().try_for_each(Client::check).at(place("client"))?;
            tenant.pool.iter().try_for_each(|pool| self.check_entry(pool)).at(place("pool"))?;
            ensure!(tenant.rate_limit != Some(Rate(0.0)), "{}: must be above zero", place("rate_limit"));
        }
        Ok(())
    }

    /// Checks that requests can be sent to a pool of this name.
    fn check_entry(&self, name: &str) -> Result<()> {
        let pool = self.pools.get(name).ok_or_else(|| unknown("pool", name, self.pools.keys()))?;
        ensure!(pool.role() != Role::Decode, "`{name}` is a decode pool; name the prefill pool in front of it");
        Ok(())
    }

    fn check_roles(&self) -> Result<()> {
        for (index, (name, pool)) in self.pools.iter().enumerate() {
            if let Some(opposite) = pool.role().opposite() {
                ensure!(
                    self.partners(index).next().is_some(),
                    "pools.{name}: a {} pool needs a pool with `role: {opposite}` and the same model",
                    pool.role()
                );
            }
        }
        Ok(())
    }
}
