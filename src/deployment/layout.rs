//! The layouts worth trying, and which of them to take when the scenario names none.

use super::demand::Demand;
use super::division;
use super::pool::Deployment;
use crate::error::Infeasible;
use crate::profile::{Hardware, Model};
use crate::scenario::{Parallel, Role, Served};

/// KV room is useful once it holds this many requests of a closed loop, or of an open one.
const USEFUL_CLIENTS: u32 = 64;
const USEFUL_OPEN: u32 = 16;
const MOST_STAGES: u32 = 16;

/// Tensor and pipeline layouts that divide the model, in the order of preference: few devices first.
pub(crate) fn layouts(model: &Model, hardware: &Hardware) -> Vec<Parallel> {
    let widest = hardware.scale_up.devices.max(hardware.group);
    let widths = (0..=10).map(|doublings| hardware.group << doublings).take_while(|&tp| tp <= widest.min(1024));
    let layout = |tp, pp| Parallel { tp, pp, ..Parallel::default() };
    let divides = |parallel: &Parallel| division::check(model, hardware, *parallel).is_ok();
    if hardware.pipeline.is_some() {
        // Groups stay as small as they can, and the pipeline grows.
        let stages = |tp| if tp == hardware.group { 1 } else { model.depth() / 2 + 1 }..=model.depth();
        return widths.flat_map(|tp| stages(tp).map(move |pp| layout(tp, pp))).collect();
    }
    let mut all: Vec<Parallel> = widths.map(|tp| layout(tp, 1)).filter(divides).collect();
    let widest = all.last().map_or(1, |parallel| parallel.tp);
    all.extend((2..=MOST_STAGES).map(|pp| layout(widest, pp)).filter(divides));
    all
}

/// Fits a pool's model to its layout, or to the smallest useful one if it gives none.
pub(super) fn deploy(pool: &Served, demand: &Demand) -> Result<Deployment, Infeasible> {
    let Some(parallel) = pool.parallel else { return choose(pool, demand) };
    Deployment::with_layout(pool, parallel, demand).map_err(|cause| match choose(pool, demand) {
        Ok(other) => {
            let Parallel { tp, pp, .. } = other.parallel();
            Infeasible::OtherLayoutWorks { cause: Box::new(cause), tp, pp }
        }
        Err(_) => cause,
    })
}

/// The first layout with useful KV room; failing that, the first that holds a long request, or starts at all.
fn choose(pool: &Served, demand: &Demand) -> Result<Deployment, Infeasible> {
    let wanted = match (pool.role, demand.clients) {
        (Role::Prefill, _) => 4,
        (_, Some(clients)) => clients.div_ceil(pool.replicas).min(USEFUL_CLIENTS),
        (_, None) => USEFUL_OPEN,
    };
    let mut best: Option<(bool, Deployment)> = None;
    let mut largest = None;
    for parallel in layouts(&pool.model, &pool.hardware) {
        match Deployment::with_layout(pool, parallel, demand) {
            Ok(deployment) => {
                let holds_longest = deployment.holds_longest(demand);
                let roomy = holds_longest && deployment.room_for(demand) >= wanted.min(deployment.max_batch_size);
                // A stated pool is the same on every layout, so all that counts then is the memory for it.
                let within_node = parallel.pp == 1 || pool.hardware.pipeline.is_some();
                if pool.engine.kv_tokens.map_or(roomy, |_| within_node && deployment.has_memory_for_kv()) {
                    return Ok(deployment);
                }
                if best.as_ref().is_none_or(|(held, _)| holds_longest && !held) {
                    best = Some((holds_longest, deployment));
                }
            }
            Err(cause) => largest = Some(Box::new(cause)),
        }
    }
    best.map(|(_, deployment)| deployment).ok_or(Infeasible::NoLayoutWorks { largest })
}
