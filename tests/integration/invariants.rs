//! Laws that hold for any scenario, on seeded random ones that mix every feature.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tokencast::cluster::{Options, simulate};
use tokencast::units::Time;
use tokencast::{Error, Source};

use crate::common::{Log, source};

struct Dice(Pcg64Mcg);

impl Dice {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.0).unwrap()
    }

    /// The text with some chance, else nothing.
    fn maybe(&mut self, chance: f64, choices: &[&str]) -> String {
        if self.0.random_bool(chance) { self.pick(choices).to_owned() } else { String::new() }
    }

    fn model(&mut self) -> (String, bool) {
        let grouped = "{kind: grouped, heads: 8, kv_heads: 4, head_dim: 128}";
        let windowed = "{kind: grouped, heads: 8, kv_heads: 4, head_dim: 128, window: 150}";
        let latent = "{kind: latent, heads: 8, kv_rank: 512, nope_dim: 128, rope_dim: 64, v_dim: 128, sparse: {top_k: 150, heads: 4, head_dim: 64}}";
        let recurrent = "{kind: recurrent, key_heads: 4, value_heads: 8, key_dim: 32, value_dim: 32}";
        let (first, second, moe) = (
            self.pick(&[grouped, windowed, latent]),
            self.pick(&[grouped, grouped, windowed, recurrent]),
            self.0.random_bool(0.5),
        );
        let ffn = if moe { "{kind: moe, experts: 15, active: 2, width: 1024}" } else { "{kind: dense, width: 8192}" };
        let layers =
            format!("[{{count: 6, attention: {first}, ffn: {ffn}}}, {{count: 6, attention: {second}, ffn: {ffn}}}]");
        (format!("{{hidden_size: 2048, vocab_size: 32000, max_context: 1500, layers: {layers}}}"), moe)
    }

    fn pool(&mut self, role: &str, moe: bool) -> String {
        let layout = match self.0.random_range(0..8) {
            0 => "hardware: cerebras-wse3",
            1 => "hardware: groq-lpu",
            2 => "hardware: h100-sxm, parallel: {tp: 2, pp: 2}",
            3 | 4 if moe => "hardware: h100-sxm, parallel: {tp: 4, ep: 4, dp_attention: true}",
            3 => "hardware: mi300x, parallel: {tp: 2, cp: 2}",
            _ => "hardware: l4, parallel: {tp: 1}",
        };
        let engine = [
            format!(
                "base: {}, block_size: {}",
                self.pick(&["vllm", "vllm-0.11", "sglang", "trtllm"]),
                self.pick(&["1", "16", "24"])
            ),
            self.maybe(0.7, &[", kv_tokens: 700", ", kv_tokens: 2000", ", kv_tokens: 6000"]),
            self.maybe(0.4, &[", max_batch_size: 4", ", max_batch_size: 12"]),
            self.maybe(0.5, &[", max_batch_tokens: 16", ", max_batch_tokens: 200"]),
            self.maybe(
                0.3,
                &[", chunked_prefill: false", ", batching: static", ", prefix_cache: false", ", host_cache: 40 MB"],
            ),
            self.maybe(
                0.3,
                &[
                    ", overheads: {host: 3 ms}",
                    ", overheads: {frontend: 0, frontend_steps: 0, tokenize: 0, handoff: 0}",
                ],
            ),
        ];
        let extras = [
            self.maybe(0.4, &[", speculation: {method: mtp}", ", speculation: {method: ngram, max_batch_size: 3}", ", speculation: {method: eagle, acceptance: [1, 1, 0]}"]),
            self.maybe(0.15, &[", failures: [{at: 1 s, duration: 1 s}]", ", failures: [{at: 300 ms}, {at: 2 s}]"]),
            self.maybe(0.15, &[", autoscale: {target_in_flight: 3, max_replicas: 5, startup: 1 s, interval: 1 s, scale_down_delay: 1 s}"]),
        ];
        let (replicas, router) = (
            self.0.random_range(1..4),
            self.pick(&["round-robin", "random", "least-loaded", "power-of-two", "prefix-aware"]),
        );
        format!(
            "{{role: {role}, {layout}, replicas: {replicas}, router: {router}, engine: {{{}}}{}}}",
            engine.concat(),
            extras.concat()
        )
    }

    fn workload(&mut self) -> String {
        let load = self.pick(&[
            "concurrency: 3",
            "concurrency: 20",
            "rate: 5/s",
            "rate: 60/s",
            "rate: 20/s, arrivals: even",
            "rate: 20/s, schedule: [{at: 1 s, load: 3}]",
        ]);
        let sessions = [
            "sessions: 25, session: {turns: {uniform: [1, 5]}, think_time: 100 ms, affinity: true}",
            "sessions: 15, session: {turns: 3, parallel_calls: 2}",
        ];
        let count = Some(self.maybe(0.3, &sessions))
            .filter(|sessions| !sessions.is_empty())
            .unwrap_or_else(|| "requests: 90".to_owned());
        let input = self.pick(&["128", "{uniform: [1, 400]}", "{lognormal: {mean: 200, cv: 1.5}}"]);
        let output = self.pick(&["1", "64", "{uniform: [1, 200]}", "{lognormal: {mean: 80, cv: 1.5}}"]);
        let extras = [
            self.maybe(0.4, &[", shared_prefix: {tokens: 100}", ", shared_prefix: {tokens: 128, groups: 6}"]),
            self.maybe(0.2, &[", reasoning_tokens: {uniform: [0, 50]}"]),
            self.maybe(0.3, &[", max_output_tokens: 300"]),
            self.maybe(0.3, &[", measure: all", ", retrieval: 20 ms"]),
        ];
        format!("{{{load}, {count}, input_tokens: {input}, output_tokens: {output}{}}}", extras.concat())
    }

    fn scenario(&mut self) -> String {
        let (model, moe) = self.model();
        let mut pools = if self.0.random_bool(0.4) {
            let transfer =
                self.maybe(0.6, &["layerwise: true", "bandwidth: 1 Gb/s", "min_input_tokens: 120", "latency: 0"]);
            format!(
                "kv_transfer: {{{transfer}}}\npools:\n  main: {}\n  decode: {}\n",
                self.pool("prefill", moe),
                self.pool("decode", moe)
            )
        } else {
            format!("pools:\n  main: {}\n", self.pool("colocated", moe))
        };
        let mut gateway = self.maybe(
            0.3,
            &[
                "semantic_cache: {hit_rate: 0.3, lookup: 5 ms},",
                "max_in_flight: 8,",
                "circuit_breaker: {attempts: 4, cooldown: 200 ms},",
            ],
        );
        if self.0.random_bool(0.2) {
            pools += "  api: {hosted: {ttft: 100 ms, tokens_per_s: {uniform: [50, 200]}, error_rate: 0.1, rate_limit: 20/s}}\n";
            gateway += self.pick(&[
                "overflow: {to: api, above_in_flight: 3}",
                "routes: [{pool: api, share: 0.3, escalate: {to: main, share: 0.5}}, {pool: main}]",
            ]);
        }
        let traffic = match self.0.random_bool(0.25) {
            true => format!(
                "tenants:\n  a: {{priority: 1, workload: {}}}\n  b: {{rate_limit: 30/s, workload: {}}}",
                self.workload(),
                self.workload()
            ),
            false => format!("workload: {}", self.workload()),
        };
        let client = self.maybe(
            0.5,
            &[
                "rtt: 30 ms, jitter: 20 ms, new_connections: 0.5",
                "timeout: 400 ms",
                "timeout: 1 s, retries: {max: 2, backoff: 50 ms}",
                "retries: {max: 1}",
            ],
        );
        let slo = self.maybe(0.5, &["slo: chat", "slo: {itl: 30 ms, e2e: 2 s}"]);
        format!(
            "seed: {}\nmodel: {model}\n{pools}gateway: {{{gateway}}}\nclient: {{{client}}}\n{traffic}\n{slo}\n",
            self.0.random::<u32>()
        )
    }
}

