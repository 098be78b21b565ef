//! Tables and result files as users have them: what bears on the result is read, or it is named.

use serde_json::{Value, json};

use crate::common::{Desk, SMALL, assert_exact, assert_near, timed};

const LOAD: &str = "input_tokens,output_tokens,concurrency,tpot_mean_ms";

fn of_table(text: &str) -> Value {
    let desk = Desk::new();
    desk.write("t.csv", text);
    desk.json("validate t.csv --json --no-files")
}

/// The first point of a table with these columns and cells beside a small load.
fn row(columns: &str, cells: &str) -> Value {
    of_table(&format!("hardware,model,{LOAD},{columns}\nh100-sxm,llama-3.1-8b,64,8,2,5,{cells}"))["points"][0].clone()
}

fn desk_with(scenario: &str, result: &Value) -> Desk {
    let desk = Desk::new();
    desk.write("s.yaml", scenario);
    desk.write("r.json", result.to_string());
    desk
}

fn point(scenario: &str, result: &Value) -> Value {
    desk_with(scenario, result).json("validate r.json --scenario s.yaml --json --no-files")["points"][0].clone()
}

/// Every step takes 10 ms.
fn metronome() -> String {
    timed("vllm", 10.0, 10.0, "{rate: 99/s, input_tokens: 1, output_tokens: 1}")
}

/// A result of vLLM's or SGLang's client, with these keys on top.
fn result(keys: Value) -> Value {
    let mut result = json!({"completed": 20, "request_rate": "inf", "max_concurrency": 4, "total_input_tokens": 2000,
        "total_output_tokens": 200, "mean_ttft_ms": 10});
    result.as_object_mut().unwrap().extend(serde_json::from_value::<serde_json::Map<_, _>>(keys).unwrap());
    result
}

#[track_caller]
fn assert_warns(point: &Value, words: &str) {
    assert!(point["warnings"].to_string().contains(words), "{}", point["warnings"]);
}

#[test]
fn a_table_in_the_engines_own_words_is_the_same_table() {
    let ours = of_table(
        "hardware,model,engine,engine_version,tp,weight_dtype,kv_dtype,max_batch_size,input_tokens,output_tokens,\
         concurrency,num_requests,ttft_p50_ms,tpot_mean_ms,output_tokens_per_s
         h100-sxm,llama-3.1-8b,vllm,0.10.2,2,fp8,fp8,3,64,8,4,12,250,5,100",
    );
    let theirs = of_table(
        "GPU,model_id,framework,tensor-parallel-size,dtype,quantization,kv_cache_dtype,max_num_seqs,ISL,OSL,\
         max_concurrency,num_prompts,Median TTFT (s),mean_tpot_ms,output_throughput
         NVIDIA H100 80GB HBM3,meta-llama/Llama-3.1-8B-Instruct,vLLM v0.10.2,2,bfloat16,FP8,fp8_e4m3,3,64,8,4,12,0.25,5,100",
    );
    for key in ["scenario", "measured", "predicted"] {
        assert_eq!(theirs["points"][0][key], ours["points"][0][key]);
    }
    assert_eq!(ours["warnings"], json!([]));
    assert_warns(&theirs, "`NVIDIA H100 80GB HBM3` is read as `h100-sxm`");
}

#[test]
fn what_a_table_holds_and_is_not_used_is_named_once() {
    let cells = "h100-sxm,llama-3.1-8b,64,8,2,5,true,x";
    let validation = of_table(&format!("hardware,model,{LOAD},Enforce Eager,note\n{cells}\n{cells}"));
    assert_eq!(validation["warnings"], json!(["row 1 and 1 more: these columns are not read: `Enforce Eager`."]));
    assert_warns(&row("spec_tokens", "3"), "`spec_tokens` is not used without `spec_method`");
    assert_warns(&row("ttft_mean_ms", "-1"), "`ttft_mean_ms` is left out");
    assert_warns(&row("engine,engine_version", "vllm,latest"), "`latest` has no release number");
    assert_warns(&row("engine_version", "0.6.3"), "`engine_version` is not used without `engine`");
    assert!(row("tp", "1.5")["skipped"].as_str().unwrap().starts_with("tp: "));
}

#[test]
fn a_version_that_may_have_lost_its_zero_is_refused() {
    let desk = Desk::new();
    for version in ["0.1", "0.2", "\"0,1\""] {
        desk.write(
            "t.csv",
            format!("hardware,model,{LOAD},engine,engine_version\nl4,llama-3.2-1b,8,8,1,5,vllm,{version}"),
        );
        let error = desk.error("validate t.csv");
        assert!(error.contains("line 2: engine_version") && error.contains("spreadsheet"), "{error}");
    }
    let engine = |version: &str| row("engine,engine_version", &format!("vllm,{version}"))["labels"]["engine"].clone();
    assert_eq!([engine("0.10"), engine("\"0,11\"")], ["vllm-0.11"; 2]);
    assert_eq!([engine("0.6"), engine("0.1.0")], ["vllm-0.6"; 2]);
}

