//! Disaggregation, speculation, prefix caching, the network, and machines that are not GPUs.

use tokencast::Summary;
use tokencast::metrics::Phase;
use tokencast::study::{Study, capacity};

use crate::common::{Desk, SMALL, assert_exact, assert_near, logged, metronome, run, source, timed};

/// Prefill takes 100 ms and a decode step 10. A token's KV is 1,000 bytes, so 1,000 tokens cross the link in 20 ms.
fn split(engine: &str, workload: &str, overrides: &[&str]) -> (Summary, Vec<tokencast::metrics::Outcome>) {
    let pool = metronome(engine, 100.0, 10.0);
    let yaml = format!(
        "pools: {{prefill: {pool}, decode: {pool}}}\nkv_transfer: {{bandwidth: 50 MB/s, latency: 0}}\nworkload: {workload}"
    );
    logged(&yaml, &[&["pools.prefill.role=prefill", "pools.decode.role=decode"], overrides].concat())
}

#[test]
fn disaggregated_ttft_holds_the_transfer_and_the_decode_queue() {
    let alone = "{concurrency: 1, requests: 1, input_tokens: 1000, output_tokens: 5}";
    assert_exact(split("vllm", alone, &[]).0.overall.ttft_ms.unwrap().mean, 100.0 + 20.0 + 10.0);
    assert_exact(split("sglang", alone, &[]).0.overall.ttft_ms.unwrap().mean, 100.0 + 20.0);
    // The first request keeps the one decode slot for 50 ms after the second asks for it.
    for (engine, second, expected) in [("vllm", 0.17, 180.0), ("sglang", 0.26, 170.0)] {
        let desk = Desk::new();
        let trace =
            desk.write("trace.csv", format!("arrival_s,input_tokens,output_tokens\n0,1000,20\n{second},1000,2"));
        let (_, outcomes) = split(engine, &format!("{{trace: '{trace}'}}"), &["pools.decode.engine.max_batch_size=1"]);
        assert_exact(outcomes[1].ttft().ms(), expected);
    }
}

#[test]
fn transfers_share_a_link_and_short_prompts_skip_it() {
    let four = "{concurrency: 4, requests: 4, input_tokens: 1000, output_tokens: 5}";
    assert_exact(split("sglang", four, &[]).0.breakdown_ms[Phase::Transfer], 80.0);
    let (summary, _) = split("sglang", four, &["kv_transfer.min_input_tokens=1001"]);
    assert_eq!((summary.breakdown_ms[Phase::Transfer], summary.pools["prefill"].busy), (0.0, 0.0));
}

#[test]
fn a_full_decode_pool_backs_up_into_prefill() {
    let workload = "{concurrency: 12, requests: 200, input_tokens: 1000, output_tokens: 100}";
    let limits = ["pools.decode.engine.kv_tokens=2400", "pools.prefill.engine.kv_tokens=3100"];
    let (pulled, pushed) = (split("vllm", workload, &limits).0, split("sglang", workload, &limits).0);
    // vLLM's finished prompts pin the prefill worker's memory; SGLang's prefill worker sits idle.
    assert!(pulled.pools["prefill"].kv_use > 0.9 && pushed.pools["prefill"].kv_use < 0.2);
    assert!([pulled, pushed].iter().all(|summary| summary.kv_transfer.as_ref().unwrap().bottleneck == "decode"));
}

const SPLIT_70B: &str = "model: llama-3.3-70b
pools:
  prefill: {role: prefill, hardware: h100-sxm, parallel: {tp: 4}, engine: {overheads: {handoff: 0}}}
  decode: {role: decode, hardware: h100-sxm, parallel: {tp: 4}, engine: {overheads: {handoff: 0}}}
kv_transfer: {bandwidth: 400 Gb/s}
workload: {concurrency: 1, requests: 3, input_tokens: 8192, output_tokens: 8}";

#[test]
fn layer_wise_transfer_hides_most_of_the_wire_time() {
    // 8,192 tokens of 327,680 bytes take 53.7 ms at 50 GB/s.
    assert_near(run(SPLIT_70B, &[]).breakdown_ms[Phase::Transfer], 53.7, 0.001);
    assert!(run(SPLIT_70B, &["kv_transfer.layerwise=true"]).breakdown_ms[Phase::Transfer] < 5.0);
}

