//! The body of an error response.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use warren_host_a2a::Error;

/// The HTTP+JSON form of `google.rpc.Status`, used by every endpoint except JSON-RPC and gRPC.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ErrorResponse {
    pub error: ErrorStatus,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ErrorStatus {
    /// The HTTP status code.
    pub code: u16,
    /// The name of the gRPC status code.
    pub status: String,
    pub message: String,
    pub details: Vec<Value>,
}

impl From<&Error> for ErrorResponse {
    fn from(error: &Error) -> Self {
        let error = ErrorStatus {
            code: error.kind.http_status().as_u16(),
            status: error.kind.grpc_status().into(),
            message: error.to_string(),
            details: error.build_details(),
        };
        Self { error }
    }
}
