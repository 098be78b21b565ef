//! The kinds of replica that a plan builds its designs from: each device, in each role, on a few layouts.

use std::sync::Arc;

use indexmap::IndexMap;

use super::bounds::{Bounds, Traffic};
use super::design::{PoolDesign, ReplicaConfig};
use super::findings::Rejection;
use crate::deployment::{Demand, Deployment, layouts};
use crate::error::{At, Infeasible, Result};
use crate::profile::{Hardware, Library, Profile, Reference};
use crate::scenario::{Mode, Parallel, Plan, Role, Served};

/// Layouts per device that are tried, from the smallest that fits.
const LAYOUTS: usize = 4;
/// For an MoE model, the first few of these widths that fit are also tried with data-parallel attention.
const DATA_PARALLEL_WIDTHS: [u32; 4] = [4, 8, 16, 32];
const DATA_PARALLEL_LAYOUTS: usize = 2;

#[derive(Default)]
pub(super) struct Configs {
    usable: Vec<Arc<ReplicaConfig>>,
    /// Those that no number of replicas would help.
    pub ruled_out: IndexMap<String, Rejection>,
}

impl Configs {
    /// `replaced` are the pools that a design replaces, with the one that requests enter first.
    pub(super) fn new(replaced: &[&Served], plan: &Plan, traffic: &Traffic<'_>) -> Result<Self> {
        let allows = |mode: Mode| plan.modes.is_empty() || plan.modes.contains(&mode);
        let mut roles = Vec::new();
        if allows(Mode::Colocated) {
            roles.push(Role::Colocated);
        }
        if allows(Mode::Disaggregated) {
            roles.extend([Role::Prefill, Role::Decode]);
        }
        let mut configs = Self::default();
        for hardware in hardware_choices(replaced, plan)? {
            for &role in &roles {
                configs.add(&pool_on(&hardware, role, replaced)?, traffic);
            }
            // The widest layouts come nearest to any latency limit, so they are named first.
            configs.ruled_out.reverse();
        }
        Ok(configs)
    }

    pub(super) fn of(&self, role: Role) -> impl Iterator<Item = &Arc<ReplicaConfig>> {
        self.usable.iter().filter(move |config| config.role() == role)
    }

    /// The configuration of a role that serves its part of a lone request soonest.
    pub(super) fn fastest(&self, role: Role) -> Option<&Arc<ReplicaConfig>> {
        let time = |config: &ReplicaConfig| match role {
            Role::Prefill => config.bounds.lone_prefill,
            _ => config.bounds.lone_token,
        };
        self.of(role).min_by(|a, b| time(a).0.total_cmp(&time(b).0))
    }

    fn add(&mut self, pool: &Served, traffic: &Traffic<'_>) {
        let mut deployments = smallest_layouts(pool, traffic.demand).unwrap_or_else(|cause| {
            self.ruled_out.insert(pool.hardware.name.clone(), Rejection::CannotRun(cause.into()));
            Vec::new()
        });
        deployments.extend(data_parallel_layouts(pool, traffic.demand));
        for deployment in deployments {
            let config = Arc::new(ReplicaConfig { bounds: Bounds::of(&deployment, traffic), deployment });
            if let Some(cause) = config.bounds.unreachable {
                self.ruled_out.insert(PoolDesign::new(&config, 1).kind(), Rejection::Unreachable(cause));
            } else {
                self.usable.push(config);
            }
        }
    }
}

/// The devices that the plan lists, or else the pools' own. A listed device keeps a pool's overrides, such as its price.
fn hardware_choices(replaced: &[&Served], plan: &Plan) -> Result<Vec<Profile<Hardware>>> {
    let own = || replaced.iter().map(|pool| &pool.hardware);
    let mut choices: Vec<_> = if plan.hardware.is_empty() { own().cloned().collect() } else { Vec::new() };
    for listed in &plan.hardware {
        choices.push(match own().find(|own| own.reference().builds_on(listed)) {
            Some(own) => own.clone(),
            None => Profile::hardware(listed, Library::built_in()).at("plan.hardware")?,
        });
    }
    choices.dedup();
    Ok(choices)
}

/// The scenario's pool on another device and in another role, with its size and layout left open.
fn pool_on(hardware: &Profile<Hardware>, role: Role, replaced: &[&Served]) -> Result<Served> {
    // A scenario that is already disaggregated gives its decode settings to whatever decodes.
    let template = if role == Role::Prefill { replaced[0] } else { replaced[replaced.len() - 1] };
    // An engine for GPUs does not run on other machines, so its settings come from a pool of the same kind.
    let alike = [&template].into_iter().chain(replaced).find(|pool| pool.hardware.engine == hardware.engine);
    let mut engine = match alike {
        Some(pool) => pool.engine.clone(),
        None => Profile::engine(&Reference::default(), &hardware.engine, Library::built_in()).at("plan.hardware")?,
    };
    if engine.kv_tokens.is_some() {
        engine.kv_tokens = None;
    }
    let hardware = hardware.clone();
    Ok(Served { role, hardware, engine, replicas: 1, parallel: None, autoscale: None, ..template.clone() })
}

fn deploy(pool: &Served, parallel: Parallel, demand: &Demand) -> Result<Deployment, Infeasible> {
    let deployment = Deployment::with_layout(pool, parallel, demand)?;
    if deployment.holds_longest(demand) { Ok(deployment) } else { Err(Infeasible::KvPoolTooSmall) }
}

/// The first layouts that fit, each at least a quarter larger than the last; or why the largest does not.
fn smallest_layouts(pool: &Served, demand: &Demand) -> Result<Vec<Deployment>, Infeasible> {
    let (mut fitting, mut refusal) = (Vec::<Deployment>::new(), None);
    for parallel in layouts(&pool.model, &pool.hardware) {
        let grown = fitting.last().is_none_or(|last| parallel.devices() * 4 >= last.parallel().devices() * 5);
        let needless_stages = parallel.pp > 1 && pool.hardware.pipeline.is_none() && fitting.len() > 1;
        if fitting.len() < LAYOUTS && grown && !needless_stages {
            match deploy(pool, parallel, demand) {
                Ok(deployment) => fitting.push(deployment),
                Err(cause) => refusal = Some(cause),
            }
        }
    }
    match refusal {
        Some(cause) if fitting.is_empty() => Err(cause),
        _ => Ok(fitting),
    }
}

fn data_parallel_layouts(pool: &Served, demand: &Demand) -> Vec<Deployment> {
    if pool.model.experts().is_none() || !pool.hardware.splits_by_head {
        return Vec::new();
    }
    let layouts = DATA_PARALLEL_WIDTHS.map(|tp| Parallel { tp, ep: tp, dp_attention: true, ..Parallel::default() });
    layouts.into_iter().filter_map(|parallel| deploy(pool, parallel, demand).ok()).take(DATA_PARALLEL_LAYOUTS).collect()
}
