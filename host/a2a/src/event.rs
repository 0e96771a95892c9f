//! The task event: one item of a stream, or one webhook body.

use serde::Serialize;

use crate::{
    id::Id,
    message::Message,
    task::{ArtifactChunk, Task, TaskStatus},
};

/// Serializes as an A2A 1.0 `StreamResponse`.
///
/// The type parameters select only how the payloads are held: owned by default, borrowed in [`TaskEventRef`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TaskEvent<T = Task, M = Message, S = TaskStatus, C = ArtifactChunk, I = Id> {
    /// A snapshot, which supersedes all earlier events.
    Task(T),
    /// A direct reply, for which no task was created.
    Message(M),
    StatusUpdate {
        task_id: I,
        context_id: I,
        status: S,
    },
    ArtifactUpdate {
        task_id: I,
        context_id: I,
        #[serde(flatten)]
        chunk: C,
    },
}

/// A [`TaskEvent`] that borrows its payload, so that all subscribers share one copy.
pub type TaskEventRef<'a> = TaskEvent<&'a Task, &'a Message, &'a TaskStatus, &'a ArtifactChunk, &'a str>;

impl TaskEventRef<'_> {
    pub fn into_owned(self) -> TaskEvent {
        match self {
            Self::Task(task) => TaskEvent::Task(task.clone()),
            Self::Message(message) => TaskEvent::Message(message.clone()),
            Self::StatusUpdate { task_id, context_id, status } => TaskEvent::StatusUpdate {
                task_id: task_id.into(),
                context_id: context_id.into(),
                status: status.clone(),
            },
            Self::ArtifactUpdate { task_id, context_id, chunk } => TaskEvent::ArtifactUpdate {
                task_id: task_id.into(),
                context_id: context_id.into(),
                chunk: chunk.clone(),
            },
        }
    }
}

/// The result of a blocking `SendMessage`, and the first event of a stream.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SendResult {
    Task(Task),
    Message(Message),
}

impl SendResult {
    pub fn as_event(&self) -> TaskEventRef<'_> {
        match self {
            Self::Task(task) => TaskEvent::Task(task),
            Self::Message(message) => TaskEvent::Message(message),
        }
    }
}

impl From<SendResult> for TaskEvent {
    fn from(result: SendResult) -> Self {
        match result {
            SendResult::Task(task) => Self::Task(task),
            SendResult::Message(message) => Self::Message(message),
        }
    }
}
