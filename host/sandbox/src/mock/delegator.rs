//! Forwards delegation to the test's mock.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use warren_host_a2a::{Artifact, ArtifactChunk, Id, Message, State, TaskEvent, TaskStatus};
use warren_host_config::PeerGrant;

use super::{
    client::MockClient,
    task::{to_message, to_reply},
};
use crate::{
    bindings::agents::{Report, Request, TaskState},
    delegation::{ChildTurn, Delegator, Error, Peer},
};

const SEND_METHOD: &str = "agents.send";
const CANCEL_METHOD: &str = "agents.cancel";

pub(super) struct MockDelegator {
    client: Arc<MockClient>,
    peers: Vec<Peer>,
    has_mock: bool,
    /// Bounded by `max_call_count`.
    calls: Mutex<Vec<PeerCall>>,
    max_call_count: usize,
}

struct PeerCall {
    address: String,
    cancellation: CancellationToken,
    /// Unset for an interrupted task, which the `agents` import cancels through `Delegator::cancel_task`.
    task_id: Arc<OnceLock<Option<String>>>,
}

impl MockDelegator {
    pub fn new(client: Arc<MockClient>, peers: Vec<Peer>, has_mock: bool, max_call_count: usize) -> Self {
        Self { client, peers, has_mock, calls: Mutex::default(), max_call_count }
    }
}

#[async_trait]
impl Delegator for MockDelegator {
    async fn describe_peer(&self, grant: &PeerGrant) -> Result<Peer, Error> {
        let peer = self.peers.iter().find(|peer| peer.address.parse().is_ok_and(|parsed: PeerGrant| parsed == *grant));
        peer.cloned().ok_or_else(|| Error::not_found(format_args!("the TestHost lists no agent {grant}")))
    }

    fn send_message(&self, grant: &PeerGrant, message: Message, skill: Option<String>) -> Result<ChildTurn, Error> {
        let mut calls = self.calls.lock();
        if !self.has_mock {
            return Err(Error::denied(format_args!("{grant} is not granted: the TestHost has no mock for agents")));
        } else if calls.len() >= self.max_call_count {
            return Err(Error::limit(format_args!("a turn may delegate {} times (limits.delegations)", calls.len())));
        }
        let [task_id, context_id] = [&message.task_id, &message.context_id].map(|id| id.as_deref().map(Into::into));
        let request = Request { message: to_reply(message), skill, task_id, context_id };
        let reply = self.client.start_call(SEND_METHOD, (grant.as_str(), request));

        let cancellation = CancellationToken::new();
        let task_id = Arc::<OnceLock<_>>::default();
        calls.push(PeerCall {
            address: grant.as_str().into(),
            cancellation: cancellation.clone(),
            task_id: task_id.clone(),
        });
        let client = self.client.clone();
        let (sender, event_receiver) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let events = client.receive_reply(SEND_METHOD, reply).await.and_then(|report: Report| {
                if !to_state(report.status.state).is_interrupted() {
                    task_id.get_or_init(|| report.task_id.clone());
                }
                to_events(report).map_err(|cause| client.reject_reply(SEND_METHOD, cause))
            });
            // The report is already in memory, so its events take no share of the turn's byte budget.
            let create_permit = || Arc::new(Semaphore::new(1)).try_acquire_owned().expect("the semaphore is new");
            // A send fails only if the guest has dropped the call.
            match events {
                Ok(events) => events.into_iter().for_each(|event| drop(sender.send(Ok((event, create_permit()))))),
                Err(error) => drop(sender.send(Err(error.into()))),
            }
        });
        Ok(ChildTurn { events: event_receiver, cancellation })
    }

    async fn cancel_task(&self, grant: &PeerGrant, task_id: &Id) -> Result<(), Error> {
        Ok(self.client.call_method(CANCEL_METHOD, (grant.as_str(), task_id)).await?)
    }
}

/// A mock's turn ends before the guest can cancel it, but the test still expects to see the attempt.
impl Drop for MockDelegator {
    fn drop(&mut self) {
        for call in self.calls.get_mut().iter().filter(|call| call.cancellation.is_cancelled()) {
            if let Some(task_id) = call.task_id.get() {
                self.client.send_notification(CANCEL_METHOD, (&call.address, task_id));
            }
        }
    }
}

fn to_events(Report { task_id, context_id, status, artifacts }: Report) -> Result<Vec<TaskEvent>, String> {
    // The id is empty for a bare reply, which has no task.
    let task_id = Id::from(task_id.unwrap_or_default());
    let context_id = Id::from(context_id);
    let mut events = Vec::new();
    for artifact in artifacts {
        let chunk = ArtifactChunk { artifact: Artifact::try_from(artifact)?, append: false, last_chunk: true };
        events.push(TaskEvent::ArtifactUpdate { task_id: task_id.clone(), context_id: context_id.clone(), chunk });
    }
    let status = TaskStatus::now(to_state(status.state), status.message.map(to_message).transpose()?);
    events.push(TaskEvent::StatusUpdate { task_id, context_id, status });
    Ok(events)
}

fn to_state(state: TaskState) -> State {
    match state {
        TaskState::Submitted => State::Submitted,
        TaskState::Working => State::Working,
        TaskState::InputRequired => State::InputRequired,
        TaskState::AuthRequired => State::AuthRequired,
        TaskState::Completed => State::Completed,
        TaskState::Failed => State::Failed,
        TaskState::Canceled => State::Canceled,
        TaskState::Rejected => State::Rejected,
    }
}
