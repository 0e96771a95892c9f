//! Accepts a client's message, which starts a task, resumes an interrupted one, or joins a running one.

use std::sync::Arc;

use tokio::sync::oneshot;
use warren_host_a2a::{
    self as a2a, Error, ErrorKind, Id, Message, Part, Placement, Role, SendMessageRequest, State, TaskStatus,
    generate_id,
};
use warren_host_sandbox::{Priority, StorageReservation, Usage, UsageMeter};
use warren_host_store::{
    ClientMessage, LogEntry, SegmentSelector, StoredTask, TaskKey, TaskRecord, Transition, TurnParams, Webhook,
};

use crate::{
    push::config_service::build_webhook,
    registry::{catalog::Agent, service::Registry},
    request_context::RequestContext,
    routing::{media::check_media_types, route::Route},
    shutdown::{ShutdownCoordinator, build_shutdown_error},
    tasks::{
        commit::{Commit, WriteBatch, WriteResult},
        event_bus::EventBus,
        event_stream::LogFollower,
        log::TaskLog,
        recorder_state::{NewTask, StartResult},
        request_router::RequestRouter,
        runner::TurnRunner,
        snapshot::TaskSelection,
        validation::{check_not_terminal, negotiate_extensions, parse_history_limit, validate_message},
    },
};

/// A follow-up write is rejected only if the task changed state concurrently, so few attempts are ever needed.
const MAX_FOLLOW_UP_ATTEMPTS: usize = 100;

pub struct SendResponse<T> {
    pub result: T,
    /// The extensions that the agent supports and the client requested.
    pub extensions: Vec<String>,
}

pub(super) enum AcceptedMessage {
    /// The agent replied directly, so no task exists.
    Reply(Message),
    /// The task's first commit, and a follower if the task is still active.
    NewTask(Arc<Commit>, Option<LogFollower>),
    /// For an eager client, includes the task snapshot at the follower's cursor.
    FollowUp(LogFollower, Option<Box<StoredTask>>),
}

pub(super) struct MessageIntake {
    registry: Arc<Registry>,
    router: Arc<RequestRouter>,
    runner: Arc<TurnRunner>,
    log: Arc<TaskLog>,
    event_bus: Arc<EventBus>,
    meter: Arc<UsageMeter>,
    shutdown: Arc<ShutdownCoordinator>,
}

impl MessageIntake {
    pub fn new(
        registry: Arc<Registry>,
        router: Arc<RequestRouter>,
        runner: Arc<TurnRunner>,
        log: Arc<TaskLog>,
        event_bus: Arc<EventBus>,
        meter: Arc<UsageMeter>,
        shutdown: Arc<ShutdownCoordinator>,
    ) -> Arc<Self> {
        Arc::new(Self { registry, router, runner, log, event_bus, meter, shutdown })
    }

    /// With `is_eager`, the client waits only until the task exists, not until it ends.
    pub async fn accept_message(
        self: &Arc<Self>,
        context: &RequestContext,
        request: SendMessageRequest,
        is_eager: bool,
    ) -> a2a::Result<SendResponse<AcceptedMessage>> {
        validate_message(&request.message)?;
        if self.shutdown.is_draining() && context.delegation.is_none() {
            return Err(build_shutdown_error());
        }
        let webhook = request.configuration.push.clone().map(|config| build_webhook(context, config)).transpose()?;
        let Some(task_id) = request.message.task_id.clone() else {
            return self.start_task(context, request, webhook, is_eager).await;
        };
        let intake = self.clone();
        let context = context.clone();
        let follow_up = async move { intake.continue_task(&context, &task_id, request, webhook, is_eager).await };
        let follow_up = Box::pin(follow_up);
        self.shutdown.run_to_completion(follow_up).await
    }

