//! What one device holds: weights, activations, and the KV pool that is left.

use std::ops::Add;

use super::Placement;
use crate::profile::{Attention, Dtype, Engine, Ffn, Hardware, Matrix};
use crate::units::Bytes;

/// NCCL's buffers, from NVIDIA's system files in ai-dynamo/aiconfigurator.
const COLLECTIVE_BUFFERS: f64 = 0.4e9;

/// Bytes of cache for one request.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct KvBytes {
    /// Per token, in the layers that keep every token.
    pub full: f64,
    /// Per token within the window, in the layers that have one.
    pub windowed: f64,
    /// Recurrent state, whatever the length.
    pub state: f64,
}

impl Add for KvBytes {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { full: self.full + other.full, windowed: self.windowed + other.windowed, state: self.state + other.state }
    }
}

impl KvBytes {
    /// For a request of `tokens`.
    pub fn of(&self, tokens: f64, window: Option<u32>) -> f64 {
        self.full * tokens + self.windowed * window.map_or(tokens, |window| tokens.min(window.into())) + self.state
    }
}

/// One device's memory, by use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MemoryBudget {
    /// What the engine may use.
    pub usable: Bytes,
    /// Weights, with any drafter's.
    pub weights: Bytes,
    /// The runtime and the activations of the largest step.
    pub working: Bytes,
    /// The KV pool; negative if the rest does not fit.
    pub kv: Bytes,
}

impl MemoryBudget {
    /// Divides a device's memory.
    pub fn new(hardware: &Hardware, engine: &Engine, weights: f64, activations: f64) -> Self {
        let usable = hardware.memory.0 * engine.memory_utilization.0;
        let working = if engine.runtime_memory.0 > 0.0 { engine.runtime_memory.0 + activations } else { 0.0 };
        let kv = (usable - weights - working) * engine.kv_share.0;
        Self { usable: Bytes(usable), weights: Bytes(weights), working: Bytes(working), kv: Bytes(kv) }
    }
}

impl Placement {
    /// The share of the layers on the fullest pipeline stage.
    fn stage_share(&self) -> f64 {
        let (depth, stages) = (self.model.depth(), self.parallel.pp);
        if self.splits_by_head { f64::from(depth.div_ceil(stages)) / f64::from(depth) } else { 1.0 / f64::from(stages) }
    }

    /// The layers' weights on the fullest device. Experts are padded to divide evenly.
    pub fn layer_bytes(&self) -> f64 {
        let bytes = |matrices: Vec<(Matrix, Dtype)>| {
            matrices.iter().map(|(matrix, weights)| matrix.params() * weights.bytes()).sum::<f64>()
        };
        let layers = self.model.layers.iter().map(|layer| {
            let routed = layer.ffn.and_then(Ffn::experts).map_or(0.0, |moe| {
                let shard = self.expert_shard(moe);
                let held = f64::from(moe.experts.div_ceil(shard.ep));
                held * moe.params_each(shard.hidden) / shard.tp * shard.weights.bytes()
                    + 2.0 * self.router(moe).params()
            });
            let attention = layer.attention.map_or(0.0, |attention| bytes(self.projections(attention)));
            f64::from(layer.count) * (attention + routed + layer.ffn.map_or(0.0, |ffn| bytes(self.dense(ffn))))
        });
        layers.sum::<f64>() * self.stage_share()
    }

    /// The embedding and the output head on the fullest device.
    pub fn embedding_bytes(&self) -> f64 {
        let whole = 2.0 * self.model.embedding_params() / self.attention_shards();
        match self.parallel.pp {
            stages if stages == 1 || !self.splits_by_head => whole / f64::from(stages),
            _ => 2.0 * self.head().params(),
        }
    }

    /// The peak of activations, and then of logits, in a step with these limits per rank.
    pub fn activation_bytes(&self, tokens: u32, sequences: u32) -> f64 {
        let widest = self.model.layers.iter().filter_map(|layer| layer.ffn).map(|ffn| match ffn {
            Ffn::Dense { width, .. } => f64::from(width),
            Ffn::Moe(moe) => f64::from(moe.active) * f64::from(moe.width) + f64::from(moe.shared_width),
        });
        let per_token =
            8.0 * f64::from(self.model.hidden_size) + 3.0 * widest.fold(0.0, f64::max) / self.attention_shards();
        let logits = 8.0 * f64::from(self.model.vocab_size) * f64::from(sequences.min(1024));
        let buffers = if self.parallel.devices() > 1 { COLLECTIVE_BUFFERS } else { 0.0 };
        (2.0 * per_token * f64::from(tokens.div_ceil(self.parallel.cp))).max(logits) + buffers
    }

    fn kv_bytes(&self, values: impl Fn(Attention) -> f64, state_shards: f64, share: f64) -> KvBytes {
        self.model.attentions().fold(KvBytes::default(), |sum, (count, attention)| {
            let token = count * share * (values(attention) * self.precision.kv.bytes() + attention.index_bytes());
            let (full, windowed) = if attention.window().is_some() { (0.0, token) } else { (token, 0.0) };
            sum + KvBytes { full, windowed, state: count * share * attention.state_bytes() / state_shards }
        })
    }

    /// The cache on the fullest device.
    pub fn kv_bytes_per_device(&self) -> KvBytes {
        let share = self.stage_share() / f64::from(self.parallel.cp);
        self.kv_bytes(|attention| self.kv_values(attention), self.attention_shards(), share)
    }

    /// The cache in the whole model, counting once what devices hold twice.
    pub fn kv_bytes_in_all(&self) -> KvBytes {
        self.kv_bytes(|attention| attention.kv_values(1.0), 1.0, 1.0)
    }
}