#[test]
fn disaggregation_wins_under_tight_limits_unless_its_link_is_slow() {
    let most = |overrides: &[&str]| {
        let load = [
            "workload={rate: 1/s, input_tokens: 4000, output_tokens: 200}",
            "slo={ttft: 3 s, tpot: 22 ms, percentile: 90}",
        ];
        capacity(&source(SPLIT_70B, &[&load, overrides].concat()), Study::default()).unwrap().most()
    };
    let colocated = most(&[
        "kv_transfer=null",
        "pools={main: {hardware: h100-sxm, replicas: 2, parallel: {tp: 4}, engine: {chunked_prefill: false}}}",
    ]);
    assert!(most(&[]) > 1.5 * colocated);
    assert!(most(&["kv_transfer.bandwidth=5 Gb/s"]) < 0.5 * colocated);
}

#[test]
fn speculated_tokens_arrive_in_bursts() {
    let drafted = |outputs: u32| {
        let workload = format!("{{concurrency: 1, requests: 1, input_tokens: 8, output_tokens: {outputs}}}");
        run(&timed("vllm", 10.0, 10.0, &workload), &["pools.main.speculation={method: ngram, acceptance: [1, 1, 0]}"])
    };
    // Bursts of 1, 3 and 3 tokens.
    let summary = drafted(7);
    assert_exact(summary.overall.tpot_ms.unwrap().mean, 10.0 / 3.0);
    assert_exact(summary.itl_ms.unwrap().mean, 10.0);
    assert_eq!(summary.pools["main"].accepted_length, Some(3.0));
    assert_exact(drafted(1).overall.e2e_ms.unwrap().mean, 10.0);
}

#[test]
fn accepted_length_is_a_geometric_sum() {
    for (given, length) in [("acceptance: 0.8", (1.0 - 0.8_f64.powi(5)) / 0.2), ("accepted_length: 2.5", 2.5)] {
        let speculation = format!("pools.main.speculation={{method: ngram, draft_tokens: 4, {given}}}");
        let summary =
            run(&timed("vllm", 10.0, 10.0, "{concurrency: 2, input_tokens: 8, output_tokens: 2000}"), &[&speculation]);
        assert_near(summary.overall.tpot_ms.unwrap().mean, 10.0 / length, 0.005);
    }
}

#[test]
fn eagles_gain_fades_with_the_batch_and_can_be_switched_off() {
    let gain = |clients: u32, limit: &str| {
        let workload =
            format!("workload={{concurrency: {clients}, input_tokens: 100, output_tokens: {{uniform: [200, 400]}}}}");
        let speed = |speculation: &str| run(SMALL, &[&workload, speculation]).overall.throughput.output_tokens_per_s;
        speed(&format!("pools.main.speculation={{method: eagle{limit}}}")) / speed("pools.main.speculation=null")
    };
    // EAGLE-3's authors measured 1.81 at batch 2 and 1.38 at batch 64, in SGLang on an H100 (arXiv 2503.01840).
    let [low, high, highest] = [2, 64, 768].map(|clients| gain(clients, ""));
    assert_near(low, 1.81, 0.25);
    assert!(low > high && high > 1.0 && highest < 1.0, "{low} {high} {highest}");
    assert_near(gain(768, ", max_batch_size: 64"), 1.0, 0.05);
}

#[test]
fn a_draft_model_takes_memory_and_time() {
    let result = |speculation: &str| run(SMALL, &[speculation]);
    let (plain, useless) = (
        result("seed=1"),
        result("pools.main.speculation={method: draft, draft_model: llama-3.2-1b, draft_tokens: 4, acceptance: 0}"),
    );
    // Its KV is a quarter of the target's, and each of its four passes reads 2.47 GB.
    assert!((useless.pools["main"].kv_tokens as f64) < plain.pools["main"].kv_tokens as f64 / 1.25);
    assert!(useless.overall.tpot_ms.unwrap().mean - plain.overall.tpot_ms.unwrap().mean > 4.0 * 2.47 / 3.35);
}

#[test]
fn the_least_recently_used_prefix_is_evicted_tail_first() {
    let desk = Desk::new();
    let row = |(second, id): (u32, u32)| {
        format!(
            r#"{{"timestamp": {second}000, "input_length": 1025, "output_length": 1, "hash_ids": [{id}1, {id}2, {id}3]}}"#
        )
    };
    let trace = desk.write("trace.jsonl", (1..).zip([1, 2, 1, 3, 1, 2]).map(row).collect::<Vec<_>>().join("\n"));
    let result =
        |overrides: &[&str]| logged(&timed("vllm", 100.0, 10.0, &format!("{{trace: '{trace}'}}")), overrides).0;
    let hits = |summary: &Summary| (summary.pools["main"].prefix_hit_rate * 6150.0).round();
    assert_eq!(hits(&result(&[])), 3.0 * 1024.0);
    // In 161 blocks, the third prompt's 65 leave the second only its first 32.
    assert_eq!(hits(&result(&["pools.main.engine.kv_tokens=2576"])), 2.0 * 1024.0 + 512.0);
    // The other 512 tokens come back from the host: 512,000 bytes at 10 MB/s.
    let tiered = result(&[
        "pools.main.engine.kv_tokens=2576",
        "pools.main.engine.host_cache=1 GB",
        "pools.main.hardware.host.bandwidth=10 MB/s",
    ]);
    assert_eq!(hits(&tiered), 3.0 * 1024.0);
    assert_exact(tiered.overall.ttft_ms.unwrap().max, 151.2);
}

