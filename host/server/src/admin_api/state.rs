//! The responses of the routes that list and delete a tenant's data.

use serde::{Deserialize, Serialize};
use warren_host_a2a::Id;
use warren_host_store as store;

/// `GET /admin/tenants/T/state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StatePage {
    pub entries: Vec<StateEntry>,
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateEntry {
    pub agent: Id,
    pub caller: Id,
    /// Empty for state that all of the agent's tasks share.
    pub context_id: Id,
    pub key: String,
    /// The size of the value.
    pub bytes: u64,
}

/// `DELETE /admin/tenants/T/state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateDeletion {
    pub state_entries: u64,
}

/// `DELETE /admin/tenants/T/data`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErasureReport {
    pub canceled_tasks: u64,
    /// Includes the canceled tasks.
    pub tasks: u64,
    pub state_entries: u64,
    pub plugins: u64,
    pub usage_rows: u64,
    /// The plugins that stay stored, though not served, because their files are in the served directory.
    pub retained_plugins: Vec<Id>,
    /// False if new data kept arriving.
    pub complete: bool,
}

impl From<store::StateEntry> for StateEntry {
    fn from(store::StateEntry { agent, caller, context_id, key, value_bytes, .. }: store::StateEntry) -> Self {
        Self { agent, caller, context_id, key, bytes: value_bytes }
    }
}
