//! Verdicts are about the long run, whatever one short run happens to show.

use tokencast::metrics::Stability;
use tokencast::study::{self, Finding, Study};

use crate::common::{Desk, assert_near, metronome, run, single_server, source, timed};

/// With Poisson arrivals, the share that does not wait is one less the utilisation. So this holds up to 3 a second.
const SEVEN_IN_TEN_DO_NOT_WAIT: &str = "slo={ttft: 10.001 ms, percentile: 70}";

#[test]
fn a_capacity_is_just_below_the_true_one_on_any_seed() {
    for seed in 1..=6 {
        let scenario = single_server("rate: 1/s, requests: 200", &[SEVEN_IN_TEN_DO_NOT_WAIT, &format!("seed={seed}")]);
        let most = study::capacity(&scenario, Study::default()).unwrap().most();
        assert!((2.7..3.0).contains(&most), "seed {seed} gives {most}");
    }
}

#[test]
fn long_runs_overrule_a_short_one_either_way() {
    for (rate, holds) in [(2.7, true), (3.3, false)] {
        let on_seed = |seed: u32| {
            let load = format!("rate: {rate}/s, requests: 100");
            study::run(&single_server(&load, &[SEVEN_IN_TEN_DO_NOT_WAIT, &format!("seed={seed}")])).unwrap()
        };
        let results: Vec<_> = (1..=12).map(on_seed).collect();
        assert!(results.iter().all(|result| result.holds() == holds && result.overall.requests.offered == 100));
        assert!(results.iter().any(|result| result.overall.slo.as_ref().unwrap().met != holds));
    }
}

#[test]
fn a_clear_verdict_takes_no_further_runs() {
    let result = study::run(&single_server("rate: 0.1/s", &["slo.ttft=10 s"])).unwrap();
    assert!(result.holds() && result.long_runs.is_none());
}

#[test]
fn the_headline_and_the_check_follow_the_long_runs() {
    // Two requests in 100 wait at a utilisation of 2%, where the SLO allows one.
    let desk = Desk::new();
    let yaml = timed("vllm", 10.0, 10.0, "{rate: 0.2/s, requests: 1000, input_tokens: 8, output_tokens: 10}");
    desk.write("a.yaml", format!("{yaml}\nslo: {{ttft: 10.001 ms, percentile: 99}}"));
    let output =
        desk.command("run a.yaml --set pools.main.engine.max_batch_size=1 --check --no-files").assert().code(1);
    assert!(String::from_utf8_lossy(&output.get_output().stdout).contains("It does not hold in the long run"));
}

#[test]
fn sessions_that_all_miss_their_limit_give_no_goodput() {
    // Five turns of 100 ms take half a second.
    let slo = |limit: &str| {
        let scenario = single_server("concurrency: 1, session: {turns: 5}", &[&format!("slo.session={limit}")]);
        study::run(&scenario).unwrap().overall.slo.unwrap()
    };
    assert_eq!(slo("490 ms").goodput_per_s, 0.0);
    assert_near(slo("510 ms").goodput_per_s, 10.0, 0.01);
}

#[test]
fn an_autoscaled_pool_starts_at_its_minimum() {
    // Four servers take 30 evenly spaced requests a second without a wait.
    let autoscale = "pools.main.autoscale={target_in_flight: 10, min_replicas: 4, max_replicas: 8}";
    let result = study::run(&single_server("rate: 30/s, arrivals: even", &[autoscale])).unwrap();
    assert_near(result.overall.e2e_ms.unwrap().max, 100.0, 1e-6);
}

