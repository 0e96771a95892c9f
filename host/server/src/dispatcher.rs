//! Executes A2A operations for every binding. A binding decodes an [`OperationRequest`] and supplies an
//! [`OutputEncoder`].

use std::sync::Arc;

use warren_host_a2a::{
    self as a2a, Error, ErrorKind, GetTaskRequest, Id, ListPushConfigsRequest, ListTasksRequest, PushConfig,
    PushConfigRef, SendMessageRequest, SendResult, TaskEventRef, TaskPage, Version,
};
use warren_host_core::{
    EventStream, PushConfigService, RequestContext, ResponseBudget, SendResponse, SendSnapshot, TaskListing,
    TaskService, TaskSnapshot,
};

use crate::{
    cards::CardService,
    output::{OperationOutput, OutputEncoder},
    paged::{PagedBody, PagedEncoder, Payload},
    request::Request,
    response::{self, Response},
};

/// The id that A2A 0.3 clients use for a push config that they created without one.
const V03_DEFAULT_CONFIG_ID: &str = "default";

pub(crate) enum OperationRequest {
    SendMessage(SendMessageRequest),
    SendStreamingMessage(SendMessageRequest),
    GetTask(GetTaskRequest),
    ListTasks(ListTasksRequest),
    CancelTask(Id),
    SubscribeToTask(Id),
    CreatePushConfig(PushConfig),
    /// Only A2A 0.3 may omit `config_id`.
    GetPushConfig {
        task_id: Id,
        config_id: Option<Id>,
    },
    ListPushConfigs(ListPushConfigsRequest),
    DeletePushConfig(PushConfigRef),
    GetExtendedCard,
}

pub(crate) struct Dispatcher {
    tasks: Arc<TaskService>,
    push_configs: Arc<PushConfigService>,
    cards: Arc<CardService>,
    paged_encoder: PagedEncoder,
}

/// One operation in progress.
struct Call<'a, E> {
    dispatcher: &'a Dispatcher,
    request: &'a Request,
    context: &'a RequestContext,
    encoder: &'a E,
}

impl Dispatcher {
    pub fn new(tasks: Arc<TaskService>, push_configs: Arc<PushConfigService>, cards: Arc<CardService>) -> Self {
        Self { tasks, push_configs, cards, paged_encoder: PagedEncoder::default() }
    }

    pub async fn dispatch(
        &self,
        request: &Request,
        context: &RequestContext,
        operation: OperationRequest,
        encoder: &impl OutputEncoder,
    ) -> a2a::Result<Response> {
        let call = Call { dispatcher: self, request, context, encoder };
        match operation {
            OperationRequest::SendMessage(params) => call.send_message(params).await,
            // Boxed, so that the other operations do not enlarge the hot path's future.
            operation => Box::pin(call.execute_operation(operation)).await,
        }
    }

    async fn get_push_config(
        &self,
        context: &RequestContext,
        task_id: &Id,
        config_id: Option<&Id>,
    ) -> a2a::Result<PushConfig> {
        let is_default_id =
            context.version == Version::V03 && config_id.is_some_and(|id| **id == *V03_DEFAULT_CONFIG_ID);
        match self.push_configs.get_push_config(context, task_id, config_id).await {
            Err(_) if is_default_id => self.push_configs.get_push_config(context, task_id, None).await,
            result => result,
        }
    }
}

