//! The protocol bindings. Each builds an HTTP request, and splits the response into replies.

pub(super) mod grpc;
pub(super) mod http_json;
pub(super) mod json_rpc;
pub(super) mod reply;
