//! Reading measurements, validating against them, and calibrating to them.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::{Value, json};
use tokencast::Error;
use tokencast::study::{self, Measurement, Progress, Study};

use crate::common::{Desk, SMALL, assert_exact, assert_near, run, timed};

const HEADER: &str =
    "id,hardware,model,engine,tp,input_tokens,output_tokens,shortest_share,concurrency,ttft_mean_ms,tpot_mean_ms";

/// A table of these concurrencies, with the figures that `measure` gives for each one's prediction.
fn table(desk: &Desk, name: &str, clients: &[u32], flags: &str, scale: f64) {
    let rows = |figures: &dyn Fn(usize) -> String| {
        clients.iter().enumerate().fold(HEADER.to_owned(), |text, (index, clients)| {
            format!("{text}\nc{clients},h100-sxm,llama-3.1-8b,vllm,1,2048,256,0.8,{clients},{}", figures(index))
        })
    };
    desk.write(name, rows(&|_| "1,1".to_owned()));
    let truth = desk.json(&format!("validate {name} --json --no-files {flags}"));
    let figure = |index: usize, metric: &str| truth["points"][index]["predicted"][metric].as_f64().unwrap() * scale;
    desk.write(name, rows(&|index| format!("{},{}", figure(index, "ttft_mean_ms"), figure(index, "tpot_mean_ms"))));
}

#[test]
fn a_prediction_ignores_the_measured_values_and_can_be_rerun_anywhere() {
    let desk = Desk::new();
    table(&desk, "t.csv", &[4, 64], "", 1.25);
    let validation = desk.json("validate t.csv --json");
    assert_exact(validation["summary"]["errors"]["tpot_mean_ms"]["bias"].as_f64().unwrap(), -0.2);
    let point = &validation["points"][1];
    assert_eq!(point["scenario"]["workload"]["requests"], 640);
    assert_exact(
        run(&point["scenario"].to_string(), &[]).overall.ttft_ms.unwrap().p99,
        point["predicted"]["ttft_p99_ms"].as_f64().unwrap(),
    );
    desk.command("validate t.csv --max-error tpot_mean_ms=21%").assert().success();
    desk.command("validate t.csv --max-error tpot_mean_ms=19%").assert().code(1);
}

#[test]
fn unstated_limits_are_large_enough_and_an_impossible_row_is_skipped() {
    let desk = Desk::new();
    desk.write("t.csv", format!("{HEADER}\nwide,a100-sxm-80gb,llama-3.2-1b,vllm,1,16,16,,600,1,1\nlong,h100-sxm,qwen3-32b,vllm,1,42000,8,,1,1,1\nodd,h100-sxm,llama-3.1-8b,vllm,3,8,8,,1,1,1"));
    let points = &desk.json("validate t.csv --json")["points"];
    assert_eq!(points[0]["scenario"]["pools"]["main"]["engine"]["max_batch_size"], 600);
    assert!(points[1]["predicted"]["ttft_mean_ms"].is_number(), "{}", points[1]["skipped"]);
    assert!(points[2]["skipped"].as_str().unwrap().contains("does not divide"));
}

#[test]
fn two_points_calibrate_those_between() {
    let desk = Desk::new();
    desk.write(
        "truth.yaml",
        "{floor_time: 1.6, weight_time: 1.15, sequence_time: 1.4, compute_time: 1.3, frontend_time: 2}",
    );
    table(&desk, "ends.csv", &[2, 64], "--calibration truth.yaml", 1.0);
    table(&desk, "between.csv", &[4, 8, 16, 32], "--calibration truth.yaml", 1.0);
    let fitted = desk.json("calibrate ends.csv --out fit --json");
    assert!(
        fitted["before"]["errors"]["tpot_mean_ms"]["median"].as_f64() > Some(0.15) && fitted["leave_one_out"].is_null()
    );
    desk.command("validate between.csv --calibration fit/calibration.yaml --max-error tpot_mean_ms=3% --max-error ttft_mean_ms=6%").assert().success();
    assert!(
        desk.json("calibrate between.csv --json")["leave_one_out"]["errors"]["tpot_mean_ms"]["median"].as_f64()
            < Some(0.03)
    );
}

