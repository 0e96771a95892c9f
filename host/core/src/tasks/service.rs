//! The A2A operations on tasks.

use std::sync::Arc;

use warren_host_a2a::{
    self as a2a, Error, ErrorKind, GetTaskRequest, Id, ListTasksRequest, SendMessageRequest, SendResult, State,
    TaskStatus,
};
use warren_host_outbound::ModelClient;
use warren_host_sandbox::UsageMeter;
use warren_host_store::{LogEntry, SegmentSelector, Store, StoredTask, TaskFilter, TaskKey, Transition};

use crate::{
    registry::service::Registry,
    request_context::RequestContext,
    routing::explain::RouteExplanation,
    shutdown::ShutdownCoordinator,
    tasks::{
        buffers::{ResponseBudget, SharedBudgets},
        cancellation::TaskCanceler,
        commit::INITIAL_ENTRY_COUNT,
        event_bus::EventBus,
        event_stream::{EventStream, LogFollower},
        intake::{AcceptedMessage, MessageIntake, SendResponse},
        log::TaskLog,
        page_reader::PageReader,
        pagination::{decode_page_token, encode_page_token, parse_page_size},
        request_router::RequestRouter,
        runner::TurnRunner,
        snapshot::{SendSnapshot, TaskListing, TaskSelection, TaskSnapshot},
        validation::{parse_history_limit, parse_non_negative},
    },
};

/// The logs of a listing that are read together with their records. The others are paged.
const MAX_LISTING_READ_BYTES: u64 = 4 << 20;

/// The part of [`MAX_LISTING_READ_BYTES`] that is decoded on the I/O thread.
const MAX_LISTING_DECODED_BYTES: u64 = 1 << 20;

/// The arguments of [`TaskService::new`].
pub struct TaskServiceDependencies {
    pub registry: Arc<Registry>,
    pub runner: Arc<TurnRunner>,
    pub log: Arc<TaskLog>,
    pub event_bus: Arc<EventBus>,
    pub shutdown: Arc<ShutdownCoordinator>,
    pub store: Arc<dyn Store>,
    pub meter: Arc<UsageMeter>,
    /// Computes embeddings for routing.
    pub models: ModelClient,
}

pub struct TaskService {
    store: Arc<dyn Store>,
    log: Arc<TaskLog>,
    event_bus: Arc<EventBus>,
    router: Arc<RequestRouter>,
    intake: Arc<MessageIntake>,
    canceler: Arc<TaskCanceler>,
    budgets: Arc<SharedBudgets>,
}

impl TaskService {
    pub fn new(dependencies: TaskServiceDependencies) -> Arc<Self> {
        let TaskServiceDependencies { registry, runner, log, event_bus, shutdown, store, meter, models } = dependencies;
        let catalog = registry.get_catalog();
        let router = RequestRouter::new(store.clone(), models, meter.clone());
        let canceler =
            TaskCanceler::new(registry.clone(), runner.clone(), log.clone(), store.clone(), shutdown.clone());
        let intake =
            MessageIntake::new(registry, router.clone(), runner, log.clone(), event_bus.clone(), meter, shutdown);
        let budgets = SharedBudgets::new();
        budgets.apply_catalog(&catalog);
        Arc::new(Self { store, log, event_bus, router, intake, canceler, budgets })
    }

    /// Returns the caller's share of the memory and threads that encode large responses.
    pub fn get_response_budget(&self, context: &RequestContext) -> ResponseBudget {
        self.budgets.apply_catalog(&context.catalog);
        self.budgets.bind_tenant(&context.tenant.name)
    }

    fn create_page_reader(&self, context: &RequestContext) -> PageReader {
        PageReader::new(self.store.clone(), self.get_response_budget(context))
    }

    async fn create_snapshot(
        &self,
        context: &RequestContext,
        stored_task: StoredTask,
        selection: TaskSelection,
    ) -> a2a::Result<TaskSnapshot> {
        TaskSnapshot::from_stored(self.create_page_reader(context), stored_task, selection).await
    }

    /// Like [`Self::send_message_paged`], for a caller that needs the whole task in memory.
    pub async fn send_message(
        &self,
        context: &RequestContext,
        request: SendMessageRequest,
    ) -> a2a::Result<SendResponse<SendResult>> {
        let SendResponse { result, extensions } = self.send_message_paged(context, request).await?;
        Ok(SendResponse { result: result.load().await?, extensions })
    }

