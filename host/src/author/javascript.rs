//! JavaScript and TypeScript projects: the SDK's `build/main.ts` bundles the agent and takes a snapshot of an engine.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, anyhow};
use clap::ValueEnum as _;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    assets,
    language::Engine,
    project::Project,
    project_config::{ProjectConfig, get_placeholder_environment},
    toolchain,
};

/// The bundler and the polyfills. Those that the checkout's package.json lists for their types have the same versions.
const BUNDLER_PACKAGES: &[&str] = &[
    "esbuild@0.28.2",
    "@noble/hashes@2.5.1",
    "acorn@8.19.2",
    "buffer@6.0.3",
    "core-js@3.52.0",
    "event-target-shim@6.0.2",
    "events@3.3.0",
    "fast-equals@6.4.4",
    "fflate@0.8.4",
    "formdata-polyfill@4.0.10",
    "path-browserify@1.0.1",
    "readable-stream@4.8.0",
    "regexpu-core@6.6.0",
    "string_decoder@1.4.0",
    "unorm@1.6.0",
    "util@0.12.5",
];

impl Engine {
    fn get_name_and_packages(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Quickjs => ("quickjs", &["componentize-qjs@0.5.0"]),
            // componentize-js accepts any later version of the other two. Their updates have broken it, so they
            // are pinned.
            Self::Starlingmonkey => (
                "starlingmonkey",
                &[
                    "@bytecodealliance/componentize-js@0.23.0",
                    "@bytecodealliance/jco@1.43.0",
                    "@bytecodealliance/preview2-shim@0.32.0",
                ],
            ),
        }
    }
}

pub async fn build_plugin(project: &Project, config: &ProjectConfig, output_path: &Path) -> anyhow::Result<()> {
    let manifest = project.read_file("package.json")?.map(|text| serde_json::from_str::<Value>(&text)).transpose();
    let manifest = manifest.context("cannot read package.json")?.unwrap_or_default();
    let configured_engine = manifest["warren"]["engine"].as_str().map(|name| Engine::from_str(name, true)).transpose();
    let configured_engine =
        configured_engine.map_err(|_| anyhow!("warren.engine in package.json must be quickjs or starlingmonkey"))?;
    let requested_engine =
        project.engine.or(configured_engine).map_or("auto", |engine| engine.get_name_and_packages().0);
    let environment = json!({"placeholders": get_placeholder_environment(), "build": config.get_build_environment()?});

    let bundler_directory = install_toolchain(project, "javascript-bundler", BUNDLER_PACKAGES).await?;
    install_dependencies(project, &manifest).await?;
    let entry_file = project.language.get_marker_file();
    eprintln!("Compiling {entry_file}");
    let mut bundle_command = create_step_command(project, "bundle", &bundler_directory);
    bundle_command.args([entry_file, requested_engine]).env("WARREN_BUILD_ENVIRONMENT", environment.to_string());
    let selected_engine = toolchain::run_tool(&mut bundle_command, "compile the project").await?;

    let (engine, packages) =
        Engine::from_str(selected_engine.trim(), false).map_err(anyhow::Error::msg)?.get_name_and_packages();
    let engine_directory = install_toolchain(project, engine, packages).await?;
    let mut componentize_command = create_step_command(project, "componentize", &engine_directory);
    componentize_command.arg(engine).arg(assets::get_wit_directory(&project.directory)).arg(output_path);
    toolchain::run_tool(&mut componentize_command, "compile the project").await.map(drop)
}

/// Returns the toolchain's directory.
async fn install_toolchain(project: &Project, name: &str, packages: &[&str]) -> anyhow::Result<PathBuf> {
    let directory = project.toolchain_directory.join(name);
    let install = async || {
        eprintln!("Fetching {}", packages[0]);
        fs::write(directory.join("package.json"), "{}")?;
        let mut command = create_npm_install_command(&directory);
        toolchain::run_tool(command.arg("--ignore-scripts").args(packages), "install the toolchain").await.map(drop)
    };
    toolchain::install_once(&directory, &format!("{packages:?}"), install).await?;
    Ok(directory)
}

fn create_step_command(project: &Project, step: &str, toolchain_directory: &Path) -> Command {
    let mut command = Command::new("node");
    command.arg(assets::get_sdk_directory(&project.directory).join("build/main.ts")).arg(step).arg(toolchain_directory);
    command.current_dir(&project.directory).env("RUST_BACKTRACE", "0");
    command
}

fn create_npm_install_command(directory: &Path) -> Command {
    let mut command = Command::new("npm");
    command.args(["install", "--no-audit", "--no-fund", "--loglevel=error"]).current_dir(directory);
    command
}

/// Skips a project that uses a package manager other than npm.
async fn install_dependencies(project: &Project, manifest: &Value) -> anyhow::Result<()> {
    let has_file = |name: &str| project.directory.join(name).exists();
    let dependencies = [&manifest["dependencies"], &manifest["devDependencies"]];
    if dependencies.iter().all(|list| list.is_null())
        || ["pnpm-lock.yaml", "yarn.lock", "bun.lock"].into_iter().any(has_file)
    {
        return Ok(());
    }
    let marker_path = project.directory.join("node_modules/.warren-installed");
    let dependencies = serde_json::to_string(&dependencies)?;
    if fs::read_to_string(&marker_path).ok().as_ref() != Some(&dependencies) {
        eprintln!("Fetching the project's dependencies");
        toolchain::run_tool(&mut create_npm_install_command(&project.directory), "install the project's dependencies")
            .await?;
        fs::create_dir_all(project.directory.join("node_modules"))?;
        fs::write(marker_path, dependencies)?;
    }
    Ok(())
}
