//! The task of a turn under test. The test process records it in place of the store.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};
use warren_host_a2a::{
    self as a2a, Artifact, ArtifactChunk, Message, Role, State, Task, TaskEvent, TaskMetadata, TaskStatus,
};
use warren_host_outbound::Result;

use super::client::MockClient;
use crate::{
    bindings::types,
    task_sink::{TaskEnded, TaskSink},
};

pub(super) const TASK_ID: &str = "test-task";
pub(super) const CONTEXT_ID: &str = "test-context";

/// Buffers the guest's output until the connection writes it.
pub(super) struct MockTaskSink {
    client: Arc<MockClient>,
    pending: Mutex<PendingOutput>,
    changed: Notify,
}

#[derive(Default)]
pub(super) struct PendingOutput {
    pub events: Vec<TaskEvent>,
    pub checkpoint: Option<Vec<u8>>,
    /// Signaled once `events` and `checkpoint` are written.
    pub flush_sender: Option<oneshot::Sender<()>>,
}

impl MockTaskSink {
    pub fn new(client: Arc<MockClient>) -> Self {
        Self { client, pending: Mutex::default(), changed: Notify::new() }
    }

    pub fn take_pending(&self) -> PendingOutput {
        std::mem::take(&mut self.pending.lock())
    }

    pub async fn wait_for_change(&self) {
        self.changed.notified().await;
    }

    fn update_pending(&self, modify: impl FnOnce(&mut PendingOutput)) {
        modify(&mut self.pending.lock());
        self.changed.notify_one();
    }
}

/// A failed call to the test becomes `TaskEnded`, which the guest sees as `unavailable`.
#[async_trait]
impl TaskSink for MockTaskSink {
    fn append_status(&self, status: TaskStatus) {
        let event = TaskEvent::StatusUpdate { task_id: TASK_ID.into(), context_id: CONTEXT_ID.into(), status };
        self.update_pending(|pending| pending.events.push(event));
    }

    fn append_chunk(&self, chunk: ArtifactChunk, checkpoint: Option<Vec<u8>>) {
        let event = TaskEvent::ArtifactUpdate { task_id: TASK_ID.into(), context_id: CONTEXT_ID.into(), chunk };
        self.update_pending(|pending| {
            pending.events.push(event);
            pending.checkpoint = checkpoint.or(pending.checkpoint.take());
        });
    }

    fn save_checkpoint(&self, checkpoint: Vec<u8>) {
        self.update_pending(|pending| pending.checkpoint = Some(checkpoint));
    }

    fn require_task(&self) {}

    async fn flush_output(&self) -> Result<(), TaskEnded> {
        let (sender, receiver) = oneshot::channel();
        self.update_pending(|pending| pending.flush_sender = Some(sender));
        receiver.await.map_err(|_| TaskEnded)
    }

    async fn load_snapshot(
        &self,
        history_limit: Option<u32>,
        include_artifacts: bool,
    ) -> Result<a2a::Result<Task>, TaskEnded> {
        fetch_task(&self.client, history_limit, include_artifacts).await.map(Ok).map_err(|_| TaskEnded)
    }

    async fn receive_message(&self, _deadline: Instant) -> Result<Option<Message>, TaskEnded> {
        fetch_message(&self.client).await.map_err(|_| TaskEnded)
    }
}

async fn fetch_message(client: &MockClient) -> Result<Option<Message>> {
    let message: Option<types::Message> = client.call_method("task.receive", [0]).await?;
    message.map(to_message).transpose().map_err(|cause| client.reject_reply("task.receive", cause))
}

async fn fetch_task(client: &MockClient, history_limit: Option<u32>, include_artifacts: bool) -> Result<Task> {
    let history: Vec<types::Message> = client.call_method("task.history", [history_limit]).await?;
    let history = history.into_iter().map(to_message).collect::<Result<_, _>>();
    let artifacts: Vec<types::Artifact> =
        if include_artifacts { client.call_method("task.artifacts", json!([])).await? } else { Vec::new() };
    let artifacts = artifacts.into_iter().map(Artifact::try_from).collect::<Result<_, _>>();
    Ok(Task {
        id: TASK_ID.into(),
        context_id: CONTEXT_ID.into(),
        status: TaskStatus::now(State::Working, None),
        history: history.map_err(|cause| client.reject_reply("task.history", cause))?,
        artifacts: artifacts.map_err(|cause| client.reject_reply("task.artifacts", cause))?,
        metadata: TaskMetadata::default(),
    })
}

pub(super) fn to_reply(message: Message) -> types::Reply {
    let types::Message { parts, metadata, extensions, .. } = message.into();
    types::Reply { parts, metadata, extensions }
}

/// Validates a message from the test, and generates its id if it has none.
pub(super) fn to_message(message: types::Message) -> Result<Message, String> {
    let types::Message { id, role, parts, metadata, extensions, reference_task_ids } = message;
    Ok(Message {
        message_id: if id.is_empty() { a2a::generate_id() } else { id.into() },
        role: if role == types::Role::User { Role::User } else { Role::Agent },
        reference_task_ids,
        ..Message::try_from(types::Reply { parts, metadata, extensions })?
    })
}
