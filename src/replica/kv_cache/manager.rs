//! What each request holds of a rank's KV pool, and what it finds cached.
//!
//! A prompt gets all its blocks at admission, so only decoding requests grow. Idle cached blocks count as free.

use super::decode_blocks::DecodeBlocks;
use super::prefix_cache::{Hold, Path, PrefixCache};
use super::tier::{Tier, TierConfig};
use crate::bisect::largest_passing;
use crate::deployment::{KvLayout, KvUnits};
use crate::replica::context::LinearContext;
use crate::units::Time;
use crate::workload::Request;

#[derive(Debug, Clone)]
pub(in crate::replica) struct KvCacheConfig {
    pub layout: KvLayout,
    /// Under speculation, the tokens beyond its context that a request is taken to hold: drafts and padding.
    pub num_lookahead_tokens: Option<u32>,
    pub prefix_caching: bool,
    /// In the order of look-up, from the nearest to the device.
    pub tiers: Vec<TierConfig>,
}

/// What one request holds.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::replica) struct Allocation {
    /// The part that steps do not change.
    fixed: KvUnits,
    /// While it decodes, the context that takes blocks in the layers that keep every token.
    growing: Option<LinearContext>,
    /// That context also takes blocks in the layers with a window, which it has not filled yet.
    grows_in_window: bool,
    cached: Hold,
    /// Text that it shares with nobody is cached too, since it will ask for that again.
    was_preempted: bool,
}

impl Allocation {
    pub(in crate::replica) fn mark_preempted(&mut self) {
        self.was_preempted = true;
    }

    fn path<'a>(&self, request: &'a Request) -> Path<'a> {
        Path { shared: request.prefix.as_deref().unwrap_or_default(), own: self.was_preempted.then_some(request.key) }
    }
}

/// The leading tokens of a request that need not be computed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::replica) struct CacheHit {
    pub num_tokens: u32,
    /// Those of them that must first come back from a tier.
    pub num_reloaded_tokens: u32,
    tier: usize,
}

impl CacheHit {
    pub(in crate::replica) fn on_device(self) -> Self {
        Self { num_tokens: self.num_tokens - self.num_reloaded_tokens, ..Self::default() }
    }
}

#[derive(Debug)]
pub(in crate::replica) struct KvCacheManager {
    layout: KvLayout,
    prefix_caching: bool,
    /// The sums of the allocations' parts, as if nothing were shared.
    fixed: KvUnits,
    growing: DecodeBlocks,
    growing_in_window: DecodeBlocks,
    prefix_cache: PrefixCache,
    tiers: Vec<Tier>,
}

impl KvCacheManager {
    pub(in crate::replica) fn new(config: &KvCacheConfig) -> Self {
        let block_size = config.layout.block_size;
        Self {
            layout: config.layout,
            prefix_caching: config.prefix_caching,
            fixed: KvUnits::ZERO,
            growing: DecodeBlocks::new(block_size, config.num_lookahead_tokens),
            growing_in_window: DecodeBlocks::new(block_size, config.num_lookahead_tokens),
            prefix_cache: PrefixCache::new(block_size),
            tiers: config.tiers.iter().map(|&tier| Tier::new(tier, block_size)).collect(),
        }
    }

    pub(in crate::replica) fn layout(&self) -> &KvLayout {
        &self.layout
    }

    /// What requests hold during a step.
    pub(in crate::replica) fn used(&self, step: u64) -> KvUnits {
        let mut used = self.fixed - self.saved_by_sharing() + self.layout.full * self.growing.num_blocks(step);
        if self.layout.windowed > KvUnits::ZERO {
            used += self.layout.windowed * self.growing_in_window.num_blocks(step);
        }
        used
    }

    /// What requests would hold besides, if they shared no blocks.
    pub(in crate::replica) fn saved_by_sharing(&self) -> KvUnits {
        self.layout.full * self.prefix_cache.num_saved()
    }

    /// Whether a request of `num_tokens` fits in the empty pool.
    #[inline]
    pub(in crate::replica) fn can_ever_hold(&self, num_tokens: u32) -> bool {
        self.layout.units(num_tokens) <= self.layout.capacity
    }

    /// Whether `units` are free during a step.
    #[inline]
    pub(in crate::replica) fn can_allocate(&self, units: KvUnits, step: u64) -> bool {
        let room = self.layout.capacity - units;
        let room_to_grow = room - self.fixed + self.saved_by_sharing();
        // The bound settles most cases, and needs no division.
        KvUnits::BLOCK * self.growing.max_tokens(step) <= room_to_grow * i64::from(self.layout.block_size)
            || self.used(step) <= room
    }

    /// Whether the decoding requests have the blocks for a step.
    #[inline]
    pub(in crate::replica) fn fits(&self, step: u64) -> bool {
        self.can_allocate(KvUnits::ZERO, step)
    }

    /// How many of `max_steps` steps fit, from `step` on. The first must.
    #[inline]
    pub(in crate::replica) fn steps_that_fit(&self, step: u64, max_steps: u64) -> u64 {
        if self.fits(step + max_steps - 1) {
            return max_steps;
        }
        largest_passing(1, max_steps, |num_steps| self.fits(step + num_steps - 1))
    }

