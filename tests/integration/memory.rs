//! What fits, and what a step reads.

use crate::common::{SMALL, assert_near, refusal, run};

#[test]
fn windowed_layers_hold_only_their_window() {
    // Half of the layers have a window, so a request of 32,768 tokens runs in a pool of 17,000, and one of 35,000 does not.
    let completed = |input: &str| {
        run(SMALL, &["model=gpt-oss-120b", "pools.main.engine.kv_tokens=17000", "workload.requests=1", input])
            .overall
            .requests
            .completed
    };
    assert_eq!(["workload.input_tokens=32768", "workload.input_tokens=35000"].map(completed), [1, 0]);
}

#[test]
fn what_would_not_start_is_refused_with_numbers_and_a_way_out() {
    let message = refusal(
        SMALL,
        &[
            "model=llama-3.3-70b",
            "quantization.weights=fp8",
            "pools.main.parallel.tp=1",
            "pools.main.engine.max_context=131072",
        ],
    );
    assert!(message.contains("42.9 GB") && message.contains("is left") && message.contains("{tp: 2}"), "{message}");
    let message = refusal(SMALL, &["model=llama-3.3-70b", "pools.main.parallel.tp=1"]);
    assert!(message.contains("141 GB for weights") && message.contains("85.5 GB"), "{message}");
    let message = refusal(SMALL, &["model=llama-3.3-70b", "pools.main.parallel.tp=3"]);
    assert!(
        message.contains("tp 3 does not divide the 64 attention heads") && message.contains("This would work"),
        "{message}"
    );
}

#[test]
fn one_user_never_sees_the_datasheet_speed() {
    assert!(run(SMALL, &["workload.concurrency=1"]).overall.tpot_ms.unwrap().mean > 4.48);
}

#[test]
fn prefill_attention_is_quadratic() {
    // From 32K to 128K tokens, linear work grows 4 times and attention 16 times. At 32K attention is 38% of the FLOPs.
    let ttft = |tokens: u32| {
        run(SMALL, &["workload.concurrency=1", "workload.requests=1", &format!("workload.input_tokens={tokens}")])
            .overall
            .ttft_ms
            .unwrap()
            .mean
    };
    assert!((7.0..12.0).contains(&(ttft(128_000) / ttft(32_000))));
}

#[test]
fn collectives_between_nodes_cost_more_than_inside_one() {
    let tpot = |domain: &str| {
        run(SMALL, &["model=llama-3.3-70b", "pools.main.parallel.tp=16", domain]).overall.tpot_ms.unwrap().mean
    };
    // 160 all-reduces, each with at least two crossings of 7 us.
    assert!(
        tpot("pools.main.hardware.scale_up.devices=8") - tpot("pools.main.hardware.scale_up.devices=16")
            > 160.0 * 0.014
    );
}

#[test]
fn a_pipeline_adds_throughput_and_no_speed() {
    let result = |pp: u32, clients: u32| {
        run(
            SMALL,
            &[
                &format!("pools.main.parallel.pp={pp}"),
                &format!("workload={{concurrency: {clients}, input_tokens: 4000, output_tokens: 100}}"),
            ],
        )
        .overall
    };
    assert_near(result(4, 1).tpot_ms.unwrap().mean, result(1, 1).tpot_ms.unwrap().mean, 0.03);
    assert!((2.5..4.1).contains(&(result(4, 256).throughput.requests_per_s / result(1, 64).throughput.requests_per_s)));
}