impl<E: OutputEncoder> Call<'_, E> {
    async fn send_message(&self, params: SendMessageRequest) -> a2a::Result<Response> {
        let SendResponse { result, extensions } =
            self.dispatcher.tasks.send_message_paged(self.context, params).await?;
        let (task_id, result) = match result {
            SendSnapshot::Reply(message) => {
                (None, self.encode_output(OperationOutput::SendResult(SendResult::Message(message))).await)
            }
            SendSnapshot::Task(TaskSnapshot::Loaded(task)) => {
                (Some(task.id.clone()), self.encode_output(OperationOutput::SendResult(SendResult::Task(task))).await)
            }
            SendSnapshot::Task(TaskSnapshot::Paged(task)) => {
                (Some(task.record().key.id.clone()), Box::pin(self.encode_paged(Payload::SendResult(task))).await)
            }
        };
        let response = result.map_err(|error| mention_stored_task(error, task_id.as_deref()))?;
        Ok(response::with_extensions_header(response, self.encoder.get_version(), &extensions))
    }

    async fn send_streaming_message(&self, params: SendMessageRequest) -> a2a::Result<Response> {
        let task_id = params.message.task_id.clone();
        let SendResponse { result: events, extensions } =
            self.dispatcher.tasks.send_streaming_message_paged(self.context, params).await?;
        let task_id = match events.peek_batch().and_then(|batch| batch.iter_events().next()) {
            Some(TaskEventRef::Task(task)) => Some(task.id.clone()),
            _ => task_id,
        };
        let result = self.encode_stream(events).await;
        let response = result.map_err(|error| mention_stored_task(error, task_id.as_deref()))?;
        Ok(response::with_extensions_header(response, self.encoder.get_version(), &extensions))
    }

    async fn execute_operation(&self, operation: OperationRequest) -> a2a::Result<Response> {
        use OperationOutput as Output;
        let Self { dispatcher, request, context, .. } = *self;
        let Dispatcher { tasks, push_configs, cards, .. } = dispatcher;
        let output = match operation {
            OperationRequest::SendMessage(params) => return self.send_message(params).await,
            OperationRequest::SendStreamingMessage(params) => return self.send_streaming_message(params).await,
            OperationRequest::GetTask(params) => return self.encode_task(tasks.get_task(context, params).await?).await,
            OperationRequest::ListTasks(params) => {
                return self.encode_listing(tasks.list_tasks(context, params).await?).await;
            }
            OperationRequest::CancelTask(id) => return self.encode_task(tasks.cancel_task(context, &id).await?).await,
            OperationRequest::SubscribeToTask(id) => {
                return self.encode_stream(tasks.subscribe_to_task(context, &id).await?).await;
            }
            OperationRequest::CreatePushConfig(config) => {
                Output::PushConfig(push_configs.set_push_config(context, config).await?)
            }
            OperationRequest::GetPushConfig { task_id, config_id } => {
                Output::PushConfig(dispatcher.get_push_config(context, &task_id, config_id.as_ref()).await?)
            }
            OperationRequest::ListPushConfigs(params) => {
                Output::PushConfigPage(push_configs.list_push_configs(context, params).await?)
            }
            OperationRequest::DeletePushConfig(params) => {
                push_configs.delete_push_config(context, params).await?;
                Output::Empty
            }
            OperationRequest::GetExtendedCard => Output::Card(cards.build_extended_card(request, context)?),
        };
        self.encoder.encode_output(output)
    }

    async fn encode_task(&self, snapshot: TaskSnapshot) -> a2a::Result<Response> {
        match snapshot {
            TaskSnapshot::Loaded(task) => self.encode_output(OperationOutput::Task(task)).await,
            TaskSnapshot::Paged(task) => Box::pin(self.encode_paged(Payload::Task(task))).await,
        }
    }

    async fn encode_listing(&self, listing: TaskListing) -> a2a::Result<Response> {
        if listing.tasks.iter().any(|snapshot| matches!(snapshot, TaskSnapshot::Paged(_))) {
            return Box::pin(self.encode_paged(Payload::Listing(listing))).await;
        }
        let TaskListing { tasks: snapshots, next_page_token, page_size, total_size } = listing;
        let mut tasks = Vec::with_capacity(snapshots.len());
        for snapshot in snapshots {
            tasks.push(snapshot.load().await?);
        }
        self.encode_output(OperationOutput::TaskPage(TaskPage { tasks, next_page_token, page_size, total_size })).await
    }

    async fn encode_stream(&self, mut events: EventStream) -> a2a::Result<Response> {
        events.reserve_buffered_events()?;
        let snapshot = match events.take_paged_snapshot() {
            Some(task) => Some(Box::pin(self.create_paged_body(Payload::Event(task))).await?),
            None => None,
        };
        self.encoder.encode_output(OperationOutput::Stream(events, snapshot))
    }

    async fn encode_paged(&self, payload: Payload) -> a2a::Result<Response> {
        self.encoder.encode_output(OperationOutput::Paged(self.create_paged_body(payload).await?))
    }

    async fn create_paged_body(&self, payload: Payload) -> a2a::Result<PagedBody> {
        let budget = self.dispatcher.tasks.get_response_budget(self.context);
        self.dispatcher.paged_encoder.encode_payload(payload, self.encoder.create_envelope(), &budget).await
    }

    /// Encodes an output that is in memory.
    async fn encode_output(&self, output: OperationOutput) -> a2a::Result<Response> {
        match output.estimate_size() {
            ..=ResponseBudget::MAX_UNRESERVED_BYTES => self.encoder.encode_output(output),
            byte_count => Box::pin(self.encode_reserved_output(output, byte_count)).await,
        }
    }

    async fn encode_reserved_output(&self, output: OperationOutput, byte_count: usize) -> a2a::Result<Response> {
        let budget = self.dispatcher.tasks.get_response_budget(self.context);
        self.request.lease.hold_response_permit(budget.admit_response(byte_count, byte_count).await?);
        let (encoder, lease) = (self.encoder.clone(), self.request.lease.clone());
        let encode_output = move || {
            let _lease = lease;
            encoder.encode_output(output)
        };
        budget.run_sized(byte_count, encode_output).await?
    }
}

/// A send has already taken effect when its response is refused, so the client must not simply repeat it.
fn mention_stored_task(mut error: Error, task_id: Option<&str>) -> Error {
    if let (ErrorKind::ResourceExhausted | ErrorKind::Unavailable, Some(task_id)) = (error.kind, task_id) {
        error.detail += &format!("; the message was accepted, so read task {task_id} with GetTask");
    }
    error
}
