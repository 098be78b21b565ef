//! The designs that a plan chooses from, and the scenario that each one makes.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::bounds::{self, Bounds};
use crate::context::Context;
use crate::deployment::{Demand, Deployment, ResolvedScenario, ResolvedTenant, RunLength, layouts};
use crate::error::{Infeasible, Result, ensure, unknown};
use crate::input::document::{self, merge, plain};
use crate::metrics::Summary;
use crate::profile::Calibration;
use crate::scenario::{Mode, Parallel, Plan, REPLICA_LIMIT, Role, Scenario, Served, Source};
use crate::study::capacity::{breach, carries};
use crate::study::run::reseeded;
use crate::study::{Load, run};

/// Layouts per device that are tried, from the smallest that fits.
const LAYOUTS: usize = 4;

/// A brief run has this many requests, or two fifths of the default if that is more.
const BRIEF_REQUESTS: u64 = 3000;

/// How a design is tried.
#[derive(Debug, Clone, Copy)]
pub(super) struct Trial {
    /// Another seed than the scenario's.
    pub seed: Option<u64>,
    /// Every time is this many times as long.
    pub slowdown: f64,
    /// A long run of default length is cut short, as is enough for searching.
    pub brief: bool,
}

impl Trial {
    pub(super) const SEARCH: Self = Self { seed: None, slowdown: 1.0, brief: true };
    pub(super) const WHOLE: Self = Self { brief: false, ..Self::SEARCH };

    /// A whole run on a seed that the search has not seen.
    pub(super) fn fresh(number: u64) -> Self {
        Self { seed: Some(1000 + number), ..Self::WHOLE }
    }
}

/// A run that holds, or why it does not, with its result if it had one.
type Attempt = std::result::Result<Summary, (String, Option<Box<Summary>>)>;

/// One kind of replica.
#[derive(Debug)]
pub(super) struct Unit {
    /// Its pool as a scenario writes it, without `replicas`.
    pub tree: Value,
    pub deployment: Deployment,
    pub bounds: Bounds,
}

/// So many replicas of one kind.
#[derive(Debug, Clone)]
pub(super) struct Part {
    pub unit: Arc<Unit>,
    pub replicas: u32,
    /// Engine limits that differ from the scenario's.
    pub limit: Option<(&'static str, u32)>,
}

impl Part {
    pub(super) fn new(unit: &Arc<Unit>, replicas: u32) -> Self {
        Self { unit: Arc::clone(unit), replicas, limit: None }
    }

    pub(super) fn devices(&self) -> u32 {
        self.replicas.saturating_mul(self.unit.deployment.parallel().devices())
    }

    pub(super) fn kind(&self) -> String {
        let limit = self.limit.map(|(key, value)| format!(" ({key} {value})")).unwrap_or_default();
        format!("{} {}{limit}", self.unit.deployment.pool.hardware.name, self.unit.deployment.parallel())
    }
}

/// One colocated pool, or a prefill pool and a decode pool.
#[derive(Debug, Clone)]
pub(super) struct Design(pub Vec<Part>);

impl Design {
    pub(super) fn mode(&self) -> Mode {
        if self.0.len() == 1 { Mode::Colocated } else { Mode::Disaggregated }
    }

    pub(super) fn devices(&self) -> u32 {
        self.0.iter().map(Part::devices).fold(0, u32::saturating_add)
    }

    fn total(&self, per_device: impl Fn(&Served) -> Option<f64>) -> Option<f64> {
        self.0.iter().map(|part| Some(per_device(&part.unit.deployment.pool)? * f64::from(part.devices()))).sum()
    }

    pub(super) fn usd_per_hour(&self) -> Option<f64> {
        self.total(|pool| pool.hardware.usd_per_hour)
    }

    /// The same with another number of replicas in one part.
    pub(super) fn resized(&self, part: usize, replicas: u32) -> Self {
        let mut design = self.clone();
        design.0[part].replicas = replicas;
        design
    }

    pub(super) fn with_spares(&self, spares: u32) -> Self {
        Self(self.0.iter().map(|part| Part { replicas: part.replicas + spares, ..part.clone() }).collect())
    }

