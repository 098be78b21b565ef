//! The kinds of layer that a config describes, and how many there are of each.

use crate::error::{Result, bail, ensure, within};
use crate::formats::huggingface::{AttentionConfig, AttentionKind, BlockKind, FfnConfig, ModelConfig, RecurrentConfig};
use crate::profile::layer::{Attention, Experts, Ffn, Indexer, Layer};

/// In the order in which each kind first appears.
pub(super) fn of(config: &ModelConfig) -> Result<Vec<Layer>> {
    let each: Vec<Layer> = match &config.blocks {
        Some(blocks) => blocks.iter().map(|kind| single_block(config, kind)).collect::<Result<_>>()?,
        None => {
            let depth = config.num_hidden_layers.required()?;
            within("num_hidden_layers", depth, 1..=10_000)?;
            (0..depth).map(|index| decoder_layer(config, index)).collect::<Result<_>>()?
        }
    };
    let mut kinds: Vec<Layer> = Vec::new();
    for layer in each {
        match kinds.iter_mut().find(|kind| kind.attention == layer.attention && kind.ffn == layer.ffn) {
            Some(kind) => kind.count += 1,
            None => kinds.push(layer),
        }
    }
    Ok(kinds)
}

pub(super) fn max_context(config: &ModelConfig) -> Result<u32> {
    Ok(config.max_position_embeddings.required()?.max(config.yarn_context.unwrap_or(0)))
}

/// A layer of a hybrid whose layers each do one thing.
fn single_block(config: &ModelConfig, kind: &BlockKind) -> Result<Layer> {
    let (attention, ffn) = match kind {
        BlockKind::Mamba => (Some(recurrent(&config.mamba)?), None),
        BlockKind::Attention => (Some(grouped(config, None)?), None),
        BlockKind::Mlp => (None, Some(dense(&config.ffn)?)),
        BlockKind::Moe => (None, Some(experts(&config.ffn)?)),
        BlockKind::Other(other) => bail!("the layer kind `{other}` is not one that can be read"),
    };
    Ok(Layer { count: 1, attention, ffn })
}

fn decoder_layer(config: &ModelConfig, index: u32) -> Result<Layer> {
    let attention = attention(config, index)?;
    let ffn = if has_experts(&config.ffn, index)? { experts(&config.ffn)? } else { dense(&config.ffn)? };
    Ok(Layer { count: 1, attention: Some(attention), ffn: Some(ffn) })
}

fn attention(config: &ModelConfig, index: u32) -> Result<Attention> {
    let keys = &config.attention;
    ensure!(!keys.lightning_layers.contains(&index), "attn_type_list: lightning attention cannot be read");
    let (window, longest) = (keys.window.optional()?, max_context(config)?);
    match attention_kind(keys, index)? {
        AttentionKind::Linear => recurrent(&config.linear_attention),
        _ if keys.kv_lora_rank.optional()?.is_some() => latent(keys),
        AttentionKind::Full => grouped(config, None),
        AttentionKind::Windowed => grouped(config, window.filter(|&size| keys.use_sliding_window && size < longest)),
        AttentionKind::Other(other) => bail!("layer_types: `{other}` is not a kind of layer that can be read"),
    }
}

/// A layer that nothing marks as another kind is windowed, if the model has a window at all.
fn attention_kind(keys: &AttentionConfig, index: u32) -> Result<AttentionKind> {
    if let Some(listed) = keys.layer_types.get(index as usize) {
        return Ok(listed.clone());
    }
    let ends_period = |period: u32| (index + 1).is_multiple_of(period);
    if keys.full_attention_interval.optional()?.is_some_and(|period| !ends_period(period)) {
        return Ok(AttentionKind::Linear);
    }
    let is_full = keys.sliding_window_pattern.optional()?.is_some_and(ends_period)
        || index < keys.max_window_layers.optional()?.unwrap_or(0);
    Ok(if is_full { AttentionKind::Full } else { AttentionKind::Windowed })
}

