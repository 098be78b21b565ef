//! Hosted APIs, sessions, caches, routes, tenants, changing load and faults.

use tokencast::Summary;
use tokencast::metrics::{Phase, Refusal, Stability};

use crate::common::{assert_exact, assert_near, logged, run, timed};

const API: &str = "pools: {api: {hosted: {ttft: 1.4 s, tokens_per_s: 45, usd_per_million_input_tokens: 1, usd_per_million_output_tokens: 4}}}
workload: {concurrency: 1, input_tokens: 1000, output_tokens: 300}";

fn seconds(distribution: Option<tokencast::metrics::Distribution>) -> f64 {
    distribution.unwrap().mean / 1e3
}

#[test]
fn a_hosted_request_takes_its_ttft_and_its_gaps() {
    assert_exact(seconds(run(API, &[]).overall.e2e_ms), 1.4 + 299.0 / 45.0);
    for (hosted, expected) in
        [("{ttft: 500 ms, tokens_per_s: 100}", 10.49), ("{ttft: 600 ms, tokens_per_s: 400}", 3.0975)]
    {
        assert_exact(
            seconds(run(API, &[&format!("pools.api.hosted={hosted}"), "workload.output_tokens=1000"]).overall.e2e_ms),
            expected,
        );
    }
    let open = ["workload.concurrency=null", "workload.rate=4/s", "workload.requests=200"];
    assert_exact(run(API, &open).cost.usd_per_million_output_tokens.unwrap(), 4.0 + 1000.0 / 300.0);
    let summary = run(API, &["pools.api.hosted.ttft_per_1k_tokens=100 ms", "workload.measure=all"]);
    assert_exact(seconds(summary.overall.ttft_ms), 1.5);
    assert_exact(summary.cost.usd_per_million_output_tokens.unwrap(), 4.0 + 1000.0 / 300.0);
}

#[test]
fn a_task_takes_the_sum_of_its_steps() {
    let task = |hosted: &str, outputs: u32, session: &str| {
        run(
            API,
            &[
                &format!("pools.api.hosted={hosted}"),
                &format!("workload.output_tokens={outputs}"),
                &format!("workload.session={session}"),
            ],
        )
    };
    let step = "{ttft: 800 ms, tokens_per_s: 1}";
    assert_exact(seconds(task(step, 1, "{turns: 10}").overall.session_ms), 8.0);
    assert_exact(
        seconds(task(step, 1, "{turns: 10, parallel_calls: 3, tool_time: 1 s, think_time: 1 min}").overall.session_ms),
        8.0 + 9.0 * 61.0,
    );
    for (speed, minutes) in [(100, 50.0), (400, 12.5)] {
        let summary = task(&format!("{{ttft: 0, tokens_per_s: {speed}}}"), 3000, "{turns: 100}");
        assert_near(summary.breakdown_ms[Phase::Decode] * 100.0 / 60e3, minutes, 0.001);
    }
    let met = |limit: &str| run(API, &["workload.session={turns: 3}", limit]).overall.slo.unwrap().met;
    assert_eq!(["slo.session=25 s", "slo.session=24 s"].map(met), [true, false]);
}

#[test]
fn a_sessions_context_grows_and_hits_the_cache_where_it_was_served() {
    let scenario = timed(
        "sglang",
        100.0,
        10.0,
        "{rate: 1 sessions/s, sessions: 50, session: {turns: 3, think_time: 5 s, affinity: true}, input_tokens: 100, output_tokens: 50}",
    );
    let (summary, _) = logged(&scenario, &["pools.main.replicas=4", "pools.main.router=random"]);
    assert_eq!(summary.overall.tokens.input, 50 * (100 + 250 + 400));
    // All of the earlier text has KV but its last token.
    assert_exact(summary.pools["main"].prefix_hit_rate, (149.0 + 299.0) / 750.0);
    assert!(
        run(&scenario, &["pools.main.replicas=4", "pools.main.router=random", "workload.session.affinity=false"]).pools
            ["main"]
            .prefix_hit_rate
            < 0.3
    );
}

