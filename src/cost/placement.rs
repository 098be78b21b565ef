//! A model laid out over devices: who holds which part, in which storage type.

use super::ExpertShard;
use crate::profile::{Attention, Dtype, Experts, Ffn, Hardware, Matrix, Model, Part, Quantization};
use crate::scenario::Parallel;

/// Storage types, with every default settled.
#[derive(Debug, Clone, PartialEq)]
pub struct Precision {
    /// Of the quantized weights.
    pub weights: Dtype,
    /// Of the KV cache.
    pub kv: Dtype,
    kept: Vec<Part>,
}

impl Precision {
    /// The scenario's types, else the hardware's own if narrower, else the checkpoint's.
    pub fn settle(asked: &Quantization, model: &Model, hardware: &Hardware) -> Self {
        let checkpoint = model.quantization.weights.unwrap_or(Dtype::Bf16);
        let native = hardware.weights.filter(|native| native.bytes() < checkpoint.bytes());
        let settled = Quantization { weights: asked.weights.or(native), ..asked.clone() }.or(&model.quantization);
        let weights = settled.weights.unwrap_or(Dtype::Bf16);
        let usual = if weights.bytes() < 1.0 && model.experts().is_some() { vec![Part::Attention] } else { Vec::new() };
        Self { weights, kv: settled.kv.unwrap_or(Dtype::Bf16), kept: settled.keep_16bit.unwrap_or(usual) }
    }

    fn of(&self, part: Part) -> Dtype {
        if self.kept.contains(&part) { Dtype::Bf16 } else { self.weights }
    }
}

/// A model, its storage types and its layout.
#[derive(Debug, Clone)]
pub struct Placement {
    /// The model.
    pub model: Model,
    /// Its storage types.
    pub precision: Precision,
    /// Its layout.
    pub parallel: Parallel,
    /// From the hardware: whether KV is split by whole heads.
    pub splits_by_head: bool,
}

impl Placement {
    /// Devices that share one request's attention.
    pub fn attention_shards(&self) -> f64 {
        (self.parallel.tp / self.parallel.ranks()).into()
    }

    /// Whether each data-parallel rank has its own copy of the dense blocks, as it does beside expert parallelism.
    pub(super) fn ranks_keep_dense(&self) -> bool {
        self.parallel.dp_attention && self.parallel.ep > 1
    }

    /// Values of one token's KV in one layer, on one device.
    pub(super) fn kv_values(&self, attention: Attention) -> f64 {
        let shards = self.attention_shards();
        if self.splits_by_head { attention.kv_values(shards) } else { attention.kv_values(1.0) / shards }
    }

    /// One device's part of a layer's attention projections.
    pub(super) fn projections(&self, attention: Attention) -> Vec<(Matrix, Dtype)> {
        let (hidden, shards) = (self.model.hidden_size, self.attention_shards());
        let weights = self.precision.of(Part::Attention);
        if self.splits_by_head {
            return attention.projections(hidden, shards).into_iter().map(|matrix| (matrix, weights)).collect();
        }
        let whole = attention.projections(hidden, 1.0).into_iter();
        whole.map(|matrix| (Matrix::new(matrix.inputs, matrix.outputs / shards), weights)).collect()
    }

    /// One device's part of the feed-forward matrices that every token passes.
    pub(super) fn dense(&self, ffn: Ffn) -> Vec<(Matrix, Dtype)> {
        let shards = if self.ranks_keep_dense() { 1.0 } else { self.parallel.tp.into() };
        let weights = self.precision.of(if ffn.experts().is_some() { Part::SharedExperts } else { Part::Ffn });
        ffn.dense_matrices(self.model.hidden_size, shards).into_iter().map(|matrix| (matrix, weights)).collect()
    }

    /// One device's copy of a layer's expert router.
    pub(super) fn router(&self, moe: Experts) -> Matrix {
        let shards = if self.splits_by_head { 1.0 } else { self.attention_shards() };
        Matrix::new(self.model.hidden_size, f64::from(moe.experts) / shards)
    }

    /// How a layer's routed experts are divided.
    pub(super) fn expert_shard(&self, moe: Experts) -> ExpertShard {
        let Parallel { tp, ep, .. } = self.parallel;
        ExpertShard { moe, hidden: self.model.hidden_size, ep, tp: f64::from(tp / ep), weights: self.precision.weights }
    }

    /// One device's part of the output head.
    pub(super) fn head(&self) -> Matrix {
        Matrix::new(self.model.hidden_size, f64::from(self.model.vocab_size) / self.attention_shards())
    }
}
