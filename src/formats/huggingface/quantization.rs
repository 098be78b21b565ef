//! How a checkpoint says that it is quantized, in the words of whichever tool quantized it.

use serde_json::Value;

use super::config::text_model;
use crate::input::document::plain;

/// The keys under which tools list the modules that they left alone.
const EXCLUSIONS: [&str; 5] = ["modules_to_not_convert", "ignore", "exclude_modules", "exclude", "ignored_layers"];

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct QuantizationConfig {
    /// `quant_algo` or `quant_method`, in lower case.
    pub method: String,
    /// Of the weights, as are the next three.
    pub bits: Option<u64>,
    pub is_float: bool,
    pub group_size: Option<u64>,
    pub dtype: Option<String>,
    pub load_in_4bit: bool,
    pub load_in_8bit: bool,
    pub kv_in_8_bits: bool,
    /// Names or patterns of modules that are not quantized.
    pub excluded: Vec<String>,
}

impl QuantizationConfig {
    /// Reads a config's `quantization_config`, or else `side`, which is `hf_quant_config.json` or null.
    pub(super) fn of(document: &Value, side: &Value) -> Option<Self> {
        let places =
            [&document["quantization_config"], &text_model(document)["quantization_config"], &side["quantization"]];
        let scheme = places.into_iter().find(|scheme| scheme.is_object())?;
        // compressed-tensors has groups, of which the first counts, and Quark has one global setting.
        let weights = match scheme["config_groups"].as_object().and_then(|groups| groups.values().next()) {
            Some(group) => &group["weights"],
            None => &scheme["global_quant_config"]["weight"],
        };
        let excluded = EXCLUSIONS.iter().filter_map(|key| scheme[key].as_array()).flatten();
        Some(Self {
            method: plain(scheme.get("quant_algo").unwrap_or(&scheme["quant_method"])).to_lowercase(),
            bits: weights["num_bits"].as_u64().or(scheme["bits"].as_u64()),
            is_float: weights["type"] == "float",
            group_size: weights["group_size"].as_u64(),
            dtype: weights["dtype"].as_str().map(str::to_owned),
            load_in_4bit: scheme["load_in_4bit"] == true,
            load_in_8bit: scheme["load_in_8bit"] == true,
            kv_in_8_bits: scheme["kv_cache_quant_algo"] == "FP8" || scheme["kv_cache_scheme"]["num_bits"] == 8,
            excluded: excluded.filter_map(Value::as_str).map(str::to_owned).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_config_wins_over_the_file_beside_it() {
        let side = json!({"quantization": {"quant_algo": "NVFP4"}});
        let own = json!({"quantization_config": {
            "quant_method": "compressed-tensors", "ignore": ["lm_head"],
            "config_groups": {"group_0": {"weights": {"num_bits": 8, "type": "float"}}},
        }});
        let read = QuantizationConfig::of(&own, &side).unwrap();
        assert_eq!((read.bits, read.is_float, read.excluded), (Some(8), true, vec!["lm_head".to_owned()]));
        assert_eq!(QuantizationConfig::of(&json!({}), &side).unwrap().method, "nvfp4");
        assert_eq!(QuantizationConfig::of(&json!({}), &Value::Null), None);
    }
}
