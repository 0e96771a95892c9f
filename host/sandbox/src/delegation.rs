//! The interface through which a guest delegates to other agents. The layer that runs tasks implements it.

use async_trait::async_trait;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;

pub use crate::bindings::{
    agents::{Peer, Skill},
    types::Error,
};
use warren_host_a2a::{Id, Message, TaskEvent};
use warren_host_config::PeerGrant;

/// Delegates for one turn. The sandbox checks grants before each call. Dropping it cancels the running child turns.
#[async_trait]
pub trait Delegator: Send + Sync {
    async fn describe_peer(&self, peer: &PeerGrant) -> Result<Peer, Error>;
    /// Starts a turn of `peer`, without waiting for `peer` to accept `message`.
    fn send_message(&self, peer: &PeerGrant, message: Message, skill: Option<String>) -> Result<ChildTurn, Error>;
    async fn cancel_task(&self, peer: &PeerGrant, task_id: &Id) -> Result<(), Error>;
}

/// A running turn of a peer. Dropping it unsubscribes from the events and does not cancel the turn.
pub struct ChildTurn {
    /// Status updates and artifact updates, or one message for a bare reply. The channel closes when the turn ends, and
    /// an error is its last item. The permits bound its size.
    pub events: mpsc::UnboundedReceiver<Result<(TaskEvent, BytePermit), Error>>,
    /// Cancels the peer's task.
    pub cancellation: CancellationToken,
}

/// Reserves an event's size in the byte budget for the events that a turn buffers.
pub type BytePermit = OwnedSemaphorePermit;