#[test]
fn impossible_data_warns_and_leaves_the_constants_physical() {
    let desk = Desk::new();
    table(&desk, "fast.csv", &[1, 4], "", 0.1);
    assert!(desk.json("calibrate fast.csv --out fit --json")["warnings"].to_string().contains("contradicts"));
    desk.write("s.yaml", SMALL);
    assert!(desk.json("run s.yaml --calibration fit/calibration.yaml --json")["tpot_ms"]["mean"].as_f64() > Some(4.48));
}

/// Counts steps, and cancels after `patience` of them.
#[derive(Default)]
struct Steps {
    expected: AtomicU64,
    done: AtomicU64,
    patience: Option<u64>,
}

impl Progress for Steps {
    fn expect(&self, steps: u64) {
        self.expected.fetch_add(steps, SeqCst);
    }

    fn advance(&self) {
        self.done.fetch_add(1, SeqCst);
    }

    fn is_cancelled(&self) -> bool {
        self.patience.is_some_and(|patience| self.done.load(SeqCst) >= patience)
    }
}

fn rows(count: usize) -> Vec<Measurement> {
    let desk = Desk::new();
    desk.write("t.csv", HEADER.to_owned() + &"\n,h100-sxm,llama-3.1-8b,vllm,1,64,8,,1,30,9".repeat(count));
    study::read_measurements(&[desk.path("t.csv")], None).unwrap()
}

#[test]
fn a_cancelled_validation_keeps_what_it_finished_and_skips_the_rest() {
    let threads = rayon::current_num_threads();
    let steps = Steps { patience: Some(2), ..Steps::default() };
    let validation = study::validate(&rows(threads + 5), Study { progress: &steps, ..Study::default() });
    let (finished, skipped): (Vec<_>, Vec<_>) = validation.points.iter().partition(|point| point.predicted.is_some());
    assert!((2..=threads + 1).contains(&finished.len()));
    assert!(skipped.iter().all(|point| point.skipped == Some(Error::Cancelled)));
    assert_eq!(json!(skipped[0])["skipped"], "cancelled");
}

#[test]
fn a_calibration_reports_its_fit_and_can_be_cancelled_at_any_step() {
    let points = rows(3);
    let calibrate = |steps: &Steps| study::calibrate(&points, Study { progress: steps, ..Study::default() });
    let whole = Steps::default();
    calibrate(&whole).unwrap();
    let steps = whole.done.into_inner();
    assert_eq!(whole.expected.into_inner(), steps);
    // One linearisation alone simulates each point once for each of the six factors.
    assert!(steps > 3 * 6);
    for patience in [0, 4, steps / 2, steps - 1] {
        let steps = Steps { patience: Some(patience), ..Steps::default() };
        assert_eq!(calibrate(&steps).err(), Some(Error::Cancelled), "{patience}");
    }
}

/// The points of a result file, on steps of 10 ms.
fn points(name: &str, contents: &str) -> Value {
    let desk = Desk::new();
    desk.write("s.yaml", timed("vllm", 10.0, 10.0, "{rate: 99/s, input_tokens: 1, output_tokens: 1}"));
    desk.write(name, contents);
    desk.json(&format!("validate {name} --scenario s.yaml --json"))["points"].clone()
}