    pub(super) fn describe(&self) -> String {
        let parts = self.0.iter().map(|part| format!("{} x {}", part.replicas, part.kind()));
        match &parts.collect::<Vec<_>>()[..] {
            [prefill, decode] => format!("prefill {prefill} + decode {decode}"),
            whole => whole.concat(),
        }
    }
}

pub(super) struct Space {
    source: Source,
    pub settings: Plan,
    pub load: Load,
    /// The pools that a design replaces; the first gives its other settings.
    replaced: Vec<String>,
    /// Other parts of the scenario name the first, so a design has to keep that name.
    referenced: bool,
    pub units: Vec<Arc<Unit>>,
    pub ruled_out: IndexMap<String, String>,
    pub assumptions: Vec<String>,
}

impl Space {
    pub(super) fn new(source: &Source) -> Result<Self> {
        let mut source = source.alone();
        if let (None, Some(first)) = (source.get("pools"), source.get("plan.hardware.0").cloned()) {
            source.set("pools.main.hardware", first)?;
        }
        let scenario = source.resolve()?;
        let settings = scenario.plan.clone();
        ensure!(scenario.served().next().is_some(), "every pool is a hosted API, so there is no deployment to plan");
        let served = || scenario.served().map(|(name, _)| name);
        let Some((entry, pool)) = scenario
            .served()
            .find(|(name, pool)| settings.pool.as_ref().map_or(pool.role != Role::Decode, |wanted| wanted == *name))
        else {
            return Err(
                unknown("pool on simulated hardware", settings.pool.as_deref().unwrap_or(""), served()).at("plan.pool")
            );
        };
        let partners = scenario
            .served()
            .filter(|(name, other)| *name != entry && pool.role != Role::Colocated && other.role != Role::Colocated);
        let replaced: Vec<String> = std::iter::once(entry).chain(partners.map(|(name, _)| name)).cloned().collect();
        let referenced = scenario
            .gateway
            .pools()
            .chain(scenario.tenants.values().filter_map(|tenant| tenant.pool.as_ref()))
            .any(|name| name == entry);
        let mut assumptions = Vec::new();
        if scenario.pools.len() > replaced.len() {
            assumptions.push(format!(
                "Only the pool `{entry}` is planned, and the others stay as they are; `plan.pool` chooses."
            ));
        }
        if pool.autoscale.is_some() {
            assumptions.push("The plan is a fixed fleet for the peak, without the scenario's autoscaling.".to_owned());
        }
        if replaced.iter().any(|name| scenario.pools[name].served().is_some_and(|pool| pool.engine.kv_tokens.is_some()))
        {
            assumptions
                .push("`kv_tokens` belongs to one layout, so each design's KV pool is computed instead.".to_owned());
        }
        let load = Load::of(&source, &scenario)?;
        let mut space = Self {
            source,
            settings,
            load,
            replaced,
            referenced,
            units: Vec::new(),
            ruled_out: IndexMap::new(),
            assumptions,
        };
        let demand = ResolvedTenant::combined_demand(&ResolvedTenant::all(&scenario, &Context::default())?);
        let own = space.replaced.iter().map(|name| space.source.tree()["pools"][name]["hardware"].clone());
        let mut choices = if space.settings.hardware.is_empty() {
            own.collect()
        } else {
            space.settings.hardware.iter().map(|choice| json!(choice)).collect::<Vec<_>>()
        };
        // A device that a pool has with overrides, such as its own price, keeps them.
        for own in space.replaced.iter().map(|name| &space.source.tree()["pools"][name]["hardware"]) {
            choices
                .iter_mut()
                .filter(|choice| own.get("base") == Some(choice))
                .for_each(|choice| *choice = own.clone());
        }
        choices.dedup();
        for hardware in &choices {
            space.add_units(hardware, &scenario, &demand)?;
        }
        Ok(space)
    }

