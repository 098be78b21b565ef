use super::manager::{Allocation, CacheHit, KvCacheConfig, KvCacheManager};
use super::tier::TierConfig;
use crate::deployment::{KvLayout, KvUnits};
use crate::replica::context::{LinearContext, SUBTOKENS};
use crate::replica::fixtures::{layout, request, request_with_prefix};
use crate::units::{Seconds, Time};
use crate::workload::Request;

fn manager(layout: KvLayout, tiers: &[TierConfig]) -> KvCacheManager {
    KvCacheManager::new(&KvCacheConfig {
        layout,
        num_lookahead_tokens: None,
        prefix_caching: true,
        tiers: tiers.into(),
    })
}

fn blocks(count: i64) -> KvUnits {
    KvUnits::BLOCK * count
}

fn hit(manager: &KvCacheManager, request: &Request) -> CacheHit {
    manager.find_cache_hit(&Allocation::default(), request, request.input)
}

fn prefill(manager: &mut KvCacheManager, request: &Request) -> Allocation {
    let mut allocation = Allocation::default();
    manager.evict(0);
    manager.allocate(&mut allocation, request.input, hit(manager, request));
    manager.cache_blocks(&mut allocation, request, request.input);
    allocation
}

fn serve(manager: &mut KvCacheManager, request: &Request) {
    let mut allocation = prefill(manager, request);
    manager.free(&mut allocation, request, request.input, 0);
}

#[test]
fn a_prompt_holds_whole_blocks_until_it_is_freed() {
    let (mut manager, request) = (manager(layout(10), &[]), request(100, 1));
    let mut allocation = prefill(&mut manager, &request);
    assert!(manager.can_allocate(blocks(3), 0) && !manager.can_allocate(blocks(4), 0));
    manager.free(&mut allocation, &request, 100, 0);
    assert_eq!(manager.used(0), KvUnits::ZERO);
}

#[test]
fn a_decoding_request_grows_until_the_pool_is_full() {
    let mut manager = manager(layout(10), &[]);
    let mut allocation = prefill(&mut manager, &request(100, 1000));
    manager.follow_context(&mut allocation, LinearContext::starting(101, 5, SUBTOKENS), false);
    // Contexts of 101 to 160 tokens fit.
    assert_eq!([manager.steps_that_fit(5, 1000), manager.steps_that_fit(5, 20)], [60, 20]);
}

#[test]
fn windowed_layers_stop_growing_at_the_window() {
    let half = KvUnits(512);
    let mut manager = manager(KvLayout { full: half, windowed: half, window: Some(32), ..layout(100) }, &[]);
    let (mut allocation, context) = (Allocation::default(), LinearContext::starting(10, 0, SUBTOKENS));
    manager.follow_context(&mut allocation, context, false);
    assert_eq!(manager.used(10), half * (2 + 2));
    manager.follow_context(&mut allocation, context, true);
    assert_eq!(manager.used(150), half * (10 + 2));
}

#[test]
fn requests_with_one_prefix_hold_it_once() {
    let (mut manager, request) = (manager(layout(20), &[]), request_with_prefix(1, 64, 96));
    let mut first = prefill(&mut manager, &request);
    assert_eq!(manager.pinned_prefix(&Allocation::default(), &request, 96), blocks(4));
    let second = prefill(&mut manager, &request);
    assert_eq!([manager.used(0), manager.saved_by_sharing()], [blocks(4 + 2 + 2), blocks(4)]);
    manager.free(&mut first, &request, 96, 0);
    assert_eq!([manager.used(0), manager.saved_by_sharing()], [blocks(6), blocks(0)]);
    manager.audit(&[second], blocks(6), 0);
}

#[test]
fn a_prompt_that_is_cached_whole_still_computes_its_last_block() {
    let (mut manager, request) = (manager(layout(20), &[]), request_with_prefix(1, 64, 64));
    serve(&mut manager, &request);
    assert_eq!(hit(&manager, &request).num_tokens, 48);
}

#[test]
fn a_preempted_request_finds_its_own_blocks_again() {
    let (mut manager, request) = (manager(layout(20), &[]), request(100, 10));
    let mut allocation = prefill(&mut manager, &request);
    allocation.mark_preempted();
    manager.free(&mut allocation, &request, 100, 0);
    assert_eq!(manager.find_cache_hit(&allocation, &request, 101).num_tokens, 96);
}

#[test]
fn what_the_device_evicted_comes_back_from_the_nearest_tier_that_has_it() {
    let tier = |num_blocks, seconds| TierConfig { num_blocks, time_per_token: Seconds(seconds) };
    for (near_blocks, milliseconds_per_token) in [(100, 1.0), (9, 4.0)] {
        let mut manager = manager(layout(10), &[tier(near_blocks, 0.001), tier(100, 0.004)]);
        let request = request_with_prefix(1, 64, 65);
        serve(&mut manager, &request);
        // Nine blocks of another text leave one of the first on the device, and none in a tier of nine.
        serve(&mut manager, &request_with_prefix(2, 144, 144));
        let found = hit(&manager, &request);
        assert_eq!([found.num_tokens, found.num_reloaded_tokens, found.on_device().num_tokens], [64, 48, 16]);

        prefill(&mut manager, &request);
        assert_eq!(manager.take_reload_time(), Time::from_ms(48.0 * milliseconds_per_token));
        assert_eq!(manager.take_reload_time(), Time::ZERO);
    }
}
