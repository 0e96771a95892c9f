//! The description of an agent, for the admin API and `warren inspect`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use warren_host_a2a::{Id, Timestamp};
use warren_host_config::{Card, Limits, RequestedGrants};
use warren_host_core::Agent;
use warren_host_store as store;

use super::grants::{Ungranted, find_ungranted, list_grants};
use crate::base::Base;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentReport {
    pub name: Id,
    pub path: String,
    pub plugin: Option<Id>,
    pub version: Id,
    pub size: u64,
    pub initial_memory: u64,
    pub imports: Vec<String>,
    pub resumable: bool,
    pub deployment: Option<AgentDeployment>,
    pub card: Arc<Card>,
    pub limits: AgentLimits,
    /// Names only, never the value of a secret or a setting.
    pub grants: RequestedGrants,
    /// The grants that the plugin requests.
    pub wants: RequestedGrants,
    pub ungranted: Vec<Ungranted>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentDeployment {
    pub tenant: Id,
    pub name: Id,
    pub digest: Option<Id>,
    pub source: DeploymentSource,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeploymentSource {
    #[serde(rename = "folder")]
    Directory,
    #[serde(rename = "admin")]
    Admin,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentLimits {
    pub memory: u64,
    pub cpu_seconds: f64,
    pub turn_seconds: f64,
    pub output: u64,
    pub log: u64,
    pub resources: u32,
    pub depth: u32,
    pub fan_out: u32,
    pub delegations: u32,
}

impl From<&Agent> for AgentReport {
    fn from(agent: &Agent) -> Self {
        let config = &agent.config;
        let version = &agent.version;
        Self {
            name: config.agent.clone(),
            path: Base { tenant: &config.tenant, agent: Some(&config.agent) }.to_path(),
            plugin: agent.deployment.as_ref().map(|deployment| deployment.name.clone()),
            version: version.digest.clone(),
            size: version.size,
            initial_memory: version.initial_memory,
            imports: version.imports.clone(),
            resumable: version.manifest.resumable,
            deployment: agent.deployment.clone().map(Into::into),
            card: agent.card.clone(),
            limits: config.limits.into(),
            grants: list_grants(&config.grants),
            wants: version.manifest.wants.clone(),
            ungranted: find_ungranted(&version.manifest.wants, &config.grants),
        }
    }
}

impl From<store::Deployment> for AgentDeployment {
    fn from(store::Deployment { tenant, name, digest, source, at }: store::Deployment) -> Self {
        Self { tenant, name, digest, source: source.into(), at }
    }
}

impl DeploymentSource {
    /// The name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Directory => "folder",
            Self::Admin => "admin",
        }
    }
}

impl From<store::DeploymentSource> for DeploymentSource {
    fn from(source: store::DeploymentSource) -> Self {
        match source {
            store::DeploymentSource::Folder => Self::Directory,
            store::DeploymentSource::Admin => Self::Admin,
        }
    }
}

impl From<Limits> for AgentLimits {
    fn from(Limits { memory, cpu, turn, output, log, resources, depth, fan_out, delegations }: Limits) -> Self {
        Self {
            memory: memory.0,
            cpu_seconds: cpu.0.as_secs_f64(),
            turn_seconds: turn.0.as_secs_f64(),
            output: output.0,
            log: log.0,
            resources,
            depth,
            fan_out,
            delegations,
        }
    }
}