    async fn start_task(
        &self,
        context: &RequestContext,
        request: SendMessageRequest,
        webhook: Option<Webhook>,
        is_eager: bool,
    ) -> a2a::Result<SendResponse<AcceptedMessage>> {
        let key = TaskKey { owner: context.to_owner(), id: generate_id() };
        let context_id = request.message.context_id.clone().unwrap_or_else(generate_id);
        let parent_id = context.delegation.as_ref().map(|delegation| delegation.parent_id().clone());
        let (agent, skill) = match self.router.route_request(context, &request).await? {
            Route::Matched { agent, skill, .. } => {
                (context.tenant.agents.get(&agent).ok_or(ErrorKind::Internal)?, skill)
            }
            Route::Unmatched { explanation } => {
                let transition = Transition::Create { context_id, placement: Placement::default(), parent_id };
                let result = Box::pin(self.create_rejected_task(
                    context,
                    key,
                    transition,
                    request.message,
                    webhook,
                    explanation,
                ))
                .await?;
                return Ok(SendResponse { result, extensions: Vec::new() });
            }
        };
        let AdmittedMessage { message, input_bytes, storage } = admit_message(context, agent, request)?;
        let extensions = message.params.extensions.clone();
        let placement = Placement { agent: agent.name().clone(), skill, version: agent.version.digest.clone() };
        let loaded_agent = self.runner.load_agent(agent.clone(), context.delegation.clone()).await?;
        let turn = self.runner.admit_turn(&loaded_agent, &message, Priority::New)?;
        agent.config.record_usage(Usage { tasks: 1, bytes_in: input_bytes, ..Usage::default() });

        let (start_sender, start_receiver) = oneshot::channel();
        let task = NewTask { key, context_id, placement, parent_id, message, storage, webhook, is_eager, start_sender };
        self.runner.spawn_new_task(loaded_agent, task, turn);
        let result = match start_receiver.await.map_err(|_| ErrorKind::Internal)?? {
            StartResult::Reply(message) => AcceptedMessage::Reply(message),
            StartResult::Task(commit, follower) => AcceptedMessage::NewTask(commit, follower),
        };
        Ok(SendResponse { result, extensions })
    }

    async fn create_rejected_task(
        &self,
        context: &RequestContext,
        key: TaskKey,
        transition: Transition,
        message: Message,
        webhook: Option<Webhook>,
        explanation: String,
    ) -> a2a::Result<AcceptedMessage> {
        let account = self.meter.get_storage_account(&context.tenant.name);
        let mut storage = account.reserve_bytes(&context.tenant.config.quota, message.estimate_size())?;
        let status = TaskStatus::now(State::Rejected, Some(Message::new(Role::Agent, vec![Part::text(explanation)])));
        let message = ClientMessage { message, params: TurnParams::default() };
        let entries = vec![LogEntry::Received(message), LogEntry::Status(status)];
        match self.log.write_batch(&key, transition, WriteBatch { entries, checkpoint: None, webhook }).await? {
            WriteResult::Committed(commit) => {
                storage.commit(commit.record.log_bytes);
                Ok(AcceptedMessage::NewTask(commit, None))
            }
            WriteResult::Rejected(..) => Err(ErrorKind::Internal.into()),
        }
    }

