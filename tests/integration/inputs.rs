//! Files as people save them, and files that are wrong.

use std::sync::atomic::{AtomicI64, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokencast::Source;
use tokencast::study::{self, Progress, Study};

use crate::common::{Desk, SMALL, logged, refusal, run, source, timed};

fn replaying(path: &str) -> String {
    timed("vllm", 10.0, 10.0, &format!("{{trace: '{path}'}}"))
}

/// The arrivals in milliseconds and the lengths that a trace file gives.
fn requests(contents: impl AsRef<[u8]>) -> Vec<(u32, u32, u32)> {
    let desk = Desk::new();
    let (_, outcomes) = logged(&replaying(&desk.write("trace", contents)), &[]);
    outcomes
        .iter()
        .map(|outcome| (outcome.sent.ms().round() as u32, outcome.input_tokens, outcome.output_tokens))
        .collect()
}

#[test]
fn every_format_and_spelling_gives_the_same_requests() {
    let utf16: Vec<u8> = "\u{feff}arrival_s\tinput_tokens\toutput_tokens\n0\t1200\t3\n1.5\t40\t7\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let files = [
        "arrival_s,input_tokens,output_tokens\n0,1200,3\n1.5,40,7\n",
        "\u{feff}Output Tokens;Arrival_S;INPUT_TOKENS\r\n3;0;1.200\r\n;;\r\n\r\n7;1,5;40",
        "Exported on Monday\n\narrival_ms,input_tokens,output_tokens,note\n11500, 40 ,7.0,\"a, b\"\n10000,\"1,200\",3,\n",
        "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-12-31 23:59:59.5000000,1200,3\r\n2024-01-01 00:00:01.0000000,40,7",
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-05-10 00:00:00+00:00,1200,3\n2024-05-10 02:00:01.500000+02:00,40,7\n",
        "TIMESTAMP;ContextTokens;GeneratedTokens\n10.05.2024 09:00:00;1200;3\n10.05.2024 09:00:01,5;40;7\n",
        "arrived_at,num_prefill_tokens,num_decode_tokens\n0.0,1200,3\n1.5,40,7\n",
        "Timestamp,Model,Request tokens,Response tokens\n5,A,1200,3\n6,A,9,0\n6.5,B,40,7\n",
        "{\"timestamp\": 0, \"input_length\": 1200, \"output_length\": 3, \"hash_ids\": [0, 1, 2]}\n\n{\"timestamp\": 1500, \"input_length\": 40, \"output_length\": 7}",
        "{\"chat_id\": 0, \"timestamp\": 0.0, \"input_length\": 1200, \"output_length\": 3}\n{\"chat_id\": 1, \"timestamp\": 1.5, \"input_length\": 40, \"output_length\": 7}",
    ];
    for contents in files.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        assert_eq!(requests(contents), [(0, 1200, 3), (1500, 40, 7)], "{}", String::from_utf8_lossy(contents));
    }
}

#[test]
fn a_bailian_id_covers_sixteen_tokens() {
    let desk = Desk::new();
    let row = |second: u32, ids: &str| {
        format!(
            "{{\"chat_id\": 0, \"timestamp\": {second}, \"input_length\": 50, \"output_length\": 1, \"hash_ids\": [{ids}]}}\n"
        )
    };
    assert_eq!(
        run(&replaying(&desk.write("trace", row(0, "1, 2, 3, 4") + &row(1, "1.0, 2, 5, 6"))), &[]).pools["main"]
            .prefix_hit_rate,
        0.32
    );
}

#[test]
fn a_trace_scales_to_another_rate_or_lends_its_lengths() {
    let desk = Desk::new();
    let scenario = replaying(&desk.write("trace", "arrival_s,input_tokens,output_tokens\n0,1,1\n10,2,1\n40,3,1\n"));
    assert_eq!(
        logged(&scenario, &["workload.rate=1/s"]).1.iter().map(|outcome| outcome.sent.ms()).collect::<Vec<_>>(),
        [0.0, 500.0, 2000.0]
    );
    assert_eq!(run(&scenario, &["workload.concurrency=2", "workload.requests=7"]).overall.tokens.input, 13);
    assert!(
        refusal(&replaying(&desk.write("lengths", "num_prefill_tokens,num_decode_tokens\n5,5\n")), &[])
            .contains("no times")
    );
}

