//! The binary: its files, its streams and its exit status.

use std::collections::BTreeSet;

use serde_json::json;

use crate::common::{Desk, SMALL};

fn files(desk: &Desk, folder: &str) -> BTreeSet<String> {
    desk.path(folder)
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .filter(|name| name != ".tokencast-files")
        .collect()
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("s.yaml", SMALL);
    desk
}

#[test]
fn a_run_fits_one_screen_and_writes_its_files() {
    let desk = Desk::new();
    let screen = desk.output("run chat --per-request");
    assert!(screen.lines().count() <= 24 && screen.lines().all(|line| line.chars().count() <= 100), "{screen}");
    let folder = "outputs/chat-on-8-h100s/run";
    let charts = ["breakdown", "latency", "roofline", "timeline"]
        .into_iter()
        .flat_map(|chart| [format!("{chart}.svg"), format!("{chart}.csv")]);
    assert_eq!(
        files(&desk, folder),
        charts.chain(["report.html", "requests.csv", "result.json", "scenario.yaml"].map(str::to_owned)).collect()
    );
    let result: serde_json::Value = serde_json::from_str(&desk.read(&format!("{folder}/result.json"))).unwrap();
    assert_eq!(result["requests"]["offered"], desk.read(&format!("{folder}/requests.csv")).lines().count() - 1);
}

#[test]
fn the_resolved_scenario_gives_the_same_numbers_elsewhere() {
    let desk = Desk::new();
    for kind in ["hardware", "model", "engine"] {
        desk.write(&format!("mine/profiles/{kind}.yaml"), desk.output(&format!("init {kind}")));
    }
    desk.write(
        "mine/s.yaml",
        SMALL
            .replace("llama-3.1-8b", "profiles/model.yaml")
            .replace("h100-sxm", "{base: profiles/hardware.yaml, memory: 90 GB}, engine: profiles/engine.yaml"),
    );
    let first = desk.json("run mine/s.yaml --json --out here");
    let elsewhere = Desk::new();
    elsewhere.write("s.yaml", desk.read("here/scenario.yaml"));
    let second = elsewhere.json("run s.yaml --json --no-files");
    assert!(["ttft_ms", "itl_ms", "pools", "cost", "scenario"].iter().all(|key| first[key] == second[key]));
    assert_eq!(files(&elsewhere, ""), ["s.yaml".to_owned()].into());
}

#[test]
fn the_exit_status_tells_a_missed_slo_from_bad_input() {
    let desk = desk();
    for (flags, status) in [
        ("--set slo.ttft=1ms", 0),
        ("--set slo.ttft=1ms --check", 1),
        ("--set slo.ttft=1s --check", 0),
        ("--check", 2),
        ("--set nonsense", 2),
        ("--nonsense", 2),
    ] {
        desk.command(&format!("run s.yaml {flags}")).assert().code(status);
    }
    assert!(desk.error("run missing.yaml").contains("missing.yaml"));
    desk.write("broken.yaml", "model: a\n  pools: b\n");
    assert!(desk.error("run broken.yaml").contains("line 2"));
}

#[test]
fn a_new_run_removes_only_its_own_stale_files() {
    let desk = desk();
    desk.output("run s.yaml --out out --per-request");
    desk.write("out/notes.svg", "mine");
    desk.write("out/roofline.csv", "edited");
    desk.output("sweep s.yaml --vary workload.concurrency=1,2 --out out");
    let left = files(&desk, "out");
    assert!(
        ["timeline.svg", "requests.csv", "scenario.yaml"].iter().all(|stale| !left.contains(*stale))
            && left.contains("latency-vs-load.svg")
    );
    assert_eq!([desk.read("out/notes.svg"), desk.read("out/roofline.csv")], ["mine", "edited"]);
}

#[test]
fn a_failed_run_leaves_the_last_one_whole_and_no_users_file_is_replaced() {
    let desk = desk();
    desk.output("run s.yaml --out out --per-request");
    let before = (files(&desk, "out"), desk.read("out/requests.csv"));
    desk.error("run s.yaml --out out --per-request --set pools.main.parallel.tp=3");
    assert_eq!(before, (files(&desk, "out"), desk.read("out/requests.csv")));
    desk.write("scenario.yaml", SMALL);
    assert!(desk.error("run scenario.yaml --out .").contains("not written by tokencast"));
    assert_eq!(desk.read("scenario.yaml"), SMALL);
}

#[test]
fn users_names_stay_text() {
    let desk = Desk::new();
    let (name, variant) = ("../../<script>alert(1)</script> & \u{1b}[31m", "=cmd|'<img src=x>'");
    let mut scenario = json!(crate::common::source(SMALL, &[]));
    (scenario["name"], scenario["variants"]) = (json!(name), json!({variant: {}, "@other": {"seed": 2}}));
    desk.write("work/s.yaml", scenario.to_string());
    assert!(!desk.output("compare work/s.yaml").contains('\u{1b}'));
    let folder = "outputs/script-alert-1-script-31m/compare";
    for file in files(&desk, folder) {
        let text = desk.read(&format!("{folder}/{file}"));
        match file.rsplit('.').next().unwrap() {
            "svg" => assert!(
                roxmltree::Document::parse(&text)
                    .unwrap()
                    .descendants()
                    .any(|node| node.text().is_some_and(|text| text.contains(variant))),
                "{file}"
            ),
            "html" => assert!(!text.contains("<script") && !text.contains("<img")),
            "csv" => {
                assert!(text.contains("'=cmd") && text.lines().all(|line| !line.starts_with(['=', '@'])), "{file}")
            }
            _ => {}
        }
    }
}

#[test]
fn every_built_in_profile_runs() {
    let desk = desk();
    let names = desk.json("list --json");
    for (kind, key, other) in [
        ("hardware", "pools.main.hardware", ""),
        ("models", "model", "--set pools.main.hardware=h200-sxm"),
        ("engines", "pools.main.engine", ""),
    ] {
        let sweep = desk.json(&format!("sweep s.yaml --json --no-files {other} --vary '{key}={}'", names[kind]));
        assert!(
            sweep["points"].as_array().unwrap().iter().all(|point| point["result"]["requests"]["completed"] == 200),
            "{kind}"
        );
    }
    assert!(desk.output("show hardware h100-sxm").contains("sources"));
    assert!(desk.output("completions bash").contains("--per-request"));
}
