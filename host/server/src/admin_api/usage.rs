//! The response of `GET /admin/usage`.

use serde::{Deserialize, Serialize};
use warren_host_a2a::{Id, Timestamp};
use warren_host_store as store;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    pub since: Timestamp,
    pub step_seconds: u64,
    /// One row per agent and interval, omitting intervals without usage.
    pub series: Vec<UsageRow>,
    /// One row per agent.
    pub totals: Vec<UsageRow>,
    pub storage: Vec<StorageRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageRow {
    pub tenant: Id,
    pub agent: Id,
    /// The start of the interval.
    pub at: Timestamp,
    pub tasks: u64,
    pub turns: u64,
    pub failures: u64,
    pub cpu_micros: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub tokens: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StorageRow {
    pub tenant: Id,
    pub bytes: u64,
    pub quota: Option<u64>,
}

impl From<store::UsageRow> for UsageRow {
    fn from(store::UsageRow { tenant, agent, at, usage }: store::UsageRow) -> Self {
        let store::Usage { tasks, turns, failures, cpu_micros, bytes_in, bytes_out, tokens } = usage;
        Self { tenant, agent, at, tasks, turns, failures, cpu_micros, bytes_in, bytes_out, tokens }
    }
}
