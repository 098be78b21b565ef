//! A cache of KV below device memory, such as the host's.

use super::prefix_cache::{Hold, Path, PrefixCache};
use crate::units::{Seconds, Time};

/// One rank's share of a tier.
#[derive(Debug, Clone, Copy)]
pub(in crate::replica) struct TierConfig {
    pub num_blocks: i64,
    /// To bring one token's KV back to the device.
    pub time_per_token: Seconds,
}

/// It takes a copy of what requests free, at no cost in time, and evicts the least recently stored blocks.
#[derive(Debug)]
pub(super) struct Tier {
    config: TierConfig,
    cache: PrefixCache,
    /// For the step that is being scheduled.
    num_reloading_tokens: u32,
}

impl Tier {
    pub(super) fn new(config: TierConfig, block_size: u32) -> Self {
        Self { config, cache: PrefixCache::new(block_size), num_reloading_tokens: 0 }
    }

    /// How many leading blocks it has, up to `max_blocks`.
    pub(super) fn look_up(&self, path: Path<'_>, max_blocks: u32) -> u32 {
        self.cache.look_up(path, max_blocks).num_blocks
    }

    pub(super) fn store(&mut self, path: Path<'_>, num_blocks: u32) {
        let mut copy = Hold::default();
        self.cache.hold(path, &mut copy, num_blocks);
        self.cache.release(path, copy, num_blocks);
        self.cache.trim(self.config.num_blocks);
    }

    pub(super) fn reload(&mut self, num_tokens: u32) {
        self.num_reloading_tokens += num_tokens;
    }

    /// The time of all reloads since the last call.
    pub(super) fn take_reload_time(&mut self) -> Time {
        Time::from(self.config.time_per_token * f64::from(std::mem::take(&mut self.num_reloading_tokens)))
    }
}
