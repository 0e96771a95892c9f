//! A host whose agent `probe` is granted a stub server as its model.

use serde_json::{Value, json};
use warren_tests::{Host, Setup, try_run_op};

use crate::services::stub::Stub;

pub const API_KEY: &str = "key-known-only-to-the-host";
/// The probe's ops for the two HTTP imports.
pub const HTTP_OPS: [&str; 2] = ["http", "wasi-http"];

/// `extra_config` continues the table `[models.default]`, and may add other tables.
pub async fn start_host(server: &Stub, extra_config: &str) -> Host {
    let config = format!(
        "[tenants.default.agents.probe]\nmodels = ['default']\n{}key = {{ env = 'KEY' }}\n{extra_config}",
        server.build_model_config()
    );
    start_with_config(&config).await
}

pub async fn start_with_config(config: &str) -> Host {
    Setup::new(&["probe"]).config(config).env("KEY", API_KEY).start().await
}

/// A JSON string as `body` is sent unquoted.
pub fn build_post_op(url: &str, body: &Value) -> Value {
    let body = body.as_str().map_or_else(|| body.to_string(), Into::into);
    let headers = json!({"authorization": "Bearer warren-placeholder", "content-type": "application/json"});
    json!({"op": "http", "method": "POST", "url": url, "headers": headers, "body": body})
}

pub async fn run_probe_op(host: &Host, op: Value) -> Value {
    try_run_op(&host.create_agent_client("probe"), op).await
}

pub async fn post_json(host: &Host, url: &str, body: &Value) -> Value {
    run_probe_op(host, build_post_op(url, body)).await
}

/// Returns the body of a probe's result, whose status must be 200.
#[track_caller]
pub fn get_success_body(result: &Value) -> &str {
    assert_eq!(result["ok"]["status"], 200, "{result}");
    result["ok"]["body"].as_str().unwrap()
}

pub fn build_chat_body(is_streaming: bool) -> Value {
    json!({"model": "chosen-by-guest", "messages": [{"role": "user", "content": "Hi"}], "stream": is_streaming})
}