    pub async fn send_message_paged(
        &self,
        context: &RequestContext,
        request: SendMessageRequest,
    ) -> a2a::Result<SendResponse<SendSnapshot>> {
        let history_limit = parse_history_limit(&request)?;
        let is_blocking = !request.configuration.return_immediately;
        let SendResponse { result, extensions } = self.intake.accept_message(context, request, !is_blocking).await?;
        let snapshot = match result {
            AcceptedMessage::NewTask(commit, _) if !is_blocking => {
                SendSnapshot::Task(TaskSnapshot::Loaded(commit.build_initial_task(history_limit)?))
            }
            AcceptedMessage::NewTask(commit, None)
                if commit.record.log_bytes <= ResponseBudget::MAX_INLINE_BYTES as u64 =>
            {
                SendSnapshot::Task(TaskSnapshot::Loaded(commit.into_task(history_limit)?))
            }
            // Boxed, so that the other cases do not enlarge the hot path's future.
            accepted => Box::pin(self.wait_for_result(context, accepted, history_limit)).await?,
        };
        Ok(SendResponse { result: snapshot, extensions })
    }

    async fn wait_for_result(
        &self,
        context: &RequestContext,
        accepted: AcceptedMessage,
        history_limit: Option<u32>,
    ) -> a2a::Result<SendSnapshot> {
        let selection = TaskSelection::with_artifacts(history_limit);
        let stored_task = match accepted {
            AcceptedMessage::Reply(message) => return Ok(SendSnapshot::Reply(message)),
            AcceptedMessage::NewTask(commit, None) => {
                StoredTask { record: commit.record.clone(), segments: Vec::new() }
            }
            AcceptedMessage::NewTask(commit, Some(follower)) => {
                drop(commit);
                follower.wait_until_inactive(selection).await?
            }
            AcceptedMessage::FollowUp(follower, None) => follower.wait_until_inactive(selection).await?,
            AcceptedMessage::FollowUp(_, Some(stored_task)) => *stored_task,
        };
        self.create_snapshot(context, stored_task, selection).await.map(SendSnapshot::Task)
    }

    /// Like [`Self::send_streaming_message_paged`], but the first batch is always the initial event.
    pub async fn send_streaming_message(
        &self,
        context: &RequestContext,
        request: SendMessageRequest,
    ) -> a2a::Result<SendResponse<EventStream>> {
        let mut response = self.send_streaming_message_paged(context, request).await?;
        response.result.load_paged_snapshot().await?;
        Ok(response)
    }

    /// The caller must call [`EventStream::take_paged_snapshot`] first.
    pub async fn send_streaming_message_paged(
        &self,
        context: &RequestContext,
        request: SendMessageRequest,
    ) -> a2a::Result<SendResponse<EventStream>> {
        let history_limit = parse_history_limit(&request)?;
        let SendResponse { result, extensions } = self.intake.accept_message(context, request, true).await?;
        let reader = self.create_page_reader(context);
        let stream = match result {
            AcceptedMessage::Reply(message) => EventStream::new(reader, SendSnapshot::Reply(message), None),
            AcceptedMessage::NewTask(commit, follower) => {
                let snapshot = TaskSnapshot::Loaded(commit.build_initial_task(history_limit)?);
                let mut stream = EventStream::new(reader, SendSnapshot::Task(snapshot), follower);
                stream.push_segment(commit.segment.clone(), INITIAL_ENTRY_COUNT);
                stream
            }
            AcceptedMessage::FollowUp(follower, stored_task) => {
                let stored_task = *stored_task.ok_or(ErrorKind::Internal)?;
                let follower = stored_task.record.state.is_active().then_some(follower);
                let selection = TaskSelection::with_artifacts(history_limit);
                let snapshot = self.create_snapshot(context, stored_task, selection).await?;
                EventStream::new(reader, SendSnapshot::Task(snapshot), follower)
            }
        };
        Ok(SendResponse { result: stream, extensions })
    }

    pub async fn get_task(&self, context: &RequestContext, request: GetTaskRequest) -> a2a::Result<TaskSnapshot> {
        let selection = TaskSelection::with_artifacts(parse_non_negative("historyLength", request.history_length)?);
        let stored_task = self.log.load_owned_task(context, &request.id, selection.to_selector()).await?;
        self.create_snapshot(context, stored_task, selection).await
    }

