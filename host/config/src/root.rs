//! The top level of `warren.toml`, and `[tenants.T]`.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, bail};
use serde::Deserialize;

use crate::{
    agent::AgentConfig,
    auth::ApiKey,
    limits::{LimitOverrides, Quota},
    models::ModelConfig,
    name::Name,
    oidc::Oidc,
    routing::RoutingConfig,
    server::ServerConfig,
    telemetry::TelemetryConfig,
    tools::ToolServerConfig,
    units::ConfigDuration,
};

pub const DEFAULT_TENANT: &str = "default";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: ServerConfig,
    pub telemetry: TelemetryConfig,
    pub limits: LimitOverrides,
    pub routing: RoutingConfig,
    pub models: BTreeMap<String, Arc<ModelConfig>>,
    pub tools: BTreeMap<String, Arc<ToolServerConfig>>,
    pub tenants: BTreeMap<Name, Arc<TenantConfig>>,
    /// The base of relative paths: the directory that contains the file.
    #[serde(skip)]
    pub base_directory: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantConfig {
    /// Serves anonymous callers on any address.
    pub public: bool,
    pub keys: BTreeMap<Name, ApiKey>,
    pub oidc: Option<Oidc>,
    /// Authorizes the admin API for this tenant's plugins only.
    pub deploy_key: Option<ApiKey>,
    pub default_agent: Option<Name>,
    pub limits: LimitOverrides,
    pub quota: Quota,
    /// How long a task is retained after its last update. Overrides `server.retention`.
    pub retention: Option<ConfigDuration>,
    pub agents: BTreeMap<Name, Arc<AgentConfig>>,
}

impl TenantConfig {
    pub fn has_credentials(&self) -> bool {
        !self.keys.is_empty() || self.oidc.is_some()
    }
}

impl Config {
    /// A missing file is treated as empty.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        match std::fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::parse("", path),
            result => Self::parse(&result.with_context(|| format!("cannot read {}", path.display()))?, path),
        }
    }

    /// Parses the text of the file at `path`.
    pub fn parse(text: &str, path: &Path) -> anyhow::Result<Self> {
        // The TOML parser would keep CRLF line endings in multi-line strings.
        let text = text.replace("\r\n", "\n");
        let result = toml::from_str::<Self>(&text).map_err(anyhow::Error::new).and_then(|config| {
            config.validate_references()?;
            Ok(Self {
                base_directory: std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default(),
                ..config
            })
        });
        result.with_context(|| format!("{} is not valid", path.display()))
    }

    /// Copies from `running` the settings that are read only at startup. Returns whether any of them differed.
    pub fn retain_startup_settings(&mut self, running: &Self) -> bool {
        let sample = std::mem::replace(&mut self.telemetry.sample, running.telemetry.sample);
        let server = &mut self.server;
        let toggles_tls = server.tls.is_some() != running.server.tls.is_some();
        let has_changed = toggles_tls || server.store != running.server.store || self.telemetry != running.telemetry;
        if toggles_tls {
            server.tls = running.server.tls.clone();
        }
        server.store = running.server.store.clone();
        self.telemetry = running.telemetry.clone();
        self.telemetry.sample = sample;
        has_changed
    }

    fn validate_references(&self) -> anyhow::Result<()> {
        for (key, model) in [("model", &self.routing.model), ("rerank_model", &self.routing.rerank_model)] {
            if let Some(model) = model.as_ref().filter(|model| !self.models.contains_key(*model)) {
                bail!("routing.{key} names {model:?}, but there is no [models.{model}] table");
            }
        }
        for (tenant_name, tenant) in &self.tenants {
            tenant_name.validate_as_tenant().map_err(anyhow::Error::msg)?;
            for (agent_name, agent) in &tenant.agents {
                let table = format!("tenants.{tenant_name}.agents.{agent_name}");
                if let Some(model) = agent.models.iter().find(|model| !self.models.contains_key(*model)) {
                    bail!("{table}.models names {model:?}, but there is no [models.{model}] table");
                }
                let mut servers = agent.tools.iter().map(|grant| grant.split('/').next().unwrap_or_default());
                if let Some(server) = servers.find(|server| !self.tools.contains_key(*server)) {
                    bail!("{table}.tools names {server:?}, but there is no [tools.{server}] table");
                }
            }
        }
        Ok(())
    }
}
