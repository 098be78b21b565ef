//! The traffic in AIPerf's `input_config`: a list of `phases` in the current layout, and `loadgen` in the earlier ones.

use serde::Deserialize;
use serde_json::Value;

use super::lenient::{is_set, or_default, typed};
use super::run::{ArrivalPattern, BenchmarkRun, Prefixes};
use crate::formats::doubt::Doubt;

/// Keys of a phase or of `loadgen` that shape the load in a way that no scenario can repeat.
const UNREPEATABLE: [&str; 7] = [
    "concurrency_ramp",
    "concurrency_ramp_duration",
    "rate_ramp",
    "request_rate_ramp_duration",
    "rate_series",
    "prefill_concurrency",
    "user_centric_rate",
];

/// A phase, or `loadgen`.
#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, PartialEq, Deserialize)]
struct Load {
    #[serde(alias = "request_rate")]
    rate: Option<f64>,
    concurrency: Option<f64>,
    #[serde(alias = "type")]
    arrival_pattern: Option<Pattern>,
    /// The early name of `arrival_pattern`.
    request_rate_mode: Option<Pattern>,
    #[serde(alias = "arrival_smoothness")]
    smoothness: Option<f64>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pattern {
    Concurrency,
    ConcurrencyBurst,
    Poisson,
    Constant,
    Gamma,
    #[serde(untagged)]
    Other(String),
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct PrefixPrompts {
    pool_size: Option<f64>,
    length: Option<f64>,
    #[serde(alias = "shared_system_prompt_length")]
    shared_system_length: Option<f64>,
}

/// A run with no figures yet.
pub(super) fn traffic(config: &Value) -> BenchmarkRun {
    let phases = measured_phases(config);
    let load: Load = phases.first().copied().map(typed).unwrap_or_default();
    let pattern = load.arrival_pattern.as_ref().or(load.request_rate_mode.as_ref());
    let unrepeatable = if let Some(Pattern::Other(kind)) = pattern {
        Some(format!("type: {kind}"))
    } else if phases.iter().any(|phase| typed::<Load>(phase) != load) {
        Some("phases".to_owned())
    } else if is_set(&config["input"]["fixed_schedule"]) {
        Some("fixed_schedule".to_owned())
    } else {
        UNREPEATABLE.into_iter().find(|key| phases.iter().any(|phase| is_set(&phase[key]))).map(str::to_owned)
    };
    BenchmarkRun {
        rate: load.rate,
        arrivals: match (pattern, load.smoothness) {
            (Some(Pattern::Constant), _) => Some(ArrivalPattern::Even),
            (Some(Pattern::Gamma), Some(burstiness)) => Some(ArrivalPattern::Gamma { burstiness }),
            _ => None,
        },
        // A default is not saved.
        concurrency: load.concurrency.or((pattern == Some(&Pattern::Concurrency)).then_some(1.0)),
        unrepeatable,
        prefixes: prefixes(&config["datasets"][0]["prefix_prompts"])
            .or_else(|| prefixes(&config["input"]["prompt"]["prefix_prompt"])),
        doubts: has_turns(config).then_some(Doubt::NotSimulated { setting: "turns" }).into_iter().collect(),
        ..BenchmarkRun::default()
    }
}

fn measured_phases(config: &Value) -> Vec<&Value> {
    let Some(phases) = config["phases"].as_array() else { return vec![&config["loadgen"]] };
    let is_warm_up = |phase: &Value| {
        phase.get("kind").unwrap_or(&phase["name"]) == "warmup" || is_set(&phase["exclude_from_results"])
    };
    phases.iter().filter(|phase| !is_warm_up(phase)).collect()
}

fn prefixes(section: &Value) -> Option<Prefixes> {
    let stated: PrefixPrompts = typed(section);
    let pool = stated.length.zip(stated.pool_size).map(|(tokens, groups)| Prefixes { tokens, groups });
    let system = stated.shared_system_length.map(|tokens| Prefixes { tokens, groups: 1.0 });
    [pool, system].into_iter().flatten().find(|prefixes| prefixes.tokens > 0.0 && prefixes.groups > 0.0)
}

/// Later turns of a conversation find its history in the prefix cache.
fn has_turns(config: &Value) -> bool {
    let is_several =
        |turns: &Value| [turns, &turns["mean"], &turns["value"]].iter().any(|mean| mean.as_f64() > Some(1.0));
    is_several(&config["datasets"][0]["turns"]) || is_several(&config["input"]["conversation"]["turn"])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_load_is_that_of_the_measured_phase() {
        let run = traffic(&json!({"phases": [
            {"name": "warmup", "type": "concurrency", "concurrency": 2, "concurrency_ramp": 5},
            {"name": "main", "kind": "profiling", "type": "gamma", "rate": 4, "smoothness": 0.5, "concurrency": 32},
        ]}));
        assert_eq!((run.rate, run.concurrency, run.unrepeatable), (Some(4.0), Some(32.0), None));
        assert_eq!(run.arrivals, Some(ArrivalPattern::Gamma { burstiness: 0.5 }));
    }

    #[test]
    fn a_load_that_changes_is_named() {
        let named = |config: Value| traffic(&config).unrepeatable.unwrap();
        assert_eq!(named(json!({"phases": [{"concurrency": 2}, {"concurrency": 4}]})), "phases");
        assert_eq!(named(json!({"phases": [{"rate": 2, "rate_ramp": {"duration": 30}}]})), "rate_ramp");
        assert_eq!(named(json!({"phases": [{"type": "fixed_schedule"}]})), "type: fixed_schedule");
        assert_eq!(named(json!({"loadgen": {"concurrency_ramp_duration": 9}})), "concurrency_ramp_duration");
    }

    #[test]
    fn prefixes_are_read_in_either_layout() {
        let pool = json!({"pool_size": 4, "length": 500});
        let expected = Some(Prefixes { tokens: 500.0, groups: 4.0 });
        assert_eq!(traffic(&json!({"datasets": [{"prefix_prompts": pool}]})).prefixes, expected);
        assert_eq!(traffic(&json!({"input": {"prompt": {"prefix_prompt": pool}}})).prefixes, expected);
    }
}
