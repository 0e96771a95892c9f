//! The subset of a project's `warren.toml` that applies to builds and tests.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Context as _;
use toml::{Table, Value};
use warren_host_config::{Config, DEFAULT_TENANT};
use warren_host_outbound::API_KEY_PLACEHOLDER;

use super::project::{Project, get_agent_name};

/// Provider libraries refuse to create a client without these. The host replaces the header that carries one.
const API_KEY_VARIABLES: [&str; 11] = [
    "ANTHROPIC_API_KEY",
    "CO_API_KEY",
    "DEEPSEEK_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
];

/// Default environment variables, with the lowest precedence, for the build and for each turn.
pub fn get_placeholder_environment() -> BTreeMap<String, String> {
    API_KEY_VARIABLES.map(|name| (name.into(), API_KEY_PLACEHOLDER.into())).into()
}

/// The contents of a project's `warren.toml`, read once for each build or test run.
pub struct ProjectConfig {
    path: PathBuf,
    table: Table,
    /// Empty if the directory name is not a valid agent name, which `--output` allows.
    agent_name: String,
}

impl ProjectConfig {
    pub fn load(project: &Project) -> anyhow::Result<Self> {
        let text = project.read_file("warren.toml")?.unwrap_or_default().replace("\r\n", "\n");
        Ok(Self {
            path: project.directory.join("warren.toml"),
            table: text.parse().context("warren.toml is not valid")?,
            agent_name: get_agent_name(&project.directory).unwrap_or_default(),
        })
    }

    /// The environment of the agent's top-level code at build time: the placeholders, overridden by the agent's `env`.
    pub fn get_build_environment(&self) -> anyhow::Result<BTreeMap<String, String>> {
        let config = self.get_sandbox_config(&self.agent_name)?;
        let agent = config.tenants.get(DEFAULT_TENANT).and_then(|tenant| tenant.agents.get(&*self.agent_name));
        let mut environment = get_placeholder_environment();
        environment.extend(agent.into_iter().flat_map(|agent| agent.env.clone()));
        Ok(environment)
    }

    /// Fails if a host with this config would reject a plugin of `size` bytes.
    pub fn check_plugin_size(&self, size: u64) -> anyhow::Result<()> {
        self.get_sandbox_config("")?.server.check_plugin_size(size).with_context(|| {
            format!(
                "the plugin takes {}; remove files or dependencies, or raise the limit under [server] in the project's \
                 warren.toml and in the host's",
                bytesize::ByteSize(size)
            )
        })
    }

    /// Validates and returns the keys that configure the sandbox of `agent_name`. Other keys are dropped first, so that
    /// a build or a test neither needs nor reads a secret.
    pub fn get_sandbox_config(&self, agent_name: &str) -> anyhow::Result<Config> {
        let key_paths: [&[&str]; 7] = [
            &["limits"],
            &["server", "max_body"],
            &["server", "max_plugin_size"],
            &["tenants", DEFAULT_TENANT, "limits"],
            &["tenants", DEFAULT_TENANT, "agents", agent_name, "limits"],
            &["tenants", DEFAULT_TENANT, "agents", agent_name, "env"],
            &["tenants", DEFAULT_TENANT, "agents", agent_name, "folders"],
        ];
        let mut table = self.table.clone();
        retain_key_paths(&mut table, &key_paths);
        Config::parse(&toml::to_string(&table)?, &self.path)
    }
}

fn retain_key_paths(table: &mut Table, key_paths: &[&[&str]]) {
    table.retain(|key, value| {
        let suffixes: Vec<_> = key_paths.iter().filter_map(|path| path.strip_prefix(&[key])).collect();
        if let Value::Table(child) = value
            && suffixes.iter().all(|suffix| !suffix.is_empty())
        {
            retain_key_paths(child, &suffixes);
        }
        !suffixes.is_empty()
    });
}
