//! Estimates the size of a value in bytes, for limits and metering. Each object and string has a fixed overhead, so
//! that many empty ones also reach a limit.

use crate::{
    event::{TaskEvent, TaskEventRef},
    json::JsonObject,
    message::{Artifact, Content, Message, Part},
    task::{Task, TaskStatus},
};

const OBJECT_OVERHEAD_BYTES: usize = 128;
const STRING_OVERHEAD_BYTES: usize = 24;

fn estimate_metadata_size(metadata: &Option<JsonObject>) -> usize {
    metadata.as_ref().map_or(0, |object| object.as_str().len())
}

fn estimate_strings_size<'a>(strings: impl Iterator<Item = &'a String>) -> usize {
    strings.map(|text| STRING_OVERHEAD_BYTES + text.len()).sum()
}

fn estimate_parts_size(parts: &[Part]) -> usize {
    let estimate_part_size = |part: &Part| {
        let content_size = match &part.content {
            Content::Text(text) | Content::Url(text) => text.len(),
            Content::Bytes(bytes) => bytes.len(),
            Content::Data(data) => data.as_str().len(),
        };
        OBJECT_OVERHEAD_BYTES
            + content_size
            + estimate_strings_size(part.media_type.iter().chain(&part.filename))
            + estimate_metadata_size(&part.metadata)
    };
    parts.iter().map(estimate_part_size).sum()
}

impl Message {
    pub fn estimate_size(&self) -> usize {
        let strings_size = estimate_strings_size(self.extensions.iter().chain(&self.reference_task_ids));
        OBJECT_OVERHEAD_BYTES
            + self.message_id.len()
            + estimate_parts_size(&self.parts)
            + strings_size
            + estimate_metadata_size(&self.metadata)
    }
}

impl Artifact {
    pub fn estimate_size(&self) -> usize {
        let strings_size = estimate_strings_size(self.name.iter().chain(&self.description).chain(&self.extensions));
        OBJECT_OVERHEAD_BYTES
            + self.artifact_id.len()
            + estimate_parts_size(&self.parts)
            + strings_size
            + estimate_metadata_size(&self.metadata)
    }
}

fn estimate_status_size(status: &TaskStatus) -> usize {
    status.message.as_ref().map_or(0, Message::estimate_size)
}

impl Task {
    /// The size of the task's messages and artifacts.
    pub fn estimate_size(&self) -> usize {
        let history_size: usize = self.history.iter().map(Message::estimate_size).sum();
        let artifacts_size: usize = self.artifacts.iter().map(Artifact::estimate_size).sum();
        estimate_status_size(&self.status) + history_size + artifacts_size
    }
}

impl TaskEventRef<'_> {
    /// The same as `estimate_size` of the owned event.
    pub fn estimate_borrowed_size(self) -> usize {
        match self {
            Self::Task(task) => task.estimate_size(),
            Self::Message(message) => message.estimate_size(),
            Self::StatusUpdate { status, .. } => estimate_status_size(status),
            Self::ArtifactUpdate { chunk, .. } => chunk.artifact.estimate_size(),
        }
    }
}

impl TaskEvent {
    /// The size of the event's messages and artifacts. The task id and the context id are not counted.
    pub fn estimate_size(&self) -> usize {
        match self {
            Self::Task(task) => task.estimate_size(),
            Self::Message(message) => message.estimate_size(),
            Self::StatusUpdate { status, .. } => estimate_status_size(status),
            Self::ArtifactUpdate { chunk, .. } => chunk.artifact.estimate_size(),
        }
    }
}