#[test]
fn a_rows_rate_counts_unless_its_concurrency_holds_it_back() {
    // Two clients finish far more than one request in ten seconds, and far fewer than 1,000 a second.
    assert_eq!(row("request_rate", "0.1")["scenario"]["workload"]["rate"], "0.1/s");
    assert_eq!(row("request_rate", "1000")["scenario"]["workload"]["concurrency"], 2);
}

#[test]
fn a_limit_on_the_error_never_passes_over_skipped_points() {
    let desk = Desk::new();
    let (good, bad) = ("h100-sxm,llama-3.1-8b,64,8,2,1000", "H100,llama-3.1-8b,64,8,2,1000");
    for (rows, status) in [([good, good], 0), ([good, bad], 1), ([bad, bad], 1)] {
        desk.write("t.csv", format!("hardware,model,{LOAD}\n{}", rows.join("\n")));
        desk.command("validate t.csv --max-error tpot_mean_ms=100%").assert().code(status);
    }
    assert!(desk.output("validate t.csv").contains("`H100` could be"));
}

#[test]
fn a_pool_that_is_reported_per_rank_counts_for_every_rank() {
    let setup = "model: deepseek-r1\npools: {main: {hardware: h200-sxm, engine: sglang, parallel: {tp: 8, ep: 8, dp_attention: true}}}";
    let with_ranks = json!({"max_total_num_tokens": 1600, "enable_dp_attention": true, "dp_size": 8});
    for server in [with_ranks, json!({"max_total_num_tokens": 1600})] {
        let point = point(setup, &result(json!({"server_info": server})));
        assert_eq!(point["scenario"]["pools"]["main"]["engine"]["kv_tokens"], 12_800);
    }
}

