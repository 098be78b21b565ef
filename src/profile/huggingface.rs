//! Reads a Hugging Face `config.json` into a model profile. An unknown architecture is refused.

mod checkpoint;

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::layer::Indexer;
use super::{Attention, Experts, Ffn, Layer, Model};
use crate::error::{At, Result, bail, ensure, within};
use crate::input::document::{merge, parse_yaml, plain, read_json};

/// The model types that can be read, each with the defaults that its configs leave out.
static MODEL_TYPES: LazyLock<Value> =
    LazyLock::new(|| parse_yaml(include_str!("huggingface/model-types.yaml")).expect("the list is valid YAML"));

/// Keys that change a model's shape in ways that no layer kind here describes.
const UNREADABLE: [&str; 6] = [
    "block_configs",
    "compress_ratios",
    "linear_attn_config",
    "num_kv_shared_layers",
    "enable_moe_block",
    "cross_attention_layers",
];

/// Reads `config.json`, or the folder that holds it, and any `hf_quant_config.json` beside it.
pub(crate) fn read_profile(path: &Path) -> Result<Value> {
    let file = if path.is_dir() { path.join("config.json") } else { path.to_owned() };
    let config = read_json(&file)?;
    let side_file = file.with_file_name("hf_quant_config.json");
    let side = if side_file.is_file() { read_json(&side_file)? } else { Value::Null };
    let named_by = if file.file_stem().is_some_and(|stem| stem == "config") {
        std::path::absolute(&file).ok().and_then(|file| Some(file.parent()?.file_name()?.to_owned()))
    } else {
        file.file_stem().map(ToOwned::to_owned)
    };
    let name = named_by.unwrap_or_default().to_string_lossy().rsplit("--").next().unwrap_or_default().to_owned();
    Ok(json!(import(&config, &side, name).at(file.display())?))
}

fn import(config: &Value, side: &Value, name: String) -> Result<Model> {
    let text = config.get("text_config").or(config.get("llm_config")).unwrap_or(config);
    let Some(model_type) = text["model_type"].as_str().or(config["model_type"].as_str()) else {
        bail!("missing key `model_type`; is this a Hugging Face config.json?")
    };
    let Some(defaults) = MODEL_TYPES.get(model_type) else {
        bail!("the architecture `{model_type}` is not one that can be read; describe it with `tokencast init model`")
    };
    let mut keys = defaults.clone();
    merge(&mut keys, text);
    for key in UNREADABLE {
        let unused = [Value::Null, json!(0), json!(false)].contains(&keys[key]);
        ensure!(unused, "`{key}` describes layers that cannot be read; describe them with `tokencast init model`");
    }
    let keys = Config(keys);
    let mut layers: Vec<Layer> = Vec::new();
    for (attention, ffn) in keys.layers()? {
        match layers.iter_mut().find(|layer| layer.attention == attention && layer.ffn == ffn) {
            Some(layer) => layer.count += 1,
            None => layers.push(Layer { count: 1, attention, ffn }),
        }
    }
    let tied = keys.0["tie_word_embeddings"].as_bool().or(config["tie_word_embeddings"].as_bool());
    let model = Model {
        name,
        source: format!("a Hugging Face config.json of type {model_type}"),
        hidden_size: keys.size(&["hidden_size"])?,
        vocab_size: keys.size(&["vocab_size"])?,
        max_context: keys.max_context()?,
        tied_embeddings: tied.unwrap_or(false),
        quantization: checkpoint::quantization(config, text, side)?,
        layers,
        assumptions: None,
    };
    model.check()?;
    Ok(model)
}

type Block = (Option<Attention>, Option<Ffn>);

/// The text model's keys, over its type's defaults.
struct Config(Value);

