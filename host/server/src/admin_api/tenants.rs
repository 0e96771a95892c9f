//! The response of `GET /admin/tenants`.

use serde::{Deserialize, Serialize};
use warren_host_a2a::Id;
use warren_host_config::Quota;

use super::agents::AgentReport;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub role: Role,
    /// `None` for a deploy key.
    pub host: Option<HostInfo>,
    pub problems: Vec<Problem>,
    pub tenants: Vec<TenantReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Operator,
    Deployer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostInfo {
    pub version: String,
    /// The size of the sandbox pool.
    pub slots: usize,
    /// `sqlite` or `postgres`.
    pub store: String,
}

/// A file or setting that could not be applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    /// `None` for `warren.toml` as a whole.
    pub tenant: Option<Id>,
    pub subject: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TenantReport {
    pub name: Id,
    pub path: String,
    pub public: bool,
    /// The names of the API keys.
    pub keys: Vec<String>,
    pub oidc: Option<OidcSummary>,
    pub has_deploy_key: bool,
    pub default_agent: Option<String>,
    pub retention_seconds: Option<u64>,
    pub quota: TenantQuota,
    pub load: TenantLoad,
    pub agents: Vec<AgentReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OidcSummary {
    pub issuer: String,
    pub audience: String,
}

/// Sizes are in bytes, and rates have the form `500 per 1s`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TenantQuota {
    pub running: Option<usize>,
    pub queued: Option<usize>,
    pub agents: Option<usize>,
    pub memory: Option<u64>,
    pub storage: Option<u64>,
    pub rate: Option<String>,
    pub tokens: Option<String>,
}

/// The tenant's sandboxes on the host that responded.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TenantLoad {
    pub running: usize,
    pub queued: usize,
    pub memory: u64,
}

impl From<Quota> for TenantQuota {
    fn from(quota: Quota) -> Self {
        Self {
            running: quota.running,
            queued: quota.queued,
            agents: quota.agents,
            memory: quota.memory.map(|size| size.0),
            storage: quota.storage.map(|size| size.0),
            rate: quota.rate.map(|rate| rate.to_string()),
            tokens: quota.tokens.map(|rate| rate.to_string()),
        }
    }
}
