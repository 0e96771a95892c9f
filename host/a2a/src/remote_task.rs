//! Tasks and events received from a remote agent.

use serde::Serialize;

use crate::{event::TaskEvent, id::Id, json::JsonObject, message::Artifact, task::TaskStatus};

/// An event from a remote agent.
pub type RemoteTaskEvent = TaskEvent<RemoteTask>;

/// A task of a remote agent. Unlike a local task, it has arbitrary metadata, and its history is not decoded.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteTask {
    pub id: Id,
    pub context_id: Id,
    pub status: TaskStatus,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<JsonObject>,
}

impl RemoteTask {
    /// Returns the id for an artifact that has none. It depends only on the artifact's `index` in its task, so a
    /// snapshot replaces the artifact instead of repeating it.
    pub fn format_artifact_id(index: usize) -> Id {
        format!("unnamed-artifact-{index}").into()
    }
}
