//! The HTTP+SSE transport of MCP revision 2024-11-05: one event stream carries all of the server's messages, and its
//! `endpoint` event names the URL for the client's.

use std::time::Duration;

use futures::{StreamExt as _, TryStreamExt as _, stream::BoxStream};
use http::{HeaderValue, Method, header};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use sse_stream::Sse;
use url::Url;

use super::http_endpoint::HttpEndpoint;
use crate::{
    error::{Error, Result},
    json_api::{self, MAX_MESSAGE_BYTES, build_invalid_response_error},
};

/// The stream is silent while its session is idle. Each call has its own timeout, and eviction closes the stream.
const STREAM_READ_TIMEOUT: Duration = Duration::from_hours(24);

pub(super) struct HttpSseTransport {
    endpoint: HttpEndpoint,
    message_url: Url,
    events: BoxStream<'static, Result<Sse>>,
}

impl HttpSseTransport {
    pub async fn connect(endpoint: HttpEndpoint, stream_url: &Url) -> Result<Self> {
        let mut request = endpoint.build_request(Method::GET, stream_url.as_str())?;
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("text/event-stream"));
        let response = endpoint.check_status(endpoint.send_request(request).await?).await?;
        if !json_api::is_event_stream(&response) {
            return Err(build_invalid_response_error("the content type is not text/event-stream"));
        }
        let mut events =
            response.into_body().with_timeout(STREAM_READ_TIMEOUT).into_event_stream(MAX_MESSAGE_BYTES).boxed();
        let reference = loop {
            match events.try_next().await? {
                Some(Sse { event: Some(name), data: Some(data), .. }) if name == "endpoint" => break data,
                Some(_) => {}
                None => return Err(build_invalid_response_error("the stream ended before its `endpoint` event")),
            }
        };
        let message_url = stream_url.join(reference.trim()).map_err(build_invalid_response_error)?;
        // The server chose this URL, and requests to it carry the key and bypass the address policy.
        if message_url.origin() != stream_url.origin() {
            return Err(build_invalid_response_error("the `endpoint` event names another origin than `url`"));
        }
        Ok(Self { endpoint, message_url, events })
    }
}

impl Transport<RoleClient> for HttpSseTransport {
    type Error = Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<()>> + Send + 'static {
        let endpoint = self.endpoint.clone();
        let request = endpoint.build_post_request(self.message_url.as_str(), &message);
        async move { endpoint.check_status(endpoint.send_request(request?).await?).await.map(drop) }
    }

    /// Skips events that are not JSON-RPC messages, such as keep-alives. `None` closes the session.
    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            if let Some(message) = event.data.and_then(|data| serde_json::from_str(&data).ok()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<()> {
        self.events = futures::stream::empty().boxed();
        Ok(())
    }
}
