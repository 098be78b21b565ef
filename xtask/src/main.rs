//! Tasks of tokencast's maintainers. Run them with `cargo xtask`; docs/accuracy.md explains both.

mod gate;
mod progress;
mod refit;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Refit the shipped constants, and the errors that summaries quote
    Refit(refit::Arguments),
    /// Print the errors against the published measurements, and fail if they have regressed
    Accuracy(gate::Arguments),
}

fn main() -> anyhow::Result<ExitCode> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the repository");
    match Task::parse() {
        Task::Refit(arguments) => refit::run(&arguments, repository).map(|()| ExitCode::SUCCESS),
        Task::Accuracy(arguments) => gate::run(&arguments, repository),
    }
}