    /// `None` if the request has nothing to do with the prefix cache.
    #[inline]
    fn cached_path<'a>(&self, allocation: &Allocation, request: &'a Request) -> Option<Path<'a>> {
        if !self.prefix_caching {
            return None;
        }
        let path = allocation.path(request);
        if path.is_empty() { None } else { Some(path) }
    }

    /// The last token is always computed, to have logits to sample from.
    fn max_cached_blocks(&self, num_tokens: u32) -> u32 {
        (num_tokens - 1) / self.layout.block_size
    }

    /// The part of a waiting request's first `num_tokens` that others hold, and that it gets for no room.
    #[inline]
    pub(in crate::replica) fn pinned_prefix(
        &self,
        allocation: &Allocation,
        request: &Request,
        num_tokens: u32,
    ) -> KvUnits {
        let Some(path) = self.cached_path(allocation, request) else { return KvUnits::ZERO };
        self.layout.full * i64::from(self.prefix_cache.look_up(path, self.max_cached_blocks(num_tokens)).num_pinned)
    }

    /// The longest cached prefix of a waiting request's first `num_tokens`, in the nearest tier that has it.
    #[inline]
    pub(in crate::replica) fn find_cache_hit(
        &self,
        allocation: &Allocation,
        request: &Request,
        num_tokens: u32,
    ) -> CacheHit {
        let Some(path) = self.cached_path(allocation, request) else { return CacheHit::default() };
        let (block_size, max_blocks) = (self.layout.block_size, self.max_cached_blocks(num_tokens));
        let on_device = self.prefix_cache.look_up(path, max_blocks).num_blocks * block_size;
        let mut hit = CacheHit { num_tokens: on_device, ..CacheHit::default() };
        for (index, tier) in self.tiers.iter().enumerate() {
            let in_tier = tier.look_up(path, max_blocks) * block_size;
            if in_tier > hit.num_tokens {
                hit = CacheHit { num_tokens: in_tier, num_reloaded_tokens: in_tier - on_device, tier: index };
            }
        }
        hit
    }

    /// Evicts the idle blocks that requests have taken by this step. Only admissions and frees do so, since they
    /// happen at the same steps wherever spans end.
    #[inline]
    pub(in crate::replica) fn evict(&mut self, step: u64) {
        if self.prefix_cache.num_idle() > 0 {
            let free = (self.layout.capacity - self.used(step)).max(KvUnits::ZERO);
            self.prefix_cache.trim(free / self.layout.full);
        }
    }

    /// Gives a waiting request the blocks of `num_tokens`, and starts to reload what its hit lacks on the device.
    #[inline]
    pub(in crate::replica) fn allocate(&mut self, allocation: &mut Allocation, num_tokens: u32, hit: CacheHit) {
        allocation.fixed = self.layout.units(num_tokens);
        self.fixed += allocation.fixed;
        if hit.num_reloaded_tokens > 0 {
            self.tiers[hit.tier].reload(hit.num_reloaded_tokens);
        }
    }

    /// The time of the reloads that have started since the last call.
    #[inline]
    pub(in crate::replica) fn take_reload_time(&mut self) -> Time {
        self.tiers.iter_mut().fold(Time::ZERO, |sum, tier| sum + tier.take_reload_time())
    }

    /// From now on the request's blocks follow `context`. Once it `is_capped`, layers with a window hold just that.
    #[inline]
    pub(in crate::replica) fn follow_context(
        &mut self,
        allocation: &mut Allocation,
        context: LinearContext,
        is_capped: bool,
    ) {
        self.deallocate(allocation);
        allocation.fixed = self.layout.state;
        allocation.growing = Some(context);
        self.growing.add(context);
        if is_capped {
            allocation.fixed += self.layout.window_units(u32::MAX);
        } else if self.layout.windowed > KvUnits::ZERO {
            allocation.grows_in_window = true;
            self.growing_in_window.add(context);
        }
        self.fixed += allocation.fixed;
    }

    #[inline]
    fn deallocate(&mut self, allocation: &mut Allocation) {
        self.fixed -= std::mem::take(&mut allocation.fixed);
        if let Some(context) = allocation.growing.take() {
            self.growing.remove(context);
            if std::mem::take(&mut allocation.grows_in_window) {
                self.growing_in_window.remove(context);
            }
        }
    }

    /// Enters the whole blocks among a request's first `num_tokens` in the prefix cache.
    #[inline]
    pub(in crate::replica) fn cache_blocks(&mut self, allocation: &mut Allocation, request: &Request, num_tokens: u32) {
        if let Some(path) = self.cached_path(allocation, request) {
            self.prefix_cache.hold(path, &mut allocation.cached, num_tokens / self.layout.block_size);
        }
    }

    /// Frees a request's blocks before `step`. The prefix cache and the tiers may keep those that were computed.
    #[inline]
    pub(in crate::replica) fn free(
        &mut self,
        allocation: &mut Allocation,
        request: &Request,
        num_computed_tokens: u32,
        step: u64,
    ) {
        self.evict(step.saturating_sub(1));
        self.deallocate(allocation);
        if self.prefix_cache.num_idle() == 0 && self.cached_path(allocation, request).is_none() {
            return;
        }
        self.cache_blocks(allocation, request, num_computed_tokens);
        let (path, num_blocks) = (allocation.path(request), num_computed_tokens / self.layout.block_size);
        self.prefix_cache.release(path, std::mem::take(&mut allocation.cached), num_blocks);
        for tier in &mut self.tiers {
            tier.store(path, num_blocks);
        }
    }

    /// Panics unless the sums agree with the allocations, whose requests need `needed` if nothing is shared.
    pub(in crate::replica) fn audit(&self, allocations: &[Allocation], needed: KvUnits, step: u64) {
        self.prefix_cache.audit(allocations.iter().map(|allocation| allocation.cached));
        let counted = needed - self.saved_by_sharing();
        let used = self.used(step);
        assert!(used <= self.layout.capacity, "{used:?} used of {:?}", self.layout.capacity);
        assert!(counted == used || !self.growing.is_exact() && counted < used, "{counted:?} counted, {used:?} used");
    }
}