impl Config {
    /// The first of these keys that is set and not zero.
    fn optional(&self, names: &[&str]) -> Result<Option<u32>> {
        for &name in names {
            let value = &self.0[name];
            match value.as_f64() {
                Some(size) if size.fract() == 0.0 && (1.0..=1e8).contains(&size) => return Ok(Some(size as u32)),
                Some(0.0) => {}
                _ => ensure!(
                    value.is_null(),
                    "{name}: found `{}`, expected a whole number up to 100,000,000",
                    plain(value)
                ),
            }
        }
        Ok(None)
    }

    fn size(&self, names: &[&str]) -> Result<u32> {
        let Some(size) = self.optional(names)? else { bail!("missing key `{}`", names[0]) };
        Ok(size)
    }

    fn flag(&self, name: &str) -> bool {
        self.0[name] == true
    }

    /// YaRN stretches the context by its factor, and some configs leave the old limit in place.
    fn max_context(&self) -> Result<u32> {
        let scaling = &self.0["rope_scaling"];
        let yarn = scaling["rope_type"] == "yarn" || scaling["type"] == "yarn";
        let stretched = scaling["factor"].as_f64().zip(scaling["original_max_position_embeddings"].as_f64());
        let stretched = stretched.filter(|_| yarn).map_or(0, |(factor, original)| (factor * original) as u32);
        Ok(self.size(&["max_position_embeddings"])?.max(stretched))
    }

    fn layers(&self) -> Result<Vec<Block>> {
        if let Some(pattern) = self.0["hybrid_override_pattern"].as_str() {
            return pattern.chars().map(|letter| self.single_block(&letter.to_string())).collect();
        }
        if let Some(kinds) = self.0["layers_block_type"].as_array() {
            return kinds.iter().map(|kind| self.single_block(&plain(kind))).collect();
        }
        let depth = self.size(&["num_hidden_layers"])?;
        within("num_hidden_layers", depth, 1..=10_000)?;
        (0..depth).map(|index| Ok((Some(self.attention(index)?), Some(self.ffn(index)?)))).collect()
    }

    /// A layer of a hybrid whose layers each do one thing.
    fn single_block(&self, kind: &str) -> Result<Block> {
        Ok(match kind {
            "M" | "mamba" => {
                let state = Attention::Recurrent {
                    key_heads: self.size(&["n_groups", "mamba_num_groups"])?,
                    value_heads: self.size(&["mamba_num_heads"])?,
                    key_dim: self.size(&["ssm_state_size", "mamba_state_dim"])?,
                    value_dim: self.size(&["mamba_head_dim"])?,
                };
                (Some(state), None)
            }
            "*" | "attention" => (Some(self.grouped(None)?), None),
            "-" | "mlp" => (None, Some(self.dense()?)),
            "E" | "moe" => (None, Some(self.experts()?)),
            other => bail!("the layer kind `{other}` is not one that can be read"),
        })
    }

    fn attention(&self, index: u32) -> Result<Attention> {
        ensure!(self.0["attn_type_list"][index as usize] != 0, "attn_type_list: lightning attention cannot be read");
        let window = self.optional(&["sliding_window", "attention_chunk_size"])?;
        let longest = self.max_context()?;
        let window = window.filter(|&size| self.0["use_sliding_window"] != false && size < longest);
        let every = |names: &[&str]| -> Result<_> {
            Ok(self.optional(names)?.map(|period| (index + 1).is_multiple_of(period)))
        };
        let kind = match self.0["layer_types"].get(index as usize) {
            Some(kind) => plain(kind),
            None if every(&["full_attention_interval"])? == Some(false) => "linear_attention".to_owned(),
            None if every(&["sliding_window_pattern", "nope_layer_interval"])? == Some(true) => {
                "full_attention".to_owned()
            }
            None if Some(index) < self.optional(&["max_window_layers"])? => "full_attention".to_owned(),
            None => "sliding_attention".to_owned(),
        };
        match kind.as_str() {
            "linear_attention" => Ok(Attention::Recurrent {
                key_heads: self.size(&["linear_num_key_heads"])?,
                value_heads: self.size(&["linear_num_value_heads"])?,
                key_dim: self.size(&["linear_key_head_dim"])?,
                value_dim: self.size(&["linear_value_head_dim"])?,
            }),
            _ if self.optional(&["kv_lora_rank"])?.is_some() => self.latent(),
            "full_attention" => self.grouped(None),
            "sliding_attention" | "chunked_attention" => self.grouped(window),
            other => bail!("layer_types: `{other}` is not a kind of layer that can be read"),
        }
    }

