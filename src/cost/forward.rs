//! A forward pass as the sum of its operators, grouped by the count that each depends on.

use super::attention::AttentionShard;
use super::breakdown::Cost;
use super::collectives::DeviceGroup;
use super::device::Device;
use super::placement::{MatrixShard, Placement};
use super::rates::AttentionRates;
use crate::profile::{Attention, Experts, Ffn, Layer};
use crate::units::{Bytes, Time};

/// The layers of one kind, with their matrices on one device.
#[derive(Debug, Clone)]
struct LayerShard {
    layer: Layer,
    /// Passed by one rank's tokens.
    local: Vec<MatrixShard>,
    /// Passed by all ranks' tokens.
    pooled: Vec<MatrixShard>,
}

impl LayerShard {
    fn new(layer: &Layer, placement: &Placement) -> Self {
        let mut local = layer.attention.map_or_else(Vec::new, |attention| placement.projections(attention));
        if let Some(moe) = layer.ffn.and_then(Ffn::experts) {
            local.push(placement.router(moe));
        }
        let mut pooled = layer.ffn.map_or_else(Vec::new, |ffn| placement.dense(ffn));
        if placement.ranks_keep_dense() {
            local.append(&mut pooled);
        }
        Self { layer: layer.clone(), local, pooled }
    }
}

/// One model on one layout of one device. Costs are those of one device per pipeline stage, summed over stages.
#[derive(Debug, Clone)]
pub(crate) struct Forward {
    placement: Placement,
    device: Device,
    layers: Vec<LayerShard>,
}

impl Forward {
    pub(crate) fn new(placement: Placement, device: Device) -> Self {
        let layers = placement.model().layers.iter().map(|layer| LayerShard::new(layer, &placement)).collect();
        Self { placement, device, layers }
    }

    pub(crate) fn placement(&self) -> &Placement {
        &self.placement
    }

    /// Everything that depends on one rank's tokens: projections, small operations and their collectives.
    pub(crate) fn local(&self, rank_tokens: u32) -> Cost {
        let (placement, device) = (&self.placement, &self.device);
        let (parallel, shards) = (placement.parallel(), placement.attention_shards());
        let tokens = self.tokens_per_context_group(rank_tokens);
        let hidden_bytes = self.hidden_bytes(tokens);
        let replicated = if placement.splits_by_head() { 1.0 } else { 1.0 / shards };
        let small = device.elementwise(hidden_bytes * replicated * device.hardware().kernels.activation_passes);
        let reduce = self.group(shards).all_reduce(hidden_bytes);
        let layers = self.sum_layers(|LayerShard { layer, local, .. }| {
            let mut cost =
                self.layer_floor(layer) + self.gemms(tokens, local) + (small + reduce * 2.0) * fullness(layer);
            if let Some(attention) = layer.attention
                && parallel.cp > 1
            {
                cost = cost + self.share_new_kv(attention, rank_tokens);
            }
            if let Some(moe) = layer.ffn.and_then(Ffn::experts)
                && placement.ranks_keep_dense()
            {
                let [dispatch, combine] = self.dispatch_and_combine(moe, tokens);
                cost = cost + dispatch + combine;
            }
            cost
        });
        let hop = match device.hardware().pipeline {
            Some(pipeline) => Cost::links(pipeline.hop.seconds()),
            None => self.group(parallel.devices()).point_to_point(hidden_bytes / shards),
        };
        layers + hop * f64::from(parallel.pp - 1)
    }

    /// Everything that depends on the tokens of all ranks together: the feed-forward blocks that they share.
    pub(crate) fn pooled(&self, all_tokens: u32) -> Cost {
        let (placement, parallel) = (&self.placement, self.placement.parallel());
        let tokens = self.tokens_per_context_group(all_tokens);
        let gather_and_scatter = if parallel.dp_attention && !placement.ranks_keep_dense() {
            self.group(parallel.tp).all_to_all(self.hidden_bytes(tokens)) * 2.0
        } else {
            Cost::default()
        };
        self.sum_layers(|LayerShard { layer, pooled, .. }| {
            let Some(ffn) = layer.ffn else { return Cost::default() };
            let routed =
                ffn.experts().map_or_else(Cost::default, |moe| placement.experts(moe).cost(&self.device, tokens));
            self.gemms(tokens, pooled) + routed + gather_and_scatter
        })
    }

    /// The output head, for `rows` sampled positions.
    pub(crate) fn head(&self, rows: u32) -> Cost {
        let MatrixShard { matrix, dtype } = self.placement.output_head();
        if rows == 0 { Cost::default() } else { self.device.gemm(rows.into(), matrix, dtype) }
    }

    /// For decoding requests that each bring `width` tokens.
    pub(crate) fn decode_attention(&self, width: u32) -> AttentionRates<Cost> {
        self.sum_attention(|shard| shard.decode(&self.device, self.placement.precision().kv, width.into()))
    }

    pub(crate) fn prefill_attention(&self) -> AttentionRates<Cost> {
        self.sum_attention(|shard| shard.prefill(&self.device))
    }

    fn sum_layers(&self, cost_of_one: impl Fn(&LayerShard) -> Cost) -> Cost {
        self.layers.iter().map(|shard| cost_of_one(shard) * f64::from(shard.layer.count)).sum()
    }

