//! Whether a layout divides a model.

use crate::error::{Indivisible, Infeasible};
use crate::profile::{Attention, Hardware, Model};
use crate::scenario::Parallel;

pub(super) fn check(model: &Model, hardware: &Hardware, parallel: Parallel) -> Result<(), Infeasible> {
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
