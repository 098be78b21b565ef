//! A forward pass as the sum of its operators, in the parts that a step is priced from.

use super::{Cost, Device, Placement, Rates};
use crate::profile::{Attention, Dtype, Ffn, Layer, Matrix};
use crate::units::Time;

/// The layers of one kind, with their matrices on one device.
#[derive(Debug, Clone)]
struct Block {
    layer: Layer,
    /// Passed by one rank's tokens.
    local: Vec<(Matrix, Dtype)>,
    /// Passed by all ranks' tokens.
    pooled: Vec<(Matrix, Dtype)>,
}

/// One model on one layout of one device. Costs are those of one device per pipeline stage, summed over stages.
#[derive(Debug, Clone)]
pub struct Forward {
    /// What is run.
    pub placement: Placement,
    /// Where.
    pub device: Device,
    blocks: Vec<Block>,
}

impl Forward {
    /// Divides each layer's matrices once, for many prices.
    pub fn new(placement: Placement, device: Device) -> Self {
        let block = |layer: &Layer| {
            let mut local = layer.attention.map_or_else(Vec::new, |attention| placement.projections(attention));
            local.extend(layer.ffn.and_then(Ffn::experts).map(|moe| (placement.router(moe), Dtype::Bf16)));
            let mut pooled = layer.ffn.map_or_else(Vec::new, |ffn| placement.dense(ffn));
            if placement.ranks_keep_dense() {
                local.append(&mut pooled);
            }
            Block { layer: layer.clone(), local, pooled }
        };
        let blocks = placement.model.layers.iter().map(block).collect();
        Self { placement, device, blocks }
    }

    fn over_layers(&self, each: impl Fn(&Block) -> Cost) -> Cost {
        self.blocks.iter().map(|block| each(block) * f64::from(block.layer.count)).sum()
    }

    fn gemms(&self, tokens: f64, matrices: &[(Matrix, Dtype)]) -> Cost {
        matrices.iter().map(|&(matrix, weights)| self.device.gemm(tokens, matrix, weights)).sum()
    }

    /// The tokens of one context-parallel group, and the bytes of their 16-bit hidden vectors.
    fn split(&self, tokens: u32) -> (f64, f64) {
        let tokens = f64::from(tokens.div_ceil(self.placement.parallel.cp));
        (tokens, 2.0 * tokens * f64::from(self.placement.model.hidden_size))
    }

    fn layer_floor(&self, layer: &Layer) -> Cost {
        let floors = self.device.hardware.kernels.layer_floor;
        let by_kind = match layer.attention {
            Some(Attention::Latent { sparse: Some(_), .. }) => floors.latent + floors.sparse,
            Some(Attention::Latent { .. }) => floors.latent,
            Some(Attention::Recurrent { .. }) => floors.recurrent,
            _ => Time::ZERO,
        };
        let routing = layer.ffn.and_then(Ffn::experts).map_or(Time::ZERO, |_| floors.moe);
        Cost::overhead(
            (floors.base.secs() * Self::fullness(layer) + (by_kind + routing).secs())
                * self.device.slowdown.layer_floors,
        )
    }

    /// 1 for a layer with attention and a feed-forward block, and a half for one with only one of them.
    fn fullness(layer: &Layer) -> f64 {
        f64::midpoint(layer.attention.is_some().into(), layer.ffn.is_some().into())
    }

    /// Everything that depends on one rank's tokens: projections, small operations and their collectives.
    pub fn local(&self, rank_tokens: u32) -> Cost {
        let (placement, device) = (&self.placement, &self.device);
        let (parallel, shards) = (placement.parallel, placement.attention_shards());
        let (tokens, hidden_bytes) = self.split(rank_tokens);
        let replicated = if placement.splits_by_head { 1.0 } else { 1.0 / shards };
        let small = device.elementwise(hidden_bytes * replicated * device.hardware.kernels.activation_passes);
        let reduce = device.all_reduce(hidden_bytes, shards);
        let layers = self.over_layers(|Block { layer, local, .. }| {
            let mut cost =
                self.layer_floor(layer) + self.gemms(tokens, local) + (small + reduce * 2.0) * Self::fullness(layer);
            if let Some(attention) = layer.attention.filter(|_| parallel.cp > 1) {
                let new_kv = f64::from(rank_tokens) * placement.kv_values(attention) * placement.precision.kv.bytes();
                let rounds = f64::from(parallel.cp).log2();
                cost = cost + device.pass_on(new_kv / rounds, parallel.devices().into()) * rounds;
            }
            if let Some(moe) = layer.ffn.and_then(Ffn::experts).filter(|_| placement.ranks_keep_dense()) {
                // A token goes out to each device that holds one of its experts, and the results come back.
                let (ranks, groups) = (f64::from(parallel.tp), f64::from(parallel.ep));
                let copies = ranks * (1.0 - (1.0 - 1.0 / groups).powf(moe.active.into()));
                let values = tokens * copies * moe.input_size(placement.model.hidden_size);
                let sent_bytes = if placement.precision.weights.bytes() < 2.0 { 1.0 } else { 2.0 };
                cost = cost + device.exchange(values * sent_bytes, ranks) + device.exchange(values * 2.0, ranks);
            }
            cost
        });
        let hop = match device.hardware.pipeline {
            Some(pipeline) => Cost::links(pipeline.hop.secs()),
            None => device.pass_on(hidden_bytes / shards, parallel.devices().into()),
        };
        layers + hop * f64::from(parallel.pp - 1)
    }

    /// Everything that depends on the tokens of all ranks together: the feed-forward blocks that they share.
    pub fn pooled(&self, all_tokens: u32) -> Cost {
        let (placement, device) = (&self.placement, &self.device);
        let (tokens, hidden_bytes) = self.split(all_tokens);
        let gathers = placement.parallel.dp_attention && !placement.ranks_keep_dense();
        let gather =
            if gathers { device.exchange(hidden_bytes, placement.parallel.tp.into()) * 2.0 } else { Cost::default() };
        self.over_layers(|Block { layer, pooled, .. }| {
            let Some(ffn) = layer.ffn else { return Cost::default() };
            let routed =
                ffn.experts().map_or_else(Cost::default, |moe| device.experts(tokens, placement.expert_shard(moe)));
            self.gemms(tokens, pooled) + routed + gather
        })
    }

    /// The output head, for `rows` sampled positions.
    pub fn head(&self, rows: u32) -> Cost {
        if rows == 0 { Cost::default() } else { self.device.gemm(rows.into(), self.placement.head(), Dtype::Bf16) }
    }

    fn attention(&self, each: impl Fn(Attention) -> Rates<Cost>) -> Rates<Cost> {
        let context_share = 1.0 / f64::from(self.placement.parallel.cp);
        self.placement.model.attentions().fold(Rates::default(), |sum, (count, attention)| {
            let rates = each(attention).map(|rate| rate * count);
            sum + Rates { fixed: rates.fixed, ..rates.map(|rate| rate * context_share) }
        })
    }

    /// Attention for decoding requests that each bring `width` tokens.
    pub fn decode_attention(&self, width: u32) -> Rates<Cost> {
        let placement = &self.placement;
        let (shards, kv) = (placement.attention_shards(), placement.precision.kv);
        self.attention(|kind| self.device.decode_attention(kind, shards, placement.kv_values(kind), kv, width.into()))
    }

    /// Attention for prompt tokens.
    pub fn prefill_attention(&self) -> Rates<Cost> {
        self.attention(|kind| self.device.prefill_attention(kind, self.placement.attention_shards()))
    }
}
