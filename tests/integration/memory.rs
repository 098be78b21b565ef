//! What fits, and what a step reads.

use tokencast::cost::experts_touched;
use tokencast::deployment::{Deployment, ResolvedScenario};

use crate::common::{SMALL, assert_near, refusal, run, source};

fn deployment(overrides: &[&str]) -> Deployment {
    ResolvedScenario::of(&source(SMALL, overrides).resolve().unwrap()).unwrap().deployments()[0].clone().unwrap()
}

fn kv_per_device(model: &str, tp: u32) -> tokencast::cost::KvBytes {
    deployment(&[&format!("model={model}"), "pools.main.hardware.memory=1 TB", &format!("pools.main.parallel.tp={tp}")])
        .target
        .placement
        .kv_bytes_per_device()
}

#[test]
fn kv_follows_the_stated_head_size_and_is_never_split_below_a_head() {
    assert_eq!(kv_per_device("qwen3-32b", 1).full, 262_144.0);
    assert_eq!(
        [2, 4, 8, 16].map(|tp| kv_per_device("qwen3-235b-a22b", tp).full),
        [96_256.0, 48_128.0, 48_128.0, 48_128.0]
    );
    assert_eq!([1, 8].map(|tp| kv_per_device("deepseek-r1", tp).full), [70_272.0; 2]);
}

#[test]
fn windowed_layers_hold_only_their_window() {
    assert_near(kv_per_device("gpt-oss-120b", 1).of(32_768.0, Some(128)), 1.21e9, 0.005);
    // So a request of 32,768 tokens runs in a pool of 17,000, and one of 35,000 does not.
    let completed = |input: &str| {
        run(SMALL, &["model=gpt-oss-120b", "pools.main.engine.kv_tokens=17000", "workload.requests=1", input])
            .overall
            .requests
            .completed
    };
    assert_eq!(["workload.input_tokens=32768", "workload.input_tokens=35000"].map(completed), [1, 0]);
}

#[test]
fn the_kv_pool_leaves_room_for_the_runtime() {
    // vLLM 0.19 logged 41,408 tokens for this set-up (casys-kaist/LLMServingSim); the naive sum gives 54,400.
    assert_near(deployment(&["pools.main.hardware=rtx-4090"]).kv_tokens() as f64, 41_408.0, 0.03);
    assert_eq!(deployment(&["pools.main.hardware=rtx-4090", "pools.main.engine.kv_tokens=41408"]).kv_tokens(), 41_408);
    let [one, two] = ["pools.main.parallel.tp=1", "pools.main.parallel.tp=2"].map(|tp| deployment(&[tp]).kv_tokens());
    assert!(one < 500_000 && two > 2 * one);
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
fn experts_are_padded_to_divide_evenly() {
    let weights = |ep: u32| {
        deployment(&[
            "model=deepseek-r1",
            "pools.main.hardware=gb200",
            &format!("pools.main.parallel={{tp: {ep}, ep: {ep}, dp_attention: true}}"),
        ])
        .memory
        .weights
        .0
    };
    // 256 experts over 48 devices are 6 each, and over 64 they are 4: two more experts in each of 58 layers.
    assert_near(weights(48) - weights(64), 2.0 * 58.0 * 3.0 * 7168.0 * 2048.0, 1e-9);
}

#[test]
fn a_step_reads_more_experts_as_the_batch_grows() {
    let model = deployment(&["model=qwen3-30b-a3b"]).pool.model;
    assert_near(model.total_params(), 30.5e9, 0.002);
    assert_near(experts_touched(model.experts().unwrap(), 1.0, 0.0), 8.0, 1e-9);
    assert_near(experts_touched(model.experts().unwrap(), 32.0, 0.0), 128.0 * (1.0 - (15.0_f64 / 16.0).powi(32)), 1e-9);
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
