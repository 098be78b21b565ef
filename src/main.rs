//! The `tokencast` command.

fn main() -> std::process::ExitCode {
    tokencast::cli::main()
}