    async fn continue_task(
        &self,
        context: &RequestContext,
        task_id: &Id,
        request: SendMessageRequest,
        webhook: Option<Webhook>,
        is_eager: bool,
    ) -> a2a::Result<SendResponse<AcceptedMessage>> {
        let history_length = parse_history_limit(&request)?;
        let mut record = self.log.load_owned_task(context, task_id, SegmentSelector::RecordOnly).await?.record;
        let agent = self.validate_follow_up(context, &record, &request.message).await?;
        let AdmittedMessage { message, input_bytes, mut storage } = admit_message(context, &agent, request)?;
        let extensions = message.params.extensions.clone();
        let loaded_agent = self.runner.load_agent(agent.clone(), context.delegation.clone()).await?;

        for _ in 0..MAX_FOLLOW_UP_ATTEMPTS {
            let admit_turn = || self.runner.admit_turn(&loaded_agent, &message, Priority::New);
            let turn = record.state.is_interrupted().then(admit_turn).transpose()?;
            let client_subscription = self.event_bus.subscribe(task_id);
            let runner_subscription = self.event_bus.subscribe_as_runner(task_id);
            let mut entries = vec![LogEntry::Received(message.clone())];
            entries.extend(turn.as_ref().map(|_| LogEntry::Status(TaskStatus::now(State::Working, None))));
            let transition = if turn.is_some() { Transition::Resume } else { Transition::Join };
            let batch = WriteBatch { entries, checkpoint: None, webhook: webhook.clone() };
            let commit = match self.log.write_batch(&record.key, transition, batch).await? {
                WriteResult::Committed(commit) => commit,
                WriteResult::Rejected(current_record, _) => {
                    record = *current_record.ok_or(ErrorKind::TaskNotFound)?;
                    check_not_terminal(&record)?;
                    continue;
                }
            };
            storage.commit(0);
            agent.config.record_usage(Usage { bytes_in: input_bytes, ..Usage::default() });
            // Load the snapshot before the turn starts, so that a stream receives all of the turn's output as events.
            let selector = TaskSelection::with_artifacts(history_length).to_selector();
            let snapshot = if is_eager { Some(self.log.load_task(&record.key, selector).await) } else { None };
            if let Some(turn) = turn {
                self.runner.spawn_stored_task(loaded_agent, &commit.record, runner_subscription, turn);
            }
            let snapshot = snapshot.transpose()?;
            let cursor = snapshot.as_ref().map_or(commit.record.seq, |snapshot| snapshot.record.seq);
            let task = snapshot.map(Box::new);
            let follower = LogFollower::new(self.log.clone(), record.key, client_subscription, cursor);
            return Ok(SendResponse { result: AcceptedMessage::FollowUp(follower, task), extensions });
        }
        Err(ErrorKind::Unavailable.with_message(format_args!(
            "too many concurrent messages to task {task_id}: {MAX_FOLLOW_UP_ATTEMPTS} writes conflicted"
        )))
    }

    /// Checks that the task accepts `message` from this caller, and returns the task's agent.
    async fn validate_follow_up(
        &self,
        context: &RequestContext,
        record: &TaskRecord,
        message: &Message,
    ) -> a2a::Result<Arc<Agent>> {
        if message.context_id.as_ref().is_some_and(|context_id| *context_id != record.context_id) {
            return Err(Error::invalid_field(
                "message.contextId",
                "does not match the context of the task in `taskId`",
            ));
        }
        check_not_terminal(record)?;
        let size_limit = context.catalog.config.server.max_task;
        if record.log_bytes >= size_limit.0 {
            return Err(ErrorKind::UnsupportedOperation.with_message(format_args!(
                "the task has reached the size limit of {size_limit} (server.max_task); start a new task"
            )));
        }
        let agent = self.registry.resolve_task_agent(record).await?;
        if let Some(skill) = agent.card.find_skill(&record.placement.skill)
            && !skill.is_authorized(&context.caller.scopes)
        {
            let required_scopes = skill.scopes.join(", ");
            return Err(ErrorKind::Forbidden.with_message(format_args!("the task needs the scopes: {required_scopes}")));
        }
        check_media_types(agent.name(), &agent.card, message)?;
        Ok(agent)
    }
}

/// A message in its stored form. Dropping it, as a refusal does, leaves the tenant's usage unchanged.
struct AdmittedMessage {
    message: ClientMessage,
    input_bytes: u64,
    storage: StorageReservation,
}

/// Applies the checks that depend on the agent.
fn admit_message(context: &RequestContext, agent: &Agent, request: SendMessageRequest) -> a2a::Result<AdmittedMessage> {
    let SendMessageRequest { mut message, configuration, metadata } = request;
    let extensions = negotiate_extensions(context, agent, &message)?;
    let input_bytes = message.estimate_size() + metadata.as_ref().map_or(0, |metadata| metadata.as_str().len());
    let storage = agent.config.reserve_storage(input_bytes)?;

    // The task record already holds both ids, so the log omits them.
    message.task_id = None;
    message.context_id = None;
    let params = TurnParams {
        metadata,
        accepted_output_modes: configuration.accepted_output_modes,
        extensions,
        scopes: context.caller.scopes.clone(),
    };
    Ok(AdmittedMessage { message: ClientMessage { message, params }, input_bytes: input_bytes as u64, storage })
}