    fn add_units(&mut self, hardware: &Value, scenario: &Scenario, demand: &Demand) -> Result<()> {
        let allows = |mode: Mode| self.settings.modes.is_empty() || self.settings.modes.contains(&mode);
        let roles = [
            (Role::Colocated, Mode::Colocated),
            (Role::Prefill, Mode::Disaggregated),
            (Role::Decode, Mode::Disaggregated),
        ];
        for role in roles.into_iter().filter(|&(_, mode)| allows(mode)).map(|(role, _)| role).collect::<Vec<_>>() {
            // A scenario that is already disaggregated gives its decode settings to whatever decodes.
            let name = if role == Role::Prefill { &self.replaced[0] } else { &self.replaced[self.replaced.len() - 1] };
            let mut tree = self.source.tree()["pools"][name].clone();
            merge(
                &mut tree,
                &json!({"role": null, "parallel": null, "replicas": null, "autoscale": null, "hardware": null}),
            );
            tree["hardware"] = hardware.clone();
            let resolve = |tree: &Value| -> Result<Served> {
                let mut alone = json!({"pools": {"planned": tree}, "workload": {"concurrency": 1, "input_tokens": 1, "output_tokens": 1}});
                document::set(&mut alone, "pools.planned.failures", Value::Null)?;
                ["model", "quantization", "calibration"]
                    .into_iter()
                    .for_each(|key| alone[key] = self.source.tree()[key].clone());
                let scenario = Source::from_tree(alone, std::path::Path::new(""))?
                    .resolve()
                    .map_err(|error| error.at(format_args!("plan.hardware `{}`", plain(hardware))))?;
                Ok(Served { role, ..scenario.pools[0].served().expect("the pool has hardware").clone() })
            };
            // An engine for GPUs does not run on other machines, so its settings come from a pool of the same kind.
            let own_engine = resolve(&tree)?.hardware.engine.clone();
            let alike =
                |name: &&String| scenario.pools[*name].served().is_some_and(|pool| pool.hardware.engine == own_engine);
            let donor = std::iter::once(name).chain(&self.replaced).find(alike);
            document::set(
                &mut tree,
                "engine",
                donor.map_or(Value::Null, |name| self.source.tree()["pools"][name]["engine"].clone()),
            )?;
            if resolve(&tree)?.engine.kv_tokens.is_some() {
                document::set(&mut tree, "engine.kv_tokens", Value::Null)?;
            }
            let pool = resolve(&tree)?;
            tree["role"] = json!(role);
            for deployment in self.deployments(&pool, demand) {
                let mut tree = tree.clone();
                tree["parallel"] = json!(deployment.parallel());
                let alone = scenario.pools.len() == self.replaced.len();
                let unit = Arc::new(Unit {
                    tree,
                    bounds: bounds::of(&deployment, scenario, demand, &self.load, alone),
                    deployment,
                });
                match &unit.bounds.impossible {
                    Some(reason) => drop(self.ruled_out.insert(Part::new(&unit, 1).kind(), reason.clone())),
                    None => self.units.push(unit),
                }
            }
        }
        // The widest layouts come nearest to any latency limit, so they are named first.
        self.ruled_out.reverse();
        Ok(())
    }

    /// The smallest layouts that fit, and for an MoE model their data-parallel forms.
    fn deployments(&mut self, pool: &Served, demand: &Demand) -> Vec<Deployment> {
        let (mut fitting, mut refusal): (Vec<Deployment>, Option<Infeasible>) = (Vec::new(), None);
        for parallel in layouts(&pool.model, &pool.hardware) {
            let grown = fitting.last().is_none_or(|last| parallel.devices() * 4 >= last.parallel().devices() * 5);
            let needless_stages = parallel.pp > 1 && pool.hardware.pipeline.is_none() && fitting.len() > 1;
            if fitting.len() < LAYOUTS && grown && !needless_stages {
                match Deployment::with_layout(pool, parallel, demand) {
                    Ok(deployment) if deployment.holds_longest(demand) => fitting.push(deployment),
                    Ok(_) => refusal = Some(Infeasible::KvPoolTooSmall),
                    Err(error) => refusal = Some(error),
                }
            }
        }
        if let Some(error) = refusal.filter(|_| fitting.is_empty()) {
            self.ruled_out.insert(pool.hardware.name.clone(), error.to_string());
        }
        let spread =
            [4, 8, 16, 32].into_iter().filter(|_| pool.model.experts().is_some() && pool.hardware.splits_by_head);
        let spread = spread.filter_map(|tp| {
            Deployment::with_layout(pool, Parallel { tp, ep: tp, dp_attention: true, ..Parallel::default() }, demand)
                .ok()
        });
        fitting.extend(spread.filter(|deployment| deployment.holds_longest(demand)).take(2));
        fitting
    }

