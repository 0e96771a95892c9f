//! What the provider mocks share: the scripted conversation, signatures and rejections.

use std::sync::{Arc, Mutex};

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse as _, Response},
};
use serde_json::{Value, json};
use warren_tests::compute_sha256;

use crate::services::stub::{RecordedRequest, Stub, build_chunked_body};

pub const KEY: &str = "provider-key-0123456789";
pub const INPUT_TOKENS: u64 = 8;
pub const TEXT_TOKENS: u64 = 36;
pub const REASONING_TOKENS: u64 = 418;
pub const TOTAL_TOKENS: u64 = INPUT_TOKENS + TEXT_TOKENS + REASONING_TOKENS;
pub const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

/// The events of a streamed reply, or the provider's error message.
pub type Reply = Result<Vec<Value>, String>;

#[derive(Clone, Copy)]
pub struct Provider {
    pub name: &'static str,
    pub api: &'static str,
    /// The path in the model's `url`.
    pub base_path: &'static str,
    /// The path and query of a streamed chat with the model `mock-model`.
    pub target: &'static str,
    pub key_header: &'static str,
    pub respond: fn(&RecordedRequest, &Value) -> Reply,
}

pub struct ProviderMock {
    pub provider: Provider,
    server: Stub,
    rejections: Arc<Mutex<Vec<String>>>,
}

impl ProviderMock {
    pub async fn start(provider: Provider) -> Self {
        let rejections = Arc::new(Mutex::new(Vec::new()));
        let log = rejections.clone();
        let server = Stub::start(move |request| {
            let expected_key =
                if provider.key_header == "authorization" { format!("Bearer {KEY}") } else { KEY.into() };
            if request.target != provider.target {
                return StatusCode::NOT_FOUND.into_response();
            }
            if request.get_header(provider.key_header) != expected_key {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            (provider.respond)(&request, &request.parse_json()).map_or_else(
                |message| {
                    log.lock().unwrap().push(message.clone());
                    build_rejection(&message)
                },
                |events| build_event_stream(&events),
            )
        })
        .await;
        Self { provider, server, rejections }
    }

    /// Returns the TOML table of a model that is named after the provider.
    pub fn build_model_config(&self) -> String {
        let Provider { name, api, base_path, .. } = self.provider;
        let url = &self.server.url;
        format!(
            "[models.{name}]\nurl = \"{url}{base_path}\"\napi = \"{api}\"\n\
             model = \"mock-model\"\nkey = {{ env = \"KEY\" }}\n"
        )
    }

    pub fn get_requests(&self) -> Vec<RecordedRequest> {
        self.server.get_requests()
    }

    pub fn get_last_body(&self) -> Value {
        self.get_requests().last().unwrap().parse_json()
    }

    pub fn get_rejections(&self) -> Vec<String> {
        self.rejections.lock().unwrap().clone()
    }
}

/// A `message` that is JSON is the whole body.
fn build_rejection(message: &str) -> Response {
    let body = serde_json::from_str(message).unwrap_or_else(|_| json!({"error": {"message": message}}));
    let status =
        if message.contains("extra_forbidden") { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::BAD_REQUEST };
    (status, Json(body)).into_response()
}

/// Each event is preceded by a comment, as OpenRouter sends, and is named after its `type`, as Anthropic's are.
pub fn build_event_stream(events: &[Value]) -> Response {
    let format_event = |event: &Value| {
        let name_line = event["type"].as_str().map_or_else(String::new, |name| format!("event: {name}\n"));
        format!(
            ": keep-alive\n\n{name_line}data: {}\r\n\r\n",
            event.as_str().map_or_else(|| event.to_string(), Into::into)
        )
    };
    (
        [(header::CONTENT_TYPE, "text/event-stream")],
        build_chunked_body(events.iter().map(format_event).collect(), false),
    )
        .into_response()
}

pub struct ScriptedCall {
    /// Nine alphanumeric characters, which every provider accepts.
    pub id: String,
    pub name: &'static str,
    pub arguments: Value,
}

pub struct ScriptedStep {
    pub text: String,
    pub calls: Vec<ScriptedCall>,
}

impl ScriptedStep {
    /// Returns the step that follows the current turn's tool `results`: one call, two parallel calls, one call, and
    /// then an answer that lists the results. A request without the tool `ask_reverse` is answered with a JSON object.
    pub fn from_results(body: &Value, results: &[&str]) -> Self {
        let tools = body["tools"].to_string();
        if !tools.contains("ask_reverse") {
            return Self { text: r#"{"city":"Oslo"}"#.into(), calls: Vec::new() };
        }
        let (text, messages): (String, &[_]) = match results.len() {
            0 => ("Let me check.".into(), &["eno"]),
            1 => (String::new(), &["owt", "eerht"]),
            3 => (String::new(), &["ruof"]),
            _ => (format!("Results: {}", results.join(", ")), &[]),
        };
        let calls = messages.iter().enumerate().map(|(index, message)| {
            let id = format!("call{}n{index}id", results.len());
            // This agent ends its turn as input-required.
            if *message == "eerht" && tools.contains("ask_incidents") {
                let arguments = json!({"message": "Why?", "skill": "diagnose_incident"});
                return ScriptedCall { id, name: "ask_incidents", arguments };
            }
            ScriptedCall { id, name: "ask_reverse", arguments: json!({"message": message}) }
        });
        Self { text, calls: calls.collect() }
    }

    /// Identifies the step in signatures: the ID of its first call, or else its text.
    pub fn get_label(&self) -> &str {
        self.calls.first().map_or(&self.text, |call| &call.id)
    }
}

pub fn compute_signature(provider_name: &str, content: &str) -> String {
    format!("signed-{:.24}", compute_sha256(format!("{provider_name} {content}")))
}

/// Returns `text` as two fragments, or as none if it is empty.
pub fn split_text(text: &str) -> impl Iterator<Item = &str> {
    <[&str; 2]>::from(text.split_at(text.floor_char_boundary(text.len() / 2)))
        .into_iter()
        .filter(|half| !half.is_empty())
}

pub fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn get_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn require(condition: bool, message: impl Into<String>) -> Result<(), String> {
    if condition { Ok(()) } else { Err(message.into()) }
}

/// Returns the members of `object` that are not in the space-separated `known_names`.
pub fn find_unknown_members<'a>(object: &'a Value, known_names: &str) -> Vec<&'a str> {
    let names = object.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    names.filter(|name| !known_names.split_whitespace().any(|known_name| known_name == *name)).collect()
}

/// Whether `schema` is an object schema that strict mode accepts.
pub fn is_strict_schema(schema: &Value) -> bool {
    let properties = schema["properties"].as_object();
    schema["additionalProperties"] == false
        && properties.is_some_and(|properties| properties.len() == get_items(&schema["required"]).len())
}
