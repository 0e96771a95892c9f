//! Runs external build tools, and installs toolchains idempotently.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::Path,
    process::{Output, Stdio},
};

use anyhow::{Context as _, anyhow, ensure};
use tokio::process::Command;

/// Runs a program that reports its own progress and errors, and returns its standard output.
pub async fn run_tool(command: &mut Command, action: &str) -> anyhow::Result<String> {
    let output = capture_output(command.stderr(Stdio::inherit())).await?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    // Cargo writes JSON to stdout; other tools, such as `venv`, write their error message there.
    let details = if stdout.starts_with('{') || stdout.trim().is_empty() {
        String::new()
    } else {
        format!(":\n{}", stdout.trim())
    };
    ensure!(output.status.success(), "cannot {action}{details}");
    Ok(stdout.into())
}

pub async fn capture_output(command: &mut Command) -> anyhow::Result<Output> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let spawn_result = command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
    let child = spawn_result.map_err(|error| match (error.kind(), get_install_hint(&program)) {
        (ErrorKind::NotFound, Some(hint)) => anyhow!("`{program}` is not on the PATH; install {hint}"),
        _ => anyhow!("cannot run {program}: {error}"),
    })?;
    Ok(child.wait_with_output().await?)
}

fn get_install_hint(program: &str) -> Option<&'static str> {
    match program {
        "cargo" | "rustc" | "rustup" => Some("Rust with rustup, from https://rustup.rs"),
        "python3" => Some("Python 3.11 or later, from https://www.python.org"),
        "node" | "npm" => Some("Node.js 26 or later, from https://nodejs.org"),
        _ => None,
    }
}

/// Acquires an exclusive lock on `path`, waiting for other processes. Dropping the file releases the lock.
pub async fn acquire_file_lock(path: &Path) -> anyhow::Result<File> {
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??)
}

/// Runs `install` on an empty `directory`, unless it already completed for `fingerprint`. An interrupted installation
/// restarts from scratch.
pub async fn install_once(
    directory: &Path,
    fingerprint: &str,
    install: impl AsyncFnOnce() -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    let _install_lock = acquire_file_lock(&directory.with_added_extension("lock")).await?;
    // The path is part of the fingerprint, because a Python virtual environment is not relocatable.
    let fingerprint = format!("{}\n{fingerprint}", directory.display());
    let marker_path = directory.join(".installed");
    match fs::read_to_string(&marker_path) {
        Ok(installed_fingerprint) if installed_fingerprint == fingerprint => return Ok(()),
        Ok(_) => {}
        Err(_) => ensure!(
            fs::read_dir(directory)?.next().is_none(),
            "{} contains files that Warren did not install; move or delete it",
            directory.display()
        ),
    }
    fs::remove_dir_all(directory)?;
    fs::create_dir(directory)?;
    fs::write(&marker_path, "")?;
    install().await?;
    Ok(fs::write(marker_path, fingerprint)?)
}
