//! Why a well-formed deployment cannot run.

use crate::units::{Bytes, Time};

/// Why a deployment cannot run, or a run cannot finish.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Infeasible {
    /// The layout does not divide the model.
    Indivisible { model: String, cause: Indivisible },
    /// The weights and one request do not fit a device's memory. `deployment` names the model, devices and layout.
    OutOfMemory { deployment: String, shortfall: MemoryShortfall },
    /// A replica's hosts have less memory than its `host_cache`.
    HostCacheTooLarge { deployment: String, host_memory: Bytes, host_cache: Bytes },
    /// The engine would start, but its KV pool cannot hold one of the workload's long requests.
    KvPoolTooSmall,
    /// The stated layout fails for this `cause`, and one of `tp` x `pp` devices would work.
    OtherLayoutWorks { cause: Box<Self>, tp: u32, pp: u32 },
    /// No layout was stated and none works. `largest` is why the largest failed, if any divides the model.
    NoLayoutWorks { largest: Option<Box<Self>> },
    /// Simulated time would pass its limit.
    RunTooLong { limit: Time },
    /// The queues have grown past the limit on requests in flight.
    TooManyInFlight { limit: usize },
    /// Most requests are refused, so the latencies of the others predict nothing.
    MostlyUnserved { reason: String },
}

/// How a layout fails to divide a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the layout's and the model's own sizes")]
pub enum Indivisible {
    MoreStagesThanLayers { pp: u32, layers: u32 },
    MoreGroupsThanExperts { ep: u32, experts: u32 },
    ExpertGroups { ep: u32, tp: u32 },
    AttentionHeads { tp: u32, heads: u32 },
    KvHeads { tp: u32, kv_heads: u32 },
}

/// One device's memory, where it is not enough.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct MemoryShortfall {
    /// All that the device has.
    pub device: Bytes,
    /// The part that the engine may use.
    pub usable: Bytes,
    /// The device's share of the weights.
    pub weights: Bytes,
    /// The runtime and the activations.
    pub working: Bytes,
    /// What is left for KV; negative if the rest does not fit.
    pub kv: Bytes,
    /// The stated context limit in tokens, and the KV that one such request needs.
    pub longest_request: Option<(u32, Bytes)>,
}
