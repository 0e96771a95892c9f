//! Protocol errors, and the one table that maps them to each binding's codes.

use std::{fmt, time::Duration};

use http::StatusCode;
use serde_json::{Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const MAX_DETAIL_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    TaskNotFound,
    TaskNotCancelable,
    UnsupportedOperation,
    ContentTypeNotSupported,
    InvalidAgentResponse,
    ExtensionRequired,
    VersionNotSupported,
    Parse,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    Internal,
    /// No such tenant or agent.
    NotFound,
    Unauthenticated,
    Forbidden,
    TooLarge,
    Timeout,
    /// A quota is exceeded, or the queue is full.
    ResourceExhausted,
    /// A transient failure, such as an unreachable store.
    Unavailable,
}

struct BindingCodes {
    json_rpc: i32,
    http: u16,
    grpc: GrpcStatus,
    reason: &'static str,
    title: &'static str,
}

/// A gRPC status code's number and name.
type GrpcStatus = (i32, &'static str);

const INVALID_ARGUMENT: GrpcStatus = (3, "INVALID_ARGUMENT");
const DEADLINE_EXCEEDED: GrpcStatus = (4, "DEADLINE_EXCEEDED");
const NOT_FOUND: GrpcStatus = (5, "NOT_FOUND");
const PERMISSION_DENIED: GrpcStatus = (7, "PERMISSION_DENIED");
const RESOURCE_EXHAUSTED: GrpcStatus = (8, "RESOURCE_EXHAUSTED");
const FAILED_PRECONDITION: GrpcStatus = (9, "FAILED_PRECONDITION");
const INTERNAL: GrpcStatus = (13, "INTERNAL");
const UNAVAILABLE: GrpcStatus = (14, "UNAVAILABLE");
const UNAUTHENTICATED: GrpcStatus = (16, "UNAUTHENTICATED");

impl ErrorKind {
    #[rustfmt::skip]
    fn get_binding_codes(self) -> BindingCodes {
        let (json_rpc, http, grpc, reason, title) = match self {
            Self::TaskNotFound => (-32001, 404, NOT_FOUND, "TASK_NOT_FOUND", "Task not found"),
            Self::TaskNotCancelable => (-32002, 400, FAILED_PRECONDITION, "TASK_NOT_CANCELABLE", "Task cannot be canceled"),
            Self::UnsupportedOperation => (-32004, 400, FAILED_PRECONDITION, "UNSUPPORTED_OPERATION", "Operation is not supported"),
            Self::ContentTypeNotSupported => (-32005, 400, INVALID_ARGUMENT, "CONTENT_TYPE_NOT_SUPPORTED", "Content type is not supported"),
            Self::InvalidAgentResponse => (-32006, 500, INTERNAL, "INVALID_AGENT_RESPONSE", "Invalid agent response"),
            Self::ExtensionRequired => (-32008, 400, FAILED_PRECONDITION, "EXTENSION_SUPPORT_REQUIRED", "Extension support is required"),
            Self::VersionNotSupported => (-32009, 400, FAILED_PRECONDITION, "VERSION_NOT_SUPPORTED", "Version is not supported"),
            Self::Parse => (-32700, 400, INVALID_ARGUMENT, "INVALID_REQUEST", "Parse error"),
            Self::InvalidRequest => (-32600, 400, INVALID_ARGUMENT, "INVALID_REQUEST", "Invalid request"),
            Self::MethodNotFound => (-32601, 404, NOT_FOUND, "METHOD_NOT_FOUND", "Method not found"),
            Self::InvalidParams => (-32602, 400, INVALID_ARGUMENT, "INVALID_PARAMS", "Invalid params"),
            Self::Internal => (-32603, 500, INTERNAL, "INTERNAL_ERROR", "Internal error"),
            Self::NotFound => (-32000, 404, NOT_FOUND, "NOT_FOUND", "Not found"),
            Self::Unauthenticated => (-32000, 401, UNAUTHENTICATED, "UNAUTHENTICATED", "Unauthenticated"),
            Self::Forbidden => (-32000, 403, PERMISSION_DENIED, "PERMISSION_DENIED", "Forbidden"),
            Self::TooLarge => (-32600, 413, RESOURCE_EXHAUSTED, "REQUEST_TOO_LARGE", "Request too large"),
            Self::Timeout => (-32600, 408, DEADLINE_EXCEEDED, "REQUEST_TIMEOUT", "Request timed out"),
            Self::ResourceExhausted => (-32000, 429, RESOURCE_EXHAUSTED, "RESOURCE_EXHAUSTED", "Over a limit"),
            Self::Unavailable => (-32603, 503, UNAVAILABLE, "UNAVAILABLE", "Temporarily unavailable"),
        };
        BindingCodes { json_rpc, http, grpc, reason, title }
    }

    pub fn json_rpc_code(self) -> i32 {
        self.get_binding_codes().json_rpc
    }

    pub fn http_status(self) -> StatusCode {
        StatusCode::from_u16(self.get_binding_codes().http).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// The name of the gRPC status code.
    pub fn grpc_status(self) -> &'static str {
        self.get_binding_codes().grpc.1
    }

    pub fn grpc_code(self) -> i32 {
        self.get_binding_codes().grpc.0
    }

    /// The `reason` of a `google.rpc.ErrorInfo`.
    pub fn reason(self) -> &'static str {
        self.get_binding_codes().reason
    }

    /// Whether proxies and HTTP clients act on this error, so JSON-RPC must send its HTTP status, not 200.
    pub fn is_transport_error(self) -> bool {
        use ErrorKind::*;
        matches!(self, NotFound | Unauthenticated | Forbidden | TooLarge | Timeout | ResourceExhausted | Unavailable)
    }

    pub fn with_message(self, detail: impl fmt::Display) -> Error {
        let mut detail = detail.to_string();
        // The detail may quote client input, which can be megabytes long.
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        Error { kind: self, detail, field: None, retry_after: None }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub detail: String,
    /// The invalid request field.
    pub field: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Error {
    pub const DOMAIN: &str = "a2a-protocol.org";

    pub fn invalid_field(field: impl Into<String>, description: impl fmt::Display) -> Self {
        let field = field.into();
        Self {
            field: Some(field.clone()),
            ..ErrorKind::InvalidParams.with_message(format_args!("{field}: {description}"))
        }
    }

    pub fn with_retry_after(self, delay: Duration) -> Self {
        Self { retry_after: Some(delay), ..self }
    }

    /// The `Retry-After` value: the delay rounded up to whole seconds, and at least 1.
    pub fn get_retry_after_seconds(&self) -> Option<u64> {
        self.retry_after.map(|delay| delay.as_secs_f64().ceil().max(1.0) as u64)
    }

    /// Builds the `google.rpc` error details in their JSON form.
    pub fn build_details(&self) -> Vec<Value> {
        let mut details = vec![json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": self.kind.reason(),
            "domain": Self::DOMAIN,
        })];
        details.extend(self.field.as_ref().map(|field| {
            json!({
                "@type": "type.googleapis.com/google.rpc.BadRequest",
                "fieldViolations": [{ "field": field, "description": self.detail }],
            })
        }));
        details.extend(self.get_retry_after_seconds().map(
            |seconds| json!({ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{seconds}s") }),
        ));
        details
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        kind.with_message("")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.get_binding_codes().title)?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, ": {}", self.detail) }
    }
}

impl std::error::Error for Error {}
