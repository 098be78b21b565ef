//! The roofline of each operator on one device: a fixed cost, then bytes and FLOPs at achievable efficiency.

use std::ops::{Add, Mul};

use super::Cost;
use crate::profile::{Attention, Calibration, Dtype, Engine, Experts, Hardware, Kernel, Matrix};

/// Attention works in tiles, so each query pays for about this many more keys than it has.
const DECODE_TILE: f64 = 32.0;
const PREFILL_TILE: f64 = 128.0;
/// Latent-attention kernels pad the query heads to a matrix tile.
const LATENT_MIN_HEADS: f64 = 16.0;
const SPARSE_MIN_HEADS: f64 = 64.0;

/// Factors on the times of kernels timed alone.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slowdown {
    pub layer_floors: f64,
    pub floors: f64,
    pub expert_floors: f64,
    pub link_floors: f64,
    pub weights: f64,
    pub expert_weights: f64,
    pub dense: f64,
    pub experts: f64,
    pub kv: f64,
    pub attention: f64,
    pub links: f64,
}

/// A device under some engine and calibration.
#[derive(Debug, Clone)]
pub struct Device {
    /// Its profile.
    pub hardware: Hardware,
    pub(super) slowdown: Slowdown,
    /// The part of the device that works on one layer.
    region: f64,
}

/// The price of attention, which is linear in these counts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rates<T> {
    /// Per step.
    pub fixed: T,
    /// Per decoding request, or per prompt token.
    pub per_query: T,
    /// Per token of context; in prefill, per pair of a query and a key.
    pub per_key: T,
    /// The same, with each context cut to the model's window or top-k.
    pub per_capped_key: T,
}

impl<T: Add<Output = T>> Add for Rates<T> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            fixed: self.fixed + other.fixed,
            per_query: self.per_query + other.per_query,
            per_key: self.per_key + other.per_key,
            per_capped_key: self.per_capped_key + other.per_capped_key,
        }
    }
}

impl<T> Rates<T> {
    /// Converts each rate.
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Rates<U> {
        Rates {
            fixed: convert(self.fixed),
            per_query: convert(self.per_query),
            per_key: convert(self.per_key),
            per_capped_key: convert(self.per_capped_key),
        }
    }
}

impl<T: Copy + Add<Output = T> + Mul<f64, Output = T>> Rates<T> {
    /// The price of these counts, without the fixed cost.
    pub fn of(&self, queries: f64, keys: f64, capped_keys: f64) -> T {
        self.per_query * queries + self.per_key * keys + self.per_capped_key * capped_keys
    }
}

/// The routed experts of one layer, and how they are divided.
#[derive(Debug, Clone, Copy)]
pub struct ExpertShard {
    /// The whole layer's.
    pub moe: Experts,
    /// The model's hidden size.
    pub hidden: u32,
    /// Groups that the experts are divided into.
    pub ep: u32,
    /// Devices that share each expert.
    pub tp: f64,
    /// Their storage type.
    pub weights: Dtype,
}

/// The expected number of experts that `tokens` tokens use, when their popularity is gamma with variance `skew`.
pub fn experts_touched(moe: Experts, tokens: f64, skew: f64) -> f64 {
    let (all, active) = (f64::from(moe.experts), f64::from(moe.active));
    let exposure = -(tokens - 1.0).max(0.0) * (1.0 - active / all).max(1e-9).ln();
    let missed = if skew > 1e-6 { (1.0 + exposure * skew).powf(-1.0 / skew) } else { (-exposure).exp() };
    all - (all - active) * missed
}

impl Device {
    /// The device as a micro-benchmark sees it.
    pub fn isolated(hardware: Hardware) -> Self {
        let slowdown = Slowdown {
            layer_floors: 1.0,
            expert_floors: 1.0,
            link_floors: 1.0,
            expert_weights: 1.0,
            floors: 1.0,
            weights: 1.0,
            dense: 1.0,
            experts: 1.0,
            kv: 1.0,
            attention: 1.0,
            links: 1.0,
        };
        Self { hardware, slowdown, region: 1.0 }
    }

