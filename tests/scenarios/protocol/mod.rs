//! A2A conformance. Shared behaviour is tested on all four bindings; each wire format also has its own module.

mod cards;
mod cors;
mod extensions;
mod grpc;
mod http_json;
mod jsonrpc;
mod listing;
mod push;
mod push_configs;
pub mod script;
pub mod signing;
mod streams;
mod tasks;
mod tls;
pub mod webhook;

use reqwest::{Method, Response};
use serde_json::Value;
use warren_tests::{Client, ClientError, get_state, get_texts};

const API_KEY: &str = "a-key-0123456789abcdef";

fn get_error_reason<T: std::fmt::Debug>(result: Result<T, ClientError>) -> String {
    result.expect_err("an error").reason
}

/// Asserts that `result` is an `INVALID_PARAMS` error whose message contains `fragment`.
#[track_caller]
fn assert_invalid_params<T: std::fmt::Debug>(result: Result<T, ClientError>, fragment: &str) {
    let failure = result.expect_err(fragment);
    assert!(failure.reason == "INVALID_PARAMS" && failure.message.contains(fragment), "{failure:?} lacks {fragment:?}");
}

/// Returns a short label for each event. Omits the artifacts that hold `probe`'s op results.
fn summarize_events(events: &[Value]) -> Vec<String> {
    let summarize_event = |event: &Value| {
        let (kind, body) = event.as_object().and_then(|event| event.iter().next()).expect("one member");
        match kind.as_str() {
            "task" => Some(format!("task {}", get_state(body))),
            "message" => Some(format!("message {}", get_texts(body).concat())),
            "statusUpdate" => Some(get_state(body)),
            _ if body["artifact"]["name"] == "result" => None,
            _ => Some(format!("artifact {}", get_texts(&body["artifact"]).concat())),
        }
    };
    events.iter().filter_map(summarize_event).collect()
}

async fn fetch_card(client: &Client) -> Response {
    client.build_request(Method::GET, "/.well-known/agent-card.json").send().await.unwrap()
}

async fn get_card(client: &Client) -> Value {
    fetch_card(client).await.error_for_status().unwrap().json().await.unwrap()
}

/// Returns the card without the 0.3 fields.
async fn get_v1_card(client: &Client) -> Value {
    get_card(&client.clone().header("a2a-version", "1.0")).await
}
