//! Which layouts divide a model, and which of them to take when the scenario names none.

use super::{Demand, Deployment};
use crate::error::{Error, Result};
use crate::profile::{Attention, Hardware, Model};
use crate::scenario::{Parallel, Role, Served};

/// KV room is useful once it holds this many requests of a closed loop, or of an open one.
const USEFUL_CLIENTS: u32 = 64;
const USEFUL_OPEN: u32 = 16;
const MOST_STAGES: u32 = 16;

/// Refuses a layout that does not divide the model.
pub(super) fn check_division(model: &Model, hardware: &Hardware, parallel: Parallel) -> Result<()> {
    let Parallel { tp, pp, ep, .. } = parallel;
    let refuse = |reason: String| Err(Error::Infeasible(reason));
    let (name, depth, shards) = (&model.name, model.depth(), tp / parallel.ranks());
    if pp > depth {
        return refuse(format!("pp {pp} is more than the {depth} layers of {name}"));
    }
    if ep > model.experts().map_or(1, |moe| moe.experts) {
        return refuse(format!(
            "ep {ep} is more than the {} experts of {name}",
            model.experts().map_or(0, |moe| moe.experts)
        ));
    }
    if !tp.is_multiple_of(ep) {
        return refuse(format!("ep {ep} does not divide tp {tp}; the experts are spread over the tp devices"));
    }
    for (_, attention) in model.attentions().filter(|_| hardware.splits_by_head) {
        if !attention.heads().is_multiple_of(shards) {
            return refuse(format!("tp {tp} does not divide the {} attention heads of {name}", attention.heads()));
        }
        if let Attention::Grouped { kv_heads, .. } = attention
            && !kv_heads.is_multiple_of(shards)
            && !shards.is_multiple_of(kv_heads)
        {
            return refuse(format!("tp {tp} is neither a divisor nor a multiple of the {kv_heads} KV heads of {name}"));
        }
    }
    Ok(())
}

/// Tensor and pipeline layouts that divide the model, in the order of preference: few devices first.
pub fn layouts(model: &Model, hardware: &Hardware) -> Vec<Parallel> {
    let widest = hardware.scale_up.devices.max(hardware.group);
    let widths = (0..=10).map(|doublings| hardware.group << doublings).take_while(|&tp| tp <= widest.min(1024));
    let layout = |tp, pp| Parallel { tp, pp, ..Parallel::default() };
    let divides = |parallel: &Parallel| check_division(model, hardware, *parallel).is_ok();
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

/// The first layout with useful KV room; failing that, the first that holds a long request, or starts at all.
pub(super) fn choose(pool: &Served, demand: &Demand) -> Result<Deployment> {
    let wanted = match (pool.role, demand.clients) {
        (Role::Prefill, _) => 4,
        (_, Some(clients)) => clients.div_ceil(pool.replicas).min(USEFUL_CLIENTS),
        (_, None) => USEFUL_OPEN,
    };
    let mut best: Option<(bool, Deployment)> = None;
    let mut refusal = Error::Infeasible("no layout divides the model".to_owned());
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
            Err(error) => refusal = error.at("no layout works; the largest was tried"),
        }
    }
    best.map(|(_, deployment)| deployment).ok_or(refusal)
}

pub(super) fn as_yaml(Parallel { tp, pp, .. }: Parallel) -> String {
    if pp > 1 { format!("`parallel: {{tp: {tp}, pp: {pp}}}`") } else { format!("`parallel: {{tp: {tp}}}`") }
}
