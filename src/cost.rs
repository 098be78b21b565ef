//! Pure functions: what fits in memory, and how long the operators of a step take.

mod attention;
mod breakdown;
mod collectives;
mod device;
mod experts;
#[cfg(test)]
pub(crate) mod fixtures;
mod footprint;
mod forward;
mod kv_bytes;
mod memory;
mod placement;
mod precision;
mod rates;
mod slowdown;

#[cfg(feature = "internals")]
pub use attention::AttentionShard;
pub use breakdown::Cost;
#[cfg(feature = "internals")]
pub use collectives::DeviceGroup;
pub use device::Device;
#[cfg(feature = "internals")]
pub use experts::ExpertShard;
pub(crate) use footprint::{activation_bytes, embedding_bytes, layer_bytes};
pub(crate) use forward::Forward;
pub(crate) use kv_bytes::KvBytes;
pub(crate) use memory::MemoryBudget;
pub(crate) use placement::Placement;
pub(crate) use precision::Precision;
pub use rates::AttentionRates;