#[test]
fn reasoning_comes_before_the_first_answer_token() {
    let summary = run(
        &timed(
            "vllm",
            100.0,
            10.0,
            "{concurrency: 1, requests: 1, input_tokens: 8, output_tokens: 10, reasoning_tokens: 50}",
        ),
        &["slo=chat"],
    )
    .overall;
    assert_eq!(
        [summary.ttft_ms, summary.ttfat_ms, summary.e2e_ms].map(|latency| latency.unwrap().mean.round()),
        [100.0, 600.0, 690.0]
    );
    assert!(!summary.slo.unwrap().met);
    let unanswered =
        run(API, &["workload.reasoning_tokens=500", "workload.max_output_tokens=300", "slo.ttfat=1 h"]).overall;
    assert_eq!((unanswered.ttfat_ms, unanswered.slo.unwrap().attainment), (None, 0.0));
}

#[test]
fn a_cache_hit_skips_inference_and_everyone_pays_the_look_up() {
    let summary = run(
        API,
        &["workload.requests=20000", "gateway.semantic_cache={hit_rate: 0.33, wrong_hit_rate: 0.1, lookup: 15 ms}"],
    );
    let cache = summary.semantic_cache.unwrap();
    assert_near(cache.hits as f64, 6600.0, 0.03);
    assert_near(cache.wrong_hits as f64, 660.0, 0.12);
    assert_exact(seconds(cache.hit.e2e_ms), 0.015);
    assert_exact(seconds(cache.miss.ttft_ms), 1.415);
    assert_near(cache.usd_saved_per_hour.unwrap(), summary.cost.usd_per_hour.unwrap() * 33.0 / 67.0, 0.04);
}

#[test]
fn routes_split_by_share_or_length_and_can_escalate() {
    let routed = |routes: &str| {
        run(
            API,
            &[
                "pools.small.hosted={ttft: 100 ms, tokens_per_s: 299}",
                "workload.input_tokens={uniform: [1, 1000]}",
                "workload.requests=10000",
                &format!("gateway.routes={routes}"),
            ],
        )
    };
    let small = |summary: &Summary| {
        summary.pools["small"].served.as_ref().map_or(0.0, |served| served.requests.completed as f64 / 1e4)
    };
    assert_near(small(&routed("[{pool: small, share: 70%}, {pool: api, share: 30%}]")), 0.7, 0.03);
    assert_near(small(&routed("[{pool: small, max_input_tokens: 250}, {pool: api}]")), 0.25, 0.06);
    let escalated = routed("[{pool: small, escalate: {to: api, share: 20%}}]");
    assert_near(small(&escalated), 0.8, 0.02);
    assert_exact(seconds(escalated.pools["api"].served.as_ref().unwrap().ttft_ms), 1.1 + 1.4);
}

/// One request at a time, each for 100 ms.
fn single_server(workload: &str, overrides: &[&str]) -> (Summary, Vec<tokencast::metrics::Outcome>) {
    let workload = format!("{{{workload}, input_tokens: 8, output_tokens: 10}}");
    logged(&timed("vllm", 10.0, 10.0, &workload), &[&["pools.main.engine.max_batch_size=1"], overrides].concat())
}

#[test]
fn overflow_and_shedding_follow_erlangs_loss_formula() {
    // One server at an offered load of 1 turns half of the requests away.
    let (shed, _) = single_server("rate: 10/s, requests: 20000", &["gateway.max_in_flight=1", "slo.e2e=1 s"]);
    assert_near(shed.overall.requests.rejected as f64, 10_000.0, 0.03);
    assert_near(shed.overall.slo.unwrap().attainment, 0.5, 0.03);
    assert_eq!(shed.load, Stability::Overloaded);
    let (spilled, _) = single_server(
        "rate: 10/s, requests: 20000",
        &["pools.api.hosted={ttft: 1 s, tokens_per_s: 9}", "gateway.overflow={to: api, above_in_flight: 1}"],
    );
    assert_near(spilled.pools["api"].served.as_ref().unwrap().requests.completed as f64, 10_000.0, 0.03);
}

#[test]
fn priority_follows_cobhams_formula() {
    // The residual work is 40 ms. The first class waits 40 / 0.6, and the second 40 / (0.6 x 0.2).
    let (summary, _) = single_server(
        "rate: 8/s, requests: 200000",
        &["tenants={gold: {share: 50%, slo: {ttft: 300 ms}}, bulk: {share: 50%, priority: 1, slo: {ttft: 300 ms}}}"],
    );
    assert_near(summary.tenants["gold"].ttft_ms.unwrap().mean, 10.0 + 40.0 / 0.6, 0.03);
    assert_near(summary.tenants["bulk"].ttft_ms.unwrap().mean, 10.0 + 40.0 / 0.12, 0.07);
    assert_eq!(
        [&summary.tenants["gold"], &summary.tenants["bulk"], &summary.overall].map(|group| group
            .slo
            .as_ref()
            .unwrap()
            .met),
        [true, false, false]
    );
}

