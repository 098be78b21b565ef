//! A model laid out over devices: which part of each tensor one device holds.

use super::attention::AttentionShard;
use super::experts::ExpertShard;
use super::precision::Precision;
use crate::profile::{Attention, Dtype, Experts, Ffn, Hardware, Matrix, Model, TensorGroup};
use crate::scenario::Parallel;
use crate::units::Bytes;

/// One device's part of a weight matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct MatrixShard {
    pub matrix: Matrix,
    pub dtype: Dtype,
}

impl MatrixShard {
    pub(super) fn bytes(self) -> Bytes {
        Bytes(self.matrix.params() * self.dtype.bytes())
    }
}

/// A model, its storage types and its layout.
#[derive(Debug, Clone)]
pub(crate) struct Placement {
    model: Model,
    precision: Precision,
    parallel: Parallel,
    splits_by_head: bool,
}

impl Placement {
    pub(crate) fn new(model: Model, precision: Precision, parallel: Parallel, hardware: &Hardware) -> Self {
        Self { model, precision, parallel, splits_by_head: hardware.splits_by_head }
    }

    pub(crate) fn model(&self) -> &Model {
        &self.model
    }

    pub(crate) fn precision(&self) -> &Precision {
        &self.precision
    }

    pub(crate) fn parallel(&self) -> Parallel {
        self.parallel
    }

    /// Whether devices hold whole heads and whole layers. If not, every tensor divides evenly.
    pub(super) fn splits_by_head(&self) -> bool {
        self.splits_by_head
    }

    /// Devices that share one request's attention.
    pub(super) fn attention_shards(&self) -> f64 {
        (self.parallel.tp / self.parallel.ranks()).into()
    }

    /// Whether each data-parallel rank has its own copy of the dense blocks, as it does beside expert parallelism.
    pub(super) fn ranks_keep_dense(&self) -> bool {
        self.parallel.dp_attention && self.parallel.ep > 1
    }

    /// The share of the layers on the fullest pipeline stage.
    pub(super) fn stage_share(&self) -> f64 {
        let (depth, stages) = (self.model.depth(), self.parallel.pp);
        if self.splits_by_head { f64::from(depth.div_ceil(stages)) / f64::from(depth) } else { 1.0 / f64::from(stages) }
    }

    pub(super) fn attention(&self, attention: Attention) -> AttentionShard {
        let shards = self.attention_shards();
        let kv_values =
            if self.splits_by_head { attention.kv_values(shards) } else { attention.kv_values(1.0) / shards };
        AttentionShard { attention, shards, kv_values }
    }

    pub(super) fn projections(&self, attention: Attention) -> Vec<MatrixShard> {
        let (hidden, shards) = (self.model.hidden_size, self.attention_shards());
        let matrices = if self.splits_by_head {
            attention.projections(hidden, shards)
        } else {
            let whole = attention.projections(hidden, 1.0);
            whole.iter().map(|matrix| Matrix::new(matrix.inputs, matrix.outputs / shards)).collect()
        };
        self.stored(matrices, TensorGroup::Attention)
    }

    /// The feed-forward matrices that every token passes.
    pub(super) fn dense(&self, ffn: Ffn) -> Vec<MatrixShard> {
        let shards = if self.ranks_keep_dense() { 1.0 } else { self.parallel.tp.into() };
        let group = if ffn.experts().is_some() { TensorGroup::SharedExperts } else { TensorGroup::Ffn };
        self.stored(ffn.dense_matrices(self.model.hidden_size, shards), group)
    }

    pub(super) fn router(&self, moe: Experts) -> MatrixShard {
        let shards = if self.splits_by_head { 1.0 } else { self.attention_shards() };
        MatrixShard { matrix: Matrix::new(self.model.hidden_size, f64::from(moe.experts) / shards), dtype: Dtype::Bf16 }
    }

    pub(super) fn experts(&self, moe: Experts) -> ExpertShard {
        let Parallel { tp, ep, .. } = self.parallel;
        ExpertShard { moe, hidden: self.model.hidden_size, ep, tp: f64::from(tp / ep), weights: self.precision.weights }
    }

    pub(super) fn output_head(&self) -> MatrixShard {
        let outputs = f64::from(self.model.vocab_size) / self.attention_shards();
        MatrixShard { matrix: Matrix::new(self.model.hidden_size, outputs), dtype: Dtype::Bf16 }
    }

    fn stored(&self, matrices: Vec<Matrix>, group: TensorGroup) -> Vec<MatrixShard> {
        let dtype = self.precision.of(group);
        matrices.into_iter().map(|matrix| MatrixShard { matrix, dtype }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::placement;

    fn projections(overrides: &[&str]) -> Vec<Matrix> {
        let placement = placement(overrides);
        let shards = placement.projections(placement.model.layers[0].attention.unwrap());
        shards.iter().map(|shard| shard.matrix).collect()
    }

    #[test]
    fn a_device_holds_a_whole_kv_head_unless_the_hardware_splits_evenly() {
        let tp = "pools.main.parallel.tp=8";
        assert_eq!(projections(&[tp]), [Matrix::new(1024, 128 + 2 * 128), Matrix::new(128, 1024)]);
        assert_eq!(
            projections(&[tp, "pools.main.hardware.splits_by_head=false"]),
            [Matrix::new(1024, (1024 + 512) / 8), Matrix::new(1024, 1024 / 8)]
        );
    }

    #[test]
    fn data_parallel_ranks_each_hold_all_of_attention_and_share_the_dense_block() {
        let layout = ["pools.main.parallel={tp: 4, dp_attention: true}"];
        assert_eq!(projections(&layout), [Matrix::new(1024, 1024 + 512), Matrix::new(1024, 1024)]);
        let dense = placement(&layout).dense(Ffn::Dense { width: 4096, gated: true });
        assert_eq!(dense[0].matrix, Matrix::new(1024, 2 * 4096 / 4));
    }
}
