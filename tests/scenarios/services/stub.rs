//! Stub HTTP servers on loopback that record their requests.

use std::{
    convert::Infallible,
    net::TcpListener,
    process::Stdio,
    sync::{Arc, Mutex},
};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt as _, stream};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt as _, BufReader},
    process::{Child, Command},
    task::JoinHandle,
};

#[derive(Clone)]
pub struct RecordedRequest {
    /// Zero-based position in arrival order.
    pub index: usize,
    pub method: String,
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl RecordedRequest {
    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct Stub {
    pub url: String,
    pub port: u16,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
    server: JoinHandle<()>,
}

impl Stub {
    pub async fn start<R: IntoResponse>(handler: impl Fn(RecordedRequest) -> R + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let handler = Arc::new(handler);
        let log = requests.clone();
        let app = axum::Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
            let method = head.method.to_string();
            let target = head.uri.to_string();
            let mut log = log.lock().unwrap();
            let request = RecordedRequest { index: log.len(), method, target, headers: head.headers, body };
            log.push(request.clone());
            handler(request).into_response()
        });
        let server = tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
        Self { url: format!("http://127.0.0.1:{port}"), port, requests, server }
    }

    pub fn get_requests(&self) -> Vec<RecordedRequest> {
        self.requests.lock().unwrap().clone()
    }

    /// Returns the TOML table that configures this server as the model `default`.
    pub fn build_model_config(&self) -> String {
        format!("[models.default]\nurl = \"{}/v1\"\nmodel = \"scripted\"\n", self.url)
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// A listener that detects unexpected connections.
pub struct ConnectionDetector(TcpListener);

impl ConnectionDetector {
    pub fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn get_port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn has_connection(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        self.0.accept().is_ok()
    }
}

/// Starts a Node.js server and waits for it to print `port N`.
pub async fn start_node_server(command: &mut Command) -> (Child, u16) {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    loop {
        if let Some(port) = lines.next_line().await.unwrap().expect("a port: run `make tools`").strip_prefix("port ") {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (child, port.parse().unwrap());
        }
    }
}

/// Builds a body that sends each chunk separately. With `should_hang`, it then stays open indefinitely.
pub fn build_chunked_body(chunks: Vec<String>, should_hang: bool) -> Body {
    let chunk_stream = stream::iter(chunks).then(async |chunk| {
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(chunk)
    });
    Body::from_stream(chunk_stream.chain(stream::pending().take(should_hang.into())))
}

/// Builds a server-sent event stream. A JSON string is sent unquoted.
pub fn build_sse_response(events: &[Value], should_hang: bool) -> Response {
    let format_event =
        |event: &Value| format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), Into::into));
    (
        [(header::CONTENT_TYPE, "text/event-stream")],
        build_chunked_body(events.iter().map(format_event).collect(), should_hang),
    )
        .into_response()
}

pub fn build_delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null})
}

/// Builds a complete OpenAI completion stream that reports 30 input and 20 output tokens.
pub fn build_completion(deltas: &[Value], finish_reason: &str) -> Response {
    let final_events = [
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 20}}),
        json!("[DONE]"),
    ];
    build_sse_response(&Vec::from_iter(deltas.iter().cloned().map(build_delta).chain(final_events)), false)
}

pub fn build_text_completion(texts: &[&str]) -> Response {
    build_completion(&Vec::from_iter(texts.iter().map(|text| json!({"content": text}))), "stop")
}

pub fn build_tool_call_completion(name: &str, arguments: Value) -> Response {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    build_completion(&[json!({"tool_calls": [{"index": 0, "id": "call-1", "function": function}]})], "tool_calls")
}