    fn grouped(&self, window: Option<u32>) -> Result<Attention> {
        let heads = self.size(&["num_attention_heads"])?;
        // Some models give their full-attention layers other heads than their windowed ones.
        let skip = usize::from(window.is_some());
        let kv_heads = self.optional(&["num_global_key_value_heads", "num_key_value_heads"][skip..])?;
        let head_dim = self.optional(&["global_head_dim", "head_dim", "attention_head_dim"][skip..])?;
        Ok(Attention::Grouped {
            heads,
            kv_heads: kv_heads.unwrap_or(heads),
            head_dim: head_dim.unwrap_or(self.size(&["hidden_size"])? / heads),
            window,
            output_gate: self.flag("attn_output_gate"),
        })
    }

    fn latent(&self) -> Result<Attention> {
        let indexer = |top_k| -> Result<_> {
            Ok(Indexer { top_k, heads: self.size(&["index_n_heads"])?, head_dim: self.size(&["index_head_dim"])? })
        };
        Ok(Attention::Latent {
            heads: self.size(&["num_attention_heads"])?,
            q_rank: self.optional(&["q_lora_rank"])?,
            kv_rank: self.size(&["kv_lora_rank"])?,
            nope_dim: self.size(&["qk_nope_head_dim"])?,
            rope_dim: self.size(&["qk_rope_head_dim"])?,
            v_dim: self.size(&["v_head_dim"])?,
            sparse: self.optional(&["index_topk"])?.map(indexer).transpose()?,
        })
    }

    const EXPERT_COUNT: [&str; 3] = ["n_routed_experts", "num_experts", "num_local_experts"];

    fn ffn(&self, index: u32) -> Result<Ffn> {
        let listed = |name: &str| self.0[name].as_array().map(|layers| layers.contains(&json!(index)));
        let step = self.optional(&["decoder_sparse_step", "interleave_moe_layer_step"])?.unwrap_or(1);
        let routed = self.optional(&Self::EXPERT_COUNT)?.is_some()
            && index >= self.optional(&["first_k_dense_replace"])?.unwrap_or(0)
            && index.is_multiple_of(self.optional(&["moe_layer_freq"])?.unwrap_or(1))
            && listed("moe_layers").unwrap_or((index + 1).is_multiple_of(step))
            && listed("mlp_only_layers") != Some(true)
            && self.0["mlp_layer_types"][index as usize] != "dense";
        if routed { self.experts() } else { self.dense() }
    }

    fn gated(&self) -> bool {
        self.0["gated_ffn"] != false
    }

    fn dense(&self) -> Result<Ffn> {
        let width = self.optional(&["intermediate_size_mlp"])?.map_or_else(|| self.size(&["intermediate_size"]), Ok)?;
        Ok(Ffn::Dense { width, gated: self.gated() })
    }

    fn experts(&self) -> Result<Ffn> {
        let width = self.size(&["moe_intermediate_size", "intermediate_size"])?;
        let shared =
            ["moe_shared_expert_intermediate_size", "shared_expert_intermediate_size", "shared_intermediate_size"];
        let shared_experts = self.optional(&["n_shared_experts"])?.unwrap_or(0);
        Ok(Ffn::Moe(Experts {
            experts: self.size(&Self::EXPERT_COUNT)?,
            active: self.size(&["num_experts_per_tok", "experts_per_token"])?,
            width,
            shared_width: self.optional(&shared)?.unwrap_or(shared_experts.saturating_mul(width)),
            latent_size: self.optional(&["moe_latent_size"])?,
            gated: self.gated(),
        }))
    }
}