#[test]
fn a_long_trace_streams_or_is_sorted_to_the_same_result() {
    let desk = Desk::new();
    let rows: Vec<String> = (0..420_000).map(|index| format!("{index},{},2", 1 + index % 97)).collect();
    let result = |name: &str, rows: Vec<&str>| {
        run(&replaying(&desk.write(name, format!("arrival_s,input_tokens,output_tokens\n{}", rows.join("\n")))), &[])
            .overall
    };
    let ordered = result("ordered", rows.iter().map(String::as_str).collect());
    assert_eq!(
        (ordered.requests.completed, &ordered),
        (420_000, &result("reversed", rows.iter().rev().map(String::as_str).collect()))
    );
}

#[test]
fn bad_rows_are_counted_and_ambiguous_ones_stop_the_run() {
    let desk = Desk::new();
    let summary = run(
        &replaying(&desk.write("a", "arrival_s,input_tokens,output_tokens\n0,5,5\n1,5,0\n2,x,5\n3,5,5\n4,5,5\n")),
        &[],
    );
    assert_eq!(
        serde_json::json!(summary.traces[0].rejected_rows),
        serde_json::json!({"no output tokens": 1, "a length is missing or not a number": 1})
    );
    assert!(summary.warnings.iter().any(|warning| warning.to_string().contains("line 3")));
    for (name, contents, cause) in [
        (
            "b",
            "TIMESTAMP,ContextTokens,GeneratedTokens\n01/02/2024 10:00:00,5,5\n",
            "line 2: `01/02/2024 10:00:00` could have the day or the month first",
        ),
        ("c", "timestamp,input_tokens,output_tokens\n1500,5,5\n", "has no unit"),
        ("d", "arrival_s,input_tokens,output_tokens\n0,5,5,5\n", "4 cells"),
        ("e", "arrival_s,input_tokens,input_tokens,output_tokens\n0,5,5,5\n", "twice"),
        ("f", "arrival_s,input_tokens,output_tokens\n", "no requests"),
    ] {
        let message = refusal(&replaying(&desk.write(name, contents)), &[]);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_mistake_names_its_key_and_what_would_work() {
    for (assignment, expected) in [
        ("worklod.rate=1/s", "unknown key `worklod`; did you mean `workload`?"),
        ("pools.main.replica=2", "did you mean `replicas`?"),
        ("pools.main.hardware=h100", "pools.main.hardware: there is no built-in hardware `h100`; did you mean `h100-"),
        ("pools.main.engine.max_batchsize=2", "did you mean `max_batch_size`?"),
        ("pools.main.router=round_robin", "did you mean `round-robin`?"),
        ("client.rtt=200", "client.rtt: `200` needs a unit"),
        ("workload.rate=8/s", "not both"),
        ("workload.input_tokens={lognormal: {mean: 100}}", "workload.input_tokens: lognormal: missing key `cv`"),
        ("model={base: llama-3.1-8b, total_params: 70B}", "name it with `like`"),
        ("workload={rate: 2 sessions/s, input_tokens: 1, output_tokens: 1}", "there is no `session`"),
        ("slo.session=1 s", "no workload has a `session`"),
        ("tenants={a: {share: 0.5}, b: {share: 0.9}}", "140%"),
        ("slo={ttf: 1 s}", "slo.ttf: unknown key `ttf`; did you mean `ttft`?"),
        ("client=[1 s]", "client: found list"),
        ("slo=chatt", "did you mean `chat`?"),
        ("pools.main.role=prefill", "needs a pool with `role: decode`"),
        ("pools.main.replicas=1e6", "give 1 to 20000"),
        ("workload.requests=1e15", "out of range"),
        ("workload.output_tokens=1e9", "out of range"),
    ] {
        let message = refusal(SMALL, &[assignment]);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn removing_an_absent_key_passes_unless_its_path_is_misspelt() {
    let removes = |path: &str| {
        source(SMALL, &["slo=chat", "workload.input_tokens={lognormal: {mean: 9, cv: 1}}"])
            .assign(&format!("{path}=null"))
            .is_ok()
    };
    for path in
        ["pools.main.router", "quantization.kv", "workload.rate", "pools.main.speculation.draft_model", "pools.api"]
    {
        assert!(removes(path), "{path}");
    }
    for path in ["pools.mian.speculation", "pools.main.rooter", "slo.tpo", "workload.input_tokens.lognormal.mx"] {
        assert!(!removes(path), "{path}");
    }
}

#[test]
fn a_tenant_changes_one_inherited_value_by_its_path() {
    let tenant = "tenants.a={share: 1, workload: {shared_prefix.groups: 3}}";
    let scenario = source(SMALL, &["workload.shared_prefix={tokens: 100}", tenant]).resolve().unwrap();
    let prefix = scenario.tenants["a"].workload.shared_prefix.unwrap();
    assert_eq!((prefix.tokens, prefix.groups), (100, 3));
}

#[test]
fn a_written_scenario_keeps_its_shares_presets_and_removals() {
    let own = [
        "workload={rate: 7/h, requests: 90, input_tokens: 512, output_tokens: 64, shared_prefix: {tokens: 100}}",
        "tenants={a: {share: 30%, slo: Chat, workload: {shared_prefix: null, duration: 1 h}}, b: {workload: {concurrency: 2}}}",
        "slo={base: voice, tpot: null}",
    ];
    let scenario = source(SMALL, &own).resolve().unwrap();
    let written = Source::from(&scenario);
    assert_eq!(written.resolve().unwrap(), scenario);
    let document = serde_json::json!(written);
    assert_eq!((&document["model"], &document["workload"]["rate"]), (&"llama-3.1-8b".into(), &"7/h".into()));
    assert_eq!((&document["tenants"]["a"]["share"], &document["tenants"]["a"]["slo"]), (&"30%".into(), &"chat".into()));
    assert_eq!(document["slo"], serde_json::json!({"ttfat": "200 ms"}));
}

#[test]
fn a_mean_length_may_have_a_fraction() {
    let scenario = source(SMALL, &["workload.output_tokens={lognormal: {mean: 232.6, cv: 1}}"]).resolve().unwrap();
    let written = Source::from(&scenario).resolve().unwrap();
    assert_eq!(written.workload.output_tokens.unwrap().shape.mean(), 232.6);
}

#[test]
fn a_character_that_cannot_be_seen_is_named_unless_it_is_the_users_text() {
    for (plain, pasted, cause) in [
        ("model: ", "model:\u{a0}", "line 1 has a no-break space (U+00A0) at column 7"),
        ("model: ", "model\t", "line 1 has a tab"),
        (
            "pools: {main: {hardware: h100-sxm}}",
            "pools:\n\u{a0} main: {hardware: h100-sxm}",
            "line 3 has a no-break space",
        ),
        ("pools: {main: {hardware: h100-sxm}}", "pools:\n\tmain: {hardware: h100-sxm}", "line 3 has a tab"),
        ("model: ", "```yaml\nmodel: ", "line 1 is a Markdown code fence"),
        ("hardware: ", "hardware:\u{a0}", "line 2 has a no-break space"),
        ("h100-sxm", "h100-sxm\u{200b}", "line 2 has an invisible character"),
        (" requests", "\u{3000}requests", "line 3 has a typographic space"),
        ("200", "200\u{a0}", "line 3 has a no-break space"),
    ] {
        let message = Source::parse(&SMALL.replace(plain, pasted)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let own = "name: \u{a0}a\nnote: 'b:\u{a0}c'\n#\u{a0}d\nslo:\t{ttft: 1\u{a0}s\u{a0}}\nvariants: {8\u{a0}GPUs: {}}";
    assert_eq!(source(&format!("{SMALL}{own}"), &[]).resolve().unwrap().name, "\u{a0}a");
}

#[test]
fn an_override_wins_over_a_missing_file_and_over_a_variant() {
    let desk = Desk::new();
    desk.write("chip.yaml", "base: h100-sxm");
    desk.write("fit.yaml", "floor_time: 1");
    let broken = SMALL.replace("llama-3.1-8b", "gone/config.json").replace("h100-sxm", "gone.yaml");
    desk.write("sub/s.yaml", format!("{broken}calibration: gone.yaml\nvariants: {{a: {{workload.requests: 7}}}}"));
    let line = "run sub/s.yaml --json --no-files --set model=llama-3.1-8b --calibration fit.yaml --variant a";
    assert!(desk.error(line).contains("pools.main.hardware: sub/gone.yaml"));
    let offered = |flags: &str| desk.json(&format!("{line} {flags}"))["requests"]["offered"].clone();
    assert_eq!(offered("--set pools.main.hardware=chip.yaml"), 7);
    assert_eq!(offered("--set 'pools={main: {hardware: h100-sxm}}' --set workload.requests=9"), 9);
}

#[test]
fn a_section_needs_its_part_at_some_point() {
    assert!(
        source(SMALL, &["kv_transfer.latency=1 ms"])
            .check_sections()
            .unwrap_err()
            .to_string()
            .contains("role: prefill")
    );
    assert!(
        Source::open("disaggregation").unwrap().with("kv_transfer.latency", "1 ms").unwrap().check_sections().is_ok()
    );
}

#[test]
fn inputs_past_a_limit_are_refused_at_once() {
    let laughs = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, level| {
        format!("{text}a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)
    });
    let desk = Desk::new();
    desk.write("loop.yaml", "base: loop.yaml");
    for (contents, cause) in [
        ("[".repeat(100_000), "nest"),
        (laughs, "repetition"),
        (format!("# {}", "x".repeat(5_000_000)), "limit of 4 MB"),
        (format!("{SMALL}sweep: {{seed: {{from: 1, to: 1e12}}}}"), "more points than the limit"),
        (SMALL.replace("h100-sxm", "loop.yaml"), "circle"),
    ] {
        desk.write("s.yaml", contents);
        // Under a cap of 2 GB of address space and 20 seconds of processor time.
        let capped = format!("ulimit -v 2000000; ulimit -t 20; exec {} sweep s.yaml", env!("CARGO_BIN_EXE_tokencast"));
        let output =
            std::process::Command::new("sh").args(["-c", &capped]).current_dir(desk.path("")).output().unwrap();
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{cause}: {output:?}"
        );
    }
}

/// A sample with some of its words replaced by awkward ones.
fn mutated(samples: Vec<String>) -> impl Strategy<Value = String> {
    let words = [
        "0",
        "1",
        "-1",
        "0.5",
        "1e30",
        "1e-30",
        "4294967295",
        "99999999",
        ".nan",
        "null",
        "",
        "[]",
        "{}",
        "x",
        "\"",
        ",",
        ";",
        "\n",
        "é",
        "1,5",
        "200 days",
        "1 ns",
        "true",
    ];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(words.to_vec())), 1..3);
    (prop::sample::select(samples), edits).prop_map(|(mut text, edits)| {
        for (place, word) in edits {
            let starts: Vec<usize> =
                text.match_indices(|c: char| c.is_ascii_digit()).map(|(start, _)| start).chain([0]).collect();
            let start = *place.get(&starts);
            let length =
                text[start..].find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(text.len() - start);
            text.replace_range(start..start + length, word);
        }
        text
    })
}

/// Whatever is accepted has to run, and to give figures.
fn survives(source: tokencast::Result<Source>) {
    let Ok(source) = source else { return };
    let points = source.grid().and_then(|grid| grid.points()).unwrap_or_default();
    for source in points.iter().step_by(points.len() / 3 + 1).filter_map(|point| source.at(point).ok()) {
        let has_sessions = source.file().is_ok_and(|file| file.workload.session.is_some());
        let count = if has_sessions { "workload.sessions" } else { "workload.requests" };
        let short = source.with("workload.duration", serde_json::Value::Null).and_then(|source| source.with(count, 4));
        let study = Study { runs: 1, progress: &CancelAfter(10.into()) };
        if let Ok(run) = short.and_then(|source| study.run(&source, &mut ())) {
            // A figure that is not a number would be written as null, and not be read back.
            serde_json::from_value::<tokencast::Summary>(serde_json::json!(run.summary)).unwrap();
        }
    }
}

/// Keeps a valid but huge scenario from holding up the test.
struct CancelAfter(AtomicI64);

impl Progress for CancelAfter {
    fn is_cancelled(&self) -> bool {
        self.0.fetch_sub(1, Ordering::Relaxed) <= 0
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(1000, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_scenario_panics(text in mutated(Source::examples().filter(|(name, _)| *name != "tenants").map(|(_, text)| text.to_owned()).chain([timed("vllm", 20.0, 10.0, "{rate: 2/s, input_tokens: 8, output_tokens: 10}")]).collect())) {
        survives(Source::parse(&text));
    }

    #[test]
    fn no_trace_panics(text in mutated(vec![
        "arrival_s;input_tokens;output_tokens\n0,5;1.200;3\n1,25;40;7\n".to_owned(),
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-05-10 00:00:00.25+00:00,12,3\n13/05/2024 10:00:01,40,7\n".to_owned(),
        "{\"timestamp\": 0, \"input_length\": 700, \"output_length\": 3, \"hash_ids\": [0, 1]}\n{\"timestamp\": 9, \"input_length\": 600, \"output_length\": 7, \"hash_ids\": [0, 1]}".to_owned(),
    ])) {
        let desk = Desk::new();
        survives(Source::parse(&replaying(&desk.write("trace", text))));
    }

    #[test]
    fn no_config_panics(text in mutated(vec![
        r#"{"model_type": "deepseek_v32", "hidden_size": 64, "intermediate_size": 256, "num_hidden_layers": 6, "num_attention_heads": 8, "vocab_size": 1000, "max_position_embeddings": 4096, "kv_lora_rank": 20, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 8, "index_topk": 99, "index_n_heads": 2, "index_head_dim": 8, "n_routed_experts": 8, "num_experts_per_tok": 2, "n_shared_experts": 1, "first_k_dense_replace": 1}"#.to_owned(),
        r#"{"model_type": "gemma2", "hidden_size": 64, "intermediate_size": 256, "num_hidden_layers": 6, "num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 8, "vocab_size": 1000, "max_position_embeddings": 4096, "sliding_window": 99, "quantization_config": {"quant_method": "gptq", "bits": 4}}"#.to_owned(),
    ])) {
        let desk = Desk::new();
        survives(Source::parse(&SMALL.replace("llama-3.1-8b", &desk.write("config.json", text))));
    }

    #[test]
    fn no_measurement_panics(text in mutated(vec![
        "hardware,model,tp,input_tokens,output_tokens,shortest_share,concurrency,num_requests,tpot_mean_ms\nl4,llama-3.2-1b,1,20,9,0.8,2,4,7.5\n".to_owned(),
        r#"{"request_rate": 2, "burstiness": 0.5, "completed": 2, "dataset_name": "random", "random_input_len": 9, "random_range_ratio": 0.5, "total_input_tokens": 16, "input_lens": [8, 8], "output_lens": [3, 0], "ttfts": [0.1, 0], "itls": [[0.01], []], "mean_ttft_ms": 50}"#.to_owned(),
        r#"{"metadata": {"request_start_ns": 5, "request_end_ns": 900}, "metrics": {"input_sequence_length": {"value": 8}, "output_sequence_length": {"value": 3}, "request_latency": {"value": 30}}}"#.to_owned(),
    ])) {
        let desk = Desk::new();
        let path = desk.write(if text.starts_with('{') { "m.json" } else { "m.csv" }, text);
        let points = study::read_measurements(&[path.into()], Some(&source(SMALL, &[]))).unwrap_or_default();
        points.into_iter().for_each(|point| survives(point.source));
    }
}
