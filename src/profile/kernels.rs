//! What real kernels achieve on a chip architecture.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Attention, Dtype, Math};
use crate::error::{Result, ensure, within};
use crate::units::{Share, Time};

/// A kind of kernel that has its own curve.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Kernel {
    /// Stands for every kernel that is not listed.
    Default,
    Gemm16,
    Gemm8,
    Gemm4,
    GemmWeightOnly,
    Experts16,
    Experts8,
    Experts4,
    ExpertsWeightOnly,
    DecodeAttention16,
    DecodeAttention8,
    DecodeLatent16,
    DecodeLatent8,
    PrefillAttention,
    PrefillLatent,
}

impl Kernel {
    /// The kernel of a dense matrix product.
    pub fn gemm(math: Math) -> Self {
        match math {
            Math::Bits16 => Self::Gemm16,
            Math::Bits8 => Self::Gemm8,
            Math::Bits4 => Self::Gemm4,
            Math::WeightOnly => Self::GemmWeightOnly,
        }
    }

    /// The kernel of routed experts.
    pub fn experts(math: Math) -> Self {
        match math {
            Math::Bits16 => Self::Experts16,
            Math::Bits8 => Self::Experts8,
            Math::Bits4 => Self::Experts4,
            Math::WeightOnly => Self::ExpertsWeightOnly,
        }
    }

    /// The kernel of decode attention.
    pub fn decode_attention(attention: Attention, kv: Dtype) -> Self {
        match (attention, kv.bytes() < 2.0) {
            (Attention::Latent { .. }, false) => Self::DecodeLatent16,
            (Attention::Latent { .. }, true) => Self::DecodeLatent8,
            (Attention::Grouped { .. }, true) => Self::DecodeAttention8,
            _ => Self::DecodeAttention16,
        }
    }

    /// The kernel of prefill attention.
    pub fn prefill_attention(attention: Attention) -> Self {
        if let Attention::Latent { .. } = attention { Self::PrefillLatent } else { Self::PrefillAttention }
    }
}

/// A fixed cost, then a roofline at achievable shares of the peaks.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Curve {
    /// The time of the smallest call.
    pub floor: Time,
    /// Share of peak memory bandwidth.
    pub bandwidth: Share,
    /// Share of peak FLOP/s.
    pub compute: Share,
}

/// Time per layer for the small operations that no curve covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct LayerFloors {
    /// Every layer: norms, rotary embedding, cache writes.
    pub base: Time,
    /// More with routed experts.
    pub moe: Time,
    /// More with latent attention.
    pub latent: Time,
    /// More with a sparse-attention indexer.
    pub sparse: Time,
    /// More with linear attention or a state-space layer.
    pub recurrent: Time,
}

/// A collective inside the scale-up domain.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collective {
    /// The smallest all-reduce of two devices.
    pub floor: Time,
    /// Added each time that the group doubles.
    pub per_doubling: Time,
    /// Share of the link's bandwidth.
    pub bandwidth: Share,
    /// The smallest exchange of tokens between data-parallel ranks.
    pub exchange_floor: Time,
    /// Added to any collective that crosses the network.
    #[serde(default)]
    pub network_floor: Time,
}

/// Speed inside a server, over the speed of the same kernel timed alone.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sustained {
    /// The fixed costs of kernels, which overlap each other inside a CUDA graph.
    pub floors: f64,
    /// The fixed costs of routed experts.
    pub expert_floors: f64,
    /// The fixed costs of collectives.
    pub link_floors: f64,
    /// Reading routed experts' weights.
    pub expert_bandwidth: f64,
    /// Reading all weights but the routed experts'.
    pub bandwidth: f64,
    /// The arithmetic of dense matrix products, and of attention in prefill.
    pub compute: f64,
    /// The arithmetic of routed experts.
    pub experts: f64,
    /// Attention over the KV cache.
    pub attention: f64,
    /// Moving the bytes of collectives.
    pub links: f64,
}

/// The constants of one architecture.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernels {
    /// Where they come from.
    pub source: String,
    /// A curve per kernel; `default` is required.
    pub curves: IndexMap<Kernel, Curve>,
    /// From 0, where a kernel takes the larger of its memory and compute time, to 1, their Euclidean norm.
    pub knee: Share,
    /// The expert width on one device at which compute efficiency is halved.
    pub expert_half_width: f64,
    /// Experts' rows are padded to this many tokens on average.
    pub expert_padding: f64,
    /// Times that a token's hidden vector is read or written for each expert that it goes to.
    pub expert_passes: f64,
    /// The time of a recurrent layer's prefill scan, over that of as many FLOPs of attention.
    pub scan_slowdown: f64,
    /// Squared coefficient of variation of the experts' popularity; 0 is uniform routing.
    pub routing_skew: f64,
    /// Times that a layer's small operations read or write each token's hidden vector.
    pub activation_passes: f64,
    /// Small operations per layer.
    pub layer_floor: LayerFloors,
    /// What all-reduces and all-to-alls take beyond their bytes at the link's peak.
    pub collective: Collective,
    /// Speed under sustained load.
    pub sustained: Sustained,
}

impl Kernels {
    /// A kernel's own curve, or else the default one.
    pub fn curve(&self, kernel: Kernel) -> Curve {
        *self.curves.get(&kernel).unwrap_or_else(|| &self.curves[&Kernel::Default])
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.curves.contains_key(&Kernel::Default), "kernels.curves: missing key `default`");
        for curve in self.curves.values() {
            within("kernels.curves: a share", curve.bandwidth.0.min(curve.compute.0), 0.001..=1.0)?;
        }
        within("kernels.collective.bandwidth", self.collective.bandwidth.0, 0.001..=1.0)?;
        let speeds = self.sustained;
        for speed in [
            speeds.floors,
            speeds.expert_floors,
            speeds.link_floors,
            speeds.expert_bandwidth,
            speeds.bandwidth,
            speeds.compute,
            speeds.experts,
            speeds.attention,
            speeds.links,
        ] {
            within("kernels.sustained", speed, 0.01..=100.0)?;
        }
        within("kernels.expert_half_width", self.expert_half_width, 0.0..=1e5)?;
        within("kernels.expert_padding", self.expert_padding, 0.0..=1e3)?;
        within("kernels.expert_passes", self.expert_passes, 0.0..=1e3)?;
        within("kernels.scan_slowdown", self.scan_slowdown, 0.0..=1e3)?;
        within("kernels.routing_skew", self.routing_skew, 0.0..=100.0)?;
        within("kernels.activation_passes", self.activation_passes, 0.0..=1e3)
    }
}