#[test]
fn each_clients_figures_are_converted_to_our_tpot() {
    // TTFT 1,000 ms, latency 2,000 ms and 101 tokens: our TPOT is 10 ms, where GuideLLM's own is 19.8.
    let stats = |mean: f64| json!({"successful": {"mean": mean}});
    let guidellm = json!({"benchmarks": [{"config": {"strategy": {"type_": "concurrent", "streams": 3}}, "metrics": {"request_totals": {"successful": 30},
        "prompt_token_count": stats(50.0), "output_token_count": stats(101.0), "time_to_first_token_ms": stats(1000.0), "request_latency": stats(2.0),
        "time_per_output_token_ms": stats(19.8), "inter_token_latency_ms": stats(10.0)}}]});
    let aiperf = json!({"input_config": {"loadgen": {"concurrency": 3}}, "request_count": {"avg": 30}, "input_sequence_length": {"avg": 50}, "output_sequence_length": {"avg": 101},
        "time_to_first_token": {"unit": "ms", "avg": 1000}, "request_latency": {"unit": "sec", "avg": 2}, "inter_token_latency": {"unit": "ms", "avg": 10}});
    let counts = r#""max_concurrency": 3, "completed": 30, "total_input_tokens": 1500, "total_output_tokens": 3030, "mean_ttft_ms": 1000, "mean_tpot_ms": 10, "mean_itl_ms": 30"#;
    let (vllm, sglang) = (
        format!(r#"{{"request_rate": "inf", {counts}, "mean_e2el_ms": 2000}}"#),
        format!(r#"{{"request_rate": Infinity, {counts}, "mean_e2e_latency_ms": 2000}}"#),
    );
    for contents in [format!("{guidellm:#}"), aiperf.to_string(), vllm, sglang] {
        let point = &points("result.json", &contents)[0];
        assert_eq!(point["measured"], json!({"ttft_mean_ms": 1000.0, "tpot_mean_ms": 10.0, "e2e_mean_ms": 2000.0}));
        assert_eq!(
            point["scenario"]["workload"],
            json!({"input_tokens": 50, "output_tokens": 101, "requests": 30, "measure": "all", "concurrency": 3})
        );
        assert_exact(point["predicted"]["tpot_mean_ms"].as_f64().unwrap(), 10.0);
    }
}

#[test]
fn empty_responses_are_flagged_and_left_out_of_the_mean() {
    let result = json!({"request_rate": 1, "completed": 2, "input_lens": [8, 8], "output_lens": [3, 0], "ttfts": [0.1, 0], "itls": [[0.01, 0.03], []], "mean_ttft_ms": 50});
    let point = &points("result.json", &result.to_string())[0];
    assert_exact(point["measured"]["ttft_mean_ms"].as_f64().unwrap(), 100.0);
    assert_exact(point["measured"]["tpot_mean_ms"].as_f64().unwrap(), 20.0);
    assert!(point["warnings"][0].as_str().unwrap().contains("1 of its 2"));
}

#[test]
fn a_per_request_log_is_replayed() {
    let point =
        &points("log.csv", "arrival_s,input_tokens,output_tokens,ttft_ms,e2e_ms\n0,8,11,20,220\n5,8,31,20,620\n")[0];
    assert_near(point["error"]["e2e_p90_ms"].as_f64().unwrap(), -0.5, 1e-6);
}

#[test]
fn an_unreadable_latency_or_load_is_never_guessed() {
    let desk = Desk::new();
    desk.write("s.yaml", SMALL);
    desk.write("log.csv", "arrival_s,input_tokens,output_tokens,ttft_ms,e2e_ms\n0,8,11,20 ms,220\n");
    assert!(desk.error("validate log.csv --scenario s.yaml").contains("`20 ms` is not a plain number"));
    let rate = |rate: &str| {
        let result = json!({"request_rate": rate, "completed": 9, "mean_ttft_ms": 10});
        points("result.json", &result.to_string())[0]["scenario"]["workload"].clone()
    };
    assert_eq!(rate("inf")["concurrency"], 9);
    assert_eq!(rate("2")["rate"], "2/s");
    assert_eq!(rate("n/a")["rate"], "99/s");
}

#[test]
fn every_summary_says_how_far_to_trust_it() {
    let trust = |overrides: &[&str]| run(SMALL, overrides).trust;
    assert!(trust(&[]).points > 0 && trust(&[]).tpot_error.is_some());
    for unmeasured in [
        "pools.main.hardware=tpu-v7",
        "pools.main.hardware={memory: 99 GB, bandwidth: 9 TB/s, flops: {fp8: 1 PFLOP/s}}",
        "model={total_params: 20B}",
    ] {
        assert_eq!((trust(&[unmeasured]).points, trust(&[unmeasured]).tpot_error), (0, None));
    }
}
