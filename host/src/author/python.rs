//! Python projects. The SDK's `warren_build` prepares the packages, and componentize-py imports the agent in CPython
//! and takes a snapshot of the interpreter.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context as _, bail};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    assets, bundle,
    project::Project,
    project_config::{ProjectConfig, get_placeholder_environment},
    toolchain,
};

pub async fn build_plugin(project: &Project, config: &ProjectConfig, output_path: &Path) -> anyhow::Result<()> {
    let bin_directory = install_toolchain(project).await?;
    let sdk_directory = assets::get_sdk_directory(&project.directory);
    let environment_directory = assets::get_work_directory(&project.directory).join("python");
    let mut command = Command::new(bin_directory.join("python"));
    // `-P` keeps the current directory's modules from shadowing those of `warren_build`.
    command.args(["-P", "-m", "warren_build"]).args([
        &project.toolchain_directory,
        &project.directory,
        &environment_directory,
    ]);
    toolchain::run_tool(command.env("PYTHONPATH", &sdk_directory), "install the project's dependencies").await?;

    eprintln!("Compiling agent.py");
    let files = bundle::list_project_files(&project.directory, "py")?;
    take_snapshot(project, config, &bin_directory, &environment_directory, &files.visible, output_path).await?;

    let mut archives = fs::read_dir(environment_directory.join("archives"))?
        .map(|entry| Ok(entry?.path()))
        .collect::<anyhow::Result<Vec<_>>>()?;
    archives.sort();
    for archive in archives {
        bundle::append_archive(output_path, &fs::read(archive)?)?;
    }
    let sdk_package = sdk_directory.join("warren");
    let sdk_files = bundle::list_project_files(&sdk_package, "py")?.bundled;
    bundle::append_archive(output_path, &bundle::create_archive(&sdk_package, &sdk_files, "1/warren")?)?;
    bundle::append_archive(output_path, &bundle::create_archive(&project.directory, &files.bundled, "0")?)
}

/// Returns the toolchain's `bin` directory.
async fn install_toolchain(project: &Project) -> anyhow::Result<PathBuf> {
    let directory = project.toolchain_directory.join("python-tools");
    let requirements_path = assets::get_sdk_directory(&project.directory).join("warren_build/requirements.txt");
    let bin_directory = directory.join("bin");
    let install = async || {
        eprintln!("Fetching componentize-py and uv");
        let mut command = Command::new("python3");
        toolchain::run_tool(command.args(["-m", "venv"]).arg(&directory), "create a Python virtual environment")
            .await?;
        let mut command = Command::new(bin_directory.join("python"));
        command.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
        command.arg("--requirement").arg(&requirements_path);
        toolchain::run_tool(&mut command, "install componentize-py").await.map(drop)
    };
    toolchain::install_once(&directory, &fs::read_to_string(&requirements_path)?, install).await?;
    Ok(bin_directory)
}

async fn take_snapshot(
    project: &Project,
    config: &ProjectConfig,
    bin_directory: &Path,
    environment_directory: &Path,
    project_files: &[PathBuf],
    output_path: &Path,
) -> anyhow::Result<()> {
    let temporary_directory = environment_directory.join("scratch");
    // The directory does not exist before the first build, and any other error recurs below.
    let _ = fs::remove_dir_all(&temporary_directory);
    let source_directory = temporary_directory.join("project");
    // componentize-py mounts this path of VIRTUAL_ENV last, or the system's packages if the variable is unset.
    let exchange_directory = temporary_directory.join("lib/site-packages");
    fs::create_dir_all(&exchange_directory)?;
    bundle::stage_files(&project.directory, project_files, &source_directory)?;
    let packages: Value = serde_json::from_slice(&fs::read(environment_directory.join("environment.json"))?)?;
    let settings = json!({
        "environment": config.get_build_environment()?,
        "placeholders": get_placeholder_environment(),
        "thread_locals": packages["thread_locals"],
        "unavailable": packages["unavailable"],
    });
    fs::write(exchange_directory.join("settings.json"), settings.to_string())?;

    let mut command = Command::new(bin_directory.join("componentize-py"));
    command.args(["--quiet", "--world", "plugin", "--wit-path"]).arg(assets::get_wit_directory(&project.directory));
    // The default, `wit`, could be the name of a project's own module or of a dependency.
    command.args(["--bindings-module", "wit_world", "componentize", "warren_plugin", "--output"]).arg(output_path);
    // These become `/0` to `/3`, as the SDK's `_sandbox` expects.
    for path in [
        &source_directory,
        &assets::get_sdk_directory(&project.directory),
        &environment_directory.join("site-packages"),
        &environment_directory.join("data"),
    ] {
        command.arg("-p").arg(path);
    }
    command
        .env("VIRTUAL_ENV", &temporary_directory)
        .env("RUST_BACKTRACE", "0")
        .current_dir(&source_directory)
        .stderr(Stdio::piped());
    let process_output = toolchain::capture_output(&mut command).await?;

    let read_report = |name: &str| fs::read_to_string(exchange_directory.join(name)).unwrap_or_default();
    eprint!("{}", read_report("output.txt"));
    let traceback = read_report("error.txt");
    fs::remove_dir_all(&temporary_directory).context("cannot remove the build's temporary directory")?;
    if !traceback.is_empty() {
        bail!("cannot compile the project\n{traceback}{}", explain_traceback(&traceback));
    }
    if !process_output.status.success() {
        let stderr = String::from_utf8_lossy(&process_output.stderr);
        bail!("cannot compile the project\n{}{}", stderr.trim(), explain_toolchain_error(&stderr));
    }
    Ok(())
}

fn explain_traceback(traceback: &str) -> &'static str {
    match traceback.lines().next_back().and_then(|line| line.split(':').next()) {
        Some("ModuleNotFoundError") => {
            "\nA package must be listed under `dependencies` in pyproject.toml, or in requirements.txt."
        }
        Some("KeyError") if traceback.contains("os.environ") => {
            "\nTop-level code runs at build time, with the `env` of this agent in the project's warren.toml."
        }
        _ => "",
    }
}

fn explain_toolchain_error(stderr: &str) -> &'static str {
    if stderr.contains("fuel") || stderr.contains("too much data") {
        "\nThe interpreter's memory after the top-level code is too large for a snapshot. Load large data in the \
         handler, from the project's files, and import fewer packages."
    } else {
        ""
    }
}