#[test]
fn the_servers_flags_fill_in_a_scenario_and_never_override_it() {
    let saved = result(json!({"server_info": {"tp_size": 2, "max_running_requests": 3, "kv_cache_dtype": "fp8_e5m2"}}));
    let filled = point(SMALL, &saved);
    let pool = &filled["scenario"]["pools"]["main"];
    assert_eq!([&pool["parallel"]["tp"], &pool["engine"]["max_batch_size"]], [2, 3]);
    assert_eq!(filled["labels"]["engine"], "sglang");
    assert!(filled["scenario"].to_string().contains(r#""kv":"fp8""#));
    let stated = point(&SMALL.replace("h100-sxm", "h100-sxm, parallel: {tp: 4}"), &saved);
    assert_warns(&stated, "reported 2 for `parallel.tp`, but the scenario's 4 is used");
}

#[test]
fn either_clients_accepted_length_is_simulated() {
    let setup = SMALL.replace("h100-sxm", "h100-sxm, speculation: {method: ngram}");
    for key in ["accept_length", "spec_decode_acceptance_length"] {
        let speculation = &point(&setup, &result(json!({key: 2.5})))["scenario"]["pools"]["main"]["speculation"];
        assert_eq!(*speculation, json!({"method": "ngram", "accepted_length": 2.5}));
    }
    assert_warns(&point(SMALL, &result(json!({"accept_length": 5.5}))), "`eagle` is assumed");
}

#[test]
fn a_data_set_is_repeated_as_far_as_it_is_saved() {
    let shared = json!({"dataset_name": "generated-shared-prefix", "gsp_num_groups": 5, "gsp_system_prompt_len": 80});
    let workload = &point(SMALL, &result(shared))["scenario"]["workload"];
    assert_eq!(
        (&workload["input_tokens"], &workload["shared_prefix"]),
        (&json!(100), &json!({"tokens": 80, "groups": 5}))
    );
    assert_warns(&point(SMALL, &result(json!({"dataset_name": "generated-shared-prefix"}))), "workload.shared_prefix");
    assert_warns(&point(SMALL, &result(json!({"total_output_tokens": 207}))), "their spread is not saved");
    let share_gpt = point(SMALL, &result(json!({"total_input_tokens": 4341, "total_output_tokens": 4045})));
    assert_eq!(share_gpt["scenario"]["workload"]["input_tokens"]["lognormal"]["mean"], 217);
    assert_warns(&share_gpt, "ShareGPT");
    let around =
        json!({"num_prompts": 20, "dataset_name": "random", "random_input_len": 100, "random_range_ratio": 0.2});
    assert_eq!(point(SMALL, &result(around))["scenario"]["workload"]["input_tokens"], json!({"uniform": [80, 120]}));
}

#[test]
fn a_ramp_lasts_the_sum_of_its_gaps() {
    let ramp = result(
        json!({"completed": 900, "total_input_tokens": 900, "total_output_tokens": 900, "max_concurrency": null,
        "burstiness": "inf", "ramp_up_strategy": "linear", "ramp_up_start_rps": 1, "ramp_up_end_rps": 10}),
    );
    // 900 requests of one token take 900 ln(10) / 9 seconds.
    let throughput = point(&metronome(), &ramp)["predicted"]["output_tokens_per_s"].as_f64().unwrap();
    assert_near(throughput, 9.0 / 10_f64.ln(), 0.01);
}

fn guidellm(strategy: &Value, duration_s: f64) -> Value {
    let mean = |mean: f64| json!({"successful": {"mean": mean}});
    json!({"benchmarks": [{"config": {"strategy": strategy}, "duration": duration_s, "metrics": {
        "request_totals": {"successful": 8, "incomplete": 4}, "prompt_token_count": mean(5.0),
        "output_token_count": mean(100.0), "output_tokens_per_second": mean(320.0)}}]})
}

#[test]
fn requests_that_a_time_limit_cuts_off_do_not_count() {
    let setup = metronome().replace("overlap: false", "overlap: false, max_batch_size: 2");
    let throughput = |strategy: Value, duration_s| {
        point(&setup, &guidellm(&strategy, duration_s))["predicted"]["output_tokens_per_s"].as_f64().unwrap()
    };
    // Two answers of 100 tokens end each second. The file's own 800 tokens at 320 a second span 2.5 s.
    assert_exact(throughput(json!({"type_": "concurrent", "streams": 4}), 2.5), 400.0 / 2.5);
    assert_near(throughput(json!({"type_": "concurrent", "streams": 4}), 2.9), 400.0 / 2.0, 0.02);
    let capped = point(&setup, &guidellm(&json!({"type_": "constant", "rate": 50, "max_concurrency": 4}), 2.5));
    assert_eq!(capped["scenario"]["workload"]["concurrency"], 4);
}

#[test]
fn a_load_that_cannot_be_repeated_is_refused_by_name() {
    let aiperf = |phase: Value| json!({"request_latency": {"avg": 50}, "input_config": {"phases": [phase]}});
    let steady = aiperf(json!({"name": "profiling", "type": "concurrency", "concurrency": 32}));
    assert_eq!(point(SMALL, &steady)["scenario"]["workload"]["concurrency"], 32);
    for (saved, name) in [
        (aiperf(json!({"type": "concurrency", "concurrency": 32, "concurrency_ramp": 10})), "`concurrency_ramp`"),
        (guidellm(&json!({"type_": "constant", "rate": 2, "rampup_duration": 5}), 9.0), "`rampup_duration`"),
        (guidellm(&json!({"type_": "users", "users": 2}), 9.0), "`strategy: users`"),
        (result(json!({"request_rate": "trace"})), "`request_rate: trace`"),
        (result(json!({"ramp_up_strategy": "cubic"})), "`ramp_up_strategy`"),
    ] {
        let error = desk_with(SMALL, &saved).error("validate r.json --scenario s.yaml");
        assert!(error.contains(name), "{error}");
    }
}

#[test]
fn requests_that_the_simulation_refuses_are_counted_in_a_warning() {
    let lengths = json!({"completed": 100, "input_lens": [8, 8, 8, 500], "output_lens": [2], "request_rate": 1});
    let setup = SMALL.replace("h100-sxm", "h100-sxm, engine: {max_context: 100}");
    assert_warns(&point(&setup, &result(lengths)), "of 100 simulated requests are not served");
}

#[test]
fn a_log_takes_the_names_and_units_that_a_trace_does() {
    let desk = Desk::new();
    desk.write("s.yaml", metronome());
    desk.write(
        "log.csv",
        "TIMESTAMP,ContextTokens,GeneratedTokens,TTFT (s),latency_s,gpu
         2024-05-10 13:30:00.25,8,11,0.02,0.22,0
         2024-05-10 13:30:04.63,8,39,0.02,0.62,0",
    );
    let point = &desk.json("validate log.csv --scenario s.yaml --json")["points"][0];
    assert_exact(point["measured"]["e2e_mean_ms"].as_f64().unwrap(), 420.0);
    assert_exact(point["measured"]["output_tokens_per_s"].as_f64().unwrap(), 50.0 / 5.0);
    assert_exact(point["predicted"]["e2e_mean_ms"].as_f64().unwrap(), 250.0);
    assert_eq!(point["warnings"], json!(["these columns are not read: `gpu`"]));
}