#[test]
fn rate_limits_and_api_errors_are_counted_apart() {
    let load = ["workload.concurrency=null", "workload.rate=20/s", "workload.arrivals=even", "workload.requests=10000"];
    let requests =
        run(API, &[&load[..], &["pools.api.hosted.rate_limit=5/s", "pools.api.hosted.error_rate=20%"]].concat())
            .overall
            .requests;
    assert_near(requests.rejected as f64, 7500.0, 0.002);
    assert_near(requests.failed as f64, 500.0, 0.12);
    let retried = run(API, &[&load[..], &["pools.api.hosted.error_rate=20%", "client.retries.max=1"]].concat()).overall;
    assert_near(retried.requests.failed as f64, 400.0, 0.15);
    // Latency counts from the first attempt.
    assert_exact(retried.ttft_ms.unwrap().max, 2800.0);
}

#[test]
fn a_time_out_cancels_the_work() {
    // Each needs 100 ms and is given 55, so none ends; had the work gone on, the server would always be busy.
    let (summary, outcomes) =
        single_server("rate: 10/s, arrivals: even, requests: 100, measure: all", &["client.timeout=55 ms"]);
    assert!(outcomes.iter().all(|outcome| outcome.refusal() == Some(Refusal::TimedOut) && outcome.e2e().ms() == 55.0));
    assert_near(summary.pools["main"].busy, 0.6, 0.01);
}

#[test]
fn a_failed_replica_loses_its_requests_and_returns() {
    let outage = "pools.main.failures=[{at: 10.05 s, duration: 5 s}]";
    let requests = single_server("rate: 2/s, arrivals: even, duration: 30 s", &[outage]).0.overall.requests;
    assert_eq!((requests.completed, requests.failed, requests.rejected), (49, 1, 10));
    // The breaker opens at the second failure, at 10.5 s, and stays open until 20.25 s.
    let breaker = "gateway.circuit_breaker={attempts: 4, failure_rate: 50%, cooldown: 9.75 s}";
    assert_eq!(
        single_server("rate: 2/s, arrivals: even, duration: 30 s", &[outage, breaker]).0.overall.requests.reasons
            [&Refusal::BreakerOpen],
        19
    );
    let requests = single_server(
        "rate: 2/s, arrivals: even, duration: 30 s",
        &[outage, "pools.main.replicas=2", "client.retries.max=1"],
    )
    .0
    .overall
    .requests;
    assert_eq!((requests.completed, requests.retries), (60, 1));
}

#[test]
fn load_and_api_speed_follow_the_day() {
    let daily = [
        "workload.concurrency=null",
        "workload.rate=1/s",
        "workload.daily={peak_hour: 15.5, trough: 20%}",
        "pools.api.hosted.daily={peak_hour: 3.5, trough: 50%}",
    ];
    let summary = run(API, &daily);
    assert_near(summary.overall.requests.offered as f64, 0.6 * 86_400.0, 0.015);
    let [night, afternoon] = [3, 15].map(|hour| &summary.windows[hour].results);
    assert_near(night.throughput.requests_per_s, 0.2, 0.12);
    assert_near(afternoon.throughput.requests_per_s, 1.0, 0.05);
    assert_near(seconds(afternoon.e2e_ms) / seconds(night.e2e_ms), 2.0, 0.01);
}

#[test]
fn autoscaling_is_billed_from_the_decision_and_serves_after_start_up() {
    // Each request takes 1 s, so 10 or 40 are in flight: one replica's target, then four's, then one's.
    let workload = "{rate: 10/s, arrivals: even, duration: 3 h, schedule: [{at: 1 h, load: 4}, {at: 2 h, load: 1}], input_tokens: 8, output_tokens: 100}";
    let policy = "pools.main.autoscale={target_in_flight: 11, max_replicas: 8, startup: 30 min, interval: 10 s, scale_down_delay: 20 min}";
    let summary = run(&timed("vllm", 10.0, 10.0, workload), &[policy, "window=30 min"]);
    assert_near(summary.cost.device_hours, 3.0 + 3.0 * (1.0 + 1.0 / 3.0), 0.005);
    assert_eq!([2, 3].map(|window| summary.windows[window].replicas.unwrap().round()), [1.0, 4.0]);
}
