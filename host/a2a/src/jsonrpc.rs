//! The JSON-RPC 2.0 envelope, shared by the A2A binding, the MCP endpoint and the A2A client.
//!
//! [`Request`] and [`Response`] are for serializing. [`RawRequest`] and [`RawResponse`] are for deserializing: they
//! borrow their members as JSON text and validate them on access, so that an error response can still echo the `id`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::error::{Error, ErrorKind, Result};

const PROTOCOL_VERSION: &str = "2.0";

/// Bounds the id because every event of a stream repeats it.
pub const MAX_ID_BYTES: usize = 1024;

/// A number or a string, kept as JSON text so that it is echoed exactly.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct RequestId(Box<RawValue>);

impl RequestId {
    /// The JSON text, including the quotes of a string.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    fn is_valid(json: &str) -> bool {
        json.len() <= MAX_ID_BYTES && matches!(json.as_bytes().first(), Some(b'"' | b'-' | b'0'..=b'9'))
    }
}

impl From<u64> for RequestId {
    fn from(number: u64) -> Self {
        Self(serde_json::value::to_raw_value(&number).expect("an integer always serializes"))
    }
}

impl TryFrom<Box<RawValue>> for RequestId {
    type Error = String;

    fn try_from(raw_id: Box<RawValue>) -> Result<Self, String> {
        if !Self::is_valid(raw_id.get()) {
            return Err(format!("expected a number, or a string of up to {MAX_ID_BYTES} bytes"));
        }
        Ok(Self(raw_id))
    }
}

/// An outgoing request or notification.
#[derive(Serialize)]
pub struct Request<'a, P> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RequestId>,
    method: &'a str,
    params: P,
}

impl<'a, P> Request<'a, P> {
    pub fn new(id: &'a RequestId, method: &'a str, params: P) -> Self {
        Self { jsonrpc: PROTOCOL_VERSION, id: Some(id), method, params }
    }

    pub fn notification(method: &'a str, params: P) -> Self {
        Self { jsonrpc: PROTOCOL_VERSION, id: None, method, params }
    }
}

/// An incoming request or notification. Only `params` is decoded during deserialization.
#[derive(Deserialize)]
#[serde(expecting = "one JSON-RPC message; batches are not served")]
pub struct RawRequest<'a, P> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    pub params: Option<P>,
}

impl<'a, P> RawRequest<'a, P> {
    pub fn map_params<Q>(self, convert: impl FnOnce(P) -> Q) -> RawRequest<'a, Q> {
        RawRequest { jsonrpc: self.jsonrpc, id: self.id, method: self.method, params: self.params.map(convert) }
    }

    /// Returns `None` if `id` is absent or null.
    pub fn parse_id(&self) -> Result<Option<RequestId>> {
        match self.id {
            Some(id) if !RequestId::is_valid(id.get()) => Err(ErrorKind::InvalidRequest
                .with_message(format_args!("`id` must be a number, null, or a string of up to {MAX_ID_BYTES} bytes"))),
            id => Ok(id.map(|id| RequestId(id.to_owned()))),
        }
    }

    pub fn check_version(&self) -> Result<()> {
        if self.jsonrpc.map(RawValue::get) != Some("\"2.0\"") {
            return Err(ErrorKind::InvalidRequest.with_message("`jsonrpc` must be \"2.0\""));
        }
        Ok(())
    }

    pub fn has_method(&self) -> bool {
        self.method.is_some()
    }

    pub fn parse_method(&self) -> Result<String> {
        let method = self.method.and_then(|method| serde_json::from_str(method.get()).ok());
        method.ok_or_else(|| ErrorKind::InvalidRequest.with_message("`method` must be a string"))
    }
}

/// An outgoing response, with exactly one of `result` and `error`. An `id` of `None` is serialized as null.
#[derive(Serialize)]
pub struct Response<'a, T = ()> {
    jsonrpc: &'static str,
    id: Option<&'a RequestId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorObject>,
}

impl<'a, T> Response<'a, T> {
    pub fn success(id: Option<&'a RequestId>, result: T) -> Self {
        Self { jsonrpc: PROTOCOL_VERSION, id, result: Some(result), error: None }
    }
}

impl<'a> Response<'a> {
    pub fn failure(id: Option<&'a RequestId>, error: ErrorObject) -> Self {
        Self { jsonrpc: PROTOCOL_VERSION, id, result: None, error: Some(error) }
    }
}

/// An incoming response. `error` may be any JSON value, because not every server sends a valid error object.
#[derive(Deserialize)]
pub struct RawResponse<'a> {
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ErrorObject {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl From<&Error> for ErrorObject {
    /// `data` holds the `google.rpc` error details, as the A2A binding requires.
    fn from(error: &Error) -> Self {
        Self { code: error.kind.json_rpc_code(), message: error.to_string(), data: Some(error.build_details().into()) }
    }
}