#[test]
fn prefix_aware_routing_beats_round_robin_when_memory_is_short() {
    let hit_rate = |router: &str| {
        let workload =
            "workload={rate: 10/s, input_tokens: 4100, output_tokens: 20, shared_prefix: {tokens: 4000, groups: 16}}";
        run(SMALL, &[workload, "pools.main.replicas=4", "pools.main.engine.kv_tokens=24000", router]).pools["main"]
            .prefix_hit_rate
    };
    // A replica has room for fewer than 6 of the 16 prefixes.
    assert!(hit_rate("pools.main.router=round-robin") < 6.0 / 16.0);
    assert!(hit_rate("pools.main.router=prefix-aware") > 0.6);
}

#[test]
fn the_path_to_the_user_adds_round_trips() {
    let result = |client: &str| {
        run(
            &timed("vllm", 100.0, 10.0, "{concurrency: 1, requests: 4000, input_tokens: 8, output_tokens: 11}"),
            &[client, "gateway.overhead=20 ms"],
        )
    };
    let summary = result("client={rtt: 50 ms, new_connections: 1}");
    assert_exact(summary.overall.ttft_ms.unwrap().mean, 3.0 * 50.0 + 20.0 + 100.0);
    assert_eq!(
        [summary.breakdown_ms[Phase::Network], summary.breakdown_ms[Phase::Gateway]].map(f64::round),
        [150.0, 20.0]
    );
    assert_exact(result("client={rtt: 50 ms, streaming: false}").overall.ttft_ms.unwrap().mean, 270.0);
    let jittery = result("client={rtt: 50 ms, jitter: 20 ms}").overall.ttft_ms.unwrap();
    assert_near(jittery.mean, 170.0, 0.01);
    assert!(jittery.p99 > 210.0);
}

fn speed(hardware: &str, model: &str, clients: u32) -> f64 {
    let workload = format!(
        "workload={{concurrency: {clients}, requests: {}, input_tokens: 100, output_tokens: {{uniform: [400, 600]}}}}",
        10 * clients
    );
    run(SMALL, &[&format!("model={model}"), &format!("pools.main.hardware={hardware}"), &workload])
        .overall
        .tokens_per_s_per_user
        .unwrap()
        .mean
}

#[test]
fn accelerators_reach_their_published_speeds() {
    for (hardware, model, published) in [
        ("cerebras-wse3", "llama-3.1-8b", 1837.0),
        ("cerebras-wse3", "llama-3.3-70b", 445.0),
        ("sn40l", "llama-3.1-8b", 1042.0),
        ("sn40l", "deepseek-r1", 198.0),
        ("groq-lpu", "llama-3.3-70b", 275.0),
    ] {
        assert_near(speed(hardware, model, 1), published, 0.25);
    }
}

#[test]
fn a_wafers_speed_is_flat_until_users_outnumber_its_stages() {
    let [one, some, many] = [1, 20, 200].map(|clients| speed("cerebras-wse3", "llama-3.1-8b", clients));
    assert!(some > 0.9 * one && many < 0.6 * one, "{one} {some} {many}");
    // 141 GB of weights need four wafers of 44 GB, and the output says what is an estimate.
    let summary = run(SMALL, &["model=llama-3.3-70b", "pools.main.hardware=cerebras-wse3"]);
    assert_eq!((summary.devices, summary.cost.price_is_estimate, summary.trust.points), (4, true, 0));
}

#[test]
fn a_host_cache_must_fit_in_the_hosts_memory() {
    let scenario = "model: llama-3.1-8b\npools: {main: {hardware: h100-sxm, parallel: {tp: 2}, engine: {host_cache: 600 GB}}}\n\
        workload: {concurrency: 1, input_tokens: 8, output_tokens: 8}";
    // Two devices of 250 GB each.
    assert!(crate::common::refusal(scenario, &[]).contains("has 500 GB of host memory"));
}
