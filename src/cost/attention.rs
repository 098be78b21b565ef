//! The cost of one layer's attention on one device, in decode and in prefill.

use super::breakdown::Cost;
use super::device::{Arithmetic, Device, MemoryTraffic};
use super::rates::AttentionRates;
use crate::profile::{Attention, Dtype, Kernel};
use crate::units::Bytes;

/// Attention runs in tiles, so each query pays for about this many more keys than it has.
const DECODE_TILE: f64 = 32.0;
const PREFILL_TILE: f64 = 128.0;
/// Latent-attention kernels pad the query heads to a matrix tile.
const LATENT_MIN_HEADS: f64 = 16.0;
const SPARSE_MIN_HEADS: f64 = 64.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Prefill,
    Decode,
}

/// The arithmetic of one query against one key; in a recurrent layer, against its state.
struct PairFlops {
    useful: f64,
    /// The factor by which padded heads lengthen it.
    padding: f64,
    /// The sparse indexer's, as 16-bit FLOPs. It runs in 8 bits, at twice the peak.
    indexer: f64,
}

/// One device's part of a layer's attention.
#[derive(Debug, Clone, Copy)]
pub struct AttentionShard {
    pub(super) attention: Attention,
    /// Devices that share the heads.
    pub(super) shards: f64,
    /// Cached per token on this device.
    pub(super) kv_values: f64,
}

impl AttentionShard {
    /// All heads on one device.
    #[cfg(any(test, feature = "internals"))]
    pub fn whole(attention: Attention) -> Self {
        Self { attention, shards: 1.0, kv_values: attention.kv_values(1.0) }
    }

    /// For decoding requests that each bring `width` tokens, which share one read of a cache of type `kv`.
    pub fn decode(self, device: &Device, kv: Dtype, width: f64) -> AttentionRates<Cost> {
        let Self { attention, shards, kv_values } = self;
        let (kernel, pair) = (Kernel::decode_attention(attention, kv), self.pair_flops(Phase::Decode));
        let (peak, slowdown) = (device.hardware().peak_16bit(), device.slowdown().decode_attention);
        let roofline = |bytes: Bytes, flops: f64, padding: f64| {
            let arithmetic = Arithmetic { flops: flops * width, peak, slowdown: slowdown * (padding / width).max(1.0) };
            device.roofline(kernel, MemoryTraffic { bytes, slowdown }, arithmetic)
        };
        let fixed = device.floor(kernel);
        if let Attention::Recurrent { .. } = attention {
            let per_query = roofline(attention.state_bytes() * 2.0 / shards, pair.useful, 1.0);
            return AttentionRates { fixed, per_query, ..AttentionRates::default() };
        }
        let key = roofline(Bytes(kv_values * kv.bytes()), pair.useful, pair.padding);
        self.rates(fixed, key * DECODE_TILE, key, roofline(attention.index_bytes(), pair.indexer, 1.0))
    }

    /// For prompt tokens, whose pairs are bound by arithmetic alone.
    pub fn prefill(self, device: &Device) -> AttentionRates<Cost> {
        let Self { attention, shards, .. } = self;
        let (kernel, pair) = (Kernel::prefill_attention(attention), self.pair_flops(Phase::Prefill));
        let (peak, slowdown) = (device.hardware().peak_16bit(), device.slowdown().prefill_attention);
        let roofline = |flops: f64, padding: f64| {
            device.roofline(kernel, MemoryTraffic::NONE, Arithmetic { flops, peak, slowdown: padding * slowdown })
        };
        let fixed = device.floor(kernel);
        if let Attention::Recurrent { .. } = attention {
            let per_query = roofline(pair.useful, device.hardware().kernels.scan_slowdown);
            return AttentionRates { fixed, per_query, ..AttentionRates::default() };
        }
        let key = roofline(pair.useful, pair.padding);
        // Each query and its output, and each key and value, cross memory once.
        let bytes = Bytes(2.0 * (pair.useful / 2.0 + attention.kv_values(shards)));
        let moved = device.roofline(kernel, MemoryTraffic { bytes, slowdown }, Arithmetic::NONE);
        self.rates(fixed, key * PREFILL_TILE + moved, key, roofline(pair.indexer, 1.0))
    }