    /// The device inside a server, with `region` of it working on each layer.
    pub fn serving(hardware: &Hardware, engine: &Engine, calibration: &Calibration, region: f64) -> Self {
        let (speed, time) = (hardware.kernels.sustained, engine.kernel_time);
        let floors = time.floors * calibration.floor_time;
        let slowdown = Slowdown {
            layer_floors: floors,
            floors: floors / speed.floors,
            expert_floors: floors / speed.expert_floors,
            link_floors: floors / speed.link_floors,
            expert_weights: calibration.weight_time / speed.expert_bandwidth,
            weights: calibration.weight_time / speed.bandwidth,
            dense: time.dense * calibration.compute_time / speed.compute,
            experts: time.experts * calibration.compute_time / speed.experts,
            kv: time.attention * calibration.sequence_time / speed.attention,
            attention: calibration.compute_time / speed.compute,
            links: calibration.compute_time / speed.links,
        };
        Self { hardware: hardware.clone(), slowdown, region }
    }

    /// The share of a device that works on one layer.
    pub fn region(&self) -> f64 {
        self.region
    }

    fn floor(&self, kernel: Kernel) -> Cost {
        Cost::overhead(self.hardware.kernels.curve(kernel).floor.secs() * self.slowdown.floors)
    }

    /// Bytes and FLOPs, each with its slowdown. Neither may take less than the datasheet allows.
    fn roofline(
        &self,
        kernel: Kernel,
        (bytes, slow_bytes): (f64, f64),
        (flops, slow_flops): (f64, f64),
        peak: f64,
    ) -> Cost {
        let curve = self.hardware.kernels.curve(kernel);
        let memory = bytes / (self.hardware.bandwidth.0 * self.region) * (slow_bytes / curve.bandwidth.0).max(1.0);
        let arithmetic = flops / (peak * self.region) * (slow_flops / curve.compute.0).max(1.0);
        let longer = memory.max(arithmetic);
        let time =
            longer + self.hardware.kernels.knee.0 * ((memory * memory + arithmetic * arithmetic).sqrt() - longer);
        let (bandwidth, compute) = if memory >= arithmetic { (time, 0.0) } else { (0.0, time) };
        Cost { bandwidth, compute, flops, at_peak: flops / peak, bytes, ..Cost::default() }
    }

    /// Element-wise work over `bytes` of activations.
    pub(super) fn elementwise(&self, bytes: f64) -> Cost {
        self.roofline(Kernel::Gemm16, (bytes, self.slowdown.dense), (0.0, 1.0), 1.0)
    }

    /// `tokens` rows through a weight matrix.
    pub fn gemm(&self, tokens: f64, matrix: Matrix, weights: Dtype) -> Cost {
        let (math, peak) = self.hardware.math(weights);
        let kernel = Kernel::gemm(math);
        let bytes = matrix.params() * weights.bytes() + 2.0 * tokens * (matrix.inputs + matrix.outputs);
        let flops = 2.0 * tokens * matrix.params();
        self.floor(kernel) + self.roofline(kernel, (bytes, self.slowdown.weights), (flops, self.slowdown.dense), peak.0)
    }

    /// One layer's routed experts, on the device whose experts got the most tokens.
    pub fn experts(&self, tokens: f64, shard: ExpertShard) -> Cost {
        let ExpertShard { moe, hidden, ep, tp, weights } = shard;
        let kernels = &self.hardware.kernels;
        let (math, peak) = self.hardware.math(weights);
        let kernel = Kernel::experts(math);
        let (groups, local) = (f64::from(ep), f64::from(moe.experts.div_ceil(ep)));
        // The largest of `ep` normal draws lies about this many standard deviations above their mean.
        let worst = (1.1 * groups.ln()).sqrt();
        let touched = experts_touched(moe, tokens, kernels.routing_skew);
        let mean_read = touched / groups;
        let read = (mean_read + worst * (mean_read * (1.0 - mean_read / local).max(0.0)).sqrt())
            .clamp(1.0, local.min(touched).max(1.0));
        let mean_rows = tokens * f64::from(moe.active) / groups;
        let rows = mean_rows * (1.0 + worst * (1.0 / mean_rows + kernels.routing_skew / local).sqrt());
        let rows = rows.min(tokens * local.min(moe.active.into()));
        let (params, width) = (moe.params_each(hidden) / tp, f64::from(moe.width) / tp);
        let bytes = read * params * weights.bytes();
        let flops = 2.0 * mean_rows * params;
        let waste = (rows + read * kernels.expert_padding) / mean_rows * (1.0 + kernels.expert_half_width / width);
        // Gathering rows and adding up the results moves 16-bit activations, whatever the weights' type.
        let shuffle = self.elementwise(kernels.expert_passes * 2.0 * moe.input_size(hidden) * (rows + tokens));
        Cost::overhead(kernels.curve(kernel).floor.secs() * self.slowdown.expert_floors)
            + shuffle
            + self.roofline(
                kernel,
                (bytes, self.slowdown.expert_weights),
                (flops, waste * self.slowdown.experts),
                peak.0,
            )
    }

