//! Delegation to an agent on another host, over A2A and with the operator's credential.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use tokio::time::Instant;
use warren_host_a2a::{Id, RemoteTask, RemoteTaskEvent, SendMessageRequest, State, TaskStatus};
use warren_host_config::Endpoint;
use warren_host_outbound::{A2aClient, RemoteAgent, RemoteSkill};
use warren_host_sandbox::delegation::{Error, Peer, Skill};
use warren_host_store::{StateKey, Store};

use crate::delegation::{
    channel::{ChildIds, EventSender},
    context::ParentTurn,
};

/// How long a canceled call waits for the peer's first event, which carries the id of the task to cancel.
const TASK_ID_TIMEOUT: Duration = Duration::from_secs(5);

/// The state context of the ownership records. No client can use this id, since it contains a control character.
const OWNERSHIP_CONTEXT_ID: &str = "\tremote tasks";
const MAX_TASK_ID_BYTES: usize = 256;

#[derive(Clone)]
pub(super) struct RemotePeers {
    client: A2aClient,
    store: Arc<dyn Store>,
}

impl RemotePeers {
    pub fn new(client: A2aClient, store: Arc<dyn Store>) -> Self {
        Self { client, store }
    }

    pub fn create_peer(&self, parent: &Arc<ParentTurn>, endpoint: &Endpoint) -> RemotePeer {
        let client = self.client.for_tenant(&parent.agent_config.tenant);
        RemotePeer { client, store: self.store.clone(), parent: parent.clone(), endpoint: endpoint.clone() }
    }
}

pub(super) struct RemotePeer {
    client: A2aClient,
    store: Arc<dyn Store>,
    parent: Arc<ParentTurn>,
    endpoint: Endpoint,
}

impl RemotePeer {
    pub async fn describe_agent(&self) -> Result<Peer, Error> {
        let card = self.client.connect(&self.endpoint).await?.card().clone();
        let convert_skill = |RemoteSkill { id, name, description, tags }| Skill { id, name, description, tags };
        Ok(Peer {
            address: self.endpoint.as_str().into(),
            name: card.name,
            description: card.description,
            skills: card.skills.into_iter().map(convert_skill).collect(),
            card: card.json.into(),
        })
    }

    /// All callers of this host appear to the peer as one client, so this host records which caller owns each
    /// interrupted remote task. Returns `None` if `task_id` cannot be stored.
    fn build_ownership_key(&self, task_id: &str) -> Option<StateKey> {
        let ParentTurn { agent_config, caller, .. } = &*self.parent;
        (task_id.len() <= MAX_TASK_ID_BYTES && !task_id.contains(char::is_control)).then(|| StateKey {
            tenant: agent_config.tenant.clone(),
            agent: agent_config.agent.clone(),
            caller: caller.name.clone(),
            context_id: OWNERSHIP_CONTEXT_ID.into(),
            key: format!("{} {task_id}", self.endpoint.as_str()),
        })
    }

    async fn check_ownership(&self, task_id: &str) -> Result<(), Error> {
        if let Some(key) = self.build_ownership_key(task_id)
            && self.store.get_state(key).await.map_err(warren_host_a2a::Error::from)?.is_some()
        {
            return Ok(());
        }
        Err(Error::not_found("this agent has no interrupted task with that id on the remote agent for this caller"))
    }

    async fn set_ownership(&self, task_id: &str, is_owned: bool) -> Result<(), Error> {
        let key = self.build_ownership_key(task_id).ok_or_else(|| {
            Error::invalid(format_args!(
                "the remote agent's task id exceeds {MAX_TASK_ID_BYTES} bytes or contains a control character"
            ))
        })?;
        self.store.set_state(key, is_owned.then(Vec::new), None).await.map_err(warren_host_a2a::Error::from)?;
        Ok(())
    }

    /// Succeeds if the task is already canceled.
    pub async fn cancel_task(&self, task_id: &Id) -> Result<(), Error> {
        self.check_ownership(task_id).await?;
        let agent = self.client.connect(&self.endpoint).await?;
        if let Err(error) = agent.cancel_task(task_id).await
            && !agent.get_task(task_id).await.is_ok_and(|task| task.status.state == State::Canceled)
        {
            return Err(error.into());
        }
        self.set_ownership(task_id, false).await
    }

