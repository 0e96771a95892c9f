//! `warren test`: runs the project's test runner, and runs the turns of its `TestHost`s in the real sandbox.

use std::{
    fs::{self, Permissions},
    io::ErrorKind,
    os::unix::fs::PermissionsExt as _,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, anyhow, bail, ensure};
use tokio::{
    net::UnixListener,
    process::Command,
    signal::unix::{SignalKind, signal},
};

use super::{
    assets,
    build::build_project,
    language::Language,
    project::{BuildOptions, Project},
    project_config::ProjectConfig,
    test_plugin::load_plugin,
};

/// The SDKs' `TestHost` runs its turns through this socket if the variable is set.
const SOCKET_VARIABLE: &str = "WARREN_TEST_SOCKET";

#[derive(clap::Args)]
pub struct TestOptions {
    #[command(flatten)]
    build: BuildOptions,
    /// Test this plugin, which may be in any language, and do not build the project
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
    /// The shell command that runs the tests [default: pytest, npm test or cargo test]
    #[arg(long, value_name = "COMMAND")]
    runner: Option<String>,
    /// The cache directory for compiled plugins [default: DIR/.warren/cache]
    #[arg(long, value_name = "DIR", env = "WARREN_CACHE")]
    cache: Option<PathBuf>,
    /// Arguments for the test runner
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

pub async fn test_project(TestOptions { build, plugin, runner, cache, arguments }: TestOptions) -> anyhow::Result<()> {
    let project = Project::open(build)?;
    let config = ProjectConfig::load(&project)?;
    let plugin_path = match plugin {
        Some(path) => assets::write_sdk(&project.directory, project.language).map(|()| path)?,
        None => {
            let path = project.get_plugin_path()?;
            build_project(&project, &config, Some(&path)).await.map(|()| path)?
        }
    };
    let cache = std::path::absolute(cache.unwrap_or(assets::get_work_directory(&project.directory).join("cache")))?;
    let mut command = create_runner_command(&project, runner.as_deref());
    // The tests import the agent natively, and its top-level code may require these, as `OpenAI()` does its key.
    let environment = config.get_build_environment()?;
    command.envs(environment.iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    command.args(arguments).current_dir(&project.directory).kill_on_drop(true);

    // Handle signals by returning, so that the temporary directory is deleted.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let directory = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    tokio::select! {
        result = run_tests(&config, &plugin_path, &cache, directory.path(), command) => result,
        _ = terminate.recv() => bail!("terminated"),
        _ = interrupt.recv() => bail!("interrupted"),
    }
}

async fn run_tests(
    config: &ProjectConfig,
    plugin_path: &Path,
    cache_directory: &Path,
    temporary_directory: &Path,
    mut command: Command,
) -> anyhow::Result<()> {
    let wasm = fs::read(plugin_path).with_context(|| format!("cannot read {}", plugin_path.display()))?;
    let name = plugin_path.file_stem().unwrap_or_default().to_string_lossy();
    let plugin = Arc::new(load_plugin(config, &name, wasm, cache_directory, temporary_directory).await?);

    let socket_path = temporary_directory.join("socket");
    let listener = UnixListener::bind(&socket_path)
        .with_context(|| format!("cannot listen on {}; set TMPDIR to a shorter path", socket_path.display()))?;
    let program = command.as_std().get_program().display().to_string();
    let mut runner = command.env(SOCKET_VARIABLE, socket_path).spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            anyhow!("`{program}` is not on the PATH; install it, or specify another command with --runner")
        }
        _ => anyhow!("cannot run {program}: {error}"),
    })?;

    let mut turn_count = 0_u64;
    let status = loop {
        tokio::select! {
            status = runner.wait() => break status?,
            connection = listener.accept() => {
                let (stream, _) = connection.context("cannot accept a test's connection")?;
                let plugin = plugin.clone();
                tokio::spawn(async move { plugin.serve_connection(stream).await });
                turn_count += 1;
            }
        }
    };
    ensure!(status.success(), "the tests failed ({status})");
    ensure!(
        turn_count > 0,
        "no test ran a turn in the sandbox: a test must call `send` on a TestHost, and the runner must pass \
         {SOCKET_VARIABLE} on to it"
    );
    eprintln!("Ran {turn_count} turn{} in the sandbox", if turn_count == 1 { "" } else { "s" });
    Ok(())
}

fn create_runner_command(project: &Project, runner: Option<&str>) -> Command {
    let local_pytest = project.directory.join(".venv/bin/pytest");
    let script = runner.map(|runner| format!("{runner} \"$@\""));
    let (program, arguments): (&Path, &[&str]) = match (&script, project.language) {
        (Some(script), _) => ("sh".as_ref(), &["-c", script, "sh"]),
        (None, Language::Python) if local_pytest.is_file() => (&local_pytest, &[]),
        (None, Language::Python) => ("pytest".as_ref(), &[]),
        (None, Language::Js | Language::Ts) => ("npm".as_ref(), &["test", "--"]),
        (None, Language::Rust) => ("cargo".as_ref(), &["test"]),
    };
    let mut command = Command::new(program);
    command.args(arguments);
    command
}
