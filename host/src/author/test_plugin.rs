//! Loads the plugin for `warren test`, with the keys of `warren.toml` that configure its sandbox.

use std::{path::Path, sync::Arc};

use anyhow::Context as _;
use warren_host_config::DEFAULT_TENANT;
use warren_host_sandbox::{LoadedPlugin, PluginUnderTest};

use super::project_config::ProjectConfig;
use crate::wiring::PluginServices;

pub async fn load_plugin(
    project_config: &ProjectConfig,
    agent_name: &str,
    wasm: Vec<u8>,
    cache_directory: &Path,
    data_directory: &Path,
) -> anyhow::Result<PluginUnderTest> {
    let config = Arc::new(project_config.get_sandbox_config(agent_name)?);
    let PluginServices { registry, loader, executor, admission, .. } =
        PluginServices::open(config.clone(), data_directory, cache_directory).await?;
    admission.reconfigure(&config);
    let version = registry.add_version(&DEFAULT_TENANT.into(), &agent_name.into(), wasm.into()).await;
    let version = version.with_context(|| format!("cannot load {agent_name}.wasm"))?;
    loader.trim_cache().await;
    let plugin = LoadedPlugin {
        agent_name: agent_name.into(),
        program: loader.load_program(&version).await?,
        manifest: version.manifest.clone(),
        initial_memory: version.initial_memory,
    };
    Ok(PluginUnderTest::new(executor, admission, config, plugin))
}
