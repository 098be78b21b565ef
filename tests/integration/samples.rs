//! Real files, which are other people's and not in the repository. They are read from `../shared`.

use std::path::PathBuf;

use tokencast::study::{self, Study};

use crate::common::{Desk, SMALL, assert_near, repository, run, source};

fn shared(path: &str) -> PathBuf {
    repository().join("../shared").join(path)
}

fn replay(trace: &str, overrides: &[&str]) -> tokencast::Summary {
    run(SMALL, &[&[format!("workload={{trace: '{}'}}", shared(trace).display()).as_str()], overrides].concat())
}

#[test]
#[ignore = "needs ../shared"]
fn the_azure_trace_completes_whole_in_both_its_formats() {
    for trace in ["traces/azure-2023/AzureLLMInferenceTrace_conv.csv", "traces/vidur/splitwise_conv.csv"] {
        let all = replay(trace, &["pools.main.replicas=2"]).overall;
        assert_eq!((all.requests.completed, all.tokens.input, all.tokens.output), (19_366, 22_361_870, 4_088_665));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_mooncake_trace_reaches_its_ceiling_and_gains_from_prefix_aware_routing() {
    let hit_rate = |overrides: &[&str]| {
        replay("traces/mooncake/conversation_trace.jsonl", overrides).pools["main"].prefix_hit_rate
    };
    assert!((0.37..=0.374).contains(&hit_rate(&["pools.main.engine.kv_tokens=1e9"])));
    let [blind, aware] = ["pools.main.router=round-robin", "pools.main.router=prefix-aware"]
        .map(|router| hit_rate(&["pools.main.replicas=8", router]));
    assert!(aware > 1.5 * blind, "{blind} {aware}");
}

#[test]
#[ignore = "needs ../shared"]
fn every_config_has_its_expected_size() {
    let desk = Desk::new();
    for row in csv::Reader::from_path(shared("model-configs/expected.csv")).unwrap().records().map(Result::unwrap) {
        let model = desk.json(&format!("show model '{}' --json", shared("model-configs").join(&row[0]).display()));
        assert_near(model["total_params"].as_f64().unwrap() / 1e9, row[9].parse().unwrap(), 0.01);
        assert_eq!(model["kv_bytes_per_token"].to_string(), &row[3]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_benchmark_result_is_read() {
    let mut paths = vec![shared("bench-results")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let points = study::read_measurements(std::slice::from_ref(&path), Some(&source(SMALL, &[]))).unwrap();
            assert!(
                study::validate(&points, Study::default()).points.iter().all(|point| point.error.len() >= 3),
                "{}",
                path.display()
            );
        }
    }
}
