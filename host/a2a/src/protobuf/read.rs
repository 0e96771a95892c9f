//! Decodes protobuf requests into the model.

use std::collections::{BTreeMap, HashMap};

use a2a_pb::{
    self as pb,
    pbconv::{from_proto_struct, proto_value_to_json_value},
};

use crate::{
    error::{Error, Result},
    id::Id,
    json::{Json, JsonObject},
    message::{Content, Message, Part, Role},
    requests::{Authentication, ListTasksRequest, PushConfig, SendConfiguration, SendMessageRequest},
    task::State,
    timestamp::Timestamp,
};

/// Protobuf does not distinguish an empty string from an absent one.
pub fn into_non_empty<T: From<String>>(text: String) -> Option<T> {
    (!text.is_empty()).then(|| text.into())
}

pub fn require_id(field: &str, text: String) -> Result<Id> {
    into_non_empty(text).ok_or_else(|| build_missing_field_error(field))
}

fn build_missing_field_error(field: &str) -> Error {
    Error::invalid_field(field, "it is missing")
}

fn decode_metadata(field: &str, members: Option<HashMap<String, serde_json::Value>>) -> Result<Option<JsonObject>> {
    let object = members.map(|members| JsonObject::encode(&BTreeMap::from_iter(members)));
    object.transpose().map_err(|error| Error::invalid_field(field, error))
}

pub fn decode_send_request(request: pb::SendMessageRequest) -> Result<SendMessageRequest> {
    let configuration = request.configuration.unwrap_or_default();
    Ok(SendMessageRequest {
        message: decode_message(request.message.ok_or_else(|| build_missing_field_error("message"))?)?,
        configuration: SendConfiguration {
            accepted_output_modes: configuration.accepted_output_modes,
            push: configuration.task_push_notification_config.map(decode_push_config),
            history_length: configuration.history_length,
            return_immediately: configuration.return_immediately,
        },
        metadata: decode_metadata("metadata", request.metadata.as_ref().map(from_proto_struct))?,
    })
}

fn decode_message(message: pb::Message) -> Result<Message> {
    Ok(Message {
        role: match message.role() {
            pb::Role::User => Role::User,
            pb::Role::Agent => Role::Agent,
            pb::Role::Unspecified => {
                return Err(Error::invalid_field("message.role", "expected ROLE_USER or ROLE_AGENT"));
            }
        },
        message_id: message.message_id.into(),
        context_id: into_non_empty(message.context_id),
        task_id: into_non_empty(message.task_id),
        parts: message.parts.into_iter().map(decode_part).collect::<Result<_>>()?,
        metadata: decode_metadata("message.metadata", message.metadata.as_ref().map(from_proto_struct))?,
        extensions: message.extensions,
        reference_task_ids: message.reference_task_ids,
    })
}

fn decode_part(part: pb::Part) -> Result<Part> {
    const FIELD_PATH: &str = "message.parts";
    let content = match part.content {
        Some(pb::part::Content::Text(text)) => Content::Text(text),
        Some(pb::part::Content::Raw(bytes)) => Content::Bytes(bytes),
        Some(pb::part::Content::Url(url)) => Content::Url(url),
        Some(pb::part::Content::Data(data)) => Content::Data(
            Json::encode(&proto_value_to_json_value(&data)).map_err(|error| Error::invalid_field(FIELD_PATH, error))?,
        ),
        None => return Err(Error::invalid_field(FIELD_PATH, "a part needs exactly one of text, raw, url and data")),
    };
    let metadata = decode_metadata(FIELD_PATH, part.metadata.as_ref().map(from_proto_struct))?;
    Ok(Part { content, media_type: into_non_empty(part.media_type), filename: into_non_empty(part.filename), metadata })
}

pub fn decode_push_config(config: pb::TaskPushNotificationConfig) -> PushConfig {
    PushConfig {
        id: into_non_empty(config.id),
        task_id: into_non_empty(config.task_id),
        url: config.url,
        token: into_non_empty(config.token),
        authentication: config
            .authentication
            .map(|info| Authentication { scheme: info.scheme, credentials: into_non_empty(info.credentials) }),
    }
}

pub fn decode_list_request(request: pb::ListTasksRequest) -> Result<ListTasksRequest> {
    let status = State::from_number(request.status.into());
    if status.is_none() && request.status != 0 {
        return Err(Error::invalid_field("status", format_args!("{} is not a task state", request.status)));
    }
    let timestamp = request.status_timestamp_after.map(|timestamp| {
        let instant = jiff::Timestamp::new(timestamp.seconds, timestamp.nanos);
        instant
            .map(Timestamp::from_instant_rounded_up)
            .map_err(|error| Error::invalid_field("statusTimestampAfter", error))
    });
    Ok(ListTasksRequest {
        context_id: into_non_empty(request.context_id),
        status,
        page_size: request.page_size,
        page_token: into_non_empty(request.page_token),
        history_length: request.history_length,
        status_timestamp_after: timestamp.transpose()?,
        include_artifacts: request.include_artifacts.unwrap_or_default(),
    })
}
