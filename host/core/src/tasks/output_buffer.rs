//! Buffers a running turn's output and requests until the recorder processes them.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};
use warren_host_a2a::{self as a2a, ArtifactChunk, Message, Task, TaskStatus};
use warren_host_sandbox::{ResolvedAgentConfig, StorageReservation, TaskEnded, TaskSink, TurnOutcome};
use warren_host_store::{self as store, LogEntry};

pub struct OutputBuffer {
    agent_config: Arc<ResolvedAgentConfig>,
    pending: Mutex<PendingOutput>,
    changed: Notify,
}

#[derive(Default)]
pub struct PendingOutput {
    pub entries: Vec<LogEntry>,
    pub checkpoint: Option<Vec<u8>>,
    /// Covers `entries`, `checkpoint` and `outcome`.
    pub storage: StorageReservation,
    /// Whether the guest produced output that a bare reply cannot represent.
    pub needs_task: bool,
    /// The guest blocks on each request, so at most one is pending.
    pub request: Option<TaskRequest>,
    pub outcome: Option<TurnOutcome>,
}

pub enum TaskRequest {
    /// Acknowledged once all preceding output is durable.
    Flush(oneshot::Sender<()>),
    Snapshot {
        history_limit: Option<u32>,
        include_artifacts: bool,
        reply: oneshot::Sender<a2a::Result<LazySnapshot>>,
    },
    /// The recorder enforces `deadline`, so that it never marks a message as read after the guest timed out.
    Receive {
        deadline: Instant,
        reply: oneshot::Sender<Option<Message>>,
    },
}

/// Decodes a task. It runs in the guest's host call, so that its CPU time counts toward the guest's limit.
pub type LazySnapshot = Box<dyn FnOnce() -> store::Result<Task> + Send>;

impl OutputBuffer {
    pub fn new(agent_config: Arc<ResolvedAgentConfig>) -> Self {
        Self { agent_config, pending: Mutex::default(), changed: Notify::new() }
    }

    pub fn update(&self, modify: impl FnOnce(&mut PendingOutput)) {
        modify(&mut self.pending.lock());
        self.changed.notify_one();
    }

    pub fn take_pending(&self) -> PendingOutput {
        std::mem::take(&mut self.pending.lock())
    }

    pub async fn wait_for_change(&self) {
        self.changed.notified().await;
    }

    fn append_entry(&self, entry: LogEntry, checkpoint: Option<Vec<u8>>) {
        self.update(|pending| {
            pending.entries.push(entry);
            pending.checkpoint = checkpoint.or(pending.checkpoint.take());
            pending.needs_task = true;
        });
    }

    async fn send_request<T>(
        &self,
        create_request: impl FnOnce(oneshot::Sender<T>) -> TaskRequest,
    ) -> Result<T, TaskEnded> {
        let (reply, receiver) = oneshot::channel();
        self.update(|pending| pending.request = Some(create_request(reply)));
        receiver.await.map_err(|_| TaskEnded)
    }
}

#[async_trait]
impl TaskSink for OutputBuffer {
    fn reserve_storage(&self, bytes: usize) -> a2a::Result<()> {
        let reservation = self.agent_config.reserve_storage(bytes)?;
        self.pending.lock().storage.merge(reservation);
        Ok(())
    }

    fn append_status(&self, status: TaskStatus) {
        self.append_entry(LogEntry::Status(status), None);
    }

    fn append_chunk(&self, chunk: ArtifactChunk, checkpoint: Option<Vec<u8>>) {
        self.append_entry(LogEntry::Artifact(chunk), checkpoint);
    }

    fn save_checkpoint(&self, checkpoint: Vec<u8>) {
        self.update(|pending| pending.checkpoint = Some(checkpoint));
    }

    fn require_task(&self) {
        self.update(|pending| pending.needs_task = true);
    }

    async fn flush_output(&self) -> Result<(), TaskEnded> {
        self.send_request(TaskRequest::Flush).await
    }

    async fn load_snapshot(
        &self,
        history_limit: Option<u32>,
        include_artifacts: bool,
    ) -> Result<a2a::Result<Task>, TaskEnded> {
        let snapshot =
            self.send_request(|reply| TaskRequest::Snapshot { history_limit, include_artifacts, reply }).await?;
        Ok(snapshot.and_then(|decode| Ok(decode()?)))
    }

    async fn receive_message(&self, deadline: Instant) -> Result<Option<Message>, TaskEnded> {
        self.send_request(|reply| TaskRequest::Receive { deadline, reply }).await
    }
}