    fn pair_flops(self, phase: Phase) -> PairFlops {
        let heads = f64::from(self.attention.heads()) / self.shards;
        let unpadded = |useful| PairFlops { useful, padding: 1.0, indexer: 0.0 };
        match self.attention {
            Attention::Grouped { head_dim, .. } => unpadded(4.0 * heads * f64::from(head_dim)),
            Attention::Recurrent { key_dim, value_dim, .. } => {
                unpadded(8.0 * heads * f64::from(key_dim) * f64::from(value_dim))
            }
            Attention::Latent { kv_rank, nope_dim, rope_dim, v_dim, sparse, .. } => {
                let absorbed_width = 2 * kv_rank + rope_dim;
                let (width, min_heads) = match (sparse, phase) {
                    (Some(_), _) => (absorbed_width, SPARSE_MIN_HEADS),
                    (None, Phase::Decode) => (absorbed_width, LATENT_MIN_HEADS),
                    (None, Phase::Prefill) => (nope_dim + rope_dim + v_dim, 0.0),
                };
                PairFlops {
                    useful: 2.0 * heads * f64::from(width),
                    padding: heads.max(min_heads) / heads,
                    indexer: sparse.map_or(0.0, |indexer| f64::from(indexer.heads) * f64::from(indexer.head_dim)),
                }
            }
        }
    }

    /// With a window or top-k, attention reads only the capped keys, and any indexer reads them all.
    fn rates(self, fixed: Cost, tile: Cost, key: Cost, index: Cost) -> AttentionRates<Cost> {
        let per_query = tile.wasted();
        match self.attention.cap() {
            Some(_) => AttentionRates { fixed, per_query, per_key: index, per_capped_key: key },
            None => AttentionRates { fixed, per_query, per_key: key, per_capped_key: Cost::default() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{assert_close, device};

    fn shard(yaml: &str) -> AttentionShard {
        AttentionShard::whole(serde_yaml::from_str(yaml).unwrap())
    }

    const GROUPED: &str = "kind: grouped, heads: 32, kv_heads: 8, head_dim: 128";
    const LATENT: &str = "kind: latent, heads: 8, kv_rank: 512, nope_dim: 128, rope_dim: 64, v_dim: 128";

    #[test]
    fn decode_reads_each_key_once_however_many_drafts_it_verifies() {
        let [one, four] =
            [1.0, 4.0].map(|width| shard(&format!("{{{GROUPED}}}")).decode(&device(), Dtype::Bf16, width));
        assert_close(one.per_key.bandwidth.0, 2.0 * 8.0 * 128.0 * 2.0 / 1e12);
        assert_eq!(four.per_key.seconds(), one.per_key.seconds());
        assert_eq!([one.per_key.flops, four.per_key.flops], [4.0 * 32.0 * 128.0, 16.0 * 32.0 * 128.0]);
        assert_close(one.per_query.seconds() / one.per_key.seconds(), 32.0);
        assert_eq!(one.per_query.flops, 0.0);
    }

    #[test]
    fn a_windowed_layer_pays_only_for_the_keys_within_its_window() {
        let rates = shard(&format!("{{{GROUPED}, window: 128}}")).prefill(&device());
        assert_eq!(rates.per_key, Cost::default());
        assert_close(rates.per_capped_key.compute.0, 4.0 * 32.0 * 128.0 / 1e14);
    }

    #[test]
    fn latent_attention_is_absorbed_in_decode_and_expanded_in_prefill() {
        let latent = shard(&format!("{{{LATENT}}}"));
        let key = latent.decode(&device(), Dtype::Bf16, 1.0).per_key;
        assert_eq!((key.bytes, key.flops), (Bytes(576.0 * 2.0), 2.0 * 8.0 * (2.0 * 512.0 + 64.0)));
        assert_eq!(latent.prefill(&device()).per_key.flops, 2.0 * 8.0 * (192.0 + 128.0));
    }

    #[test]
    fn a_sparse_layer_indexes_every_key_and_pads_its_heads_to_64() {
        let rates =
            shard(&format!("{{{LATENT}, sparse: {{top_k: 2048, heads: 64, head_dim: 128}}}}")).prefill(&device());
        assert_close(rates.per_key.seconds().0, 2.0 * 64.0 * 128.0 / 2e14);
        assert_close(rates.per_capped_key.seconds().0, 2.0 * 64.0 * (2.0 * 512.0 + 64.0) / 1e14);
    }

    #[test]
    fn a_recurrent_layer_reads_and_writes_its_state_whatever_the_context() {
        let recurrent = shard("{kind: recurrent, key_heads: 2, value_heads: 4, key_dim: 10, value_dim: 20}");
        let cost = recurrent.decode(&device(), Dtype::Bf16, 1.0).of(1.0, 1e6, 0.0);
        assert_close(cost.seconds().0, 2.0 * 4.0 * (4.0 * 10.0 * 20.0) / 1e12);
    }
}
