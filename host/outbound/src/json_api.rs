//! Request building and response parsing shared by the model, MCP and A2A clients.

use bytes::Bytes;
use futures::{StreamExt as _, TryStreamExt as _, stream::BoxStream};
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use serde_json::Value;
use warren_host_config::Credential;

use crate::{
    egress::{body::ResponseBody, origin::parse_url},
    error::{Code, Error, Result},
    redact::Redactor,
};

const EVENT_STREAM: &str = "text/event-stream";
/// The maximum size of a response or event. Equal to the default limit on requests to the host.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;
const MAX_ERROR_MESSAGE_BYTES: usize = 1000;

/// Builds a request with the header of `credential`. A non-empty `body` is sent as JSON.
pub fn build_request(
    method: Method,
    url: &str,
    credential: Option<&Credential>,
    body: impl Into<Bytes>,
) -> Result<Request<Bytes>> {
    let mut request = Request::new(body.into());
    *request.method_mut() = method;
    *request.uri_mut() = parse_url(url)?;
    if !request.body().is_empty() {
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    let headers = request.headers_mut();
    headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.extend(credential.map(|credential| (credential.header.clone(), credential.value.clone())));
    Ok(request)
}

pub fn encode_json(value: &impl serde::Serialize) -> Result<Bytes> {
    serde_json::to_vec(value).map(Into::into).map_err(|error| Code::Invalid.with_message(error))
}

pub fn is_event_stream(response: &Response<ResponseBody>) -> bool {
    let media_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media_type.is_some_and(|media_type| media_type.trim_start().to_ascii_lowercase().starts_with(EVENT_STREAM))
}

/// Yields the data of each server-sent event or, for any other content type, the whole body as one item.
pub fn read_messages(response: Response<ResponseBody>, max_bytes: usize) -> BoxStream<'static, Result<String>> {
    if is_event_stream(&response) {
        let extract_data = async |event: sse_stream::Sse| Ok(event.data.filter(|data| !data.trim().is_empty()));
        return response.into_body().into_event_stream(max_bytes).try_filter_map(extract_data).boxed();
    }
    let read_body = async move {
        String::from_utf8(response.into_body().read_to_end(max_bytes).await?).map_err(build_invalid_response_error)
    };
    futures::stream::once(read_body).boxed()
}

/// Converts a non-2xx response into an error that includes the server's message.
pub async fn read_error_response(response: Response<ResponseBody>, redactor: &Redactor) -> Error {
    let status = response.status();
    let code = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Code::Denied,
        StatusCode::NOT_FOUND => Code::NotFound,
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Code::Unavailable,
        _ if status.is_server_error() => Code::Unavailable,
        _ => Code::Invalid,
    };
    let body = response.into_body().read_to_end(MAX_ERROR_BODY_BYTES).await.unwrap_or_default();
    let error_body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
    match extract_error_message(&error_body, redactor).as_str() {
        "" if status.is_redirection() => {
            code.with_message(format_args!("HTTP {status}, and redirects are not followed"))
        }
        "" => code.with_message(format_args!("HTTP {status}")),
        message => code.with_message(format_args!("HTTP {status}: {message}")),
    }
}

/// Returns the message of an error body, redacted and truncated.
pub fn extract_error_message(body: &Value, redactor: &Redactor) -> String {
    let pointers = ["/error/message", "/0/error/message", "/error", "/message", "/detail", ""];
    let message = pointers.into_iter().find_map(|pointer| body.pointer(pointer)?.as_str());
    let mut message = message.map_or_else(|| body.to_string(), |message| message.trim().to_owned());
    // OpenRouter's own message is only "Provider returned error".
    if let Some(upstream_error) = body.pointer("/error/metadata/raw").and_then(Value::as_str) {
        message = format!("{message}: {upstream_error}");
    }
    // Redact before truncating: a truncated secret would no longer match.
    let mut message = redactor.redact_text(message);
    message.truncate(message.floor_char_boundary(MAX_ERROR_MESSAGE_BYTES));
    message
}

/// Builds the error for a response that violates the protocol.
pub fn build_invalid_response_error(error: impl std::fmt::Display) -> Error {
    Code::Unavailable.with_message(format_args!("invalid response: {error}"))
}
