//! The `warren` command.

mod address;
mod author;
mod client;
mod operator;
mod serve;
mod telemetry;
mod wiring;

use std::process::ExitCode;

use clap::{CommandFactory as _, Parser, Subcommand};
use tokio::runtime::Builder;

/// Serves WebAssembly components as A2A agents.
#[derive(Parser)]
#[command(
    name = "warren",
    version,
    after_help = "\
Exit status: 0 on success, 1 on failure, 2 for a usage error."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a directory of plugins as agents
    Serve(serve::ServeOptions),
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Client(client::Command),
    #[command(flatten)]
    Operator(operator::Command),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// The subprocess that a host spawns to compile a plugin
    #[command(hide = true)]
    Compile,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(options) => block_on(serve::serve_directory(options)),
        Command::Author(command) => block_on(author::run_command(command)),
        Command::Client(command) => block_on(client::run_command(command)),
        Command::Operator(command) => block_on(operator::run_command(command)),
        Command::Completions { shell } => {
            clap_complete::Generator::try_generate(&shell, &build_clap_command(), &mut std::io::stdout())
                .map_err(Into::into)
        }
        Command::Compile => warren_host_compiler::run_compiler_process(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn build_clap_command() -> clap::Command {
    let mut command = Cli::command().bin_name("warren");
    command.build();
    command
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // On one core work stealing has no benefit, and the current-thread scheduler has less overhead.
    let mut builder = match std::thread::available_parallelism()?.get() {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().thread_name("warren-io").build()?;
    let result = runtime.block_on(command);
    // A blocked read of standard input, or a sandbox running on another thread, would otherwise block process exit.
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests {
    /// clap detects conflicting argument and group IDs only at run time.
    #[test]
    fn command_definition_is_valid() {
        super::build_clap_command().debug_assert();
    }
}
