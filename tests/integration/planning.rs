//! Sweeps, comparisons, capacity and plans.

use serde_json::json;
use tokencast::Source;
use tokencast::scenario::Mode;
use tokencast::study::{self, Study};

use crate::common::{Desk, SMALL, assert_near, metronome, run, single_server, source, timed};

#[test]
fn a_sweep_runs_each_combination_per_variant_and_lists_what_cannot_run() {
    let grid = [
        "sweep={workload.concurrency: {from: 1, to: 4, factor: 2}, pools.main.parallel.tp: [1, 3]}",
        "variants={a: {}, b: {seed: 2}}",
    ];
    let sweep = study::sweep(&source(SMALL, &grid), None, Study::default()).unwrap();
    assert_eq!(sweep.points.len(), 12);
    for point in &sweep.points {
        assert_eq!(
            point.infeasible.as_ref().is_some_and(|reason| reason.contains("does not divide")),
            point.set["pools.main.parallel.tp"] == 3
        );
    }
    assert_eq!(sweep.points[8].name, "b, concurrency 4, parallel.tp 1");
    let alone = run(SMALL, &["seed=2"]);
    assert_eq!(sweep.points[8].result.as_ref().unwrap().overall, alone.overall);
}

#[test]
fn a_sweep_marks_the_knee_and_the_last_point_within_the_slo() {
    // With a batch of 8, a ninth client only adds waiting. At 24 clients a request takes three turns of 100 ms.
    let overrides =
        ["pools.main.engine.max_batch_size=8", "slo.e2e=250 ms", "sweep.workload.concurrency=[2, 4, 8, 16, 24]"];
    let sweep = study::sweep(
        &source(&timed("vllm", 10.0, 10.0, "{concurrency: 1, input_tokens: 8, output_tokens: 10}"), &overrides),
        None,
        Study::default(),
    )
    .unwrap();
    assert_eq!((sweep.series[0].knee, sweep.series[0].last_within_slo), (Some(2), Some(3)));
}

#[test]
fn shards_merge_to_the_same_bytes_on_any_number_of_threads() {
    let desk = Desk::new();
    desk.write("s.yaml", SMALL);
    let sweep = "sweep s.yaml --vary workload.concurrency=1..7 --vary pools.main.hardware=h100-sxm,b200 --runs 2";
    let on = |threads: &str| {
        desk.command(&format!("{sweep} --json --no-files")).env("RAYON_NUM_THREADS", threads).output().unwrap().stdout
    };
    assert_eq!(on("1"), on("5"));
    (1..=3).for_each(|shard| drop(desk.output(&format!("{sweep} --shard {shard}/3 --out parts"))));
    assert!(desk.error("merge parts/shard-1-of-3.json parts/shard-3-of-3.json").contains("shard 2/3"));
    let merged = desk.output("merge parts/shard-2-of-3.json parts/shard-1-of-3.json parts/shard-3-of-3.json --json");
    assert_eq!(merged.as_bytes(), on("2"));
}

#[test]
fn intervals_from_replications_cover_the_true_mean() {
    // At half load the M/D/1 wait is 50 ms, and the first token takes 10 more.
    let run = Study { runs: 20, ..Study::default() }.run(&single_server("rate: 5/s", &[]), &mut ()).unwrap();
    let interval = run.summary.noise.unwrap().intervals["ttft_ms.mean"];
    assert!(interval.low < 60.0 && 60.0 < interval.high && interval.high - interval.low < 8.0, "{interval:?}");
}

