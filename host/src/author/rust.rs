//! Rust projects, built by Cargo.

use std::{fs, path::Path};

use anyhow::Context as _;
use serde_json::Value;
use tokio::process::Command;

use super::{project::Project, toolchain::run_tool};

const TARGET: &str = "wasm32-wasip2";

pub async fn build_plugin(project: &Project, output_path: &Path) -> anyhow::Result<()> {
    let create_command = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&project.directory);
        command
    };
    let library_directory =
        run_tool(&mut create_command("rustc", &["--print", "target-libdir", "--target", TARGET]), "run rustc").await?;
    if !Path::new(library_directory.trim()).is_dir() {
        let add_result = run_tool(&mut create_command("rustup", &["target", "add", TARGET]), "run rustup").await;
        add_result.with_context(|| format!("Rust's {TARGET} target is missing"))?;
    }

    let arguments = ["build", "--release", "--lib", "--target", TARGET, "--message-format=json-render-diagnostics"];
    let cargo_output = run_tool(&mut create_command("cargo", &arguments), "compile the project").await?;
    let mut messages = cargo_output.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let built_path = messages.find_map(|message| {
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(str::to_owned)
    });
    let built_path =
        built_path.context(r#"Cargo built no .wasm file: Cargo.toml needs `crate-type = ["cdylib"]` under `[lib]`"#)?;
    fs::copy(built_path, output_path)?;
    Ok(())
}
