//! The README's commands, the shipped scenarios and the schema, as they are published.

use serde_json::json;
use tokencast::Source;

use crate::common::{Desk, SMALL, repository};

#[test]
fn every_command_in_the_readme_works() {
    let (desk, readme) = (Desk::new(), std::fs::read_to_string(repository().join("README.md")).unwrap());
    desk.write("results.json", r#"{"request_rate": 2, "completed": 100, "total_input_tokens": 100000, "total_output_tokens": 20000, "mean_ttft_ms": 120, "mean_tpot_ms": 14}"#);
    let commands: Vec<&str> = readme
        .lines()
        .filter_map(|line| line.strip_prefix("tokencast ").or(line.strip_prefix("cargo run --release -- ")))
        .collect();
    assert!(commands.len() > 8);
    for command in commands.into_iter().map(|command| command.split(" #").next().unwrap()) {
        match command.split_once(" > ") {
            Some((command, file)) => drop(desk.write(file.trim(), desk.output(command))),
            None => drop(desk.output(command)),
        }
    }
}

#[test]
fn every_shipped_scenario_runs_whole_under_its_own_command() {
    let desk = Desk::new();
    for (name, text) in Source::examples() {
        let command = text
            .strip_prefix("# ")
            .and_then(|line| line.split_once(':'))
            .map(|(command, _)| command)
            .filter(|word| !word.contains(' '));
        // The README's test runs this one, which is the slowest.
        if name != "fleet" {
            let result = desk.json(&format!("{} {name} --json", command.unwrap_or("run")));
            assert!(result["format"] == 1 && !result.to_string().contains("\"infeasible\""), "{name}");
        }
    }
}

#[test]
fn the_schema_is_current_and_accepts_what_the_program_does() {
    let schema = Desk::new().json("schema");
    let published = std::fs::read_to_string(repository().join("docs/scenario.schema.json")).unwrap();
    assert!(
        schema == serde_json::from_str::<serde_json::Value>(&published).unwrap(),
        "run `tokencast schema > docs/scenario.schema.json`"
    );
    let validator = jsonschema::draft202012::new(&schema).unwrap();
    for (name, text) in Source::examples() {
        let source = Source::parse(text).unwrap();
        for point in source.grid().unwrap().points().unwrap() {
            assert_eq!(
                validator.validate(&json!(source.at(&point).unwrap())).map_err(|error| error.to_string()),
                Ok(()),
                "{name}"
            );
        }
        assert!(validator.is_valid(&json!(source)), "{name}");
    }
    let with_engine = |keys: &str| json!(crate::common::source(SMALL, &[&format!("pools.main.engine={keys}")]));
    assert!(validator.is_valid(&with_engine("{base: sglang, kv_tokens: null, handoff: {reserve_first: false}}")));
    assert!(!validator.is_valid(&with_engine("{max_batchsize: 8}")));
    assert!(!validator.is_valid(&json!(Source::parse(&SMALL.replace("concurrency", "clients")).unwrap())));
}