#[test]
fn compare_names_the_winner_and_the_load_at_which_it_flips() {
    // One fast server takes 100 ms and saturates at 10/s. Four slow ones take 200 ms and saturate at 20/s.
    let slow = metronome("vllm", 20.0, 20.0);
    let mut scenario = single_server("rate: 4/s", &[]);
    scenario.assign(&format!("variants={{fast: {{}}, wide: {{pools.main: {slow}, pools.main.engine.max_batch_size: 1, pools.main.replicas: 4}}}}")).unwrap();
    let comparison = study::compare(
        &[scenario.with("workload.rate", "1/s").unwrap().with("sweep.workload.rate", json!(["1/s", "12/s"])).unwrap()],
        Study::default(),
    )
    .unwrap();
    assert!(
        comparison.answer[0].to_string().contains("fast wins")
            && comparison.answer[0].to_string().contains("decode steps"),
        "{:?}",
        comparison.answer
    );
    assert!(
        comparison.answer[1].to_string().contains("wide leads at rate 12/s")
            && comparison.warnings[0].to_string().contains("unequal")
    );
    let stated = study::compare(&[scenario], Study::default()).unwrap();
    let [first, second] = [0, 1].map(|index| stated.stated.points[index].result.as_ref().unwrap().overall.tokens);
    assert_eq!((stated.stated.points.len(), first), (2, second));
    assert_eq!(stated.verdicts.last().unwrap().best, "wide");
}

#[test]
fn a_difference_within_the_models_error_is_too_close_to_call() {
    let designs = ["3.35 TB/s", "3.45 TB/s"].map(|bandwidth| {
        source(SMALL, &[&format!("name={bandwidth}"), &format!("pools.main.hardware.bandwidth={bandwidth}")])
    });
    assert!(study::compare(&designs, Study::default()).unwrap().answer[0].to_string().contains("too close to call"));
}

#[test]
fn capacity_is_where_theory_puts_it() {
    // With Poisson arrivals, the share that does not wait at all is one less the utilisation.
    let open = single_server("rate: 1/s, requests: 40000", &[])
        .with("slo", json!({"ttft": "10.001 ms", "percentile": 70}))
        .unwrap();
    let capacity = study::capacity(&open, Study::default()).unwrap();
    assert_near(capacity.most(), 3.0, 0.04);
    assert_eq!(json!(capacity.limited_by), "ttft");
    let closed = single_server("concurrency: 50", &[]).with("slo.e2e", "750 ms").unwrap();
    assert_eq!(study::capacity(&closed, Study::default()).unwrap().max_concurrency, Some(7));
    assert_near(
        study::capacity(
            &single_server("rate: 1/s, requests: 40000", &[]).with("slo", "batch").unwrap(),
            Study::default(),
        )
        .unwrap()
        .most(),
        10.0,
        0.03,
    );
    assert_eq!(
        study::capacity(&single_server("rate: 1/s", &[]).with("slo.e2e", "99 ms").unwrap(), Study::default())
            .unwrap()
            .most(),
        0.0
    );
}

#[test]
fn a_plan_adds_headroom_and_spares_to_what_the_load_needs() {
    // Even arrivals at 38/s keep 3.8 servers busy.
    let replicas = |plan: serde_json::Value| {
        let scenario = single_server("rate: 38/s, arrivals: even", &[])
            .with("slo.e2e", "150 ms")
            .unwrap()
            .with("plan", plan)
            .unwrap();
        study::plan(&scenario.with("plan.modes", json!(["colocated"])).unwrap(), Study::default())
            .unwrap()
            .best
            .map(|best| best.devices)
    };
    let plans = [json!({}), json!({"headroom": "20%"}), json!({"spare_replicas": 2}), json!({"max_devices": 3})];
    assert_eq!(plans.map(replicas), [Some(4), Some(5), Some(6), None]);
}

#[test]
fn replicas_cannot_buy_a_ttft_that_one_request_misses() {
    let desk = Desk::new();
    desk.write(
        "s.yaml",
        timed("vllm", 600.0, 10.0, "{rate: 1/s, input_tokens: 8, output_tokens: 10}") + "\nslo: {ttft: 500 ms}",
    );
    let output = desk.command("plan s.yaml --json").assert().code(1).get_output().stdout.clone();
    let plan: serde_json::Value = serde_json::from_slice(&output).unwrap();
    assert!(plan["infeasible"].as_str().unwrap().contains("alone takes 600 ms"), "{plan}");
}

