//! The interface between the `task` import and the component that records the task.

use async_trait::async_trait;
use tokio::time::Instant;
use warren_host_a2a::{self as a2a, ArtifactChunk, Message, Task, TaskStatus};

/// The task is no longer being recorded.
#[derive(Debug, thiserror::Error)]
#[error("the task has ended")]
pub struct TaskEnded;

/// Receives one turn's output, which the sandbox has validated and counted toward `limits.output`.
///
/// The synchronous methods must buffer and not block. The sandbox bounds that buffer by calling `flush_output`, and
/// has at most one asynchronous call in flight.
#[async_trait]
pub trait TaskSink: Send + Sync {
    /// Counts `bytes` of the output that follows toward `quota.storage`. A sink that stores nothing accepts any amount.
    fn reserve_storage(&self, _bytes: usize) -> a2a::Result<()> {
        Ok(())
    }

    /// Implies `require_task`.
    fn append_status(&self, status: TaskStatus);

    /// `checkpoint` must be committed atomically with `chunk`. Implies `require_task`.
    fn append_chunk(&self, chunk: ArtifactChunk, checkpoint: Option<Vec<u8>>);

    /// Replaces the previous checkpoint.
    fn save_checkpoint(&self, checkpoint: Vec<u8>);

    /// Forces the turn to produce a task, even if its outcome is a bare reply.
    fn require_task(&self);

    /// Waits until the task and all preceding output are durable.
    async fn flush_output(&self) -> Result<(), TaskEnded>;

    /// Returns the task, including all preceding output. The inner error is a failure to read it.
    async fn load_snapshot(
        &self,
        history_limit: Option<u32>,
        include_artifacts: bool,
    ) -> Result<a2a::Result<Task>, TaskEnded>;

    /// Returns the client's next unread message, or `None` at `deadline`. The sink enforces `deadline`, so that it
    /// never marks a message as read after the guest has timed out.
    async fn receive_message(&self, deadline: Instant) -> Result<Option<Message>, TaskEnded>;
}
