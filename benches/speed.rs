//! Whole-process speed, beside the fastest peer and with each feature on. Run with `cargo bench --bench speed`.
//!
//! It reads the workloads in `../shared/bench`. The peer comes from `cargo install inference-lab --version 1.0.0`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use tokencast::units::figure;
use wait4::Wait4;

const REPEATS: usize = 3;
const RUN: &str = "run w2.yaml --json --no-files --set workload.requests=1000000";
/// What each feature adds to that command.
const FEATURES: [(&str, &str); 15] = [
    ("w2", ""),
    (
        "512 replicas, least-loaded",
        "--set pools.main.replicas=512 --set pools.main.router=least-loaded --set workload.rate=1536/s",
    ),
    ("speculation", "--set pools.main.speculation.method=eagle"),
    ("speculation that switches", "--set 'pools.main.speculation={method: eagle, max_batch_size: 5}'"),
    (
        "shared prefixes",
        "--set pools.main.engine.prefix_cache=true --set 'workload.shared_prefix={tokens: 512, groups: 64}'",
    ),
    (
        "prefix-aware router",
        "--set pools.main.engine.prefix_cache=true --set 'workload.shared_prefix={tokens: 512, groups: 64}' --set pools.main.router=prefix-aware",
    ),
    ("sliding-window MoE", "--set model=gpt-oss-120b --set quantization=null"),
    ("8,000-token outputs", "--set workload.output_tokens=8000 --set workload.rate=4/s"),
    ("preemption", "--set pools.main.engine.kv_tokens=16000"),
    (
        "SGLang, decaying reserve",
        "--set pools.main.engine.base=sglang --set workload.max_output_tokens=2048 --set pools.main.engine.kv_tokens=28000",
    ),
    (
        "data-parallel attention",
        "--set model=deepseek-r1 --set pools.main.hardware=b200 --set 'pools.main.parallel={tp: 8, ep: 8, dp_attention: true}'",
    ),
    ("wafers", "--set 'pools.main={hardware: cerebras-wse3, replicas: 16}'"),
    (
        "sessions",
        "--set pools.main.engine.prefix_cache=true --set workload.requests=null --set workload.sessions=200000 --set workload.rate=5/s --set 'workload.session={turns: 5, think_time: 10 s, affinity: true}'",
    ),
    (
        "network, time-outs, retries",
        "--set 'client={rtt: 50 ms, jitter: 5 ms, timeout: 10 s, retries: {max: 1, backoff: 1 s}}' --set slo.itl=200ms",
    ),
    ("overload", "--set workload.rate=400/s"),
];

/// The best of a few runs.
struct Usage {
    cpu_seconds: f64,
    wall_seconds: f64,
    megabytes: f64,
}

fn measure(program: &str, arguments: &str, repeats: usize) -> Option<Usage> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/bench");
    let once = |_: usize| -> Option<Usage> {
        let started = Instant::now();
        let mut command = Command::new(program);
        let used = command
            .args(shlex::split(arguments)?)
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?
            .wait4()
            .ok()?;
        assert!(used.status.success(), "`{program} {arguments}` failed");
        let cpu_seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
        Some(Usage {
            cpu_seconds,
            wall_seconds: started.elapsed().as_secs_f64(),
            megabytes: used.rusage.maxrss as f64 / 1e6,
        })
    };
    (0..repeats)
        .map(once)
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .min_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds))
}

fn ours(arguments: &str, repeats: usize) -> Usage {
    measure(env!("CARGO_BIN_EXE_tokencast"), arguments, repeats).expect("the workloads are in ../shared/bench")
}

fn beside_the_peer() {
    println!(
        "| Workload | tokencast, requests per CPU-second | Memory | inference-lab | Ratio |\n|---|---|---|---|---|"
    );
    for (name, peer_requests) in [("w1", 20_000.0), ("w2", 100_000.0), ("w3", 20_000.0)] {
        let own = ours(&RUN.replace("w2", name), REPEATS);
        let peer =
            measure("inference-lab", &format!("-q -c peer-{name}-config.toml -w peer-{name}-workload.toml"), REPEATS);
        let peer = peer.map_or_else(
            || "not installed | -".to_owned(),
            |peer| {
                let rate = peer_requests / peer.cpu_seconds;
                format!("{} | {:.0}", figure(rate), 1e6 / own.cpu_seconds / rate)
            },
        );
        println!("| {name} | {} | {:.0} MB | {peer} |", figure(1e6 / own.cpu_seconds), own.megabytes);
    }
}

fn features() {
    println!("\n| w2 with | Microseconds per request | Memory |\n|---|---|---|");
    for (name, flags) in FEATURES {
        let used = ours(&format!("{RUN} {flags}"), 2);
        println!("| {name} | {:.2} | {:.0} MB |", used.cpu_seconds, used.megabytes);
    }
}

fn jobs() -> std::io::Result<()> {
    let scratch = tempfile::tempdir()?;
    let (trace, out) = (scratch.path().join("week.csv"), scratch.path().join("out"));
    let mut file = BufWriter::new(File::create(&trace)?);
    writeln!(file, "TIMESTAMP,ContextTokens,GeneratedTokens")?;
    for row in 0..27_000_000_i64 {
        let at =
            jiff::Timestamp::from_microsecond(1_715_299_200_000_000 + row * 22_400).map_err(std::io::Error::other)?;
        writeln!(file, "{at},{},{}", 1 + row * 7919 % 2000, 1 + row * 104_729 % 400)?;
    }
    file.flush()?;
    let day = "--set pools.main.replicas=200 --set pools.main.router=least-loaded --set workload.requests=null --set workload.rate=193/s \
        --set 'workload.daily={peak_hour: 15, trough: 20%}' --set slo=chat";
    let small = "--set 'workload={rate: 8/s, input_tokens: 4096, output_tokens: 512}' --set 'pools.main={hardware: h100-sxm}' --set quantization.kv=null";
    println!("\n| Job | CPU-seconds | Wall seconds | Memory |\n|---|---|---|---|");
    for (name, arguments) in [
        ("A small run, with its charts", format!("run chat --out {}", out.display())),
        ("w2, 10 million requests", format!("{RUN}0")),
        ("A day of 10 million requests on 200 replicas", format!("{RUN} {day}")),
        ("An ordered trace of 27 million rows", format!("{RUN} --set 'workload={{trace: {}}}'", trace.display())),
        ("A sweep of 1,000 points of 2,000 requests", "sweep chat --json --no-files --set workload.requests=2000 --vary workload.rate=1/s..10/s --vary seed=1..100".to_owned()),
        ("A plan for 8/s of 4,096 in and 512 out on up to 32 H100s", format!("plan chat --json --no-files {small} --set slo.ttft=1s --set plan.max_devices=32")),
        ("A plan for 200/s over three GPUs", "plan fleet --json --no-files".to_owned()),
        ("Validating 1,839 measured points", "validate ../measurements/serving.csv --json --no-files".to_owned()),
    ] {
        let used = ours(&arguments, 1);
        println!("| {name} | {} | {} | {:.0} MB |", figure(used.cpu_seconds), figure(used.wall_seconds), used.megabytes);
    }
    Ok(())
}

/// Arguments choose among the parts: `peer`, `features` and `jobs`.
fn main() -> std::io::Result<()> {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    wanted("peer").then(beside_the_peer);
    wanted("features").then(features);
    wanted("jobs").then(jobs).unwrap_or(Ok(()))
}
