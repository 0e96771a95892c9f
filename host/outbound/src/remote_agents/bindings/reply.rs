//! The binding-independent form of a response.

use futures::{StreamExt as _, stream::BoxStream};
use http::Response;
use warren_host_a2a::client::DecodeError;

use crate::{
    egress::body::ResponseBody,
    error::{Code, Error, Result},
    json_api,
};

/// The most that a remote agent may send in one turn. Equal to the default `limits.output` of a local turn.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// One message of a response.
pub enum Reply {
    /// A task or an event, as JSON.
    Result(String),
    /// An error that the agent returned, as opposed to a failure to read the response.
    Error(Error),
}

pub type ReplyStream = BoxStream<'static, Result<Reply>>;

/// Yields the data of each server-sent event or, for any other content type, the whole body.
pub fn read_json_messages(response: Response<ResponseBody>) -> BoxStream<'static, Result<String>> {
    if json_api::is_event_stream(&response) {
        return json_api::read_messages(response, MAX_OUTPUT_BYTES);
    }
    let read_body = async move {
        let text = String::from_utf8_lossy_owned(response.into_body().read_to_end(MAX_OUTPUT_BYTES).await?);
        Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    };
    futures::stream::once(read_body).boxed()
}

/// Maps a `google.rpc.Code` name, which both HTTP+JSON and gRPC report, to an error code.
pub fn classify_status(status_name: &str) -> Code {
    match status_name {
        "NOT_FOUND" => Code::NotFound,
        "UNAUTHENTICATED" | "PERMISSION_DENIED" => Code::Denied,
        "INVALID_ARGUMENT" | "FAILED_PRECONDITION" | "OUT_OF_RANGE" | "ALREADY_EXISTS" | "UNIMPLEMENTED" => {
            Code::Invalid
        }
        _ => Code::Unavailable,
    }
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::TooManyItems | DecodeError::TooLarge(_) => {
                Code::Limit.with_message(format_args!("the response is too large: {error}"))
            }
            // A retry would return the same state.
            DecodeError::UnknownState(_) => Code::Invalid.with_message(format_args!("invalid response: {error}")),
            DecodeError::Json(_) | DecodeError::Protobuf => json_api::build_invalid_response_error(error),
        }
    }
}