    pub async fn list_tasks(&self, context: &RequestContext, request: ListTasksRequest) -> a2a::Result<TaskListing> {
        let history_length = parse_non_negative("historyLength", request.history_length)?;
        let page_size = parse_page_size(request.page_size)?;
        if context.caller.is_public_anonymous && request.context_id.is_none() {
            return Err(Error::invalid_field("contextId", "is required for an anonymous caller"));
        }
        let owner = context.to_owner();
        let selection = TaskSelection { history_length, include_artifacts: request.include_artifacts };
        let max_log_bytes =
            (MAX_LISTING_READ_BYTES / u64::from(page_size)).min(ResponseBudget::MAX_INLINE_BYTES as u64);
        let filter = TaskFilter {
            tenant: Some(owner.tenant),
            caller: Some(owner.caller),
            agent: context.agent.as_ref().map(|agent| agent.name().clone()),
            context_id: request.context_id,
            state: request.status,
            since: request.status_timestamp_after,
            cursor: request.page_token.as_deref().map(decode_page_token).transpose()?,
            limit: page_size,
            selector: selection.to_selector_within(max_log_bytes),
            include_total: true,
        };
        let mut page = self.store.list_tasks(filter).await?;
        let mut decoded_bytes = 0;
        for task in &mut page.tasks {
            decoded_bytes += count_segment_bytes(task);
            if decoded_bytes > MAX_LISTING_DECODED_BYTES {
                task.segments = Vec::new();
            }
        }
        let mut tasks = Vec::with_capacity(page.tasks.len());
        let mut next_page_token = String::new();
        let mut listed_bytes = 0;
        let task_count = page.tasks.len();
        for stored_task in page.tasks {
            let page_token = encode_page_token(&stored_task.record);
            listed_bytes += count_segment_bytes(&stored_task);
            let snapshot = self.create_snapshot(context, stored_task, selection).await?;
            if let TaskSnapshot::Paged(task) = &snapshot {
                listed_bytes += task.count_bytes();
            }
            tasks.push(snapshot);
            next_page_token = if page.has_more || tasks.len() < task_count { page_token } else { String::new() };
            if listed_bytes >= TaskFilter::MAX_PAGE_BYTES as u64 {
                break;
            }
        }
        Ok(TaskListing { tasks, next_page_token, page_size, total_size: page.total_count })
    }

    /// The caller must call [`EventStream::take_paged_snapshot`] first.
    pub async fn subscribe_to_task(&self, context: &RequestContext, task_id: &Id) -> a2a::Result<EventStream> {
        let subscription = self.event_bus.subscribe(task_id);
        let selection = TaskSelection::with_artifacts(None);
        let stored_task = self.log.load_owned_task(context, task_id, selection.to_selector()).await?;
        let record = &stored_task.record;
        if record.state.is_terminal() {
            let state = record.state.as_label();
            return Err(
                ErrorKind::UnsupportedOperation.with_message(format_args!("the task is {state} and will not change"))
            );
        }
        let follower = LogFollower::new(self.log.clone(), record.key.clone(), subscription, record.seq);
        let snapshot = SendSnapshot::Task(self.create_snapshot(context, stored_task, selection).await?);
        Ok(EventStream::new(self.create_page_reader(context), snapshot, Some(follower)))
    }

    pub async fn cancel_task(&self, context: &RequestContext, task_id: &Id) -> a2a::Result<TaskSnapshot> {
        let key = self.log.load_owned_task(context, task_id, SegmentSelector::RecordOnly).await?.record.key;
        self.cancel_task_by_key(key.clone()).await?;
        let selection = TaskSelection::with_artifacts(None);
        self.create_snapshot(context, self.log.load_task(&key, selection.to_selector()).await?, selection).await
    }

    /// Cancels one task without running its cancel handler. Does nothing if the task is terminal or does not exist.
    pub async fn stop_task(&self, key: &TaskKey) -> a2a::Result<()> {
        let entries = vec![LogEntry::Status(TaskStatus::now(State::Canceled, None))];
        self.log.write_batch(key, Transition::Cancel, entries.into()).await.map(drop)
    }

    /// Cancels a task and its local descendants, without an ownership check.
    pub async fn cancel_task_by_key(&self, key: TaskKey) -> a2a::Result<()> {
        self.canceler.cancel_task_tree(key).await
    }

    /// Returns the route of a message that would start a task, with the ranking behind it. Does not send the message.
    pub async fn explain_route(
        &self,
        context: &RequestContext,
        request: &SendMessageRequest,
    ) -> a2a::Result<RouteExplanation> {
        self.router.explain_route(context, request).await
    }
}

fn count_segment_bytes(task: &StoredTask) -> u64 {
    task.segments.iter().map(|segment| segment.body.len() as u64).sum()
}
