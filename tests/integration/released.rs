//! What users stored with earlier releases still opens. `tests/released/` has each release's own files.

use std::path::PathBuf;

use serde_json::Value;

use crate::common::{Desk, SMALL, repository};

fn stored(path: &str) -> PathBuf {
    repository().join("tests/released/0.1.0").join(path)
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = stored(folder).read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

fn json(command: &str, path: &std::path::Path) -> Value {
    Desk::new().json(&format!("{command} '{}' --json --no-files", path.display()))
}

/// Every value of `old` is in `new`, at the same place.
#[track_caller]
fn assert_contains(new: &Value, old: &Value, place: &str) {
    match old {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, old)| assert_contains(&new[key], old, &format!("{place}.{key}")))
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{place}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, old)| assert_contains(&new[index], old, &format!("{place}[{index}]")));
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[test]
fn stored_scenarios_run_alone_and_under_their_own_study() {
    let saved = ["run-calibrated", "run-inlined", "plan-winner"].map(|name| stored(&format!("saved/{name}.yaml")));
    for path in files_in("scenarios").iter().chain(&saved) {
        assert!(json("run", path)["requests"]["completed"].as_u64() > Some(0), "{}", path.display());
        let text = std::fs::read_to_string(path).unwrap();
        let is_for = |study: &&str| text.starts_with(&format!("# {study}:"));
        let study = ["compare", "capacity", "plan"].into_iter().find(is_for);
        let has_grid = text.lines().any(|line| line.starts_with("sweep:") || line.starts_with("variants:"));
        if let Some(study) = study.or(has_grid.then_some("sweep")) {
            assert!(!json(study, path).to_string().contains("\"infeasible\""), "{}", path.display());
        }
    }
}

#[test]
fn stored_profiles_keep_their_figures() {
    for path in files_in("profiles") {
        let name = path.file_stem().unwrap().to_string_lossy();
        let shown = Desk::new().json(&format!("show {} '{}' --json", name.trim_end_matches("-copied"), path.display()));
        let mut own: Value = serde_yaml::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        own.as_object_mut().unwrap().remove("base");
        assert_contains(&shown, &own, &name);
    }
}

#[test]
fn a_stored_calibration_is_applied_whole() {
    let (desk, path) = (Desk::new(), stored("saved/calibration.yaml"));
    desk.write("s.yaml", SMALL);
    let result = desk.json(&format!("run s.yaml --calibration '{}' --json --no-files", path.display()));
    let calibration: Value = serde_yaml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert_contains(&result["scenario"]["calibration"], &calibration, "calibration");
    assert_eq!(result["trust"]["tpot_error"], calibration["tpot_error"]);
}

#[test]
fn a_stored_table_is_validated_row_by_row() {
    let summary = &json("validate", &stored("saved/table.csv"))["summary"];
    assert_eq!((&summary["points"], &summary["skipped"]), (&3.into(), &0.into()));
}

#[test]
fn a_stored_sweep_and_its_shards_merge_with_nothing_lost() {
    let sweep: Value = serde_json::from_str(&std::fs::read_to_string(stored("saved/sweep.json")).unwrap()).unwrap();
    assert_contains(&json("merge", &stored("saved/sweep.json")), &sweep, "sweep");
    let (desk, shard) = (Desk::new(), |number: u32| stored(&format!("saved/shard-{number}-of-2.json")));
    let merged = desk.json(&format!("merge '{}' '{}' --json --out out", shard(1).display(), shard(2).display()));
    assert_contains(&merged, &sweep, "shards");
    assert!(desk.read("out/latency-vs-load.svg").contains("Latency against"));
}
