//! The text model in a `config.json`: each quantity under one name, with its model type's defaults filled in.

use std::sync::LazyLock;

use serde_json::{Value, json};
use strum::EnumString;

use super::size::Size;
use crate::error::{Result, bail, ensure};
use crate::input::document::{merge, parse_yaml, plain};

/// The model types that can be read, each with the defaults that its configs leave out.
static MODEL_TYPES: LazyLock<Value> =
    LazyLock::new(|| parse_yaml(include_str!("model-types.yaml")).expect("the list is valid YAML"));

/// Keys that change a model's shape in ways that nothing here describes.
const UNREADABLE: [&str; 6] = [
    "block_configs",
    "compress_ratios",
    "linear_attn_config",
    "num_kv_shared_layers",
    "enable_moe_block",
    "cross_attention_layers",
];

#[derive(Debug, Clone)]
pub(crate) struct ModelConfig {
    pub model_type: String,
    pub hidden_size: Size,
    pub vocab_size: Size,
    pub num_hidden_layers: Size,
    pub max_position_embeddings: Size,
    /// The context that YaRN stretches to. Some configs leave the old limit in `max_position_embeddings`.
    pub yarn_context: Option<u32>,
    pub tie_word_embeddings: bool,
    /// The layers of a hybrid whose layers each do one thing.
    pub blocks: Option<Vec<BlockKind>>,
    pub attention: AttentionConfig,
    pub linear_attention: RecurrentConfig,
    pub mamba: RecurrentConfig,
    pub ffn: FfnConfig,
}

/// A letter of `hybrid_override_pattern`, or an entry of `layers_block_type`.
#[derive(Debug, Clone, PartialEq, EnumString)]
pub(crate) enum BlockKind {
    #[strum(serialize = "M", serialize = "mamba")]
    Mamba,
    #[strum(serialize = "*", serialize = "attention")]
    Attention,
    #[strum(serialize = "-", serialize = "mlp")]
    Mlp,
    #[strum(serialize = "E", serialize = "moe")]
    Moe,
    #[strum(default)]
    Other(String),
}

/// An entry of `layer_types`.
#[derive(Debug, Clone, PartialEq, EnumString)]
pub(crate) enum AttentionKind {
    #[strum(serialize = "full_attention")]
    Full,
    #[strum(serialize = "sliding_attention", serialize = "chunked_attention")]
    Windowed,
    #[strum(serialize = "linear_attention")]
    Linear,
    #[strum(default)]
    Other(String),
}

#[derive(Debug, Clone)]
pub(crate) struct AttentionConfig {
    pub heads: Size,
    /// Of layers with a window.
    pub kv_heads: Size,
    pub head_dim: Size,
    /// Of layers without one, which some models give other heads.
    pub global_kv_heads: Size,
    pub global_head_dim: Size,
    pub output_gate: bool,

    pub window: Size,
    pub use_sliding_window: bool,
    /// It may be shorter than the model, or empty.
    pub layer_types: Vec<AttentionKind>,
    pub lightning_layers: Vec<u32>,
    /// All but every so many layers have linear attention.
    pub full_attention_interval: Size,
    /// Every so many layers have no window.
    pub sliding_window_pattern: Size,
    /// So many first layers have no window.
    pub max_window_layers: Size,

    // Latent attention, and its indexer.
    pub q_lora_rank: Size,
    pub kv_lora_rank: Size,
    pub qk_nope_head_dim: Size,
    pub qk_rope_head_dim: Size,
    pub v_head_dim: Size,
    pub index_topk: Size,
    pub index_heads: Size,
    pub index_head_dim: Size,
}

/// The state of a layer of linear attention, or of a state-space layer.
#[derive(Debug, Clone)]
pub(crate) struct RecurrentConfig {
    pub key_heads: Size,
    pub value_heads: Size,
    pub key_dim: Size,
    pub value_dim: Size,
}

#[derive(Debug, Clone)]
pub(crate) struct FfnConfig {
    pub gated: bool,
    pub intermediate_size: Size,
    /// The width of dense layers, where `intermediate_size` is the experts'.
    pub intermediate_size_mlp: Size,

