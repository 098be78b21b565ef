//! One rank's KV memory: paged blocks on the device, the prefix cache among them, and the tiers below.

mod decode_blocks;
mod manager;
mod prefix_cache;
#[cfg(test)]
mod tests;
mod tier;

pub(super) use self::manager::{Allocation, CacheHit, KvCacheConfig, KvCacheManager};
pub(super) use self::tier::TierConfig;
