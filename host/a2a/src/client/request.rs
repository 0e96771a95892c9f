//! The requests that the client sends, encoded as JSON in each dialect.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::dialect::Dialect;
use crate::{
    json::{Json, JsonObject},
    message::{Content, Part, Role},
    operation::Operation,
    protojson::Base64,
    requests::SendMessageRequest,
    v03::{self, WRAPPED_DATA_MARKER},
};

#[derive(Clone, Copy, Debug)]
pub enum ClientRequest<'a> {
    SendMessage(&'a SendMessageRequest),
    SendStreamingMessage(&'a SendMessageRequest),
    GetTask { task_id: &'a str },
    CancelTask { task_id: &'a str },
}

impl ClientRequest<'_> {
    pub fn operation(self) -> Operation {
        match self {
            Self::SendMessage(_) => Operation::SendMessage,
            Self::SendStreamingMessage(_) => Operation::SendStreamingMessage,
            Self::GetTask { .. } => Operation::GetTask,
            Self::CancelTask { .. } => Operation::CancelTask,
        }
    }

    /// Encodes the request's parameters. A2A 0.3 has no `tenant`.
    pub fn encode_params(self, dialect: Dialect, tenant: Option<&str>) -> serde_json::Result<Box<RawValue>> {
        use serde_json::value::to_raw_value;
        match self {
            Self::SendMessage(request) | Self::SendStreamingMessage(request) => match dialect {
                Dialect::V1 => to_raw_value(&TenantParams { tenant, params: request }),
                Dialect::V03JsonRpc => to_raw_value(&v03::client::SendMessageRequest::from(request)),
                Dialect::V03ProtoJson => to_raw_value(&V03SendRequest::from(request)),
            },
            Self::GetTask { task_id } | Self::CancelTask { task_id } => match dialect {
                Dialect::V1 => to_raw_value(&TenantParams { tenant, params: json!({ "id": task_id }) }),
                Dialect::V03JsonRpc => to_raw_value(&json!({ "id": task_id })),
                Dialect::V03ProtoJson => to_raw_value(&json!({ "name": format!("tasks/{task_id}") })),
            },
        }
    }
}

#[derive(Serialize)]
struct TenantParams<'a, P> {
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    #[serde(flatten)]
    params: P,
}

/// The ProtoJSON form of the 0.3 `SendMessageRequest`.
#[derive(Serialize)]
struct V03SendRequest<'a> {
    message: V03Message<'a>,
    configuration: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a JsonObject>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct V03Message<'a> {
    message_id: &'a str,
    context_id: &'a str,
    task_id: &'a str,
    role: Role,
    content: Vec<V03Part<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a JsonObject>,
    extensions: &'a [String],
}

#[derive(Serialize)]
struct V03Part<'a> {
    #[serde(flatten)]
    content: V03Content<'a>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, &'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum V03Content<'a> {
    Text(&'a str),
    File {
        #[serde(skip_serializing_if = "Option::is_none")]
        file_with_uri: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        file_with_bytes: Option<Base64<&'a [u8]>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        mime_type: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<&'a str>,
    },
    Data {
        data: V03Data<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum V03Data<'a> {
    Object(&'a Json),
    Wrapped { value: &'a Json },
}

impl<'a> From<&'a SendMessageRequest> for V03SendRequest<'a> {
    fn from(SendMessageRequest { message, configuration, metadata }: &'a SendMessageRequest) -> Self {
        Self {
            message: V03Message {
                message_id: &message.message_id,
                context_id: message.context_id.as_deref().unwrap_or_default(),
                task_id: message.task_id.as_deref().unwrap_or_default(),
                role: message.role,
                content: message.parts.iter().map(V03Part::from).collect(),
                metadata: message.metadata.as_ref(),
                extensions: &message.extensions,
            },
            configuration: v03::client::encode_configuration(configuration),
            metadata: metadata.as_ref(),
        }
    }
}

impl<'a> From<&'a Part> for V03Part<'a> {
    fn from(part: &'a Part) -> Self {
        let mut metadata = part.metadata.as_ref().map(JsonObject::parse_members).unwrap_or_default();
        let build_file = |file_with_uri, file_with_bytes| V03Content::File {
            file_with_uri,
            file_with_bytes,
            mime_type: part.media_type.as_deref(),
            name: part.filename.as_deref(),
        };
        let content = match &part.content {
            Content::Text(text) => V03Content::Text(text),
            Content::Bytes(bytes) => build_file(None, Some(Base64(bytes.as_slice()))),
            Content::Url(url) => build_file(Some(url.as_str()), None),
            Content::Data(data) if data.is_object() => V03Content::Data { data: V03Data::Object(data) },
            Content::Data(value) => {
                metadata.insert(WRAPPED_DATA_MARKER.to_owned(), RawValue::TRUE);
                V03Content::Data { data: V03Data::Wrapped { value } }
            }
        };
        Self { content, metadata }
    }
}
