use super::output::SchedulerOutput;
use super::policy::Policy;
use super::rank_scheduler::{Scheduler, Step};
use super::reserve::ReserveConfig;
use crate::metrics::{Blocked, Refusal, SchedulerStats};
use crate::profile::{Batching, Reserve};
use crate::replica::fixtures::{attempt, layout, request, request_with_prefix};
use crate::replica::kv_cache::{KvCacheConfig, KvCacheManager};
use crate::replica::outputs::{EngineEvent, EngineOutputs};
use crate::replica::sequence::{Handle, SequenceId, Sequences, Status};
use crate::scenario::Role;
use crate::units::Time;
use crate::workload::Request;

const CHUNKED: Policy = Policy { max_num_seqs: 8, batching: Batching::Mixed, chunked_prefill: true, context_cap: None };

/// A scheduler over a pool of 100 blocks of 16 tokens.
struct Bench {
    scheduler: Scheduler,
    kv_cache: KvCacheManager,
    sequences: Sequences,
    stats: SchedulerStats,
    outputs: EngineOutputs,
    step: u64,
}

impl Bench {
    fn new(policy: Policy, kind: Reserve) -> Self {
        let reserve = ReserveConfig { kind, pinned_outputs: false, data_parallel: false, num_lookahead_tokens: 0 };
        let kv_cache =
            KvCacheConfig { layout: layout(100), num_lookahead_tokens: None, prefix_caching: true, tiers: Vec::new() };
        Self {
            scheduler: Scheduler::new(policy, reserve),
            kv_cache: KvCacheManager::new(&kv_cache),
            sequences: Sequences::default(),
            stats: SchedulerStats::default(),
            outputs: EngineOutputs { events: Vec::new(), gaps: None },
            step: 0,
        }
    }

    fn add_as(&mut self, request: Request, role: Role, priority: u8) -> Handle {
        let handle = self.sequences.insert(attempt(), request, role, priority, Time::ZERO);
        self.scheduler.add(&mut self.sequences[handle.id]);
        handle
    }

    fn add(&mut self, request: Request) -> SequenceId {
        self.add_as(request, Role::Colocated, 0).id
    }

    fn schedule(&mut self, token_budget: u32) -> SchedulerOutput {
        let step = Step { start: Time::ZERO, count: self.step, token_budget, may_admit: true };
        self.scheduler.schedule_prefills(
            step,
            &mut self.kv_cache,
            &mut self.sequences,
            &mut self.stats,
            &mut self.outputs,
        )
    }

    fn prefilled(&mut self) -> Vec<SequenceId> {
        std::iter::from_fn(|| self.scheduler.pop_prefilled(&mut self.sequences)).collect()
    }
}

#[test]
fn chunks_fill_the_budget_and_a_half_done_prompt_goes_on_first() {
    let mut bench = Bench::new(CHUNKED, Reserve::None);
    let [first, second, third] = [60, 100, 30].map(|input| bench.add(request(input, 1)));
    let shape = bench.schedule(100).shape;
    assert_eq!([shape.prefill, shape.prompts, bench.scheduler.num_waiting()], [60 + 40, 1, 1]);
    assert_eq!(bench.prefilled(), [first]);

    let shape = bench.schedule(100).shape;
    assert_eq!((shape.prefill, shape.context), (60 + 30, 40.0));
    assert_eq!(bench.prefilled(), [second, third]);
}

#[test]
fn without_chunking_a_long_prompt_waits_for_a_step_of_its_own() {
    let mut bench = Bench::new(Policy { chunked_prefill: false, ..CHUNKED }, Reserve::None);
    for input in [60, 300, 10] {
        bench.add(request(input, 1));
    }
    for expected in [60, 300, 10] {
        assert_eq!(bench.schedule(100).shape.prefill, expected);
        bench.prefilled();
    }
}

#[test]
fn nobody_overtakes_a_request_that_lacks_blocks_until_it_is_cancelled() {
    let mut bench = Bench::new(CHUNKED, Reserve::None);
    let [_, large, _] = [60 * 16, 41 * 16, 16].map(|input| bench.add(request(input, 1)));
    let output = bench.schedule(10_000);
    assert_eq!((output.shape.prefill, output.blocked), (60 * 16, Blocked::KvRoom));
    bench.prefilled();

    bench.scheduler.remove(&mut bench.sequences[large]);
    bench.sequences.remove(large);
    let output = bench.schedule(10_000);
    assert_eq!((output.shape.prefill, output.blocked, bench.scheduler.num_waiting()), (16, Blocked::No, 0));
}

