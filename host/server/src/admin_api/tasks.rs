//! The responses of `/admin/tasks`.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use warren_host_a2a::{ArtifactChunk, Id, TaskStatus, Timestamp};
use warren_host_store::{ClientMessage, LogEntry, TaskRecord};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskPage {
    pub tasks: Vec<TaskSummary>,
    pub next_page_token: Option<String>,
    pub total: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskSummary {
    pub id: Id,
    pub context_id: Id,
    pub tenant: Id,
    /// Empty for an anonymous caller.
    pub caller: Id,
    pub agent: Id,
    pub skill: Id,
    pub version: Id,
    pub parent: Option<Id>,
    /// The state's label, such as `input-required`.
    pub state: String,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub restarts: u32,
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub summary: TaskSummary,
    /// The task in A2A 1.0 form.
    pub task: Box<RawValue>,
    pub timeline: Timeline,
    pub children: Vec<TaskSummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    pub entries: Vec<TimelineEntry>,
    /// The `after` parameter for the next page.
    pub next: u64,
    pub has_more: bool,
}

/// Exactly one of `received`, `status` and `artifact` is set. They are not a flattened enum, because serde cannot
/// deserialize raw JSON values through `flatten`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TimelineEntry {
    pub seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received: Option<ClientMessage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<TaskStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<ArtifactChunk>,
}

impl From<TaskRecord> for TaskSummary {
    fn from(record: TaskRecord) -> Self {
        Self {
            id: record.key.id,
            context_id: record.context_id,
            tenant: record.key.owner.tenant,
            caller: record.key.owner.caller,
            agent: record.placement.agent,
            skill: record.placement.skill,
            version: record.placement.version,
            parent: record.parent_id,
            state: record.state.as_label().into(),
            created: record.created_at,
            updated: record.updated_at,
            restarts: record.restart_count,
            bytes: record.log_bytes,
        }
    }
}

impl TimelineEntry {
    pub(crate) fn new(seq: u64, entry: LogEntry) -> Self {
        match entry {
            LogEntry::Received(message) => Self { seq, received: Some(message), ..Self::default() },
            LogEntry::Status(status) => Self { seq, status: Some(status), ..Self::default() },
            LogEntry::Artifact(chunk) => Self { seq, artifact: Some(chunk), ..Self::default() },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn task_detail_round_trips_raw_json() {
        let message = json!({ "messageId": "m", "role": "ROLE_USER", "parts": [{ "data": { "count": 1 } }] });
        let expected = json!({
            "id": "t", "contextId": "c", "tenant": "default", "caller": "", "agent": "echo", "skill": "echo",
            "version": "9f2c", "parent": null, "state": "completed", "created": "2026-01-02T03:04:05.000Z",
            "updated": "2026-01-02T03:04:05.000Z", "restarts": 0, "bytes": 612, "task": { "id": "t" }, "children": [],
            "timeline": { "entries": [{ "seq": 1, "received": { "message": message } }], "next": 1, "hasMore": false },
        });
        let detail: TaskDetail = serde_json::from_str(&expected.to_string()).unwrap();
        let actual: Value = serde_json::from_str(&serde_json::to_string(&detail).unwrap()).unwrap();
        assert_eq!(actual, expected);
    }
}