const FLEET: &str = "model: llama-3.3-70b
quantization: {weights: fp8}
pools: {main: {hardware: h100-sxm}}
workload: {rate: 8/s, input_tokens: 4096, output_tokens: 512}
slo: {ttft: 1 s, tpot: 30 ms}
plan: {max_devices: 32}";

#[test]
fn a_plan_holds_on_new_seeds_and_is_as_cheap_as_an_exhaustive_sweep() {
    let holds = |source: &Source| {
        (100..110)
            .filter(|&seed| study::run(&source.with("seed", seed).unwrap()).is_ok_and(|result| result.holds()))
            .count()
            >= 9
    };
    let best = study::plan(&source(FLEET, &[]), Study::default()).unwrap().best.unwrap();
    assert!(holds(&Source::parse(&best.scenario.to_string()).unwrap()));
    let pool = |role: &str, (tp, replicas): (u32, u32)| json!({"role": role, "hardware": "h100-sxm", "parallel": {"tp": tp}, "replicas": replicas});
    let sizes =
        |most: u32| [2, 4, 8].into_iter().flat_map(move |tp| (1..=most / tp).map(move |replicas| (tp, replicas)));
    let cheaper = (f64::from(best.devices) / 1.1).ceil() as u32 - 1;
    for first in sizes(cheaper) {
        let splits = sizes(cheaper - first.0 * first.1)
            .map(|second| json!({"prefill": pool("prefill", first), "decode": pool("decode", second)}));
        for pools in splits.chain([json!({"main": pool("colocated", first)})]) {
            let design = source(FLEET, &[]).with("pools", pools.clone()).unwrap();
            assert!(!(study::run(&design).unwrap().holds() && holds(&design)), "{pools} beats {}", best.name);
        }
    }
}

#[test]
fn a_budget_is_filled_with_the_best_of_both_kinds() {
    let plan = study::plan(&source(FLEET, &["plan={max_devices: 16, maximize: goodput}"]), Study::default()).unwrap();
    assert!([Mode::Colocated, Mode::Disaggregated].iter().all(|mode| {
        plan.candidates.iter().any(|candidate| candidate.mode == *mode && candidate.confirmed_on_seeds > 0)
    }));
    assert!(plan.candidates.iter().all(|candidate| candidate.devices <= 16
        && candidate.max_load.unwrap().amount <= plan.candidates[0].max_load.unwrap().amount));
    assert!(plan.launch.values().all(|command| command.starts_with("vllm serve") && !command.contains("{tp}")));
}

#[test]
fn an_unpriced_twin_breaks_even_at_the_same_price() {
    let choices = "plan={modes: [colocated], hardware: [h100-sxm, {base: h100-sxm, name: twin, usd_per_hour: null}]}";
    let plan = study::plan(&source(FLEET, &[choices]), Study::default()).unwrap();
    let prices = plan.candidates.iter().filter_map(|candidate| candidate.break_even_usd_per_device_hour);
    assert_near(prices.fold(0.0, f64::max), 2.95, 0.1);
}

#[test]
fn applications_work_under_every_study() {
    for name in ["tenants", "host-or-buy", "coding-agent", "retry-storm"] {
        let scenario = Source::open(name).unwrap().with("plan.modes", json!(["colocated"])).unwrap();
        let scenario = if name == "coding-agent" {
            scenario.with("workload.session.turns", 5).unwrap().with("slo.session", "40 s").unwrap()
        } else {
            scenario
        };
        let capacity = study::capacity(&scenario, Study::default()).unwrap();
        assert!(capacity.most() > 0.0 && capacity.result.holds(), "{name}");
        assert!(study::plan(&scenario, Study::default()).unwrap().best.unwrap().result.holds(), "{name}");
    }
}