    pub async fn run_turn(self, request: SendMessageRequest, sender: &EventSender) -> Result<(), Error> {
        let is_follow_up = request.message.task_id.is_some();
        if let Some(task_id) = &request.message.task_id {
            self.check_ownership(task_id).await?;
        }
        let open_call = async {
            let agent = self.client.connect(&self.endpoint).await?;
            let timeout = self.parent.delegation.deadline().saturating_duration_since(Instant::now());
            let mut call = agent.send_message(&request, HeaderMap::new(), timeout).await?;
            let first_event = call.next_event().await?;
            Ok::<_, Error>((agent, call, first_event))
        };
        let cancellation_timeout = async {
            sender.cancellation().cancelled().await;
            if !is_follow_up {
                tokio::time::sleep(TASK_ID_TIMEOUT).await;
            }
        };
        let opened_call = tokio::select! {
            result = open_call => Some(result?),
            () = cancellation_timeout => None,
        };
        let mut relay = EventRelay { sender, ids: None, state: State::Submitted, deferred_status: None };
        let Some((agent, mut call, first_event)) = opened_call else {
            let task_id = request.message.task_id.ok_or_else(|| {
                Error::timeout(format_args!(
                    "the remote agent sent no task id within {TASK_ID_TIMEOUT:?}, so its task could not be canceled"
                ))
            })?;
            let final_task = cancel_unless_terminal(&self.client.connect(&self.endpoint).await?, &task_id).await?;
            self.set_ownership(&task_id, false).await?;
            return relay.forward_event(RemoteTaskEvent::Task(final_task));
        };
        drop(request);

        let relay_events = async {
            first_event.map_or(Ok(()), |event| relay.forward_event(event))?;
            while let Some(event) = sender.cancellation().run_until_cancelled(call.next_event()).await {
                let Some(event) = event? else { return relay.flush_deferred_status() };
                relay.forward_event(event)?;
            }
            Ok(())
        };
        let mut result = relay_events.await;
        let Some(task_id) = call.task_id().cloned() else { return result };
        drop(call);
        if relay.state.is_active() {
            let final_task = cancel_unless_terminal(&agent, &task_id).await;
            result = result.and_then(|()| relay.forward_event(RemoteTaskEvent::Task(final_task?)));
        }
        if relay.state.is_interrupted() != is_follow_up {
            self.set_ownership(&task_id, relay.state.is_interrupted()).await?;
        }
        result
    }
}

/// Returns the canceled task or, if it reached a terminal state concurrently, the task in that state.
async fn cancel_unless_terminal(agent: &RemoteAgent, task_id: &str) -> Result<RemoteTask, Error> {
    let error = match agent.cancel_task(task_id).await {
        Ok(task) => return Ok(task),
        Err(error) => error,
    };
    agent.get_task(task_id).await.ok().filter(|task| task.status.state.is_terminal()).ok_or_else(|| error.into())
}

struct EventRelay<'a> {
    sender: &'a EventSender,
    /// From the first event that has them.
    ids: Option<ChildIds>,
    /// The last state sent to the guest.
    state: State,
    /// The interrupted status of a snapshot, sent only if no later status arrives: the stream of a follow-up message may
    /// start with the status that the message answers.
    deferred_status: Option<TaskStatus>,
}

impl EventRelay<'_> {
    fn forward_event(&mut self, event: RemoteTaskEvent) -> Result<(), Error> {
        match event {
            RemoteTaskEvent::Message(message) => {
                self.state = State::Completed;
                self.sender.send_reply(message)
            }
            RemoteTaskEvent::Task(task) => {
                let ids = self.ids.get_or_insert(ChildIds { task_id: task.id, context_id: task.context_id });
                self.sender.send_artifacts(ids, task.artifacts)?;
                if task.status.state.is_interrupted() {
                    self.deferred_status = Some(task.status);
                    return Ok(());
                }
                self.forward_status(task.status)
            }
            RemoteTaskEvent::StatusUpdate { task_id, context_id, status } => {
                self.ids.get_or_insert(ChildIds { task_id, context_id });
                self.forward_status(status)
            }
            RemoteTaskEvent::ArtifactUpdate { task_id, context_id, chunk } => {
                self.sender.send_chunk(self.ids.get_or_insert(ChildIds { task_id, context_id }), chunk)
            }
        }
    }

    fn forward_status(&mut self, status: TaskStatus) -> Result<(), Error> {
        self.state = status.state;
        self.deferred_status = None;
        self.ids.as_ref().map_or(Ok(()), |ids| self.sender.send_status(ids, status))
    }

    fn flush_deferred_status(&mut self) -> Result<(), Error> {
        self.deferred_status.take().map_or(Ok(()), |status| self.forward_status(status))
    }
}
