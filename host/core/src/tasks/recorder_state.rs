//! The phases, inputs and results of a task recorder.

use std::sync::Arc;

use tokio::{sync::oneshot, time::Instant};
use warren_host_a2a::{self as a2a, Id, Message, Placement};
use warren_host_sandbox::StorageReservation;
use warren_host_store::{ClientMessage, TaskKey, Webhook};

use crate::tasks::{commit::Commit, event_bus::Subscription, event_stream::LogFollower};

/// A task that has not been written to the store yet.
pub(super) struct NewTask {
    pub key: TaskKey,
    pub context_id: Id,
    pub placement: Placement,
    pub parent_id: Option<Id>,
    pub message: ClientMessage,
    /// Covers `message`.
    pub storage: StorageReservation,
    pub webhook: Option<Webhook>,
    /// The client is waiting for the first output.
    pub is_eager: bool,
    pub start_sender: oneshot::Sender<a2a::Result<StartResult>>,
}

/// The response to the client that started a task.
pub(super) enum StartResult {
    /// The agent replied directly, so no task was created.
    Reply(Message),
    /// The first commit, and a follower if the task is still active.
    Task(Arc<Commit>, Option<LogFollower>),
}

pub(super) enum Phase {
    /// The task exists only in memory, and its client is waiting for a [`StartResult`].
    Unstored(UnstoredTask),
    /// The task is in the store, and this host is its runner.
    Stored(Subscription),
    /// The task finished with its first write or a direct reply, or was abandoned.
    Closed,
}

pub(super) struct UnstoredTask {
    pub parent_id: Option<Id>,
    pub is_eager: bool,
    /// The guest has produced output that a direct reply cannot carry.
    pub needs_task: bool,
    pub persist_deadline: Instant,
    pub start_sender: oneshot::Sender<a2a::Result<StartResult>>,
}

impl Phase {
    /// Enters `next_phase`. When leaving [`Phase::Unstored`], sends `start_result` to the waiting client.
    pub fn transition_to(&mut self, next_phase: Self, start_result: a2a::Result<StartResult>) {
        if let Self::Unstored(task) = std::mem::replace(self, next_phase) {
            // The task continues even if its client has disconnected.
            drop(task.start_sender.send(start_result));
        }
    }
}

/// The result of a turn that was recorded completely.
pub(super) enum TurnEnd {
    /// The task is terminal or interrupted, or the agent replied directly.
    Finished,
    /// The turn ended with a question whose answer had already arrived, so the next turn starts immediately.
    NextTurn(Box<ClientMessage>),
}

/// Why a turn could not be recorded completely.
pub(super) enum RecordError {
    /// The task was canceled or taken over by another host, or this host's shutdown grace period expired.
    Superseded,
    Store(a2a::Error),
}

impl From<a2a::Error> for RecordError {
    fn from(error: a2a::Error) -> Self {
        Self::Store(error)
    }
}

pub(super) enum FlushResult {
    Committed,
    /// The store rejected the entries, because they would interrupt the task while a client message is unread. They
    /// remain buffered.
    UnreadMessage,
}

/// A guest that is blocked in `receive`.
pub(super) struct PendingReceive {
    pub deadline: Instant,
    pub reply: oneshot::Sender<Option<Message>>,
}