#[test]
fn a_misspelt_value_stops_a_sweep_and_a_deeper_key_survives_a_wider_one() {
    let sweep = |grid: &str| study::sweep(&source(SMALL, &[grid]), None, Study::default());
    assert!(
        sweep("sweep={pools.main.hardware: [h100-sxm, h10-sxm]}").unwrap_err().to_string().contains("did you mean")
    );
    let priced = sweep("sweep={pools.main.hardware.usd_per_hour: [1], pools.main.hardware: [b200]}").unwrap();
    assert_eq!(priced.points[0].result.as_ref().unwrap().cost.usd_per_hour, Some(1.0));
    assert!(source(SMALL, &[]).assign("workload.bogus=null").is_err());
}

#[test]
fn a_plan_keeps_the_users_price_and_drafter_but_not_one_layouts_kv_pool() {
    let own = [
        "pools.main={hardware: {base: h100-sxm, usd_per_hour: 1}, engine: {kv_tokens: 9000000}, speculation: {method: eagle}}",
        "plan.hardware=[h100-sxm]",
        "plan.modes=[colocated]",
    ];
    let plan = study::plan(&source(FLEET, &own), Study::default()).unwrap();
    let best = plan.best.unwrap();
    assert_eq!(best.usd_per_hour, Some(best.devices.into()));
    assert!(best.result.pools["main"].kv_tokens < 2_000_000);
    assert!(
        plan.launch["main"]
            .contains(r#"'{"method":"eagle3","model":"<draft checkpoint>","num_speculative_tokens":3}'"#)
    );
}

#[test]
fn without_a_limit_on_waiting_a_closed_loop_is_full_when_its_batch_is() {
    let scenario = single_server("concurrency: 4", &[])
        .with("pools.main.engine.max_batch_size", 100)
        .unwrap()
        .with("slo", "batch")
        .unwrap()
        .with("workload.output_tokens", 1000)
        .unwrap();
    // A tenth of the time in queues is 111 clients for 100 places. Long outputs make the wait for a step negligible.
    assert_near(study::capacity(&scenario, Study::default()).unwrap().most(), 111.0, 0.02);
    // With short outputs that wait is much of a request's time, and still no sign of a full batch.
    let short = scenario.with("workload.output_tokens", 2).unwrap();
    assert!(study::capacity(&short, Study::default()).unwrap().most() >= 100.0);
}

#[test]
fn a_tenants_name_may_have_a_dot() {
    // Seven clients of one server wait at most 700 ms each, and eight wait 800.
    let tenants = "tenants={team.a: {slo: {e2e: 750 ms}, workload: {concurrency: 2}}}";
    let mut scenario = single_server("requests: 400", &[]);
    scenario.assign(tenants).unwrap();
    assert_eq!(study::capacity(&scenario, Study::default()).unwrap().max_concurrency, Some(7));
    scenario.assign("tenants.team.a.workload.concurrency=8").unwrap();
    assert!(!study::run(&scenario).unwrap().holds());
}

#[test]
fn every_spelling_of_an_slo_without_limits_ranks_designs_by_cost() {
    // Twice the replicas halve the latency of two clients, at three times the price for each.
    let variants = "variants={cheap: {}, fast: {pools.main.replicas: 2, pools.main.hardware.usd_per_hour: 3}}";
    for slo in ["slo=batch", "slo=Batch", "slo={base: batch}"] {
        let mut scenario = single_server("concurrency: 2", &[]);
        [variants, slo].iter().for_each(|assignment| scenario.assign(assignment).unwrap());
        let answer = study::compare(&[scenario], Study::default()).unwrap().answer[0].to_string();
        assert!(answer.starts_with("cheap wins: it has 3 times the tokens per dollar"), "{slo}: {answer}");
    }
}

#[test]
fn a_neutral_calibration_leaves_the_range_of_sizes_as_it_is() {
    let range = |overrides: &[&str]| study::plan(&source(FLEET, overrides), Study::default()).unwrap().device_range;
    let (fewest, most) = range(&["plan={modes: [colocated]}"]).unwrap();
    assert!(Some(fewest) < most);
    assert_eq!(range(&["plan={modes: [colocated]}", "pools.main.calibration={floor_time: 1}"]), Some((fewest, most)));
}
