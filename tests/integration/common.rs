//! What the tests share, above all a machine whose steps take exactly as long as a test says.

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;
use tokencast::cluster::{Observer, Options, simulate};
use tokencast::metrics::Outcome;
use tokencast::{Source, Summary};

/// A scenario with overrides, each `PATH=VALUE`.
pub(crate) fn source(yaml: &str, overrides: &[&str]) -> Source {
    let mut source = Source::parse(yaml).unwrap();
    overrides.iter().for_each(|assignment| source.assign(assignment).unwrap());
    source
}

pub(crate) fn run(yaml: &str, overrides: &[&str]) -> Summary {
    tokencast::study::run(&source(yaml, overrides)).unwrap()
}

pub(crate) fn refusal(yaml: &str, overrides: &[&str]) -> String {
    tokencast::study::run(&source(yaml, overrides)).unwrap_err().to_string()
}

pub(crate) struct Log(pub Vec<Outcome>);

impl Observer for Log {
    fn begin(&mut self, _: u64) {
        self.0.clear();
    }

    fn ended(&mut self, outcome: &Outcome) {
        self.0.push(*outcome);
    }
}

/// An audited run, with its requests in the order in which they ended.
pub(crate) fn logged(yaml: &str, overrides: &[&str]) -> (Summary, Vec<Outcome>) {
    let mut log = Log(Vec::new());
    let run =
        simulate(&source(yaml, overrides).resolve().unwrap(), Options { audit: true, ..Options::default() }, &mut log)
            .unwrap();
    (run.summary, log.0)
}

/// A pool whose device takes no time, so that a step lasts `step` ms, or `prefill` ms if it has prompt tokens.
pub(crate) fn metronome(engine: &str, prefill: f64, step: f64) -> String {
    let launch = prefill - step;
    format!(
        "{{model: {{hidden_size: 8, vocab_size: 8, max_context: 100000, layers: [{{count: 1, attention: {{kind: grouped, heads: 1, kv_heads: 1, head_dim: 250}}}}]}},
          hardware: {{family: rdu, group: 1, memory: 1 TB, bandwidth: 1e7 PB/s, flops: {{bf16: 1e4 EFLOP/s}}, usd_per_hour: 1, kernels: {{layer_floor: {{base: 0}}}}}},
          engine: {{base: {engine}, software: dataflow, overlap: false, overheads: {{step: {step} ms, launch: {launch} ms}}}}}}"
    )
}

/// A scenario of one such pool, called `main`.
pub(crate) fn timed(engine: &str, prefill: f64, step: f64, workload: &str) -> String {
    format!("pools: {{main: {}}}\nworkload: {workload}", metronome(engine, prefill, step))
}

/// One request at a time, each for 100 ms.
pub(crate) fn single_server(load: &str, overrides: &[&str]) -> Source {
    let yaml = timed("vllm", 10.0, 10.0, &format!("{{{load}, input_tokens: 8, output_tokens: 10}}"));
    source(&yaml, &[&["pools.main.engine.max_batch_size=1"], overrides].concat())
}

#[track_caller]
pub(crate) fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance * expected.abs(),
        "{actual} is not within {tolerance} of {expected}"
    );
}

/// Equal but for rounding to picoseconds.
#[track_caller]
pub(crate) fn assert_exact(actual: f64, expected: f64) {
    assert_near(actual, expected, 1e-6);
}

/// A folder in which the binary runs.
pub(crate) struct Desk(TempDir);

impl Desk {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and returns its path.
    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tokencast"));
        command.current_dir(self.0.path()).args(shlex::split(line).unwrap());
        command
    }

    /// The standard output of a command that succeeds.
    pub(crate) fn output(&self, line: &str) -> String {
        String::from_utf8(self.command(line).assert().success().get_output().stdout.clone()).unwrap()
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.output(line)).unwrap()
    }

    /// The message of a command that is refused as bad input.
    pub(crate) fn error(&self, line: &str) -> String {
        String::from_utf8(self.command(line).assert().code(2).get_output().stderr.clone()).unwrap()
    }
}

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub(crate) const SMALL: &str = "model: llama-3.1-8b
pools: {main: {hardware: h100-sxm}}
workload: {concurrency: 4, requests: 200, input_tokens: 512, output_tokens: 64}
";