fn grouped(config: &ModelConfig, window: Option<u32>) -> Result<Attention> {
    let keys = &config.attention;
    let heads = keys.heads.required()?;
    let (kv_heads, head_dim) = match window {
        Some(_) => (&keys.kv_heads, &keys.head_dim),
        None => (&keys.global_kv_heads, &keys.global_head_dim),
    };
    Ok(Attention::Grouped {
        heads,
        kv_heads: kv_heads.optional()?.unwrap_or(heads),
        head_dim: head_dim.optional()?.unwrap_or(config.hidden_size.required()? / heads),
        window,
        output_gate: keys.output_gate,
    })
}

fn latent(keys: &AttentionConfig) -> Result<Attention> {
    Ok(Attention::Latent {
        heads: keys.heads.required()?,
        q_rank: keys.q_lora_rank.optional()?,
        kv_rank: keys.kv_lora_rank.required()?,
        nope_dim: keys.qk_nope_head_dim.required()?,
        rope_dim: keys.qk_rope_head_dim.required()?,
        v_dim: keys.v_head_dim.required()?,
        sparse: match keys.index_topk.optional()? {
            Some(top_k) => {
                Some(Indexer { top_k, heads: keys.index_heads.required()?, head_dim: keys.index_head_dim.required()? })
            }
            None => None,
        },
    })
}

fn recurrent(keys: &RecurrentConfig) -> Result<Attention> {
    Ok(Attention::Recurrent {
        key_heads: keys.key_heads.required()?,
        value_heads: keys.value_heads.required()?,
        key_dim: keys.key_dim.required()?,
        value_dim: keys.value_dim.required()?,
    })
}

fn has_experts(keys: &FfnConfig, index: u32) -> Result<bool> {
    let step = keys.decoder_sparse_step.optional()?.unwrap_or(1);
    let is_listed = keys.moe_layers.as_ref().map(|layers| layers.contains(&index));
    Ok(keys.experts.optional()?.is_some()
        && index >= keys.first_k_dense_replace.optional()?.unwrap_or(0)
        && index.is_multiple_of(keys.moe_layer_freq.optional()?.unwrap_or(1))
        && is_listed.unwrap_or((index + 1).is_multiple_of(step))
        && !keys.dense_layers.contains(&index))
}

fn dense(keys: &FfnConfig) -> Result<Ffn> {
    let width = match keys.intermediate_size_mlp.optional()? {
        Some(width) => width,
        None => keys.intermediate_size.required()?,
    };
    Ok(Ffn::Dense { width, gated: keys.gated })
}

fn experts(keys: &FfnConfig) -> Result<Ffn> {
    let width = keys.expert_width.required()?;
    let shared_experts = keys.shared_experts.optional()?.unwrap_or(0);
    Ok(Ffn::Moe(Experts {
        experts: keys.experts.required()?,
        active: keys.active_experts.required()?,
        width,
        shared_width: keys.shared_width.optional()?.unwrap_or(shared_experts.saturating_mul(width)),
        latent_size: keys.latent_size.optional()?,
        gated: keys.gated,
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn layers_with_experts(mut keys: Value) -> Vec<u32> {
        (keys["model_type"], keys["num_experts"]) = (json!("qwen3_moe"), json!(8));
        let ffn = ModelConfig::of(&keys).unwrap().ffn;
        (0..6).filter(|&index| has_experts(&ffn, index).unwrap()).collect()
    }

    #[test]
    fn each_way_of_interleaving_experts_counts_from_its_own_layer() {
        assert_eq!(layers_with_experts(json!({"moe_layer_freq": 2, "first_k_dense_replace": 1})), [2, 4]);
        assert_eq!(layers_with_experts(json!({"decoder_sparse_step": 2, "mlp_only_layers": [3]})), [1, 5]);
        assert_eq!(layers_with_experts(json!({"interleave_moe_layer_step": 2, "moe_layers": [0]})), [0]);
    }
}
