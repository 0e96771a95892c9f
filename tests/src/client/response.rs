//! The results of a call: a response, an error or an event stream.

use futures::{StreamExt as _, TryStreamExt as _, future, stream::BoxStream};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::timeout;

use super::binding::Binding;
use crate::wait::TIMEOUT;

/// A call's result, and the active extensions from the response headers.
pub struct ClientResponse<T> {
    pub result: T,
    pub extensions: Vec<String>,
}

impl<T> ClientResponse<T> {
    pub(super) fn new(result: T, headers: &reqwest::header::HeaderMap, binding: Binding) -> Self {
        let name = if binding == Binding::JsonRpc03 { "x-a2a-extensions" } else { "a2a-extensions" };
        let uris = headers.get_all(name).into_iter().flat_map(|uris| uris.to_str().expect("text").split(','));
        Self { result, extensions: uris.map(|uri| uri.trim().into()).collect() }
    }
}

/// An error response or a transport error.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientError {
    /// The `ErrorInfo` reason, such as `TASK_NOT_FOUND`, or `TRANSPORT` if there was no response.
    pub reason: String,
    pub message: String,
    pub has_retry_hint: bool,
}

impl ClientError {
    pub(super) fn from_transport(cause: impl std::fmt::Debug) -> Self {
        Self { reason: "TRANSPORT".into(), message: format!("{cause:?}"), has_retry_hint: false }
    }

    /// Converts an error object with `google.rpc` details.
    pub(super) fn from_details(message: &Value, details: &Value) -> Self {
        let mut details = details.as_array().into_iter().flatten();
        Self {
            reason: details.clone().find_map(|detail| detail["reason"].as_str()).unwrap_or_default().into(),
            message: message.as_str().unwrap_or_default().into(),
            has_retry_hint: details.any(|detail| detail["retryDelay"].is_string()),
        }
    }
}

/// A stream of `StreamResponse` objects.
pub struct EventStream(pub(super) BoxStream<'static, Result<Value, ClientError>>);

impl std::fmt::Debug for EventStream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an open stream")
    }
}

impl EventStream {
    /// Parses the data of each server-sent event as JSON and passes it to `decode_event`.
    pub(super) fn from_sse(
        response: reqwest::Response,
        decode_event: impl Fn(Value) -> Result<Value, ClientError> + Send + 'static,
    ) -> Self {
        let events = SseStream::from_bytes_stream(response.bytes_stream()).map_err(ClientError::from_transport);
        let data = events.try_filter_map(|event| future::ok(event.data));
        Self(data.and_then(move |data| future::ready(decode_event(serde_json::from_str(&data).expect("JSON")))).boxed())
    }

    pub async fn try_next(&mut self) -> Option<Result<Value, ClientError>> {
        timeout(TIMEOUT, self.0.next()).await.expect("an event or the end of the stream")
    }

    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("another event").expect("an event, not an error")
    }

    /// Reads the stream to its end.
    pub async fn collect_remaining(mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.try_next().await {
            events.push(event.expect("an event, not an error"));
        }
        events
    }
}
