//! The storage types of a quantized checkpoint.

use std::collections::BTreeSet;

use crate::error::{Result, bail};
use crate::formats::huggingface::QuantizationConfig;
use crate::profile::quantization::{Dtype, Quantization, TensorGroup};

/// What the names of each part's modules contain.
const MODULES: [(TensorGroup, &[&str]); 3] = [
    (TensorGroup::Attention, &["self_attn"]),
    (TensorGroup::Ffn, &["mlp.up_proj", "feed_forward.up_proj"]),
    (TensorGroup::SharedExperts, &["shared_expert"]),
];

/// `depth` is the model's number of layers.
pub(super) fn of(scheme: &QuantizationConfig, depth: u32) -> Result<Quantization> {
    let kept = MODULES.into_iter().filter(|(_, words)| is_mostly_excluded(scheme, words, depth));
    Ok(Quantization {
        weights: Some(weights(scheme)?),
        kv: scheme.kv_in_8_bits.then_some(Dtype::Fp8),
        keep_16bit: Some(kept.map(|(part, _)| part).collect()),
    })
}

fn weights(scheme: &QuantizationConfig) -> Result<Dtype> {
    let method = &scheme.method;
    let names = |word: &str| method.contains(word) || scheme.dtype.as_ref().is_some_and(|dtype| dtype.contains(word));
    Ok(match scheme.bits {
        _ if names("nvfp4") => Dtype::Nvfp4,
        _ if names("fp4") => Dtype::Mxfp4,
        _ if names("fp8") => Dtype::Fp8,
        Some(8) if scheme.is_float => Dtype::Fp8,
        Some(4) if scheme.is_float && scheme.group_size == Some(32) => Dtype::Mxfp4,
        Some(4) if scheme.is_float => Dtype::Nvfp4,
        Some(8) => Dtype::Int8,
        Some(4) => Dtype::Int4,
        None if names("int4") || names("w4") || scheme.load_in_4bit => Dtype::Int4,
        None if names("int8") || scheme.load_in_8bit => Dtype::Int8,
        _ => bail!("quantization_config: `{method}` is not an 8-bit or 4-bit format that can be read"),
    })
}

/// Whether the modules with one of these words in their name stay in 16 bits in most layers.
fn is_mostly_excluded(scheme: &QuantizationConfig, words: &[&str], depth: u32) -> bool {
    let mut layers = BTreeSet::new();
    for name in &scheme.excluded {
        let is_minor = ["norm", "indexer", "vision"].iter().any(|word| name.contains(word)) || name.ends_with("gate");
        if is_minor || !words.iter().any(|word| name.contains(word)) {
            continue;
        }
        // A name without a layer's number is a pattern for all of them.
        let Some(layer) = name.split('.').find_map(|piece| piece.parse::<u64>().ok()) else { return true };
        layers.insert(layer);
    }
    layers.len() * 2 > depth as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_stays_in_16_bits_only_if_most_of_its_layers_do() {
        let kept = |names: &[&str]| {
            let excluded = names.iter().map(|&name| name.to_owned()).collect();
            let scheme = QuantizationConfig { bits: Some(4), excluded, ..QuantizationConfig::default() };
            of(&scheme, 3).unwrap().keep_16bit.unwrap()
        };
        assert_eq!(kept(&["layers.0.self_attn.q", "layers.0.self_attn.k", "layers.*.self_attn.q_norm"]), []);
        assert_eq!(kept(&["layers.0.self_attn.q", "layers.2.self_attn.q"]), [TensorGroup::Attention]);
        assert_eq!(kept(&["*.shared_experts.*"]), [TensorGroup::SharedExperts]);
    }
}
