//! The A2A operations, dispatched to the client's binding.

use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    binding::{Binding, for_each_binding},
    grpc, jsonrpc,
    response::{ClientError, ClientResponse, EventStream},
    rest,
    transport::Transport,
};
use crate::{
    message::get_state,
    wait::{TIMEOUT, wait_until},
};

#[derive(Clone)]
pub struct Client {
    pub binding: Binding,
    transport: Transport,
}

impl Client {
    /// `path` is a base path, such as `""` or `/tenants/acme/agents/echo`.
    pub fn new(binding: Binding, origin: &str, path: &str) -> Self {
        Self { binding, transport: Transport::new(origin, path) }
    }

    /// Makes the JSON bindings use `http`, for example to trust a certificate or to force HTTP/2.
    pub fn with_http_client(mut self, http: reqwest::Client) -> Self {
        self.transport.http = http;
        self
    }

    /// Runs `test` with a copy of this client for each binding.
    pub async fn for_each_binding(&self, mut test: impl AsyncFnMut(Client)) {
        for_each_binding(Binding::ALL, async |binding| test(self.with_binding(binding)).await).await;
    }

    pub fn with_binding(&self, binding: Binding) -> Self {
        Self { binding, ..self.clone() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.transport.headers.push((name.into(), value.into()));
        self
    }

    pub fn bearer(self, credential: &str) -> Self {
        self.header("authorization", &format!("Bearer {credential}"))
    }

    pub fn get_url(&self) -> String {
        self.transport.get_url()
    }

    /// Calls a unary operation by its 1.0 name.
    pub async fn call_method(&self, method: &str, params: Value) -> Result<Value, ClientError> {
        Ok(self.call_with_extensions(method, params).await?.result)
    }

    pub async fn call_with_extensions(
        &self,
        method: &str,
        params: Value,
    ) -> Result<ClientResponse<Value>, ClientError> {
        let response_future = async {
            match self.binding {
                Binding::JsonRpc | Binding::JsonRpc03 => {
                    jsonrpc::call_method(&self.transport, self.binding, method, params).await
                }
                Binding::Rest => rest::call_method(&self.transport, method, params).await,
                Binding::Grpc => grpc::call_method(&self.transport, method, params).await,
            }
        };
        timeout(TIMEOUT, Box::pin(response_future)).await.expect("a response")
    }

    /// Calls `SendStreamingMessage` or `SubscribeToTask`.
    pub async fn open_stream(&self, method: &str, params: Value) -> Result<EventStream, ClientError> {
        Ok(self.open_stream_with_extensions(method, params).await?.result)
    }

    pub async fn open_stream_with_extensions(
        &self,
        method: &str,
        params: Value,
    ) -> Result<ClientResponse<EventStream>, ClientError> {
        let response_future = async {
            match self.binding {
                Binding::JsonRpc | Binding::JsonRpc03 => {
                    jsonrpc::open_stream(&self.transport, self.binding, method, params).await
                }
                Binding::Rest => rest::open_stream(&self.transport, method, params).await,
                Binding::Grpc => grpc::open_stream(&self.transport, method, params).await,
            }
        };
        timeout(TIMEOUT, Box::pin(response_future)).await.expect("a response")
    }

    /// Makes a blocking send and returns its task.
    pub async fn try_send_message(&self, message: Value) -> Result<Value, ClientError> {
        Ok(self.call_method("SendMessage", json!({ "message": message })).await?["task"].take())
    }

    pub async fn send_message(&self, message: Value) -> Value {
        self.try_send_message(message).await.expect("a task")
    }

    /// Makes a non-blocking send, which returns as soon as the task exists.
    pub async fn try_start_task(&self, message: Value) -> Result<Value, ClientError> {
        let params = json!({ "message": message, "configuration": { "returnImmediately": true } });
        Ok(self.call_method("SendMessage", params).await?["task"].take())
    }

    pub async fn start_task(&self, message: Value) -> Value {
        self.try_start_task(message).await.expect("a task")
    }

    pub async fn stream_message(&self, message: Value) -> EventStream {
        self.open_stream("SendStreamingMessage", json!({ "message": message })).await.expect("a stream")
    }

    pub async fn subscribe_to_task(&self, task: &Value) -> Result<EventStream, ClientError> {
        self.open_stream("SubscribeToTask", json!({ "id": task["id"] })).await
    }

    pub async fn try_get_task(&self, task: &Value) -> Result<Value, ClientError> {
        self.call_method("GetTask", json!({ "id": task["id"] })).await
    }

    pub async fn get_task(&self, task: &Value) -> Value {
        self.try_get_task(task).await.expect("the task")
    }

    pub async fn cancel_task(&self, task: &Value) -> Result<Value, ClientError> {
        self.call_method("CancelTask", json!({ "id": task["id"] })).await
    }

    /// Polls `task` until its state is `expected`, and returns it.
    pub async fn wait_for_state(&self, task: &Value, expected: &str) -> Value {
        let poll_task = async || self.try_get_task(task).await.ok().filter(|task| get_state(task) == expected);
        wait_until(&format!("the task is {expected}"), poll_task).await
    }

    /// Builds a request to `route` under the base path, with the configured headers.
    pub fn build_request(&self, method: reqwest::Method, route: &str) -> reqwest::RequestBuilder {
        self.transport.build_request(method, route)
    }
}
