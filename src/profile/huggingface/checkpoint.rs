//! The storage types of a quantized checkpoint.

use serde_json::Value;

use crate::error::{Result, bail};
use crate::input::document::plain;
use crate::profile::{Dtype, Part, Quantization};

/// Reads `quantization_config`, or the contents of `hf_quant_config.json`.
pub(super) fn quantization(config: &Value, text: &Value, side: &Value) -> Result<Quantization> {
    let places = [&config["quantization_config"], &text["quantization_config"], &side["quantization"]];
    let Some(scheme) = places.into_iter().find(|scheme| scheme.is_object()) else { return Ok(Quantization::default()) };
    let fp8_kv = scheme["kv_cache_quant_algo"] == "FP8" || scheme["kv_cache_scheme"]["num_bits"] == 8;
    let depth = text["num_hidden_layers"].as_u64().unwrap_or(1);
    Ok(Quantization {
        weights: Some(weights(scheme)?),
        kv: fp8_kv.then_some(Dtype::Fp8),
        keep_16bit: Some(kept(scheme, depth)),
    })
}

fn weights(scheme: &Value) -> Result<Dtype> {
    let method = plain(scheme.get("quant_algo").unwrap_or(&scheme["quant_method"])).to_lowercase();
    let group = scheme["config_groups"].as_object().and_then(|groups| groups.values().next());
    let layout = group.map_or(&scheme["global_quant_config"]["weight"], |group| &group["weights"]);
    let bits = layout["num_bits"].as_u64().or(scheme["bits"].as_u64());
    let float = layout["type"] == "float";
    let names =
        |word: &str| method.contains(word) || layout["dtype"].as_str().is_some_and(|dtype| dtype.contains(word));
    Ok(match bits {
        _ if names("nvfp4") => Dtype::Nvfp4,
        _ if names("fp4") => Dtype::Mxfp4,
        _ if names("fp8") => Dtype::Fp8,
        Some(8) if float => Dtype::Fp8,
        Some(4) if float && layout["group_size"] == 32 => Dtype::Mxfp4,
        Some(4) if float => Dtype::Nvfp4,
        Some(8) => Dtype::Int8,
        Some(4) => Dtype::Int4,
        None if names("int4") || names("w4") || scheme["load_in_4bit"] == true => Dtype::Int4,
        None if names("int8") || scheme["load_in_8bit"] == true => Dtype::Int8,
        _ => bail!("quantization_config: `{method}` is not an 8-bit or 4-bit format that can be read"),
    })
}

/// The parts that the checkpoint's exclusion list leaves in 16 bits in most layers.
fn kept(scheme: &Value, depth: u64) -> Vec<Part> {
    let lists = ["modules_to_not_convert", "ignore", "exclude_modules", "exclude", "ignored_layers"];
    let excluded: Vec<&str> =
        lists.iter().filter_map(|key| scheme[key].as_array()).flatten().filter_map(Value::as_str).collect();
    let covers = |words: &[&str]| {
        let weights = excluded
            .iter()
            .filter(|name| !name.contains("norm") && !name.contains("indexer") && !name.contains("vision"));
        let named = weights.filter(|name| words.iter().any(|word| name.contains(word)) && !name.ends_with("gate"));
        let mut layers: Vec<Option<u64>> =
            named.map(|name| name.split('.').find_map(|piece| piece.parse().ok())).collect();
        layers.sort_unstable();
        layers.dedup();
        layers.contains(&None) || layers.len() as u64 * 2 > depth
    };
    let parts: [(Part, &[&str]); 3] = [
        (Part::Attention, &["self_attn"]),
        (Part::Ffn, &["mlp.up_proj", "feed_forward.up_proj"]),
        (Part::SharedExperts, &["shared_expert"]),
    ];
    parts.into_iter().filter(|(_, words)| covers(words)).map(|(part, _)| part).collect()
}
