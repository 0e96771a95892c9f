//! Delegation to an agent of the same tenant, in-process and with the identity of the parent's caller.

use std::sync::Arc;

use serde_json::json;
use warren_host_a2a::{ErrorKind, GetTaskRequest, Id, SendMessageRequest, SendResult, State, TaskEventRef, Version};
use warren_host_config::{self as config, Name};
use warren_host_sandbox::delegation::{Error, Peer, Skill};

use crate::{
    delegation::{
        channel::{ChildIds, EventSender},
        context::ParentTurn,
    },
    registry::{catalog::Agent, service::Registry},
    request_context::RequestContext,
    tasks::{
        event_stream::{EventBatch, EventStream},
        service::TaskService,
    },
};

pub(super) struct LocalPeers {
    registry: Arc<Registry>,
    task_service: Arc<TaskService>,
}

impl LocalPeers {
    pub fn new(registry: Arc<Registry>, task_service: Arc<TaskService>) -> Self {
        Self { registry, task_service }
    }

    pub fn find_peer(&self, parent: &ParentTurn, name: &Name) -> Result<LocalPeer, Error> {
        let catalog = self.registry.get_catalog();
        let build_error = || Error::not_found(format_args!("the tenant has no agent {:?}", name.as_str()));
        let tenant = catalog.tenants.get(&parent.agent_config.tenant).ok_or_else(build_error)?.clone();
        let agent = tenant.agents.get(name.as_str()).ok_or_else(build_error)?.clone();
        let context = RequestContext {
            catalog,
            tenant,
            agent: Some(agent.clone()),
            caller: parent.caller.clone(),
            version: Version::V1,
            extensions: Vec::new(),
            delegation: Some(parent.delegation.clone()),
        };
        Ok(LocalPeer { task_service: self.task_service.clone(), agent, context })
    }
}

pub(super) struct LocalPeer {
    task_service: Arc<TaskService>,
    agent: Arc<Agent>,
    context: RequestContext,
}

impl LocalPeer {
    /// Lists only the skills that the caller may use. The card has no interfaces, since the agent is called by name.
    pub fn describe_agent(&self) -> Peer {
        let card = &self.agent.card;
        let skills = card.skills.iter().filter(|skill| skill.is_authorized(&self.context.caller.scopes));
        let mut card_json = config::Card { skills: skills.clone().cloned().collect(), ..(**card).clone() }.to_a2a();
        card_json["supportedInterfaces"] = json!([]);
        let summarize_skill = |skill: &config::Skill| Skill {
            id: skill.id.to_string(),
            name: skill.name.clone(),
            description: skill.description.clone(),
            tags: skill.tags.clone(),
        };
        Peer {
            address: self.agent.name().to_string(),
            name: card.name.clone(),
            description: card.description.clone(),
            skills: skills.map(summarize_skill).collect(),
            card: card_json.to_string(),
        }
    }

    /// Succeeds if the task is already canceled. The guest cannot observe that after an interrupted status, which ends
    /// the event stream: the task's caller may cancel it, and so does [`Self::run_turn`] when it races with that status.
    pub async fn cancel_task(&self, task_id: &Id) -> Result<(), Error> {
        match self.task_service.cancel_task(&self.context, task_id).await {
            Err(error) if error.kind == ErrorKind::TaskNotCancelable && self.is_canceled(task_id).await => Ok(()),
            result => Ok(result.map(drop)?),
        }
    }

    async fn is_canceled(&self, task_id: &Id) -> bool {
        let request = GetTaskRequest { id: task_id.clone(), history_length: Some(0) };
        let task = self.task_service.get_task(&self.context, request).await;
        task.is_ok_and(|task| task.get_state() == State::Canceled)
    }

    pub async fn run_turn(self, request: SendMessageRequest, sender: &EventSender) -> Result<(), Error> {
        // Not raced with cancellation: a task can be canceled only once it is stored, which is when this call returns.
        let mut stream = self.task_service.send_streaming_message(&self.context, request).await?.result;
        let Some(EventBatch::Initial(initial_result)) = stream.try_next() else { return Ok(()) };
        let task = match *initial_result {
            SendResult::Message(message) => return sender.send_reply(message),
            SendResult::Task(task) => task,
        };
        let ids = ChildIds { task_id: task.id, context_id: task.context_id };
        let relay = async {
            sender.send_artifacts(&ids, task.artifacts)?;
            sender.send_status(&ids, task.status)?;
            let completion = sender.cancellation().run_until_cancelled(relay_events(&mut stream, &ids, sender)).await;
            if completion.transpose()?.is_none() {
                self.cancel_unless_terminal(&ids.task_id).await?;
                relay_events(&mut stream, &ids, sender).await?;
            }
            Ok(())
        };
        let result = relay.await;
        if result.is_err() {
            self.cancel_unless_terminal(&ids.task_id).await?;
        }
        result
    }

    async fn cancel_unless_terminal(&self, task_id: &Id) -> Result<(), Error> {
        match self.task_service.cancel_task(&self.context, task_id).await {
            Err(error) if error.kind != ErrorKind::TaskNotCancelable => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Cancel safe.
async fn relay_events(stream: &mut EventStream, ids: &ChildIds, sender: &EventSender) -> Result<(), Error> {
    while let Some(batch) = stream.next().await {
        for event in batch?.iter_events() {
            match event {
                TaskEventRef::StatusUpdate { status, .. } => sender.send_status(ids, status.clone())?,
                TaskEventRef::ArtifactUpdate { chunk, .. } => sender.send_chunk(ids, chunk.clone())?,
                TaskEventRef::Task(_) | TaskEventRef::Message(_) => {}
            }
        }
    }
    Ok(())
}
