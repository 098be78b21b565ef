//! Which layouts divide a model, and which of them to take when the scenario names none.

use super::{Demand, Deployment};
use crate::error::{Indivisible, Infeasible};
use crate::profile::{Attention, Hardware, Model};
use crate::scenario::{Parallel, Role, Served};

/// KV room is useful once it holds this many requests of a closed loop, or of an open one.
const USEFUL_CLIENTS: u32 = 64;
const USEFUL_OPEN: u32 = 16;
const MOST_STAGES: u32 = 16;

/// Refuses a layout that does not divide the model.
pub(super) fn check_division(model: &Model, hardware: &Hardware, parallel: Parallel) -> Result<(), Infeasible> {
    let Parallel { tp, pp, ep, .. } = parallel;
    let refuse = |cause| Err(Infeasible::Indivisible { model: model.name.clone(), cause });
    let experts = model.experts().map_or(0, |moe| moe.experts);
    if pp > model.depth() {
        return refuse(Indivisible::MoreStagesThanLayers { pp, layers: model.depth() });
    }
    if ep > experts.max(1) {
        return refuse(Indivisible::MoreGroupsThanExperts { ep, experts });
    }
    if !tp.is_multiple_of(ep) {
        return refuse(Indivisible::ExpertGroups { ep, tp });
    }
    if !hardware.splits_by_head {
        return Ok(());
    }
    let shards = tp / parallel.ranks();
    for (_, attention) in model.attentions() {
        if !attention.heads().is_multiple_of(shards) {
            return refuse(Indivisible::AttentionHeads { tp, heads: attention.heads() });
        }
        if let Attention::Grouped { kv_heads, .. } = attention
            && !kv_heads.is_multiple_of(shards)
            && !shards.is_multiple_of(kv_heads)
        {
            return refuse(Indivisible::KvHeads { tp, kv_heads });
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
pub(super) fn choose(pool: &Served, demand: &Demand) -> Result<Deployment, Infeasible> {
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
