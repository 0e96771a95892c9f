//! Decodes MCP requests and encodes their responses.

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use warren_host_a2a::{
    self as a2a, ErrorKind, JsonObject,
    jsonrpc::{self, ErrorObject, RawRequest, RequestId},
};

use crate::{
    body,
    response::{self, Response},
};

pub(super) const SESSION_HEADER: &str = "mcp-session-id";

pub(super) struct McpRequest {
    /// `None` for a notification.
    pub id: Option<RequestId>,
    /// `None` for a client's response.
    pub method: Option<String>,
    pub params: Params,
}

/// The union of the parameters of all supported methods.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Params {
    pub protocol_version: Option<String>,
    pub name: Option<String>,
    pub arguments: Option<JsonObject>,
    pub request_id: Option<RequestId>,
    #[serde(rename = "_meta")]
    pub meta: RequestMeta,
}

#[derive(Default, Deserialize)]
pub(super) struct RequestMeta {
    /// Has the same type and size limit as a request id.
    #[serde(rename = "progressToken")]
    pub progress_token: Option<RequestId>,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub revision: Option<String>,
}

impl McpRequest {
    pub fn parse(body: &[u8]) -> a2a::Result<Self> {
        let text = body::decode_utf8(body)?;
        let envelope: RawRequest<Params> = serde_json::from_str(text).map_err(|error| {
            if error.is_data() { ErrorKind::InvalidRequest } else { ErrorKind::Parse }.with_message(error)
        })?;
        // serde also accepts an array in place of a struct.
        if !text.trim_start().starts_with('{') {
            return Err(ErrorKind::InvalidRequest.with_message("expected one JSON object; batches are not supported"));
        }
        envelope.check_version()?;
        Ok(Self {
            id: envelope.parse_id()?,
            method: envelope.has_method().then(|| envelope.parse_method()).transpose()?,
            params: envelope.params.unwrap_or_default(),
        })
    }
}

/// Encodes the response to one request.
#[derive(Default)]
pub(super) struct ResponseEncoder {
    pub id: Option<RequestId>,
    /// The request uses the protocol revision that has no handshake.
    pub is_stateless_revision: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TypedResult<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    #[serde(flatten)]
    fields: T,
}

impl ResponseEncoder {
    pub fn wrap_result(&self, fields: impl Serialize) -> impl Serialize {
        let result = TypedResult { result_type: self.is_stateless_revision.then_some("complete"), fields };
        jsonrpc::Response::success(self.id.as_ref(), result)
    }

    pub fn encode_result(&self, fields: impl Serialize) -> Response {
        response::encode_json(&self.wrap_result(fields))
    }

    /// Disables client caching: a listing depends on the caller, and the next deployment changes it.
    pub fn encode_listing(&self, mut fields: Value) -> Response {
        if self.is_stateless_revision {
            fields["ttlMs"] = 0.into();
            fields["cacheScope"] = "private".into();
        }
        self.encode_result(fields)
    }

    pub fn encode_error_object(&self, status: StatusCode, error: ErrorObject) -> Response {
        response::from_json(status, &jsonrpc::Response::failure(self.id.as_ref(), error))
    }

    pub fn encode_error(&self, status: StatusCode, error: &a2a::Error) -> Response {
        let error_object = ErrorObject { data: None, ..error.into() };
        response::with_error_headers(self.encode_error_object(status, error_object), error)
    }
}