#[test]
fn one_curve_is_one_machine() {
    let yaml = "{model: llama-3.3-70b, pools: {main: {hardware: h100-sxm}}, slo: {e2e: 20 s},
        workload: {concurrency: 1, requests: 64, input_tokens: 8000, output_tokens: 20}}";
    let devices = |overrides: &[&str]| study::run(&source(yaml, overrides)).unwrap().devices;
    let own = devices(&[]);
    assert!(devices(&["workload.concurrency=64"]) > own);

    let swept = source(yaml, &["sweep={workload.concurrency: [64, 8, 1]}", "variants={a: {}, b: {seed: 2}}"]);
    let curves = [
        study::sweep(&swept, None, Study::default()).unwrap(),
        study::compare(&[swept], Study::default()).unwrap().stated,
        study::capacity(&source(yaml, &[]), Study::default()).unwrap().curve,
    ];
    for curve in curves {
        assert!(curve.results().count() > 1 && curve.results().all(|(_, result)| result.devices == own));
    }
}

#[test]
fn a_small_pool_that_falls_behind_is_named() {
    // It gets 12 requests a second and serves 10, while the other takes any number.
    let server = metronome("vllm", 10.0, 10.0);
    let yaml = format!(
        "{{pools: {{big: {server}, small: {server}}}, workload: {{duration: 30 s, input_tokens: 8, output_tokens: 10}},
          tenants: {{many: {{pool: big, workload: {{rate: 1000/s}}}}, few: {{pool: small, workload: {{rate: 12/s}}}}}}}}"
    );
    let result = run(&yaml, &["pools.small.engine.max_batch_size=1"]);
    assert_eq!((result.load, result.overloaded_pools), (Stability::Overloaded, vec!["small".to_owned()]));
}

#[test]
fn a_cluster_whose_only_replica_fails_for_good_is_down() {
    let scenario = single_server("rate: 1/s, duration: 100 s", &["pools.main.failures=[{at: 10 s}]"]);
    assert_eq!(study::run(&scenario).unwrap().load, Stability::Down);
}

#[test]
fn time_outs_are_overload_only_if_others_cause_them() {
    // Of answers that take up to a second alone, a fifth outlast the time-out.
    let yaml = timed("vllm", 10.0, 10.0, "{rate: 0.1/s, input_tokens: 8, output_tokens: {uniform: [1, 100]}}");
    let idle = run(&yaml, &["client.timeout=800 ms"]);
    assert_near(idle.overall.requests.failed as f64 / idle.overall.requests.offered as f64, 0.2, 0.15);
    assert_eq!(idle.load, Stability::Stable);
    let busy = single_server("rate: 11/s", &["client.timeout=800 ms"]);
    assert_eq!(study::run(&busy).unwrap().load, Stability::Overloaded);
}

#[test]
fn no_design_wins_by_refusing_requests() {
    // The faster API refuses a fifth of the traffic, or nearly all of it.
    for limit in ["8/s", "1/s"] {
        let yaml = format!(
            "{{pools: {{api: {{hosted: {{ttft: 1 s, tokens_per_s: 50}}}}}},
              workload: {{rate: 10/s, input_tokens: 10, output_tokens: 500}},
              variants: {{limited: {{pools.api.hosted.rate_limit: {limit}, pools.api.hosted.tokens_per_s: 70}}, all: {{}}}}}}"
        );
        let comparison = study::compare(&[source(&yaml, &[])], Study::default()).unwrap();
        assert!(matches!(&comparison.answer[0], Finding::Verdict(verdict) if verdict.best == "all"));
    }
}

#[test]
fn two_seeds_of_one_design_seldom_give_a_winner() {
    // At 95% utilisation, the mean waits of short runs differ severalfold.
    let has_a_winner = |pair: &u32| {
        let variants = format!("variants={{a: {{seed: {}}}, b: {{seed: {}}}}}", 2 * pair, 2 * pair + 1);
        let twins = single_server("rate: 9.5/s, requests: 300", &[&variants, "sweep={workload.rate: [9.5/s]}"]);
        study::compare(&[twins], Study::default()).unwrap().verdicts[0].is_decisive()
    };
    // More than 4 of 20 has a chance of 0.3%, if each has one of 5%.
    assert!((0..20).filter(has_a_winner).count() <= 4);
}
