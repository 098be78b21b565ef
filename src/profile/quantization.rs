//! Storage types, and the math types that they run in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// How weights or KV entries are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Dtype {
    Bf16,
    Fp16,
    Fp8,
    Int8,
    Int4,
    Nvfp4,
    Mxfp4,
}

impl Dtype {
    /// Bytes per value, with the scales of the 4-bit formats.
    pub fn bytes(self) -> f64 {
        match self {
            Self::Bf16 | Self::Fp16 => 2.0,
            Self::Fp8 | Self::Int8 => 1.0,
            Self::Int4 => 0.5 + 2.5 / 128.0,
            Self::Nvfp4 => 0.5 + 1.0 / 16.0,
            Self::Mxfp4 => 0.5 + 1.0 / 32.0,
        }
    }
}

/// The arithmetic that a matrix product runs in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Math {
    /// 16-bit weights and arithmetic.
    Bits16,
    /// 8-bit weights and arithmetic.
    Bits8,
    /// 4-bit weights and arithmetic.
    Bits4,
    /// Narrow weights, widened to 16 bits for the arithmetic.
    WeightOnly,
}

/// A group of tensors that a checkpoint may leave in 16 bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Part")]
pub enum TensorGroup {
    /// The projections of attention and state-space layers.
    Attention,
    /// Dense feed-forward layers.
    Ffn,
    /// The experts that every token uses.
    SharedExperts,
}

/// Storage types. Embeddings, the output head and expert routers always stay in 16 bits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quantization {
    /// Default: the checkpoint's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<Dtype>,
    /// Default: the checkpoint's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv: Option<Dtype>,
    /// Default: the checkpoint's; for other 4-bit weights, the attention of an MoE model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_16bit: Option<Vec<TensorGroup>>,
}

impl Quantization {
    /// These settings, with `fallback` for those that are not given.
    #[must_use]
    pub fn or(&self, fallback: &Self) -> Self {
        let same_weights = self.weights.is_none() || self.weights == fallback.weights;
        Self {
            weights: self.weights.or(fallback.weights),
            kv: self.kv.or(fallback.kv),
            keep_16bit: self.keep_16bit.clone().or_else(|| fallback.keep_16bit.clone().filter(|_| same_weights)),
        }
    }
}
