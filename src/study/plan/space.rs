//! What a plan may change in a scenario, what each design costs, and the scenario that each one makes.

use super::bounds::Traffic;
use super::configs::Configs;
use super::design::Design;
use super::findings::Premise;
use crate::deployment::ResolvedTenant;
use crate::error::{Result, ensure, unknown};
use crate::scenario::{Plan, Pool, PoolFile, REPLICA_LIMIT, Role, Scenario, Served, Source};
use crate::study::load::{LoadControl, TotalLoad};
use crate::study::run::Runner;

/// What designs are ranked by: those with a price by that, and after them the others by their devices.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Cost {
    UsdPerHour(f64),
    Devices(u32),
}

impl Cost {
    pub(super) fn order(self, other: Self) -> std::cmp::Ordering {
        self.partial_cmp(&other).expect("prices were checked to be numbers")
    }
}

pub(super) struct Space<'a> {
    runner: &'a Runner<'a>,
    /// The scenario without the pools that a design replaces, and without its `plan`.
    rest: Scenario,
    settings: Plan,
    load: LoadControl,
    /// The name of the pool that requests enter, and the roles in which a design's pool keeps that name.
    entry: String,
    named_roles: &'static [Role],
    configs: Configs,
    premises: Vec<Premise>,
}

impl<'a> Space<'a> {
    pub(super) fn new(source: &Source, runner: &'a Runner<'a>) -> Result<Self> {
        let scenario = with_a_pool(source)?.resolve()?;
        let planned = planned_pools(&scenario)?;
        let replaced: Vec<&Served> = planned.iter().filter_map(|name| scenario.pools[name].served()).collect();
        let entry = planned[0].clone();

        let mut rest = Scenario { plan: Plan::default(), ..scenario.clone() };
        rest.pools.retain(|name, _| !planned.contains(name));
        let mut premises = Vec::new();
        if !rest.pools.is_empty() {
            premises.push(Premise::OnlyPool(entry.clone()));
        }
        if replaced[0].autoscale.is_some() {
            premises.push(Premise::FixedFleet);
        }
        if replaced.iter().any(|pool| pool.engine.kv_tokens.is_some()) {
            premises.push(Premise::ComputedKvPool);
        }

        let tenants = ResolvedTenant::all(&scenario, &runner.context)?;
        let takes_all = tenants.len() == 1 && rest.pools.is_empty() && scenario.gateway.semantic_cache.is_none();
        let demand = ResolvedTenant::combined_demand(&tenants);
        let traffic = Traffic { demand: &demand, only_tenant: takes_all.then(|| &tenants[0]) };
        let dedicated = scenario.tenants.values().filter_map(|tenant| tenant.pool.as_ref());
        let is_referenced = scenario.gateway.pools().chain(dedicated).any(|name| *name == entry);
        Ok(Self {
            runner,
            load: LoadControl::of(&scenario, &runner.context)?,
            configs: Configs::new(&replaced, &scenario.plan, &traffic)?,
            named_roles: match (is_referenced, planned.len()) {
                (true, _) => &[Role::Colocated, Role::Prefill],
                (false, 1) => &[Role::Colocated],
                _ => &[],
            },
            settings: scenario.plan.clone(),
            rest,
            entry,
            premises,
        })
    }

    pub(super) fn runner(&self) -> &Runner<'a> {
        self.runner
    }

    pub(super) fn settings(&self) -> &Plan {
        &self.settings
    }

    pub(super) fn load(&self) -> &LoadControl {
        &self.load
    }

    pub(super) fn configs(&self) -> &Configs {
        &self.configs
    }

    pub(super) fn premises(&self) -> &[Premise] {
        &self.premises
    }

    /// The stated load with its headroom.
    pub(super) fn target_load(&self) -> TotalLoad {
        let stated = self.load.stated();
        TotalLoad { amount: stated.amount * (1.0 + self.settings.headroom.0), ..stated }
    }

    pub(super) fn with_spares(&self, design: &Design) -> Design {
        design.with_replicas(|pool| pool.replicas + self.settings.spare_replicas)
    }

    pub(super) fn cost(&self, design: &Design) -> Cost {
        let design = self.with_spares(design);
        design.usd_per_hour().map_or(Cost::Devices(design.devices()), Cost::UsdPerHour)
    }

    pub(super) fn within_budget(&self, design: &Design) -> bool {
        let (design, plan) = (self.with_spares(design), &self.settings);
        let under = |amount: Option<f64>, most: Option<f64>| {
            most.is_none_or(|most| amount.is_some_and(|amount| amount <= most * (1.0 + 1e-9)))
        };
        let watts = design.total(|hardware| hardware.power.map(|power| power.0));
        design.pools().iter().map(|pool| pool.replicas).sum::<u32>() <= REPLICA_LIMIT / 2
            && plan.max_devices.is_none_or(|most| design.devices() <= most)
            && under(design.usd_per_hour(), plan.max_usd_per_hour)
            && under(watts, plan.max_power.map(|power| power.0))
    }

    /// The scenario with a design in place of the planned pools, at another load if one is given.
    pub(super) fn scenario(&self, design: &Design, load: Option<TotalLoad>) -> Scenario {
        let mut scenario = load.map_or_else(|| self.rest.clone(), |load| self.load.apply(&self.rest, load));
        for pool in design.pools() {
            let role = pool.config.role();
            let mut name = if self.named_roles.contains(&role) { self.entry.clone() } else { role.to_string() };
            while scenario.pools.contains_key(&name) {
                name.push('2');
            }
            scenario.pools.insert(name, Pool::Served(Box::new(pool.served())));
        }
        scenario
    }
}

/// A scenario that lists devices under `plan` needs no pool of its own.
fn with_a_pool(source: &Source) -> Result<Source> {
    let file = source.file()?;
    match file.plan.hardware.first() {
        Some(hardware) if file.pools.is_empty() => source.edited(|file| {
            file.pools.insert("main".to_owned(), PoolFile { hardware: Some(hardware.clone()), ..PoolFile::default() });
        }),
        _ => Ok(source.clone()),
    }
}

/// The pool to plan, and after it those that it exchanges KV with, directly or not.
fn planned_pools(scenario: &Scenario) -> Result<Vec<String>> {
    ensure!(scenario.served().next().is_some(), "every pool is a hosted API, so there is no deployment to plan");
    let is_wanted = |(name, pool): (&String, &Pool)| match (&scenario.plan.pool, pool.served()) {
        (_, None) => false,
        (Some(wanted), _) => wanted == name,
        (None, Some(pool)) => pool.role != Role::Decode,
    };
    let Some(entry) = scenario.pools.iter().position(is_wanted) else {
        let (wanted, served) = (scenario.plan.pool.as_deref().unwrap_or(""), scenario.served().map(|(name, _)| name));
        return Err(unknown("pool on simulated hardware", wanted, served).at("plan.pool"));
    };
    let mut linked: Vec<usize> =
        scenario.partners(entry).flat_map(|partner| scenario.partners(partner).chain([partner])).collect();
    linked.sort_unstable();
    linked.dedup();
    linked.retain(|&pool| pool != entry);
    Ok([entry].into_iter().chain(linked).map(|pool| scenario.pools.keys()[pool].clone()).collect())
}
