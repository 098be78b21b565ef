//! Results of queueing theory, and what a run says of its own load.

use tokencast::metrics::{Phase, Stability};

use crate::common::{SMALL, assert_exact, assert_near, logged, run, timed};

#[test]
fn a_batch_of_one_waits_as_an_m_d_1_queue() {
    // Service takes 10 steps of 10 ms. At utilisation u the mean wait is u / (2 (1 - u)) service times.
    for (rate, wait) in [(5, 50.0), (8, 200.0)] {
        let workload = format!("{{rate: {rate}/s, requests: 400000, input_tokens: 8, output_tokens: 10}}");
        let summary = run(&timed("vllm", 10.0, 10.0, &workload), &["pools.main.engine.max_batch_size=1"]);
        assert_near(summary.breakdown_ms[Phase::Queue], wait, 0.03);
        assert_eq!(summary.load, Stability::Stable);
    }
}

#[test]
fn closed_loops_obey_littles_law() {
    for (clients, lengths) in
        [(1, "64"), (24, "64"), (24, "{lognormal: {mean: 100, cv: 1}}"), (300, "{uniform: [10, 200]}")]
    {
        let summary =
            run(SMALL, &[&format!("workload={{concurrency: {clients}, input_tokens: 512, output_tokens: {lengths}}}")])
                .overall;
        assert_near(summary.throughput.requests_per_s * summary.e2e_ms.unwrap().mean / 1e3, clients.into(), 0.02);
    }
}

#[test]
fn a_rate_just_above_capacity_is_called_overloaded() {
    let load = |rate: &str| {
        let workload = format!("{{rate: {rate}, input_tokens: 8, output_tokens: 10}}");
        run(&timed("vllm", 10.0, 10.0, &workload), &["pools.main.engine.max_batch_size=1"]).load
    };
    assert_eq!(
        ["8.5/s", "11/s", "10000/s"].map(load),
        [Stability::Stable, Stability::Overloaded, Stability::Overloaded]
    );
}

#[test]
fn a_short_run_does_not_hide_an_overload() {
    // 100 places that are each held for 5 s serve 20 requests a second, though 90 requests never fill them.
    let load = |rate: u32| {
        let workload = format!("{{rate: {rate}/s, requests: 90, input_tokens: 8, output_tokens: 500}}");
        run(&timed("vllm", 10.0, 10.0, &workload), &["pools.main.engine.max_batch_size=100"]).load
    };
    assert_eq!([15, 30].map(load), [Stability::Stable, Stability::Overloaded]);
}

#[test]
fn throughput_levels_off_past_saturation() {
    // A batch of 100 at 10 ms a step cannot make more than 10,000 tokens a second.
    for clients in [256, 512, 1024] {
        let workload = format!("{{concurrency: {clients}, input_tokens: 8, output_tokens: {{uniform: [50, 150]}}}}");
        let summary = run(&timed("vllm", 10.0, 10.0, &workload), &["pools.main.engine.max_batch_size=100"]).overall;
        assert_near(summary.throughput.output_tokens_per_s, 10_000.0, 0.01);
        assert_eq!(summary.requests.completed, summary.requests.offered);
    }
}

#[test]
fn arrivals_and_lengths_have_their_stated_moments() {
    for (arrivals, cv) in [("poisson", 1.0), ("{gamma: {burstiness: 0.25}}", 2.0), ("even", 0.0)] {
        let workload = format!(
            "{{rate: 50/s, arrivals: {arrivals}, requests: 60000, input_tokens: {{lognormal: {{mean: 900, cv: 0.8}}}}, output_tokens: {{empirical: [[1, 3], [5, 1]]}}}}"
        );
        let (summary, mut outcomes) = logged(&timed("vllm", 1.0, 1.0, &workload), &[]);
        outcomes.sort_by_key(|outcome| outcome.sent);
        let gaps: Vec<f64> = outcomes.windows(2).map(|pair| (pair[1].sent - pair[0].sent).ms()).collect();
        let deviation = (gaps.iter().map(|gap| (gap - 20.0).powi(2)).sum::<f64>() / gaps.len() as f64).sqrt();
        assert!((deviation / 20.0 - cv).abs() < 0.06, "{arrivals}: {deviation}");
        assert_near(summary.overall.throughput.requests_per_s, 50.0, 0.03);
        assert_near(summary.overall.tokens.input as f64 / 60000.0, 900.0, 0.01);
        assert_near(summary.overall.tokens.output as f64 / 60000.0, 2.0, 0.015);
    }
}

#[test]
fn changing_the_cluster_leaves_the_traffic_as_it_was() {
    let traffic = |pool: &str| {
        let workload = "workload={rate: 20/s, requests: 300, input_tokens: {uniform: [1, 900]}, output_tokens: {uniform: [1, 90]}}";
        let mut requests: Vec<_> = logged(SMALL, &[workload, pool])
            .1
            .iter()
            .map(|outcome| (outcome.sent, outcome.input_tokens, outcome.output_tokens))
            .collect();
        requests.sort_unstable();
        requests
    };
    assert_eq!(
        traffic("pools.main.replicas=1"),
        traffic("pools.main={hardware: b200, replicas: 3, router: random, speculation: {method: eagle}}")
    );
}

#[test]
fn cost_and_energy_follow_from_price_power_and_throughput() {
    // One device at $1 an hour and 360 W makes 100 tokens a second, which is 0.36 million an hour.
    let summary = run(
        &timed("vllm", 10.0, 10.0, "{concurrency: 1, input_tokens: 8, output_tokens: 50, measure: all}"),
        &["pools.main.hardware.power=360 W"],
    );
    assert_exact(summary.cost.usd_per_million_output_tokens.unwrap(), 1.0 / 0.36);
    assert_exact(summary.cost.kwh_per_million_output_tokens.unwrap(), 1.0);
}
