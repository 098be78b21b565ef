//! The engines' rules, on steps of known length.

use tokencast::metrics::{Outcome, Phase, Refusal};

use crate::common::{Desk, assert_exact, logged, timed};

/// Replays rows of `arrival_s,input_tokens,output_tokens`, with steps of 10 ms, or 100 ms with prefill.
fn replay(engine: &str, rows: &str, overrides: &[&str]) -> (tokencast::Summary, Vec<Outcome>) {
    let desk = Desk::new();
    let path = desk.write("trace.csv", format!("arrival_s,input_tokens,output_tokens\n{}", rows.replace(' ', "\n")));
    logged(&timed(engine, 100.0, 10.0, &format!("{{trace: '{path}'}}")), overrides)
}

fn milliseconds(outcomes: &[Outcome], of: fn(&Outcome) -> tokencast::units::Time) -> Vec<u32> {
    outcomes.iter().map(|outcome| of(outcome).ms().round() as u32).collect()
}

const TEN_BLOCKS: [&str; 3] =
    ["pools.main.engine.kv_tokens=160", "pools.main.engine.block_size=16", "pools.main.engine.prefix_cache=false"];

#[test]
fn requests_that_can_never_fit_end_with_a_reason() {
    for engine in ["vllm", "sglang", "trtllm"] {
        let (_, outcomes) = replay(engine, "0,200,4 1,16,4 2,100,100", &TEN_BLOCKS);
        let endings: Vec<_> = outcomes.iter().map(Outcome::refusal).collect();
        assert_eq!(endings, [Some(Refusal::TooLongForPool), None, Some(Refusal::OutgrewPool)], "{engine}");
    }
}

#[test]
fn a_preempted_request_keeps_its_tokens_and_its_ttft() {
    let (summary, outcomes) = replay("vllm", "0,64,80 0,64,80", &TEN_BLOCKS);
    let pool = &summary.pools["main"];
    assert_eq!((pool.preemptions, summary.overall.tokens.output), (1, 160));
    // The second is preempted after 17 tokens. When the first has ended it prefills 81 tokens, and decodes 62 more.
    assert_eq!(milliseconds(&outcomes, Outcome::ttft), [100, 100]);
    assert_eq!(milliseconds(&outcomes, Outcome::e2e), [890, 890 + 100 + 620]);
    assert_exact(pool.prefill.as_ref().unwrap().tokens_per_step, f64::midpoint(128.0, 81.0));
    let gaps = summary.itl_ms.unwrap();
    assert_exact(gaps.max, 990.0 - 260.0);
    assert_exact(gaps.mean * 158.0, 790.0 + 1510.0);
}

#[test]
fn reserving_the_output_avoids_preemption() {
    for engine in ["trtllm", "sglang"] {
        let (summary, outcomes) = replay(engine, "0,64,80 0,64,80", &TEN_BLOCKS);
        assert_eq!(
            (summary.pools["main"].preemptions, milliseconds(&outcomes, Outcome::ttft)),
            (0, vec![100, 990]),
            "{engine}"
        );
    }
}

#[test]
fn a_decaying_reserve_admits_when_it_has_fallen_far_enough() {
    // After k steps the first holds 101 + k of 1,099 promised tokens, and the second needs 1,099 of the 1,800.
    let fits = |k: &u32| f64::from(101 + k) + (0.7 - 0.602 * f64::from(*k) / 600.0) * f64::from(998 - k) <= 701.0;
    let steps = (0..600).find(fits).unwrap();
    let (_, outcomes) = replay(
        "sglang",
        "0,100,500 0.05,100,2",
        &["pools.main.engine.kv_tokens=1800", "workload.max_output_tokens=1000"],
    );
    assert_eq!(milliseconds(&outcomes[..1], Outcome::ttft), [50 + 10 * steps + 100]);
}

#[test]
fn the_opening_burst_of_a_closed_loop_queues() {
    let workload = "{concurrency: 8, requests: 16, input_tokens: 2048, output_tokens: 200, measure: all}";
    let (_, outcomes) = logged(&timed("vllm", 100.0, 100.0, workload), &["pools.main.engine.max_batch_tokens=2056"]);
    let ttfts = milliseconds(&outcomes, Outcome::ttft);
    assert_eq!(ttfts[..8], [100, 200, 300, 400, 500, 600, 700, 800]);
    // Later ones miss the step that was planned as their predecessor ended.
    assert_eq!(ttfts[8..], [200; 8]);
}

#[test]
fn with_overlap_an_arrival_waits_one_step_more() {
    let ttft = |overlap: &str| milliseconds(&replay("vllm", "0,8,50 0.205,8,1", &[overlap]).1, Outcome::ttft)[0];
    assert_eq!(["pools.main.engine.overlap=false", "pools.main.engine.overlap=true"].map(ttft), [105, 115]);
}

#[test]
fn prefill_first_stalls_decodes_and_mixed_steps_do_not_stop_them() {
    // A prompt of three chunks arrives while another request decodes.
    let longest = |engine: &str, chunked: &str| {
        let (summary, outcomes) =
            replay(engine, "0,8,50 0.205,290,1", &["pools.main.engine.max_batch_tokens=100", chunked]);
        [summary.itl_ms.unwrap().max.round(), outcomes[1].phases[Phase::Stalls].ms().round()]
    };
    assert_eq!(longest("vllm", "pools.main.engine.chunked_prefill=true"), [100.0, 270.0]);
    assert_eq!(longest("vllm", "pools.main.engine.chunked_prefill=false"), [100.0, 90.0]);
    assert_eq!(longest("sglang", "pools.main.engine.chunked_prefill=true"), [310.0, 300.0]);
}

#[test]
fn a_static_batch_admits_nobody_until_it_has_ended() {
    let (_, outcomes) = replay("trtllm", "0,8,51 0,8,2 0.2,8,1", &["pools.main.engine.batching=static"]);
    assert_eq!(milliseconds(&outcomes, Outcome::ttft), [100, 100, 500]);
}

#[test]
fn a_request_beyond_the_context_limit_is_rejected_and_counted() {
    let (summary, _) = replay("vllm", "0,8000,192 1,8000,193 2,9000,1", &["pools.main.engine.max_context=8192"]);
    assert_eq!((summary.overall.requests.completed, summary.overall.requests.rejected), (1, 2));
    assert!(
        summary
            .warnings
            .iter()
            .map(ToString::to_string)
            .any(|warning| warning.contains("2 of 3 requests were rejected") && warning.contains("8,192"))
    );
    assert_eq!(summary.pools["main"].engine.as_deref(), Some("vllm 0.19"));
}

#[test]
fn an_itl_limit_is_on_each_requests_longest_gap() {
    // Only the first request lives through a prefill step.
    let (summary, _) = replay("vllm", "0,8,30 0.205,8,30 5,8,30", &["slo={itl: 50 ms}"]);
    assert_exact(summary.overall.slo.unwrap().attainment, 2.0 / 3.0);
}

#[test]
fn a_repeated_prompt_is_reused_beyond_one_chunk_but_never_whole() {
    for (engine, reused) in [("sglang", 32_767.0), ("vllm", 32_752.0)] {
        let workload =
            "{concurrency: 1, requests: 2, input_tokens: 32768, output_tokens: 1, shared_prefix: {tokens: 32768}}";
        let (summary, _) = logged(&timed(engine, 100.0, 10.0, workload), &["pools.main.engine.max_batch_tokens=8192"]);
        assert_exact(summary.pools["main"].prefix_hit_rate * 65_536.0, reused);
    }
}
