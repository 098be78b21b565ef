//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::profile::Kind;
use crate::study::Shard;

/// Simulates LLM inference clusters: latency distributions, capacity and cost.
#[derive(Parser)]
#[command(
    name = "tokencast",
    version,
    after_help = "Try `tokencast run chat`, or `tokencast init > mine.yaml` to start your own."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
pub(super) struct Overrides {
    /// Replace a scenario value, as in workload.rate=8/s; null removes it
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Apply a calibration.yaml from `calibrate`
    #[arg(long, value_name = "FILE")]
    pub calibration: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Saving {
    /// Where to write results [default: outputs/NAME/COMMAND]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write no files
    #[arg(long)]
    pub no_files: bool,
    /// Print the result as JSON, and nothing else
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct Judging {
    /// Repeat on this many seeds, for confidence intervals
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub runs: u32,
    /// Exit with status 1 if the SLO is missed or the cluster is overloaded
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
pub(super) struct ScenarioArguments {
    /// A YAML file, or a built-in scenario from `list`
    pub scenario: PathBuf,
    #[command(flatten)]
    pub overrides: Overrides,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub saving: Saving,
}

#[derive(Args)]
pub(super) struct Data {
    /// Measurement tables, per-request logs, or results of vllm bench serve, sglang.bench_serving, AIPerf or GuideLLM
    #[arg(required = true)]
    pub measurements: Vec<PathBuf>,
    /// The model and pools that the results were measured on; tables need none
    #[arg(long, value_name = "FILE")]
    pub scenario: Option<PathBuf>,
    #[command(flatten)]
    pub overrides: Overrides,
    #[command(flatten)]
    pub saving: Saving,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Listed {
    #[value(alias = "models")]
    Model,
    Hardware,
    #[value(alias = "engines")]
    Engine,
    #[value(alias = "scenarios")]
    Scenario,
}

impl Listed {
    pub(super) fn kind(self) -> Option<Kind> {
        match self {
            Self::Model => Some(Kind::Model),
            Self::Hardware => Some(Kind::Hardware),
            Self::Engine => Some(Kind::Engine),
            Self::Scenario => None,
        }
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// What latency and throughput does this give, and why?
    Run {
        #[command(flatten)]
        arguments: ScenarioArguments,
        /// Run one of the scenario's variants
        #[arg(long, value_name = "NAME")]
        variant: Option<String>,
        /// Also write requests.csv, with one row per request
        #[arg(long, conflicts_with = "no_files")]
        per_request: bool,
    },
    /// How do they change with load, or any other setting?
    Sweep {
        #[command(flatten)]
        arguments: ScenarioArguments,
        /// Also vary a key: workload.rate=2/s,4/s, or a range such as 1..8, 0..1:0.25 or 1..256:x2
        #[arg(long, value_name = "KEY=VALUES")]
        vary: Vec<String>,
        /// Run only part I of N, for `merge` to join
        #[arg(long, value_name = "I/N")]
        shard: Option<Shard>,
    },
    /// Join the shards of a sweep, or draw a saved sweep again
    Merge {
        /// The JSON files
        #[arg(required = true)]
        shards: Vec<PathBuf>,
        #[command(flatten)]
        saving: Saving,
    },
    /// Which design is better, on the same traffic?
    Compare {
        /// One scenario with variants, or several; the first gives the traffic
        #[arg(required = true)]
        scenarios: Vec<PathBuf>,
        #[command(flatten)]
        overrides: Overrides,
        #[command(flatten)]
        judging: Judging,
        #[command(flatten)]
        saving: Saving,
    },
    /// How much load does this hold within the SLO?
    Capacity(ScenarioArguments),
    /// What is the cheapest deployment that meets the SLO?
    Plan(ScenarioArguments),
    /// How far off is the simulator from what I measured?
    Validate {
        #[command(flatten)]
        data: Data,
        /// Exit with status 1 above this median error, as in tpot_mean_ms=12%, or if a point is skipped
        #[arg(long, value_name = "METRIC=SHARE")]
        max_error: Vec<String>,
    },
    /// Write calibration.yaml, fitted to what I measured
    Calibrate(Data),
    /// Print a commented file to start from
    Init {
        /// scenario, hardware, model, engine, or a built-in scenario's name
        #[arg(default_value = "scenario")]
        what: String,
    },
    /// List the built-in models, hardware, engines and scenarios
    List {
        /// Only this kind
        what: Option<Listed>,
        /// Print the names as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one profile, with its sources
    Show {
        /// Its kind
        what: Listed,
        /// A built-in name, or the path of a profile or a config.json
        name: String,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the JSON Schema of a scenario, for editors
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
