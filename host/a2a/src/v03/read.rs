//! The A2A 0.3 request types, each with its conversion into the model.

use serde::Deserialize;

use super::write::WRAPPED_DATA_MARKER;
use crate::{
    id::{Id, generate_id},
    json::{Json, JsonObject},
    message::{self, Content},
    protojson::{Base64, deserialize_integer, deserialize_non_empty, deserialize_nullable},
    requests,
};

#[derive(Deserialize)]
#[serde(try_from = "PartFields")]
pub struct Part(pub message::Part);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum PartKind {
    Text,
    File,
    Data,
}

#[derive(Deserialize)]
#[serde(expecting = "a part object")]
struct PartFields {
    kind: Option<PartKind>,
    text: Option<String>,
    file: Option<File>,
    data: Option<JsonObject>,
    metadata: Option<JsonObject>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    bytes: Option<Base64<Vec<u8>>>,
    uri: Option<String>,
    #[serde(default, alias = "mime_type", deserialize_with = "deserialize_non_empty")]
    mime_type: Option<String>,
    #[serde(default, deserialize_with = "deserialize_non_empty")]
    name: Option<String>,
}

impl TryFrom<PartFields> for Part {
    type Error = &'static str;

    fn try_from(mut fields: PartFields) -> Result<Self, Self::Error> {
        // The official 0.3 SDK infers an absent `kind` from the content, in this order.
        let kind = match fields.kind {
            Some(kind) => kind,
            None if fields.text.is_some() => PartKind::Text,
            None if fields.file.is_some() => PartKind::File,
            None if fields.data.is_some() => PartKind::Data,
            None => return Err("a part needs one of `text`, `file` and `data`"),
        };
        let part = match kind {
            PartKind::Text => message::Part::text(fields.text.ok_or("a text part needs `text`")?),
            PartKind::Data => {
                let data = fields.data.ok_or("a data part needs `data`")?;
                message::Part::new(Content::Data(
                    unwrap_data(&data, &mut fields.metadata).unwrap_or_else(|| data.into()),
                ))
            }
            PartKind::File => {
                let file = fields.file.ok_or("a file part needs `file`")?;
                let content = match (file.bytes, file.uri) {
                    (Some(bytes), None) => Content::Bytes(bytes.0),
                    (None, Some(uri)) => Content::Url(uri),
                    _ => return Err("a file needs exactly one of `bytes` and `uri`"),
                };
                message::Part { content, media_type: file.mime_type, filename: file.name, metadata: None }
            }
        };
        Ok(Self(message::Part { metadata: fields.metadata, ..part }))
    }
}

/// Returns the wrapped value if `metadata` has [`WRAPPED_DATA_MARKER`], and removes the marker.
pub(crate) fn unwrap_data(data: &JsonObject, metadata: &mut Option<JsonObject>) -> Option<Json> {
    let mut members = metadata.as_ref()?.parse_members();
    members.remove(WRAPPED_DATA_MARKER).filter(|marker| marker.get() == "true")?;
    let value = Json::parse(data.get_member("value")?.to_owned()).ok()?;
    *metadata = if members.is_empty() { None } else { JsonObject::encode(&members).ok() };
    Some(value)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Agent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a message object")]
pub struct Message {
    #[serde(default, alias = "message_id", deserialize_with = "deserialize_non_empty")]
    message_id: Option<Id>,
    #[serde(default, alias = "context_id", deserialize_with = "deserialize_non_empty")]
    context_id: Option<Id>,
    #[serde(default, alias = "task_id", deserialize_with = "deserialize_non_empty")]
    task_id: Option<Id>,
    role: Role,
    parts: Vec<Part>,
    metadata: Option<JsonObject>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    extensions: Vec<String>,
    #[serde(default, alias = "reference_task_ids", deserialize_with = "deserialize_nullable")]
    reference_task_ids: Vec<String>,
}

impl From<Message> for message::Message {
    fn from(message: Message) -> Self {
        Self {
            // The schema requires an id, but widely copied tutorials omit it.
            message_id: message.message_id.unwrap_or_else(generate_id),
            context_id: message.context_id,
            task_id: message.task_id,
            role: match message.role {
                Role::User => message::Role::User,
                Role::Agent => message::Role::Agent,
            },
            parts: message.parts.into_iter().map(|part| part.0).collect(),
            metadata: message.metadata,
            extensions: message.extensions,
            reference_task_ids: message.reference_task_ids,
        }
    }
}

#[derive(Deserialize)]
pub struct SendMessageRequest {
    message: Message,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    configuration: SendConfiguration,
    metadata: Option<JsonObject>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SendConfiguration {
    #[serde(deserialize_with = "deserialize_nullable")]
    accepted_output_modes: Vec<String>,
    #[serde(deserialize_with = "deserialize_integer")]
    history_length: Option<i32>,
    push_notification_config: Option<PushConfig>,
    blocking: Option<bool>,
}

impl From<SendMessageRequest> for requests::SendMessageRequest {
    fn from(SendMessageRequest { message, configuration, metadata }: SendMessageRequest) -> Self {
        let configuration = requests::SendConfiguration {
            accepted_output_modes: configuration.accepted_output_modes,
            push: configuration.push_notification_config.map(|config| config.into_model(None)),
            history_length: configuration.history_length,
            return_immediately: configuration.blocking == Some(false),
        };
        Self { message: message.into(), configuration, metadata }
    }
}

#[derive(Deserialize)]
struct PushConfig {
    #[serde(default, deserialize_with = "deserialize_non_empty")]
    id: Option<Id>,
    url: String,
    #[serde(default, deserialize_with = "deserialize_non_empty")]
    token: Option<String>,
    authentication: Option<Authentication>,
}

#[derive(Deserialize)]
struct Authentication {
    schemes: Vec<String>,
    #[serde(default, deserialize_with = "deserialize_non_empty")]
    credentials: Option<String>,
}

impl PushConfig {
    fn into_model(self, task_id: Option<Id>) -> requests::PushConfig {
        let authentication = self.authentication.and_then(|Authentication { schemes, credentials }| {
            Some(requests::Authentication { scheme: schemes.into_iter().next()?, credentials })
        });
        requests::PushConfig { id: self.id, task_id, url: self.url, token: self.token, authentication }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetPushConfigRequest {
    task_id: Id,
    push_notification_config: PushConfig,
}

impl From<SetPushConfigRequest> for requests::PushConfig {
    fn from(request: SetPushConfigRequest) -> Self {
        request.push_notification_config.into_model(Some(request.task_id))
    }
}

/// The parameters of `tasks/pushNotificationConfig/get`, `list` and `delete`.
#[derive(Deserialize)]
pub struct PushConfigRef {
    #[serde(rename = "id")]
    pub task_id: Id,
    #[serde(default, rename = "pushNotificationConfigId", deserialize_with = "deserialize_non_empty")]
    pub config_id: Option<Id>,
}
