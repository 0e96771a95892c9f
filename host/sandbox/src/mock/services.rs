//! Forwards the HTTP, model, tool and state calls to the test's mocks.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt as _, Limited};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use warren_host_a2a::{self as a2a, ErrorKind, JsonObject};
use warren_host_config::ConfigDuration;
use warren_host_outbound::{
    AssistantMessage, ChatRequest, ChatStream, Code, Completion, Origin, RedactedBody, ResponseBody, Result,
    TokenUsage, ToolCall,
};

use super::client::MockClient;
use crate::{
    bindings::{http as wit_http, models as wit_models, state::Scope, tools as wit_tools},
    state_store::{StateKey, StateStore},
};

/// The request body is buffered, since a mock receives it in one message.
const MAX_REQUEST_BODY_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
struct ResponseHead {
    status: u16,
    headers: Vec<(String, String)>,
    /// The parameter of `http.read`.
    body_id: u32,
}

#[derive(Deserialize)]
struct ChatReply {
    chunks: Vec<String>,
    completion: wit_models::Completion,
}

impl MockClient {
    pub(crate) async fn send_http_request(
        self: &Arc<Self>,
        request: http::Request<impl http_body::Body<Error: std::error::Error + Send + Sync + 'static>>,
        timeout: Duration,
    ) -> Result<http::Response<RedactedBody>> {
        let origin = Origin::from_uri(request.uri())?;
        let exchange = async { self.call_method("http.send", [to_wit_request(request, timeout).await?]).await };
        let ResponseHead { status, headers, body_id } =
            tokio::time::timeout(timeout, exchange).await.map_err(|_| {
                Code::Timeout.with_message(format_args!("{origin} did not respond within {}", ConfigDuration(timeout)))
            })??;
        let chunks = futures::stream::try_unfold(self.clone(), move |client| async move {
            let chunk: Option<Vec<u8>> = client.call_method("http.read", [body_id]).await?;
            Ok(chunk.map(|chunk| (Bytes::from(chunk), client)))
        });
        let builder = http::Response::builder().status(status);
        let builder = headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        builder
            .body(ResponseBody::from_stream(chunks, timeout).into())
            .map_err(|error| self.reject_reply("http.send", error))
    }

    pub(crate) async fn start_chat(&self, model: &str, request: wit_models::ChatRequest) -> Result<ChatStream> {
        ChatRequest::try_from(request.clone())?.validate()?;
        let ChatReply { chunks, completion } = self.call_method("models.start", (model, request)).await?;
        let wit_models::Completion { answer, finish_reason, input_tokens, output_tokens } = completion;
        let tool_calls = answer.tool_calls.into_iter();
        let tool_calls =
            tool_calls.map(|wit_models::ToolCall { id, name, arguments }| ToolCall { id, name, arguments });
        let answer = AssistantMessage { text: answer.text, tool_calls: tool_calls.collect() };
        let usage = TokenUsage { input_tokens, output_tokens };
        ChatStream::from_completion(chunks, Completion { message: answer, finish_reason, usage })
    }

    pub(crate) async fn list_tools(&self) -> Result<Vec<wit_tools::Tool>> {
        self.call_method("tools.granted", json!([])).await
    }

    pub(crate) async fn call_tool(
        self: Arc<Self>,
        server: String,
        name: String,
        arguments: String,
    ) -> Result<wit_tools::Output> {
        let arguments = JsonObject::parse(arguments)
            .map_err(|error| Code::Invalid.with_message(format_args!("arguments: {error}")))?;
        self.call_method("tools.call", (server, name, arguments.as_str())).await
    }

    async fn call_state<T: DeserializeOwned>(&self, method: &'static str, params: impl Serialize) -> a2a::Result<T> {
        self.call_method(method, params).await.map_err(|error| ErrorKind::Unavailable.with_message(error))
    }
}

async fn to_wit_request(
    request: http::Request<impl http_body::Body<Error: std::error::Error + Send + Sync + 'static>>,
    timeout: Duration,
) -> Result<wit_http::Request> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_REQUEST_BODY_BYTES).collect().await;
    let body =
        body.map_err(|error| Code::Invalid.with_message(format_args!("cannot read the request's body: {error}")))?;
    // The host adds `Content-Length`, so a mock does not see it in a native run either.
    let headers = head.headers.iter().filter(|(name, _)| **name != http::header::CONTENT_LENGTH);
    Ok(wit_http::Request {
        method: head.method.to_string(),
        url: head.uri.to_string(),
        headers: headers
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_ref()).into()))
            .collect(),
        body: body.to_bytes().into(),
        timeout_ms: timeout.as_millis().try_into().ok(),
    })
}

fn get_scope(key: &StateKey) -> Scope {
    if key.context_id.is_empty() { Scope::Agent } else { Scope::Context }
}

#[async_trait]
impl StateStore for MockClient {
    async fn get_value(&self, key: StateKey) -> a2a::Result<Option<Vec<u8>>> {
        self.call_state("state.get", (get_scope(&key), key.key)).await
    }

    async fn set_value(
        &self,
        key: StateKey,
        value: Option<Vec<u8>>,
        expected: Option<Option<Vec<u8>>>,
    ) -> a2a::Result<bool> {
        match expected {
            Some(expected) => self.call_state("state.swap", (get_scope(&key), key.key, expected, value)).await,
            None => self.call_state("state.set", (get_scope(&key), key.key, value)).await.map(|()| true),
        }
    }

    /// The SDKs' mocks apply the page size themselves.
    async fn list_keys(&self, prefix: StateKey, after: Option<String>, _limit: u32) -> a2a::Result<Vec<String>> {
        self.call_state("state.keys", (get_scope(&prefix), prefix.key, after)).await
    }
}
