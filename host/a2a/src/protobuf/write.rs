//! Encodes the model as protobuf. Values are moved, so a large part is not copied.

use std::{
    collections::HashMap,
    time::{Duration, UNIX_EPOCH},
};

use a2a_pb::{
    self as pb,
    pbconv::{json_value_to_proto_value, to_proto_struct},
    stream_response::Payload,
};
use prost::Message as _;
use prost_types::{Struct, value::Kind};
use serde_json::Value;

use super::value_limit::check_value_count;
use crate::{
    error::{ErrorKind, Result},
    event::{SendResult, TaskEventRef},
    id::Id,
    json::JsonObject,
    message::{Artifact, Content, Message, Part, Role},
    requests::{PushConfig, TaskPage},
    task::{Placement, Task, TaskStatus},
};

/// Protobuf parsers have a recursion limit of 100 messages, and a JSON value starts up to 8 levels deep in a response.
const MAX_NESTED_MESSAGES: usize = 91;

/// Protobuf cannot represent all JSON: `1e999`, an unpaired surrogate, or deep nesting. Such a value is sent as a
/// string of its JSON text, so that it does not make its task, and every page that lists the task, unreadable.
fn parse_json_or_text(json: &str) -> Value {
    let value = serde_json::from_str(json).ok().filter(|value| count_nested_messages(value) <= MAX_NESTED_MESSAGES);
    value.unwrap_or_else(|| json.into())
}

/// An array adds two levels (`ListValue`, `Value`), and an object three (`Struct`, map entry, `Value`).
fn count_nested_messages(value: &Value) -> usize {
    match value {
        Value::Array(items) => 2 + items.iter().map(count_nested_messages).max().unwrap_or(0),
        Value::Object(members) => 3 + members.values().map(count_nested_messages).max().unwrap_or(0),
        _ => 0,
    }
}

fn parse_metadata(object: JsonObject) -> HashMap<String, Value> {
    object.parse_members().into_iter().map(|(key, value)| (key, parse_json_or_text(value.get()))).collect()
}

fn encode_optional_id(id: Option<Id>) -> String {
    id.as_deref().unwrap_or_default().into()
}

fn encode_part(part: Part) -> pb::Part {
    let content = match part.content {
        Content::Text(text) => pb::part::Content::Text(text),
        Content::Bytes(bytes) => pb::part::Content::Raw(bytes),
        Content::Url(url) => pb::part::Content::Url(url),
        Content::Data(data) => pb::part::Content::Data(json_value_to_proto_value(&parse_json_or_text(data.as_str()))),
    };
    pb::Part {
        content: Some(content),
        metadata: part.metadata.map(parse_metadata).as_ref().map(to_proto_struct),
        filename: part.filename.unwrap_or_default(),
        media_type: part.media_type.unwrap_or_default(),
    }
}

pub fn encode_message(message: Message) -> pb::Message {
    pb::Message {
        message_id: String::from(&*message.message_id),
        context_id: encode_optional_id(message.context_id),
        task_id: encode_optional_id(message.task_id),
        role: if message.role == Role::User { pb::Role::User } else { pb::Role::Agent }.into(),
        parts: message.parts.into_iter().map(encode_part).collect(),
        metadata: message.metadata.map(parse_metadata).as_ref().map(to_proto_struct),
        extensions: message.extensions,
        reference_task_ids: message.reference_task_ids,
    }
}

fn encode_artifact(artifact: Artifact) -> pb::Artifact {
    pb::Artifact {
        artifact_id: String::from(&*artifact.artifact_id),
        name: artifact.name.unwrap_or_default(),
        description: artifact.description.unwrap_or_default(),
        parts: artifact.parts.into_iter().map(encode_part).collect(),
        metadata: artifact.metadata.map(parse_metadata).as_ref().map(to_proto_struct),
        extensions: artifact.extensions,
    }
}

fn encode_status(status: TaskStatus) -> pb::TaskStatus {
    pb::TaskStatus {
        state: status.state as i32,
        message: status.message.map(encode_message),
        timestamp: Some((UNIX_EPOCH + Duration::from_millis(status.timestamp.as_millis().unsigned_abs())).into()),
    }
}