fn check(yaml: &str) -> Result<(), TestCaseError> {
    let scenario = source(yaml, &[]).resolve().unwrap();
    let written = Source::from(&scenario).to_string();
    prop_assert_eq!(&Source::parse(&written).unwrap().resolve().unwrap(), &scenario, "it reads back as it was written");
    let run = |stepping: bool| {
        let mut log = Log(Vec::new());
        // The audit recounts requests and KV blocks after every event, and finds nothing held at the end.
        simulate(&scenario, Options { stepping, audit: true }, &mut log).map(|run| (run, log.0))
    };
    let (jumped, outcomes) = match run(false) {
        Err(Error::Infeasible(_)) => return Err(TestCaseError::reject("it does not fit")),
        other => other.unwrap(),
    };
    let (stepped, stepped_outcomes) = run(true).unwrap();
    let bytes = |summary| serde_json::to_string_pretty(summary).unwrap();
    for (jumped, stepped) in outcomes.iter().zip(&stepped_outcomes) {
        prop_assert_eq!(format!("{jumped:?}"), format!("{stepped:?}"), "jumping equals stepping");
    }
    for (jumped, stepped) in bytes(&jumped.summary).lines().zip(bytes(&stepped.summary).lines()) {
        prop_assert_eq!(jumped, stepped, "jumping equals stepping");
    }
    prop_assert!(jumped.timeline == stepped.timeline && jumped.summary.curves == stepped.summary.curves);
    let again = simulate(&scenario, Options::default(), &mut ()).unwrap();
    prop_assert!(bytes(&jumped.summary) == bytes(&again.summary), "one seed gives the same bytes");

    let (all, completed) = (&jumped.summary.overall, || outcomes.iter().filter(|outcome| outcome.refusal().is_none()));
    prop_assert_eq!(all.requests.offered, outcomes.len() as u64);
    prop_assert_eq!(all.requests.offered, all.requests.completed + all.requests.rejected + all.requests.failed);
    if let Some(asked) = scenario.all_tenants().iter().map(|(_, tenant)| tenant.workload.requests).sum::<Option<u64>>()
    {
        prop_assert_eq!(all.requests.offered, asked, "every request ends exactly once");
    }
    prop_assert_eq!(all.tokens.output, completed().map(|outcome| u64::from(outcome.output_tokens)).sum::<u64>());
    for outcome in completed() {
        prop_assert!(
            outcome.sent <= outcome.first_token
                && outcome.first_token <= outcome.first_answer
                && outcome.ttfat() <= Some(outcome.e2e())
        );
        prop_assert_eq!(
            outcome.phases.into_values().fold(Time::ZERO, |sum, phase| sum + phase),
            outcome.e2e(),
            "the phases add up: {:?}",
            outcome
        );
    }

    for (pool, settings) in jumped.summary.pools.values().zip(scenario.pools.values()) {
        prop_assert!(
            pool.compute_utilization <= 1.0 && pool.bandwidth_utilization <= 1.0 && pool.peak_kv_use <= 1.0,
            "{:?}",
            pool
        );
        // No step is shorter than reading the attention weights and the head once, at the bandwidth of all devices.
        if let (Some(settings), Some(steps)) = (settings.served(), &pool.decode) {
            let least_bytes = 32000.0 * 2048.0 * 2.0 + 12.0 * 2048.0 * 512.0;
            prop_assert!(
                steps.step_ms / 1e3
                    >= least_bytes / (settings.hardware.bandwidth.0 * f64::from(pool.parallel.unwrap().devices()))
            );
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(8000, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        max_global_rejects: 100_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_scenario_keeps_the_laws(yaml in any::<u64>().prop_map(|seed| Dice(Pcg64Mcg::seed_from_u64(seed)).scenario())) {
        check(&yaml)?;
    }

    /// Even with every efficiency at its most hopeful, and a calibration that asks for a hundred times the speed.
    #[test]
    fn nothing_beats_the_datasheet(tp in 0..4_u32, tokens in 1..30_000_u32, fp8: bool, device in 0..3_usize) {
        let (name, bandwidth, flops) = [("h100-sxm", 3.35e12, 989e12), ("b200", 7.7e12, 2250e12), ("mi300x", 5.3e12, 1307e12)][device];
        let (devices, width) = (f64::from(1 << tp), if fp8 { 1.0 } else { 2.0 });
        let summary = crate::common::run(crate::common::SMALL, &[
            &format!("pools.main={{hardware: {name}, parallel: {{tp: {devices}}}, quantization: {{weights: {}}}}}", if fp8 { "fp8" } else { "bf16" }),
            &format!("workload={{concurrency: 1, requests: 1, input_tokens: {tokens}, output_tokens: 4}}"),
            "calibration={floor_time: 0.01, weight_time: 0.01, sequence_time: 0.01, compute_time: 0.01, launch_time: 0.01, frontend_time: 0.01}",
        ]).overall;
        // The layers of Llama 3.1 8B have 6.98 billion weights, and its head 0.525.
        prop_assert!(summary.tpot_ms.unwrap().mean / 1e3 >= (6.979e9 * width + 1.05e9) / bandwidth / devices);
        prop_assert!(summary.ttft_ms.unwrap().mean / 1e3 >= 2.0 * 6.979e9 * f64::from(tokens) / (flops * 2.001 / width) / devices);
    }
}