#[test]
fn the_batch_limit_admits_by_priority() {
    let mut bench = Bench::new(Policy { max_num_seqs: 1, ..CHUNKED }, Reserve::None);
    bench.add_as(request(10, 1), Role::Colocated, 1);
    let urgent = bench.add(request(10, 1));
    assert_eq!(bench.schedule(100).blocked, Blocked::BatchLimit);
    assert_eq!(bench.prefilled(), [urgent]);
}

#[test]
fn a_static_batch_admits_nobody_once_it_has_started() {
    let mut bench = Bench::new(Policy { batching: Batching::Static, ..CHUNKED }, Reserve::Full);
    bench.add(request(10, 1));
    bench.add(request(10, 1));
    bench.schedule(100);
    bench.add(request(10, 1));
    assert_eq!((bench.schedule(100).blocked, bench.scheduler.num_running()), (Blocked::BatchLimit, 2));
}

#[test]
fn a_prompt_skips_the_prefix_that_an_earlier_one_of_its_step_computes() {
    let mut bench = Bench::new(CHUNKED, Reserve::None);
    // Two such prompts take 120 blocks apart, and 70 together.
    bench.add(request_with_prefix(1, 50 * 16, 60 * 16));
    bench.add(request_with_prefix(1, 50 * 16, 60 * 16));
    assert_eq!(bench.schedule(10_000).shape.prefill, 70 * 16);
    assert_eq!([bench.stats.input_tokens, bench.stats.cached_tokens], [120 * 16, 50 * 16]);
}

#[test]
fn a_full_reserve_admits_only_what_can_finish() {
    let mut bench = Bench::new(CHUNKED, Reserve::Full);
    // Each ends with 40 blocks.
    for _ in 0..3 {
        bench.add(request(16, 39 * 16 + 1));
    }
    assert_eq!((bench.schedule(100).blocked, bench.scheduler.num_running()), (Blocked::KvRoom, 2));
}

#[test]
fn a_decaying_reserve_wakes_the_scheduler_before_it_has_room() {
    let mut bench = Bench::new(CHUNKED, Reserve::Decaying);
    bench.add(request(16, 80 * 16 + 1));
    bench.add(request(16, 58 * 16 + 1));
    // 1 + 80 * ratio + 59 blocks fit from a ratio of 0.5, which is (0.7 - 0.5) / (0.602 / 600) = 199.3 steps away.
    assert_eq!(bench.schedule(100).max_steps, 198);
    for (step, num_running) in [(199, 1), (200, 2)] {
        bench.step = step;
        bench.schedule(100);
        assert_eq!(bench.scheduler.num_running(), num_running);
    }
}

#[test]
fn a_decode_worker_takes_memory_but_no_tokens() {
    let mut bench = Bench::new(CHUNKED, Reserve::None);
    let id = bench.add_as(request(160, 10), Role::Decode, 0).id;
    assert_eq!(bench.schedule(0).shape.prefill, 0);
    assert_eq!((bench.sequences[id].status, bench.kv_cache.used(0)), (Status::WaitingForRemoteKv, layout(10).capacity));
    assert!(matches!(bench.outputs.events[..], [(_, EngineEvent::Admitted { cached: 0 })]));
}

#[test]
fn a_request_that_outgrew_the_pool_is_dropped_and_blocks_nobody() {
    let mut bench = Bench::new(CHUNKED, Reserve::None);
    let outgrown = bench.add(request(1600, 10));
    bench.sequences[outgrown].num_output_tokens = 1;
    bench.add(request(10, 1));
    assert_eq!(bench.schedule(100).shape.prefill, 10);
    assert!(matches!(bench.outputs.events[..], [(_, EngineEvent::Dropped(Refusal::OutgrewPool))]));
}

#[test]
fn preemption_takes_the_lowest_priority_and_then_the_newest() {
    let mut bench = Bench::new(CHUNKED, Reserve::None);
    let mut decoding =
        |priority| bench.sequences.insert(attempt(), request(1, 9), Role::Colocated, priority, Time::ZERO);
    let (background, old) = (decoding(1), decoding(0));
    let prefilling = bench.add(request(500, 1));
    bench.schedule(100);
    assert_eq!(bench.scheduler.preemption_victim(&[background, old]), background.id);
    assert_eq!(bench.scheduler.preemption_victim(&[old]), prefilling);
}
