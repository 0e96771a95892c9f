//! Converts between the messages of `A2AService` and the dispatcher's types.

use a2a_pb as pb;
use bytes::Bytes;
use futures::{StreamExt as _, stream};
use prost::{DecodeError, Message as _};
use warren_host_a2a::{
    self as a2a, Error, GetTaskRequest, ListPushConfigsRequest, Operation, PushConfigRef, TaskEventRef,
    protobuf::{
        read::{self, into_non_empty, require_id},
        write,
    },
};

use super::framing::{create_stream_response, create_unary_response, encode_frame};
use crate::{
    dispatcher::OperationRequest,
    event_chunks::{ChunkEncoder, EventChunks},
    output::{OperationOutput, OutputEncoder},
    paged::{Envelope, PagedBody, TaskFormat},
    response::Response,
};

/// A request that is decoded but not yet validated. Its `tenant` field is needed for authentication, which comes first.
pub(super) enum ProtobufRequest {
    SendMessage(pb::SendMessageRequest),
    SendStreamingMessage(pb::SendMessageRequest),
    GetTask(pb::GetTaskRequest),
    ListTasks(pb::ListTasksRequest),
    CancelTask(pb::CancelTaskRequest),
    SubscribeToTask(pb::SubscribeToTaskRequest),
    CreatePushConfig(pb::TaskPushNotificationConfig),
    GetPushConfig(pb::GetTaskPushNotificationConfigRequest),
    ListPushConfigs(pb::ListTaskPushNotificationConfigsRequest),
    DeletePushConfig(pb::DeleteTaskPushNotificationConfigRequest),
    GetExtendedCard(pb::GetExtendedAgentCardRequest),
}

impl ProtobufRequest {
    pub fn decode(operation: Operation, message: Bytes) -> Result<Self, DecodeError> {
        match operation {
            Operation::SendMessage => <_>::decode(message).map(Self::SendMessage),
            Operation::SendStreamingMessage => <_>::decode(message).map(Self::SendStreamingMessage),
            Operation::GetTask => <_>::decode(message).map(Self::GetTask),
            Operation::ListTasks => <_>::decode(message).map(Self::ListTasks),
            Operation::CancelTask => <_>::decode(message).map(Self::CancelTask),
            Operation::SubscribeToTask => <_>::decode(message).map(Self::SubscribeToTask),
            Operation::CreatePushConfig => <_>::decode(message).map(Self::CreatePushConfig),
            Operation::GetPushConfig => <_>::decode(message).map(Self::GetPushConfig),
            Operation::ListPushConfigs => <_>::decode(message).map(Self::ListPushConfigs),
            Operation::DeletePushConfig => <_>::decode(message).map(Self::DeletePushConfig),
            Operation::GetExtendedCard => <_>::decode(message).map(Self::GetExtendedCard),
        }
    }

    pub fn tenant(&self) -> &str {
        match self {
            Self::SendMessage(request) | Self::SendStreamingMessage(request) => &request.tenant,
            Self::GetTask(request) => &request.tenant,
            Self::ListTasks(request) => &request.tenant,
            Self::CancelTask(request) => &request.tenant,
            Self::SubscribeToTask(request) => &request.tenant,
            Self::CreatePushConfig(request) => &request.tenant,
            Self::GetPushConfig(request) => &request.tenant,
            Self::ListPushConfigs(request) => &request.tenant,
            Self::DeletePushConfig(request) => &request.tenant,
            Self::GetExtendedCard(request) => &request.tenant,
        }
    }

    pub fn into_operation(self) -> a2a::Result<OperationRequest> {
        Ok(match self {
            Self::SendMessage(request) => OperationRequest::SendMessage(read::decode_send_request(request)?),
            Self::SendStreamingMessage(request) => {
                OperationRequest::SendStreamingMessage(read::decode_send_request(request)?)
            }
            Self::GetTask(request) => OperationRequest::GetTask(GetTaskRequest {
                id: require_id("id", request.id)?,
                history_length: request.history_length,
            }),
            Self::ListTasks(request) => OperationRequest::ListTasks(read::decode_list_request(request)?),
            Self::CancelTask(request) => OperationRequest::CancelTask(require_id("id", request.id)?),
            Self::SubscribeToTask(request) => OperationRequest::SubscribeToTask(require_id("id", request.id)?),
            Self::CreatePushConfig(config) => OperationRequest::CreatePushConfig(read::decode_push_config(config)),
            Self::GetPushConfig(request) => OperationRequest::GetPushConfig {
                task_id: require_id("taskId", request.task_id)?,
                config_id: Some(require_id("id", request.id)?),
            },
            Self::ListPushConfigs(request) => OperationRequest::ListPushConfigs(ListPushConfigsRequest {
                task_id: require_id("taskId", request.task_id)?,
                page_size: Some(request.page_size),
                page_token: into_non_empty(request.page_token),
            }),
            Self::DeletePushConfig(request) => OperationRequest::DeletePushConfig(PushConfigRef {
                task_id: require_id("taskId", request.task_id)?,
                id: require_id("id", request.id)?,
            }),
            Self::GetExtendedCard(_) => OperationRequest::GetExtendedCard,
        })
    }
}

#[derive(Clone)]
pub(super) struct GrpcEncoder;

impl OutputEncoder for GrpcEncoder {
    fn create_envelope(&self) -> Envelope {
        Envelope::from_format(TaskFormat::Protobuf)
    }

    fn encode_output(&self, output: OperationOutput) -> a2a::Result<Response> {
        match output {
            OperationOutput::SendResult(result) => create_unary_response(&write::encode_send_result(result)?),
            OperationOutput::Stream(events, snapshot) => {
                let snapshot_chunks = stream::iter(snapshot).flat_map(|body| PagedBody::into_stream(body).boxed());
                Ok(create_stream_response(snapshot_chunks.chain(EventChunks::new(events, Self).into_stream())))
            }
            OperationOutput::Task(task) => create_unary_response(&write::encode_task(task)?),
            OperationOutput::TaskPage(page) => create_unary_response(&write::encode_task_page(page)?),
            OperationOutput::Paged(body) => Ok(create_stream_response(body.into_stream())),
            OperationOutput::PushConfig(config) => create_unary_response(&write::encode_push_config(config)),
            OperationOutput::PushConfigPage(page) => {
                create_unary_response(&pb::ListTaskPushNotificationConfigsResponse {
                    configs: page.configs.into_iter().map(write::encode_push_config).collect(),
                    next_page_token: page.next_page_token,
                })
            }
            OperationOutput::Card(card) => create_unary_response(&write::encode_card(card)?),
            OperationOutput::Empty => create_unary_response(&()),
        }
    }
}

impl ChunkEncoder for GrpcEncoder {
    const KEEP_ALIVE: &'static [u8] = b"";

    fn write_event(&mut self, event: TaskEventRef<'_>, output: &mut Vec<u8>) -> a2a::Result<()> {
        encode_frame(&write::encode_event(event)?, output)
    }

    /// The error goes in the trailers.
    fn write_error(&mut self, error: Error, _: &mut Vec<u8>) -> a2a::Result<()> {
        Err(error)
    }
}
