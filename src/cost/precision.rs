//! The storage type of each group of tensors.

use crate::profile::{Dtype, Hardware, Model, Quantization, TensorGroup};

/// Storage types, with every default settled.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Precision {
    /// Of the weights that are quantized.
    pub weights: Dtype,
    pub kv: Dtype,
    kept_in_16_bits: Vec<TensorGroup>,
}

impl Precision {
    /// The scenario's types, else the hardware's own if narrower, else the checkpoint's.
    pub(crate) fn settle(asked: &Quantization, model: &Model, hardware: &Hardware) -> Self {
        let checkpoint = model.quantization.weights.unwrap_or(Dtype::Bf16);
        let native = hardware.weights.filter(|native| native.bytes() < checkpoint.bytes());
        let settled = Quantization { weights: asked.weights.or(native), ..asked.clone() }.or(&model.quantization);
        let weights = settled.weights.unwrap_or(Dtype::Bf16);
        let is_4bit_moe = weights.bytes() < 1.0 && model.experts().is_some();
        let usual = if is_4bit_moe { vec![TensorGroup::Attention] } else { Vec::new() };
        Self { weights, kv: settled.kv.unwrap_or(Dtype::Bf16), kept_in_16_bits: settled.keep_16bit.unwrap_or(usual) }
    }

    pub(super) fn of(&self, group: TensorGroup) -> Dtype {
        if self.kept_in_16_bits.contains(&group) { Dtype::Bf16 } else { self.weights }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::placement;

    fn attention_type(overrides: &[&str]) -> Dtype {
        placement(overrides).precision().of(TensorGroup::Attention)
    }

    #[test]
    fn the_scenario_wins_over_the_hardware_and_the_hardware_only_narrows_a_checkpoint() {
        assert_eq!(attention_type(&["pools.main.hardware.weights=int8"]), Dtype::Int8);
        assert_eq!(attention_type(&["pools.main.hardware.weights=int8", "quantization.weights=fp16"]), Dtype::Fp16);
        assert_eq!(attention_type(&["pools.main.hardware.weights=fp16", "model=deepseek-r1"]), Dtype::Fp8);
    }

    #[test]
    fn only_a_mixture_of_experts_keeps_its_attention_out_of_4_bits() {
        assert_eq!(attention_type(&["quantization.weights=int4"]), Dtype::Int4);
        assert_eq!(attention_type(&["quantization.weights=int4", "model=qwen3-30b-a3b"]), Dtype::Bf16);
    }
}
