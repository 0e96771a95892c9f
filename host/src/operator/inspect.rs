//! `inspect`: loads a plugin as a host would, in a temporary host without a listener.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, bail};
use serde_json::json;
use warren_host_a2a::Id;
use warren_host_config::{Config, DEFAULT_TENANT, Name};
use warren_host_core::{Paths, Registry};
use warren_host_sandbox::LogLevel;
use warren_host_server::admin_api::AgentReport;

use super::{
    agents::print_agent,
    arguments::{get_plugin_name, parse_name, read_plugin},
    output::{indent_lines, print_json},
};
use crate::wiring::PluginServices;

/// How many of the plugin's warnings and errors are reported when it fails to load.
const MAX_LOG_LINES: usize = 20;

#[derive(clap::Args)]
pub struct InspectOptions {
    /// The component, such as planner.wasm
    file: PathBuf,
    /// The warren.toml whose grants and limits apply [default: nothing is granted]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The tenant in the config file
    #[arg(long, value_parser = parse_name, default_value = DEFAULT_TENANT)]
    tenant: Name,
    /// The agent in the config file [default: the file's name]
    #[arg(long, value_parser = parse_name)]
    agent: Option<Name>,
    /// The cache directory for compiled plugins [default: a temporary directory]
    #[arg(long, value_name = "DIR", env = "WARREN_CACHE")]
    cache: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn inspect_plugin(options: InspectOptions) -> anyhow::Result<()> {
    let temporary_directory = tempfile::TempDir::with_prefix("warren-inspect-")?;
    let services = open_services(&options, temporary_directory.path()).await?;
    let mut problems = Vec::new();
    let plugin_name = get_plugin_name(&options.file).map(|name| name.to_arc()).unwrap_or_else(|problem| {
        problems.push(format!("a host would skip the file, since {problem}"));
        "plugin".into()
    });
    let agent = load_agent(&services.registry, &options, &plugin_name)
        .await
        .map_err(|error| problems.push(format!("{error:#}")))
        .ok();
    if agent.is_none() {
        // Such as the traceback of a `describe` that failed.
        problems.extend(
            services
                .logs
                .read_lines(0, MAX_LOG_LINES, |line| line.level >= LogLevel::Warn)
                .into_iter()
                .map(|line| line.text),
        );
    }
    services.store.close().await;
    if options.json {
        print_json(&json!({ "agent": agent, "problems": problems }).to_string())?;
    } else if let Some(agent) = &agent {
        print_agent(options.tenant.as_str(), agent)?;
    }
    if !problems.is_empty() {
        bail!("{} cannot be served: {}", options.file.display(), indent_lines(&problems.join("\n")));
    }
    Ok(())
}

async fn open_services(options: &InspectOptions, temporary_directory: &Path) -> anyhow::Result<PluginServices> {
    let mut config = match &options.config {
        Some(path) => {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            Config::parse(&text, path)?
        }
        None => Config::default(),
    };
    // Never connect to `server.store`: the config may belong to a production cluster.
    config.server.store = None;
    let paths = Paths {
        plugins: temporary_directory.into(),
        config: temporary_directory.join("warren.toml"),
        data: temporary_directory.join("data"),
        cache: options.cache.clone().unwrap_or_else(|| temporary_directory.join("cache")),
    };
    let services = PluginServices::open(Arc::new(config), &paths.data, &paths.cache).await?;
    services.load_directory(paths).await?;
    Ok(services)
}

async fn load_agent(registry: &Registry, options: &InspectOptions, plugin_name: &Id) -> anyhow::Result<AgentReport> {
    let tenant = options.tenant.to_arc();
    let name = options.agent.as_ref().map_or_else(|| plugin_name.clone(), Name::to_arc);
    let version = registry.add_version(&tenant, &name, read_plugin(&options.file)?).await?;
    registry.deploy(&tenant, plugin_name, Some(&version)).await?;
    let catalog = registry.get_catalog();
    let agent = catalog.tenants.get(&tenant).and_then(|tenant| tenant.agents.get(&name));
    let agent =
        agent.with_context(|| format!("the config has no agent {name} in tenant {tenant} that uses this plugin"))?;
    Ok(AgentReport::from(&**agent))
}