    fn sum_attention(&self, rates_of_one: impl Fn(AttentionShard) -> AttentionRates<Cost>) -> AttentionRates<Cost> {
        let context_share = 1.0 / f64::from(self.placement.parallel().cp);
        let mut sum = AttentionRates::default();
        for (count, attention) in self.placement.model().attentions() {
            let rates = rates_of_one(self.placement.attention(attention)).map(|rate| rate * count);
            sum = sum + AttentionRates { fixed: rates.fixed, ..rates.map(|rate| rate * context_share) };
        }
        sum
    }

    fn group(&self, size: impl Into<f64>) -> DeviceGroup<'_> {
        DeviceGroup::new(&self.device, size.into())
    }

    fn gemms(&self, tokens: f64, matrices: &[MatrixShard]) -> Cost {
        matrices.iter().map(|shard| self.device.gemm(tokens, shard.matrix, shard.dtype)).sum()
    }

    fn tokens_per_context_group(&self, tokens: u32) -> f64 {
        tokens.div_ceil(self.placement.parallel().cp).into()
    }

    /// Hidden vectors are in 16 bits, whatever the weights' type.
    fn hidden_bytes(&self, tokens: f64) -> Bytes {
        Bytes(2.0 * tokens * f64::from(self.placement.model().hidden_size))
    }

    fn layer_floor(&self, layer: &Layer) -> Cost {
        let floors = self.device.hardware().kernels.layer_floor;
        let by_kind = match layer.attention {
            Some(Attention::Latent { sparse: Some(_), .. }) => floors.latent + floors.sparse,
            Some(Attention::Latent { .. }) => floors.latent,
            Some(Attention::Recurrent { .. }) => floors.recurrent,
            _ => Time::ZERO,
        };
        let routing = if layer.ffn.and_then(Ffn::experts).is_some() { floors.moe } else { Time::ZERO };
        let floor = floors.base.seconds() * fullness(layer) + (by_kind + routing).seconds();
        Cost::overhead(floor * self.device.slowdown().layer_floors)
    }

    /// Context-parallel groups pass one layer's new KV to each other by recursive doubling.
    fn share_new_kv(&self, attention: Attention, rank_tokens: u32) -> Cost {
        let (placement, parallel) = (&self.placement, self.placement.parallel());
        let values = f64::from(rank_tokens) * placement.attention(attention).kv_values;
        let rounds = f64::from(parallel.cp).log2();
        self.group(parallel.devices()).point_to_point(Bytes(values * placement.precision().kv.bytes()) / rounds)
            * rounds
    }

    /// A token goes out to each device that holds one of its experts, and the results come back in 16 bits.
    fn dispatch_and_combine(&self, moe: Experts, tokens: f64) -> [Cost; 2] {
        let (placement, parallel) = (&self.placement, self.placement.parallel());
        let (ranks, groups) = (f64::from(parallel.tp), f64::from(parallel.ep));
        let copies = ranks * (1.0 - (1.0 - 1.0 / groups).powf(moe.active.into()));
        let values = tokens * copies * moe.input_size(placement.model().hidden_size);
        let sent_per_value = if placement.precision().weights.bytes() < 2.0 { 1.0 } else { 2.0 };
        [sent_per_value, 2.0].map(|per_value| self.group(ranks).all_to_all(Bytes(values * per_value)))
    }
}

/// 1 for a layer with attention and a feed-forward block, and a half for one with only one of them.
fn fullness(layer: &Layer) -> f64 {
    f64::midpoint(layer.attention.is_some().into(), layer.ffn.is_some().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{HEAD_PARAMS, LAYER_PARAMS, assert_close, device, placement};

    /// One hidden vector over the link within a node.
    const VECTOR_SECONDS: f64 = 2.0 * 1024.0 / 100e9;

    fn forward(parallel: &str) -> Forward {
        Forward::new(placement(&[&format!("pools.main.parallel={parallel}")]), device())
    }

    #[test]
    fn a_token_takes_two_flops_for_each_weight_on_the_device() {
        let forward = forward("{tp: 2}");
        assert_eq!((forward.local(10) + forward.pooled(10)).flops, 10.0 * 2.0 * 4.0 * LAYER_PARAMS / 2.0);
        assert_eq!([0, 3].map(|rows| forward.head(rows).flops), [0.0, 3.0 * 2.0 * HEAD_PARAMS / 2.0]);
    }

    #[test]
    fn tensor_parallelism_adds_two_all_reduces_a_layer_and_a_pipeline_a_hop_between_stages() {
        assert_close(forward("{tp: 2}").local(1).links.0, 4.0 * 2.0 * VECTOR_SECONDS);
        assert_close(forward("{pp: 4}").local(1).links.0, 3.0 * VECTOR_SECONDS);
    }

    #[test]
    fn data_parallel_ranks_gather_and_scatter_around_each_dense_block() {
        let forward = forward("{tp: 2, dp_attention: true}");
        assert_eq!(forward.local(5).links.0, 0.0);
        assert_close(forward.pooled(10).links.0, 4.0 * 2.0 * 5.0 * VECTOR_SECONDS);
    }

    #[test]
    fn context_parallelism_divides_attention_and_passes_on_the_new_kv() {
        let forward = forward("{cp: 2}");
        assert_eq!(forward.decode_attention(1).per_key.bytes, Bytes(4.0 * 1024.0 / 2.0));
        assert_close(forward.local(10).links.0, 4.0 * 10.0 * 1024.0 / 100e9);
    }
}
