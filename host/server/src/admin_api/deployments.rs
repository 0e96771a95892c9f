//! The responses of `/admin/tenants/T/plugins/NAME`.

use serde::{Deserialize, Serialize};
use warren_host_a2a::{Id, Timestamp};

use super::agents::{AgentReport, DeploymentSource};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeploymentHistory {
    pub tenant: Id,
    pub name: Id,
    /// The current digest; `None` after a removal.
    pub version: Option<Id>,
    /// Newest first.
    pub deployments: Vec<DeploymentEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentEntry {
    /// `None` for a removal.
    pub version: Option<Id>,
    pub card_version: Option<String>,
    pub size: Option<u64>,
    pub source: DeploymentSource,
    pub at: Timestamp,
}

/// The response to an upload, a rollback or a removal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeploymentResult {
    pub tenant: Id,
    pub name: Id,
    /// `None` after a removal.
    pub version: Option<Id>,
    pub previous: Option<Id>,
    /// The agents that now run the plugin.
    pub agents: Vec<AgentReport>,
}
