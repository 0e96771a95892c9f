//! A secret is sent only to its configured host, and is never visible to the guest.

use axum::{http::header, response::IntoResponse as _};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::json;
use warren_tests::{Host, assert_op_error, run_op};

use super::{
    create_probe_setup,
    http::IMPORTS,
    run_probe_op,
    stub::{Stub, build_chunked_body},
};

pub const SECRET: &str = "sk-only-the-host-knows-0123";

async fn start_host_with_secret(secret_server: &Stub) -> Host {
    let secret =
        format!("secrets.maps = {{ env = \"MAPS\", host = \"127.0.0.1:{}\", header = \"X-Key\" }}", secret_server.port);
    create_probe_setup(&format!("allow_hosts = [\"http://127.0.0.1:*\"]\n{secret}")).env("MAPS", SECRET).start().await
}

#[tokio::test]
async fn secret_is_sent_only_to_its_configured_host() {
    let secret_server = Stub::start(|_| "ok").await;
    let other_server = Stub::start(|_| "ok").await;
    let host = start_host_with_secret(&secret_server).await;
    for op in IMPORTS {
        for (server, expected) in [(&secret_server, SECRET), (&other_server, "the guest's own")] {
            run_probe_op(&host, json!({"op": op, "url": server.url, "headers": {"x-key": "the guest's own"}})).await;
            let sent_headers = server.get_requests().pop().unwrap().headers;
            assert_eq!(Vec::from_iter(sent_headers.get_all("x-key")), [expected]);
        }
    }
    for op in ["settings", "env", "task"] {
        assert!(!run_op(&host.create_agent_client("probe"), json!({"op": op})).await.to_string().contains(SECRET));
    }
}

#[tokio::test]
async fn a_secret_that_a_server_echoes_is_masked() {
    let echo_server = Stub::start(|request| {
        let key = request.get_header("x-key");
        let body = format!("plain {key} encoded {} last {key}", STANDARD.encode(key));
        ([("x-echo", format!("was {key}"))], build_chunked_body(body.chars().map(String::from).collect(), false))
            .into_response()
    })
    .await;
    let leaking_server = Stub::start(|_| SECRET).await;
    let host = start_host_with_secret(&echo_server).await;
    let masked = "*".repeat(SECRET.len());
    for op in IMPORTS {
        let headers = json!({"range": "bytes=0-9", "accept-encoding": "gzip"});
        let result = run_probe_op(&host, json!({"op": op, "url": echo_server.url, "headers": headers})).await;
        assert_eq!(result["ok"]["headers"]["x-echo"], format!("was {masked}"));
        assert_eq!(result["ok"]["body"], format!("plain {masked} encoded {} last {masked}", "*".repeat(36)));
        let request = echo_server.get_requests().pop().unwrap();
        assert_eq!((request.get_header("range"), request.get_header("accept-encoding")), ("", "identity"));
        assert_eq!(run_probe_op(&host, json!({"op": op, "url": leaking_server.url})).await["ok"]["body"], masked);
    }
    assert!(!host.read_log().contains(SECRET));
}

#[tokio::test]
async fn compressed_response_from_a_secrets_host_is_rejected() {
    let server = Stub::start(|_| ([(header::CONTENT_ENCODING, "gzip")], "unreadable")).await;
    let host = start_host_with_secret(&server).await;
    assert_op_error(&run_probe_op(&host, json!({"op": "http", "url": server.url})).await, "denied", "compressed");
}

#[tokio::test]
async fn wildcard_grant_does_not_send_a_secret_in_plaintext() {
    let server = Stub::start(|_| "ok").await;
    let secret = "secrets.maps = { env = \"MAPS\", host = \"127.1\" }";
    let host = create_probe_setup(&format!("allow_hosts = [\"http://*:*\", \"{}\"]\n{secret}", server.url))
        .env("MAPS", SECRET);
    run_probe_op(&host.start().await, json!({"op": "wasi-http", "url": format!("http://127.1:{}", server.port)})).await;
    assert_eq!(server.get_requests()[0].get_header("authorization"), "");
}
