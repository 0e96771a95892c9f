//! State keys, deployments, usage rows and disk space.

use std::ops::AddAssign;

use serde::Serialize;
use warren_host_a2a::{Id, Timestamp};

#[derive(Clone, Debug)]
pub struct StateKey {
    pub tenant: Id,
    pub agent: Id,
    /// Empty, like `context_id`, for state that all of the agent's tasks share.
    pub caller: Id,
    pub context_id: Id,
    pub key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeploymentSource {
    /// A change in the plugin directory.
    Folder = 0,
    /// An upload, rollback or removal through the admin API.
    Admin = 1,
}

impl DeploymentSource {
    pub(crate) fn from_number(number: i64) -> Self {
        if number == Self::Folder as i64 { Self::Folder } else { Self::Admin }
    }
}

/// From `at` on, the tenant's plugin `name` serves the version `digest`, or is removed if `digest` is `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Deployment {
    pub tenant: Id,
    pub name: Id,
    pub digest: Option<Id>,
    pub source: DeploymentSource,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub tasks: u64,
    pub turns: u64,
    pub failures: u64,
    pub cpu_micros: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.turns += other.turns;
        self.failures += other.failures;
        self.cpu_micros += other.cpu_micros;
        self.bytes_in += other.bytes_in;
        self.bytes_out += other.bytes_out;
        self.tokens = self.tokens.saturating_add(other.tokens);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UsageRow {
    pub tenant: Id,
    pub agent: Id,
    pub at: Timestamp,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    /// The bytes that the store can still write, including free pages within its file.
    pub available_bytes: u64,
    pub total_bytes: u64,
}