    pub(super) fn units(&self, role: Role) -> impl Iterator<Item = &Arc<Unit>> {
        self.units.iter().filter(move |unit| unit.deployment.pool.role == role)
    }

    /// What designs are ranked by: those with a price by it, then the others by their devices.
    pub(super) fn cost(&self, design: &Design) -> (bool, f64) {
        let design = design.with_spares(self.settings.spare_replicas);
        design.usd_per_hour().map_or((true, design.devices().into()), |usd| (false, usd))
    }

    pub(super) fn within_budget(&self, design: &Design) -> bool {
        let (design, plan) = (design.with_spares(self.settings.spare_replicas), &self.settings);
        let under = |amount: Option<f64>, most: Option<f64>| {
            most.is_none_or(|most| amount.is_some_and(|amount| amount <= most * (1.0 + 1e-9)))
        };
        design.0.iter().map(|part| part.replicas).sum::<u32>() <= REPLICA_LIMIT / 2
            && plan.max_devices.is_none_or(|most| design.devices() <= most)
            && under(design.usd_per_hour(), plan.max_usd_per_hour)
            && under(design.total(|pool| pool.hardware.power.map(|power| power.0)), plan.max_power.map(|power| power.0))
    }

    /// The scenario with a design in place of the planned pools.
    pub(super) fn scenario(&self, design: &Design) -> Result<Source> {
        let mut pools = self.source.tree()["pools"].clone();
        self.replaced.iter().for_each(|name| merge(&mut pools, &json!({name: null})));
        for part in &design.0 {
            let (role, entry) = (part.unit.deployment.pool.role, &self.replaced[0]);
            let keeps_name =
                role != Role::Decode && self.referenced || role == Role::Colocated && self.replaced.len() == 1;
            let mut name = if keeps_name { entry.clone() } else { role.to_string() };
            while pools.get(&name).is_some() {
                name.push('2');
            }
            let mut tree = part.unit.tree.clone();
            tree["replicas"] = part.replicas.into();
            part.limit
                .into_iter()
                .try_for_each(|(key, value)| document::set(&mut tree, &format!("engine.{key}"), value.into()))?;
            pools[name] = tree;
        }
        self.source.with("pools", pools)?.with("plan", Value::Null)
    }

    /// Runs a design at the load with its headroom.
    pub(super) fn attempt(&self, design: &Design, trial: Trial) -> Attempt {
        self.attempt_at(design, self.load.stated * (1.0 + self.settings.headroom.0), trial)
    }

    pub(super) fn attempt_at(&self, design: &Design, load: f64, Trial { seed, slowdown, brief }: Trial) -> Attempt {
        let simulate = || -> Result<(Summary, bool)> {
            let mut source = self.scenario(design)?;
            if load != self.load.stated {
                source = self.load.applied(&source, load)?;
            }
            if let Some(seed) = seed {
                source = reseeded(&source, seed)?;
            }
            if slowdown != 1.0 {
                let own = &design.0[0].unit.deployment.calibration;
                let slowed = Calibration::from_factors(own.factors().map(|factor| factor * slowdown));
                source.set("calibration", json!(Calibration { tuned: own.tuned, ..slowed }))?;
            }
            let scenario = source.resolve()?;
            if brief && let Some(RunLength::Count(count)) = ResolvedScenario::of(&scenario)?.default_length() {
                let key = if scenario.all_tenants()[0].1.workload.session.is_some() {
                    "workload.sessions"
                } else {
                    "workload.requests"
                };
                source.set(key, count.min(BRIEF_REQUESTS).max(count * 2 / 5).into())?;
            }
            let result = run(&source)?;
            let holds = carries(&result, &scenario);
            Ok((result, holds))
        };
        match simulate() {
            Ok((result, true)) => Ok(result),
            Ok((result, false)) => Err((breach(&result).1, Some(Box::new(result)))),
            Err(error) => Err((error.to_string(), None)),
        }
    }
}