fn encode_task_metadata(Placement { agent, skill, version }: &Placement) -> Struct {
    let build_field = |(name, kind): (&str, Kind)| (name.to_owned(), prost_types::Value { kind: Some(kind) });
    let string_fields = [("agent", agent), ("skill", skill), ("version", version)].into_iter();
    let string_fields = string_fields.map(|(name, text)| (name, Kind::StringValue(String::from(&**text))));
    let placement = Kind::StructValue(Struct { fields: string_fields.map(build_field).collect() });
    Struct { fields: [build_field(("warren", placement))].into() }
}

fn encode_task_unchecked(task: Task) -> pb::Task {
    pb::Task {
        id: String::from(&*task.id),
        context_id: String::from(&*task.context_id),
        status: Some(encode_status(task.status)),
        artifacts: task.artifacts.into_iter().map(encode_artifact).collect(),
        history: task.history.into_iter().map(encode_message).collect(),
        metadata: Some(encode_task_metadata(&task.metadata.warren)),
    }
}

pub fn encode_task(task: Task) -> Result<pb::Task> {
    check_value_count([TaskEventRef::Task(&task)])?;
    Ok(encode_task_unchecked(task))
}

pub fn encode_task_page(page: TaskPage) -> Result<pb::ListTasksResponse> {
    check_value_count(page.tasks.iter().map(TaskEventRef::Task))?;
    Ok(pb::ListTasksResponse {
        tasks: page.tasks.into_iter().map(encode_task_unchecked).collect(),
        next_page_token: page.next_page_token,
        page_size: page.page_size.try_into().unwrap_or(i32::MAX),
        total_size: page.total_size.try_into().unwrap_or(i32::MAX),
    })
}

pub fn encode_send_result(result: SendResult) -> Result<pb::SendMessageResponse> {
    check_value_count([result.as_event()])?;
    let payload = match result {
        SendResult::Task(task) => pb::send_message_response::Payload::Task(encode_task_unchecked(task)),
        SendResult::Message(message) => pb::send_message_response::Payload::Message(encode_message(message)),
    };
    Ok(pb::SendMessageResponse { payload: Some(payload) })
}

pub fn encode_event(event: TaskEventRef<'_>) -> Result<pb::StreamResponse> {
    check_value_count([event])?;
    let payload = match event {
        TaskEventRef::Task(snapshot) => Payload::Task(encode_task_unchecked(snapshot.clone())),
        TaskEventRef::Message(reply) => Payload::Message(encode_message(reply.clone())),
        TaskEventRef::StatusUpdate { task_id, context_id, status } => {
            Payload::StatusUpdate(pb::TaskStatusUpdateEvent {
                task_id: task_id.into(),
                context_id: context_id.into(),
                status: Some(encode_status(status.clone())),
                metadata: None,
            })
        }
        TaskEventRef::ArtifactUpdate { task_id, context_id, chunk } => {
            Payload::ArtifactUpdate(pb::TaskArtifactUpdateEvent {
                task_id: task_id.into(),
                context_id: context_id.into(),
                artifact: Some(encode_artifact(chunk.artifact.clone())),
                append: chunk.append,
                last_chunk: chunk.last_chunk,
                metadata: None,
            })
        }
    };
    Ok(pb::StreamResponse { payload: Some(payload) })
}

pub fn encode_push_config(config: PushConfig) -> pb::TaskPushNotificationConfig {
    pb::TaskPushNotificationConfig {
        tenant: String::new(),
        id: encode_optional_id(config.id),
        task_id: encode_optional_id(config.task_id),
        url: config.url,
        token: config.token.unwrap_or_default(),
        authentication: config.authentication.map(|info| pb::AuthenticationInfo {
            scheme: info.scheme,
            credentials: info.credentials.unwrap_or_default(),
        }),
    }
}

/// Cards are built as JSON and rarely requested over gRPC, so this uses the generated ProtoJSON parser.
pub fn encode_card(card: Value) -> Result<pb::AgentCard> {
    let parsed_card = serde_json::from_value::<pb::protojson::AgentCard>(card);
    let bytes = parsed_card.map_err(|error| ErrorKind::Internal.with_message(error))?.encode_to_vec();
    pb::AgentCard::decode(bytes.as_slice()).map_err(|error| ErrorKind::Internal.with_message(error))
}