    pub experts: Size,
    pub active_experts: Size,
    pub expert_width: Size,
    pub shared_experts: Size,
    /// Of all shared experts together.
    pub shared_width: Size,
    pub latent_size: Size,

    /// So many first layers are dense.
    pub first_k_dense_replace: Size,
    /// Layers 0, n, 2n and so on may have experts.
    pub moe_layer_freq: Size,
    /// Layers n - 1, 2n - 1 and so on may have experts, unless `moe_layers` lists those that may.
    pub decoder_sparse_step: Size,
    pub moe_layers: Option<Vec<u32>>,
    pub dense_layers: Vec<u32>,
}

/// The part of a config that describes the language model.
pub(super) fn text_model(document: &Value) -> &Value {
    document.get("text_config").or(document.get("llm_config")).unwrap_or(document)
}

impl ModelConfig {
    /// An unknown model type is refused, since its keys could mean anything.
    pub(crate) fn of(document: &Value) -> Result<Self> {
        let text = text_model(document);
        let Some(model_type) = text["model_type"].as_str().or(document["model_type"].as_str()) else {
            bail!("missing key `model_type`; is this a Hugging Face config.json?")
        };
        let Some(mut keys) = MODEL_TYPES.get(model_type).cloned() else {
            bail!(
                "the architecture `{model_type}` is not one that can be read; describe it with `tokencast init model`"
            )
        };
        merge(&mut keys, text);
        for key in UNREADABLE {
            let unused = [Value::Null, json!(0), json!(false)].contains(&keys[key]);
            ensure!(unused, "`{key}` describes layers that cannot be read; describe them with `tokencast init model`");
        }
        let size = |names: &[&'static str]| Size::find(&keys, names);
        let tied = keys["tie_word_embeddings"].as_bool().or(document["tie_word_embeddings"].as_bool());
        Ok(Self {
            model_type: model_type.to_owned(),
            hidden_size: size(&["hidden_size"]),
            vocab_size: size(&["vocab_size"]),
            num_hidden_layers: size(&["num_hidden_layers"]),
            max_position_embeddings: size(&["max_position_embeddings"]),
            yarn_context: yarn_context(&keys["rope_scaling"]),
            tie_word_embeddings: tied.unwrap_or(false),
            blocks: blocks(&keys),
            attention: AttentionConfig::of(&keys),
            linear_attention: RecurrentConfig {
                key_heads: size(&["linear_num_key_heads"]),
                value_heads: size(&["linear_num_value_heads"]),
                key_dim: size(&["linear_key_head_dim"]),
                value_dim: size(&["linear_value_head_dim"]),
            },
            mamba: RecurrentConfig {
                key_heads: size(&["n_groups", "mamba_num_groups"]),
                value_heads: size(&["mamba_num_heads"]),
                key_dim: size(&["ssm_state_size", "mamba_state_dim"]),
                value_dim: size(&["mamba_head_dim"]),
            },
            ffn: FfnConfig::of(&keys),
        })
    }
}

impl AttentionConfig {
    fn of(keys: &Value) -> Self {
        let size = |names: &[&'static str]| Size::find(keys, names);
        Self {
            heads: size(&["num_attention_heads"]),
            kv_heads: size(&["num_key_value_heads"]),
            head_dim: size(&["head_dim", "attention_head_dim"]),
            global_kv_heads: size(&["num_global_key_value_heads", "num_key_value_heads"]),
            global_head_dim: size(&["global_head_dim", "head_dim", "attention_head_dim"]),
            output_gate: keys["attn_output_gate"] == true,
            window: size(&["sliding_window", "attention_chunk_size"]),
            use_sliding_window: keys["use_sliding_window"] != false,
            layer_types: entries(&keys["layer_types"]).map(|kind| plain(kind).as_str().into()).collect(),
            lightning_layers: positions(&keys["attn_type_list"], &json!(0)),
            full_attention_interval: size(&["full_attention_interval"]),
            sliding_window_pattern: size(&["sliding_window_pattern", "nope_layer_interval"]),
            max_window_layers: size(&["max_window_layers"]),
            q_lora_rank: size(&["q_lora_rank"]),
            kv_lora_rank: size(&["kv_lora_rank"]),
            qk_nope_head_dim: size(&["qk_nope_head_dim"]),
            qk_rope_head_dim: size(&["qk_rope_head_dim"]),
            v_head_dim: size(&["v_head_dim"]),
            index_topk: size(&["index_topk"]),
            index_heads: size(&["index_n_heads"]),
            index_head_dim: size(&["index_head_dim"]),
        }
    }
}

impl FfnConfig {
    fn of(keys: &Value) -> Self {
        let size = |names: &[&'static str]| Size::find(keys, names);
        let shared_width =
            ["moe_shared_expert_intermediate_size", "shared_expert_intermediate_size", "shared_intermediate_size"];
        Self {
            gated: keys["gated_ffn"] != false,
            intermediate_size: size(&["intermediate_size"]),
            intermediate_size_mlp: size(&["intermediate_size_mlp"]),
            experts: size(&["n_routed_experts", "num_experts", "num_local_experts"]),
            active_experts: size(&["num_experts_per_tok", "experts_per_token"]),
            expert_width: size(&["moe_intermediate_size", "intermediate_size"]),
            shared_experts: size(&["n_shared_experts"]),
            shared_width: size(&shared_width),
            latent_size: size(&["moe_latent_size"]),
            first_k_dense_replace: size(&["first_k_dense_replace"]),
            moe_layer_freq: size(&["moe_layer_freq"]),
            decoder_sparse_step: size(&["decoder_sparse_step", "interleave_moe_layer_step"]),
            moe_layers: keys["moe_layers"].is_array().then(|| layer_numbers(&keys["moe_layers"])),
            dense_layers: [
                layer_numbers(&keys["mlp_only_layers"]),
                positions(&keys["mlp_layer_types"], &json!("dense")),
            ]
            .concat(),
        }
    }
}

fn yarn_context(scaling: &Value) -> Option<u32> {
    let stretched = scaling["factor"].as_f64()? * scaling["original_max_position_embeddings"].as_f64()?;
    (scaling["rope_type"] == "yarn" || scaling["type"] == "yarn").then_some(stretched as u32)
}

fn blocks(keys: &Value) -> Option<Vec<BlockKind>> {
    let names: Vec<String> = match keys["hybrid_override_pattern"].as_str() {
        Some(pattern) => pattern.chars().map(String::from).collect(),
        None => keys["layers_block_type"].as_array()?.iter().map(plain).collect(),
    };
    Some(names.iter().map(|name| name.as_str().into()).collect())
}

/// None, if it is not a list.
fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn layer_numbers(list: &Value) -> Vec<u32> {
    entries(list).filter_map(|layer| layer.as_u64()?.try_into().ok()).collect()
}

/// The layers that have this entry in a list with one for each.
fn positions(list: &Value, wanted: &Value) -> Vec<u32> {
    (0..).zip(entries(list)).filter(|(_, entry)| *entry == wanted).map(|(layer, _)| layer).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_type_fills_in_what_its_config_leaves_out() {
        let head_dim =
            |text: Value| ModelConfig::of(&json!({"text_config": text})).unwrap().attention.head_dim.optional();
        assert_eq!(head_dim(json!({"model_type": "qwen3"})), Ok(Some(128)));
        assert_eq!(head_dim(json!({"model_type": "qwen3", "head_dim": 64})), Ok(Some(64)));
        assert_eq!(head_dim(json!({"model_type": "llama"})), Ok(None));
    }

    #[test]
    fn lists_of_layers_are_read_in_each_spelling() {
        let config = ModelConfig::of(&json!({
            "model_type": "nemotron_h", "hybrid_override_pattern": "M*?", "mlp_only_layers": [3],
            "mlp_layer_types": ["dense", "sparse"],
        }))
        .unwrap();
        assert_eq!(config.blocks.unwrap(), [BlockKind::Mamba, BlockKind::Attention, BlockKind::Other("?".to_owned())]);
        assert_eq!(config.ffn.dense_layers, [3, 0]);
    }

    #[test]
    fn only_yarn_stretches_the_context() {
        let context =
            |kind| yarn_context(&json!({"rope_type": kind, "factor": 4, "original_max_position_embeddings": 100}));
        assert_eq!((context("yarn"), context("llama3")), (Some(400), None));
    }
}
