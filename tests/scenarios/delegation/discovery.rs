//! How the A2A client finds a peer's card.

use axum::{
    Json,
    http::StatusCode,
    response::{Html, IntoResponse as _, Redirect, Response},
};
use serde_json::json;
use warren_tests::Setup;

use super::support::{build_card, build_result_response};
use crate::{
    commands::run_warren,
    services::stub::{ConnectionDetector, Stub},
};

const KEY: &str = "key-of-the-operator";

/// Serves a card at `card_target` and its agent at `/a2a/rpc`. `fallback` answers any other target.
async fn start_agent(card_target: &'static str, fallback: impl Fn() -> Response + Send + Sync + 'static) -> Stub {
    Stub::start(move |request| match (&*request.method, &*request.target) {
        ("GET", target) if target == card_target => {
            Json(build_card("/a2a/rpc", "JSONRPC", "1.0", false)).into_response()
        }
        ("POST", "/a2a/rpc") => build_result_response(json!({ "message": { "parts": [{ "text": "found" }] } })),
        _ => fallback(),
    })
    .await
}

/// Returns the output of `warren send`, or its error.
async fn send_to_path(agent: &Stub, path: &str) -> Result<String, String> {
    let url = format!("{}{path}", agent.url);
    let (succeeded, stdout, stderr) = run_warren(&Setup::new(&[]), &["send", &url, "--key", KEY, "hi"], "").await;
    if succeeded { Ok(stdout) } else { Err(stderr) }
}

#[tokio::test]
async fn card_is_found_at_any_address_that_an_official_client_can_use() {
    for (configured_path, card_target, fallback_status) in [
        ("/a2a/agentCard/v1.0", "/a2a/agentCard/v1.0", StatusCode::NOT_FOUND),
        ("/v1/card?api-version=1", "/v1/card?api-version=1", StatusCode::FORBIDDEN),
        ("", "/", StatusCode::METHOD_NOT_ALLOWED),
        ("/a2a/", "/a2a/.well-known/agent.json", StatusCode::OK),
        ("/a2a/rpc", "/a2a/.well-known/agent-card.json", StatusCode::NOT_FOUND),
    ] {
        let agent = start_agent(card_target, move || (fallback_status, Html("<html></html>")).into_response()).await;
        assert_eq!(send_to_path(&agent, configured_path).await.as_deref(), Ok("found\n"), "{configured_path}");
    }
}

#[tokio::test]
async fn misspelled_path_does_not_select_the_card_of_its_parent() {
    let agent = start_agent("/.well-known/agent-card.json", || StatusCode::NOT_FOUND.into_response()).await;
    let error = send_to_path(&agent, "/misspelled").await.unwrap_err();
    assert!(error.contains("no agent card") && error.contains("404"), "{error}");
}

#[tokio::test]
async fn card_redirects_are_followed_within_the_egress_policy() {
    let agent = start_agent("/moved", || Redirect::permanent("/moved").into_response()).await;
    assert_eq!(send_to_path(&agent, "").await.as_deref(), Ok("found\n"));
    assert_eq!(agent.get_requests()[1].get_header("authorization"), format!("Bearer {KEY}"));

    let agent = start_agent("/absent", || Redirect::temporary("/loop").into_response()).await;
    assert!(send_to_path(&agent, "").await.unwrap_err().contains("more than 5 redirects"));

    let other_listener = ConnectionDetector::new();
    let location = format!("https://127.0.0.1:{}/card", other_listener.get_port());
    let agent = start_agent("/absent", move || Redirect::temporary(&location).into_response()).await;
    let error = send_to_path(&agent, "").await.unwrap_err();
    assert!(error.contains("redirects to another origin") && error.contains("is not allowed"), "{error}");
    assert!(!other_listener.has_connection());
}
