//! Folds task events into the current state of a task.

use crate::{
    artifact_merger::ArtifactMerger,
    event::TaskEvent,
    id::Id,
    json::JsonObject,
    message::{Artifact, Message},
    remote_task::RemoteTask,
    task::{ArtifactChunk, State, Task, TaskMetadata, TaskStatus},
};

/// The state of a task after the events applied so far.
#[derive(Clone, Debug, Default)]
pub struct TaskAccumulator {
    task_id: Option<Id>,
    context_id: Id,
    status: Option<TaskStatus>,
    artifacts: ArtifactMerger,
    /// `None` unless [`Self::with_history`] was called, so that a long stream does not retain every status message.
    history: Option<Vec<Message>>,
    metadata: Option<JsonObject>,
}

/// The result of a [`TaskAccumulator`]. A direct reply is a completed status that holds the reply.
#[derive(Clone, Debug, PartialEq)]
pub struct AccumulatedTask {
    /// `None` after a direct reply that names no task.
    pub task_id: Option<Id>,
    pub context_id: Id,
    pub status: TaskStatus,
    pub artifacts: Vec<Artifact>,
    pub history: Vec<Message>,
    /// The metadata of the last [`RemoteTask`] snapshot.
    pub metadata: Option<JsonObject>,
}

impl TaskAccumulator {
    pub fn new(task_id: Option<Id>, context_id: Id) -> Self {
        Self { task_id, context_id, ..Self::default() }
    }

    /// Records the history: every client message, and each status message once a later status or client message has
    /// superseded it.
    pub fn with_history(self) -> Self {
        Self { history: Some(Vec::new()), ..self }
    }

    pub fn task_id(&self) -> Option<&Id> {
        self.task_id.as_ref()
    }

    pub fn context_id(&self) -> &Id {
        &self.context_id
    }

    pub fn status(&self) -> Option<&TaskStatus> {
        self.status.as_ref()
    }

    /// Applies a local or remote event. An empty task id or context id leaves the current one unchanged.
    pub fn apply_event<T: Into<AccumulatedTask>>(&mut self, event: TaskEvent<T>) {
        match event {
            TaskEvent::Task(task) => self.apply_snapshot(task.into()),
            TaskEvent::Message(message) => {
                self.update_ids(message.task_id.clone(), message.context_id.clone());
                self.set_status(TaskStatus::now(State::Completed, Some(message)));
            }
            TaskEvent::StatusUpdate { task_id, context_id, status } => {
                self.update_ids(Some(task_id), Some(context_id));
                self.set_status(status);
            }
            TaskEvent::ArtifactUpdate { task_id, context_id, chunk } => {
                self.update_ids(Some(task_id), Some(context_id));
                self.add_chunk(chunk);
            }
        }
    }

    pub fn set_status(&mut self, status: TaskStatus) {
        let previous_status = self.status.replace(status);
        if let Some(history) = &mut self.history {
            history.extend(previous_status.and_then(|status| status.message));
        }
    }

    pub fn add_chunk(&mut self, chunk: ArtifactChunk) {
        self.artifacts.add_chunk(chunk);
    }

    /// Adds a client's message, which moves the current status message to the history.
    pub fn add_client_message(&mut self, message: Message) {
        let status_message = self.status.as_mut().and_then(|status| status.message.take());
        if let Some(history) = &mut self.history {
            history.extend(status_message);
            history.push(message);
        }
    }

    /// Returns `None` if no status was applied.
    pub fn finish(self) -> Option<AccumulatedTask> {
        Some(AccumulatedTask {
            task_id: self.task_id,
            context_id: self.context_id,
            status: self.status?,
            artifacts: self.artifacts.finish(),
            history: self.history.unwrap_or_default(),
            metadata: self.metadata,
        })
    }

    /// Builds a local task with at most the newest `history_length` messages. Returns `None` if there is no task id or
    /// no status.
    pub fn into_task(self, metadata: TaskMetadata, history_length: Option<u32>) -> Option<Task> {
        let AccumulatedTask { task_id, context_id, status, artifacts, mut history, .. } = self.finish()?;
        if let Some(length) = history_length {
            history.drain(..history.len().saturating_sub(length as usize));
        }
        Some(Task { id: task_id?, context_id, status, artifacts, history, metadata })
    }

    fn apply_snapshot(&mut self, snapshot: AccumulatedTask) {
        self.update_ids(snapshot.task_id, Some(snapshot.context_id));
        self.status = Some(snapshot.status);
        self.metadata = snapshot.metadata;
        self.artifacts = ArtifactMerger::default();
        for artifact in snapshot.artifacts {
            self.artifacts.add_chunk(artifact.into());
        }
        if let Some(history) = &mut self.history {
            *history = snapshot.history;
        }
    }

    fn update_ids(&mut self, task_id: Option<Id>, context_id: Option<Id>) {
        if let Some(task_id) = task_id.filter(|id| !id.is_empty()) {
            self.task_id = Some(task_id);
        }
        if let Some(context_id) = context_id.filter(|id| !id.is_empty()) {
            self.context_id = context_id;
        }
    }
}

impl AccumulatedTask {
    /// Returns `None` if there is no task id.
    pub fn into_remote_task(self) -> Option<RemoteTask> {
        let Self { task_id, context_id, status, artifacts, metadata, .. } = self;
        Some(RemoteTask { id: task_id?, context_id, status, artifacts, metadata })
    }
}

impl From<Task> for AccumulatedTask {
    fn from(Task { id, context_id, status, artifacts, history, .. }: Task) -> Self {
        Self { task_id: Some(id), context_id, status, artifacts, history, metadata: None }
    }
}

impl From<RemoteTask> for AccumulatedTask {
    fn from(RemoteTask { id, context_id, status, artifacts, metadata }: RemoteTask) -> Self {
        Self { task_id: Some(id), context_id, status, artifacts, history: Vec::new(), metadata }
    }
}
