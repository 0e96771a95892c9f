//! Stub A2A agents.

use axum::{
    Json,
    response::{IntoResponse as _, Response},
};
use serde_json::{Value, json};
use warren_tests::{Host, Setup};

use crate::services::stub::{RecordedRequest, Stub};

pub fn build_card(url: &str, binding: &str, version: &str, streaming: bool) -> Value {
    let interface = json!({ "url": url, "protocolBinding": binding, "protocolVersion": version });
    json!({ "name": "Stub", "supportedInterfaces": [interface], "capabilities": { "streaming": streaming } })
}

/// Starts an agent whose only interface is its own address. `handler` receives every request except that for the card.
pub async fn start_agent(
    binding: &'static str,
    version: &'static str,
    streaming: bool,
    handler: impl Fn(RecordedRequest) -> Response + Send + Sync + 'static,
) -> Stub {
    Stub::start(move |request| match &*request.target {
        "/.well-known/agent-card.json" => {
            let url = format!("http://{}", request.get_header("host"));
            Json(build_card(&url, binding, version, streaming)).into_response()
        }
        _ => handler(request),
    })
    .await
}

pub async fn start_json_rpc_agent(
    version: &'static str,
    streaming: bool,
    handler: impl Fn(RecordedRequest) -> Response + Send + Sync + 'static,
) -> Stub {
    start_agent("JSONRPC", version, streaming, handler).await
}

pub fn build_result_response(result: Value) -> Response {
    Json(json!({ "jsonrpc": "2.0", "id": 1, "result": result })).into_response()
}

/// Starts a host whose `probe` agent may delegate to `urls`.
pub async fn start_host_with_peers(urls: &[&str]) -> Host {
    Setup::new(&["probe"]).config(&format!("tenants.default.agents.probe.agents = {urls:?}")).start().await
}