    /// FLOPs of one query against one key, the factor that padded heads add, and the indexer's 8-bit FLOPs.
    fn key_work(attention: Attention, shards: f64, decoding: bool) -> (f64, f64, f64) {
        let heads = f64::from(attention.heads()) / shards;
        match attention {
            Attention::Grouped { head_dim, .. } => (4.0 * heads * f64::from(head_dim), 1.0, 0.0),
            Attention::Latent { kv_rank, nope_dim, rope_dim, v_dim, sparse, .. } => {
                let absorbed = decoding || sparse.is_some();
                let width = if absorbed { 2 * kv_rank + rope_dim } else { nope_dim + rope_dim + v_dim };
                let least = if sparse.is_some() {
                    SPARSE_MIN_HEADS
                } else if decoding {
                    LATENT_MIN_HEADS
                } else {
                    0.0
                };
                let index = sparse.map_or(0.0, |indexer| 2.0 * f64::from(indexer.heads) * f64::from(indexer.head_dim));
                (2.0 * heads * f64::from(width), heads.max(least) / heads, index)
            }
            Attention::Recurrent { key_dim, value_dim, .. } => {
                (8.0 * heads * f64::from(key_dim) * f64::from(value_dim), 1.0, 0.0)
            }
        }
    }

    /// One layer's attention for decoding requests that each bring `width` tokens.
    pub fn decode_attention(
        &self,
        attention: Attention,
        shards: f64,
        kv_values: f64,
        kv: Dtype,
        width: f64,
    ) -> Rates<Cost> {
        let kernel = Kernel::decode_attention(attention, kv);
        let (flops, padding, index_flops) = Self::key_work(attention, shards, true);
        let peak = self.hardware.peak_16bit().0;
        let slow = self.slowdown.kv;
        let price = |bytes: f64, flops: f64, padding: f64| {
            self.roofline(kernel, (bytes, slow), (flops * width, slow * (padding / width).max(1.0)), peak)
        };
        let fixed = self.floor(kernel);
        if let Attention::Recurrent { .. } = attention {
            return Rates {
                fixed,
                per_query: price(2.0 * attention.state_bytes() / shards, flops, 1.0),
                ..Rates::default()
            };
        }
        let key = price(kv_values * kv.bytes(), flops, padding);
        Self::spread(attention, fixed, key * DECODE_TILE, key, price(attention.index_bytes(), index_flops / 2.0, 1.0))
    }

    /// One layer's attention for prompt tokens.
    pub fn prefill_attention(&self, attention: Attention, shards: f64) -> Rates<Cost> {
        let kernel = Kernel::prefill_attention(attention);
        let (flops, padding, index_flops) = Self::key_work(attention, shards, false);
        let peak = self.hardware.peak_16bit().0;
        let price = |flops: f64, padding: f64| {
            self.roofline(kernel, (0.0, 1.0), (flops, padding * self.slowdown.attention), peak)
        };
        let fixed = self.floor(kernel);
        if let Attention::Recurrent { .. } = attention {
            return Rates { fixed, per_query: price(flops, self.hardware.kernels.scan_slowdown), ..Rates::default() };
        }
        let key = price(flops, padding);
        // Each query and its output, and each key and value, cross memory once.
        let moved = self.roofline(
            kernel,
            (2.0 * (flops / 2.0 + attention.kv_values(shards)), self.slowdown.attention),
            (0.0, 1.0),
            peak,
        );
        Self::spread(attention, fixed, key * PREFILL_TILE + moved, key, price(index_flops / 2.0, 1.0))
    }

    /// Books a key's price under the count that applies. Padding takes time, and is not useful work.
    fn spread(attention: Attention, fixed: Cost, padding: Cost, key: Cost, index: Cost) -> Rates<Cost> {
        let per_query = Cost { flops: 0.0, at_peak: 0.0, bytes: 0.0, ..padding };
        match attention.cap() {
            Some(_) => Rates { fixed, per_query, per_key: index, per_capped_key: key },
            None => Rates { fixed, per_query, per_key: key, per_capped_key: Cost::default() },
        }
    }
}
