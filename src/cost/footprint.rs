//! What the weights and the activations take on the fullest device.

use super::placement::{MatrixShard, Placement};
use crate::profile::{Ffn, Layer};
use crate::units::Bytes;

/// NCCL's buffers, from NVIDIA's system files in ai-dynamo/aiconfigurator.
const COLLECTIVE_BUFFERS: Bytes = Bytes(0.4e9);

/// All weights but the embedding and the output head.
pub(crate) fn layer_bytes(placement: &Placement) -> Bytes {
    let sum = |matrices: Vec<MatrixShard>| matrices.into_iter().map(MatrixShard::bytes).sum::<Bytes>();
    let of_kind = |layer: &Layer| {
        let attention = layer.attention.map_or(Bytes::ZERO, |attention| sum(placement.projections(attention)));
        let moe = layer.ffn.and_then(Ffn::experts);
        let routed = moe.map_or(Bytes::ZERO, |moe| placement.experts(moe).bytes() + placement.router(moe).bytes());
        let dense = layer.ffn.map_or(Bytes::ZERO, |ffn| sum(placement.dense(ffn)));
        (attention + routed + dense) * f64::from(layer.count)
    };
    placement.model().layers.iter().map(of_kind).sum::<Bytes>() * placement.stage_share()
}

/// The embedding and the output head, which lie at opposite ends of a pipeline.
pub(crate) fn embedding_bytes(placement: &Placement) -> Bytes {
    let stages = placement.parallel().pp;
    if stages > 1 && placement.splits_by_head() {
        return placement.output_head().bytes();
    }
    Bytes(2.0 * placement.model().embedding_params()) / placement.attention_shards() / f64::from(stages)
}

/// The peak of activations, and then of logits, in a step with these limits per rank.
pub(crate) fn activation_bytes(placement: &Placement, tokens: u32, sequences: u32) -> Bytes {
    let (model, parallel) = (placement.model(), placement.parallel());
    let widths = model.layers.iter().filter_map(|layer| layer.ffn).map(|ffn| match ffn {
        Ffn::Dense { width, .. } => f64::from(width),
        Ffn::Moe(moe) => f64::from(moe.active) * f64::from(moe.width) + f64::from(moe.shared_width),
    });
    let values_per_token =
        8.0 * f64::from(model.hidden_size) + 3.0 * widths.fold(0.0, f64::max) / placement.attention_shards();
    let activations = Bytes(2.0 * values_per_token * f64::from(tokens.div_ceil(parallel.cp)));
    let logits = Bytes(8.0 * f64::from(model.vocab_size) * f64::from(sequences.min(1024)));
    let buffers = if parallel.devices() > 1 { COLLECTIVE_BUFFERS } else { Bytes::ZERO };
    activations.max(logits) + buffers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{HEAD_PARAMS, LAYER_PARAMS, placement};

    #[test]
    fn quantization_shrinks_the_layers_and_leaves_the_embeddings_in_16_bits() {
        let placement = placement(&["quantization.weights=fp8", "pools.main.parallel.tp=2"]);
        assert_eq!(layer_bytes(&placement), Bytes(4.0 * LAYER_PARAMS / 2.0));
        assert_eq!(embedding_bytes(&placement), Bytes(2.0 * 2.0 * HEAD_PARAMS / 2.0));
    }

    #[test]
    fn the_fullest_of_three_stages_has_two_of_four_layers_and_the_head() {
        let placement = placement(&["pools.main.parallel.pp=3"]);
        assert_eq!(layer_bytes(&placement), Bytes(2.0 * 2.0 * LAYER_PARAMS));
        assert_eq!(embedding_bytes(&placement), Bytes(2.0 * HEAD_PARAMS));
    }

    #[test]
    fn activations_and_logits_are_never_held_together() {
        assert_eq!(activation_bytes(&placement(&[]), 100, 100), Bytes(100.0 * 2.0 * (8.0 * 1024.0 + 3.0 * 4096.0)));
        assert_eq!(activation_bytes(&placement(&[]), 10, 100), Bytes(100.0 * 8.0 * 4096.0));
    }
}
