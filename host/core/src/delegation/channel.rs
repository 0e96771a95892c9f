//! The channel that carries a peer's events to the guest, bounded by the turn's byte budget.

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use warren_host_a2a::{Artifact, ArtifactChunk, Id, Message, TaskEvent, TaskStatus};
use warren_host_config::Size;
use warren_host_sandbox::delegation::{BytePermit, ChildTurn, Error};

/// Charged for each item in addition to its content.
const ITEM_OVERHEAD_BYTES: usize = 256;

/// The bytes that all calls of a turn may hold together: requests in flight, and events that the guest still holds.
#[derive(Clone)]
pub(super) struct ByteBudget {
    semaphore: Arc<Semaphore>,
    limit: Size,
}

impl ByteBudget {
    pub fn new(limit: Size) -> Self {
        Self { semaphore: Arc::new(Semaphore::new(limit.as_usize().min(Semaphore::MAX_PERMITS))), limit }
    }

    pub fn try_acquire(&self, byte_count: usize) -> Result<BytePermit, Error> {
        let permit_count = u32::try_from(byte_count + ITEM_OVERHEAD_BYTES).ok();
        permit_count.and_then(|count| self.semaphore.clone().try_acquire_many_owned(count).ok()).ok_or_else(|| {
            Error::limit(format_args!("the turn's delegations buffer more than {} (limits.output)", self.limit))
        })
    }
}

/// The ids of a peer's task, which every event repeats.
pub(super) struct ChildIds {
    pub task_id: Id,
    pub context_id: Id,
}

pub(super) struct EventSender {
    sender: mpsc::UnboundedSender<Result<(TaskEvent, BytePermit), Error>>,
    byte_budget: ByteBudget,
    cancellation: CancellationToken,
}

impl EventSender {
    pub fn open_channel(byte_budget: ByteBudget, cancellation: CancellationToken) -> (Self, ChildTurn) {
        let (sender, events) = mpsc::unbounded_channel();
        (Self { sender, byte_budget, cancellation: cancellation.clone() }, ChildTurn { events, cancellation })
    }

    /// Canceled when the guest cancels the call or its turn ends.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    fn send_event(&self, event: TaskEvent, byte_count: usize) -> Result<(), Error> {
        // If the guest has dropped the call, the peer keeps running and its events are discarded.
        if !self.sender.is_closed() {
            drop(self.sender.send(Ok((event, self.byte_budget.try_acquire(byte_count)?))));
        }
        Ok(())
    }

    pub fn send_status(&self, ids: &ChildIds, status: TaskStatus) -> Result<(), Error> {
        let byte_count = status.message.as_ref().map_or(0, Message::estimate_size);
        let event =
            TaskEvent::StatusUpdate { task_id: ids.task_id.clone(), context_id: ids.context_id.clone(), status };
        self.send_event(event, byte_count)
    }

    pub fn send_chunk(&self, ids: &ChildIds, chunk: ArtifactChunk) -> Result<(), Error> {
        let byte_count = chunk.artifact.estimate_size();
        let event =
            TaskEvent::ArtifactUpdate { task_id: ids.task_id.clone(), context_id: ids.context_id.clone(), chunk };
        self.send_event(event, byte_count)
    }

    /// Sends a snapshot's artifacts. Each replaces any earlier artifact with the same id.
    pub fn send_artifacts(&self, ids: &ChildIds, artifacts: Vec<Artifact>) -> Result<(), Error> {
        let to_chunk = |artifact| ArtifactChunk { artifact, append: false, last_chunk: false };
        artifacts.into_iter().map(to_chunk).try_for_each(|chunk| self.send_chunk(ids, chunk))
    }

    pub fn send_reply(&self, message: Message) -> Result<(), Error> {
        let byte_count = message.estimate_size();
        self.send_event(TaskEvent::Message(message), byte_count)
    }

    pub fn close(self, result: Result<(), Error>) {
        if let Err(error) = result {
            drop(self.sender.send(Err(error)));
        }
    }
}
