//! Requests that must not reach the provider.

use axum::Json;
use serde_json::{Value, json};
use warren_tests::{assert_op_error, try_run_ops};

use super::fixture::{build_chat_body, build_post_op, post_json, run_probe_op, start_host};
use crate::services::stub::Stub;

/// Each case is a path, a body and a fragment of the expected error, whose code is `expected_code`.
async fn assert_refused(expected_code: &str, cases: &[(&str, Value, &str)]) {
    let server = Stub::start(|_| Json(json!({}))).await;
    let host = start_host(&server, "").await;
    let ops = cases.iter().map(|(path, body, _)| build_post_op(&format!("{}/v1/{path}", server.url), body));
    let results = try_run_ops(&host.create_agent_client("probe"), None, &Vec::from_iter(ops)).await;
    assert_eq!(results.len(), cases.len());
    for (result, (_, _, expected_fragment)) in results.iter().zip(cases) {
        assert_op_error(result, expected_code, expected_fragment);
    }
    assert!(server.get_requests().is_empty());
}

#[tokio::test]
async fn other_paths_under_the_url_are_denied() {
    let paths =
        ["files", "responses/resp_1/cancel", "responses/../batches", "messages/batches", "models/m:predict", ""];
    assert_refused("denied", &paths.map(|path| (path, json!({}), "is not an inference endpoint"))).await;
}

#[tokio::test]
async fn fields_that_fetch_a_url_or_read_stored_data_are_denied() {
    let url = "http://127.0.0.1:1/a.png";
    let wrap_part = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
    let wrap_output = |part: Value| json!({"input": [{"type": "function_call_output", "output": [part]}]});
    let wrap_gemini_part = |part: Value| json!({"contents": [{"parts": [part]}]});
    let (chat, gemini) = ("chat/completions", "models/m:generateContent");
    let url_image = json!({"type": "image", "source": {"type": "url", "url": url}});
    assert_refused(
        "denied",
        &[
            (chat, wrap_part(json!({"image_url": {"url": url}})), "`messages.content.image_url.url`"),
            (chat, wrap_part(json!({"video_url": url})), "video_url"),
            (chat, wrap_part(json!({"image_url": format!("data:{url};base64,aGk=")})), "image_url"),
            (chat, wrap_part(json!({"file": {"file_data": url}})), "file_data"),
            (chat, wrap_part(json!({"file": {"file_id": "file-1"}})), "file_id"),
            (chat, wrap_part(json!({"type": "document_url", "document_url": url})), "document_url"),
            (chat, json!({"messages": [{"role": "assistant", "audio": {"id": "audio_1"}}]}), "audio"),
            (chat, json!({"web_search_options": {}}), "web_search_options"),
            (chat, json!({"models": ["costly"]}), "`models`"),
            (chat, json!({"Model": "costly"}), "`Model`"),
            (chat, json!({"service_tier": "priority"}), "service_tier"),
            ("responses", json!({"conversation": "conv_1"}), "conversation"),
            ("responses", json!({"prompt": {"id": "pmpt_1"}}), "prompt"),
            ("responses", json!({"background": true}), "background"),
            ("responses", json!({"tools": [{"type": "web_search"}]}), "web_search"),
            ("responses", json!({"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}), "mcp"),
            (
                "responses",
                json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
                "container",
            ),
            ("responses", wrap_output(json!({"type": "input_file", "file_url": url})), "file_url"),
            ("responses", wrap_output(json!({"type": "input_image", "image_url": url})), "image_url"),
            ("messages", wrap_part(json!({"type": "tool_result", "content": [url_image]})), "source.type"),
            ("messages", wrap_part(json!({"source": {"file_id": "file_1"}})), "file_id"),
            ("messages", json!({"mcp_servers": [{"url": url}]}), "mcp_servers"),
            ("messages", json!({"tools": [{"type": "web_fetch_20250910"}]}), "web_fetch"),
            (gemini, wrap_gemini_part(json!({"file_data": {"file_uri": url}})), "fileData"),
            (gemini, wrap_gemini_part(json!({"functionResponse": {"parts": {"fileData": {}}}})), "fileData"),
            (gemini, json!({"cached_content": "cachedContents/1"}), "cachedContent"),
            (gemini, json!({"tools": [{"urlContext": {}}]}), "urlContext"),
        ],
    )
    .await;
}

#[tokio::test]
async fn ambiguous_and_malformed_bodies_are_invalid() {
    let deep_body = (0..40).fold(json!("Hi"), |content, _| json!({"content": content}));
    assert_refused(
        "invalid",
        &[
            ("chat/completions", json!(r#"{"stream": false, "str\u0065am": true}"#), "`stream` appears twice"),
            ("responses", json!(r#"{"tools": [{"type": "function", "type": "mcp"}]}"#), "appears twice"),
            ("models/m:generateContent", json!({"generationConfig": {}, "generation_config": {}}), "appears twice"),
            ("chat/completions", json!({"stream": "true"}), "`stream` has the wrong type"),
            ("embeddings", json!({"input": [{"image": "a.png"}]}), "`input` has the wrong type"),
            ("messages", json!({"messages": [deep_body]}), "nested too deeply"),
            ("responses", json!("{} {}"), "not valid JSON"),
            ("responses", json!([]), "not valid JSON"),
        ],
    )
    .await;
}

#[tokio::test]
async fn model_without_a_grant_is_denied() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let host = start_host(&server, &format!("[models.other]\nurl = '{}/other'\nmodel = 'm'", server.url)).await;
    let result = post_json(&host, &format!("{}/other/chat/completions", server.url), &build_chat_body(false)).await;
    assert_op_error(&result, "denied", "is not allowed");
    assert!(server.get_requests().is_empty());
}

#[tokio::test]
async fn wasi_http_refusal_is_an_error_response_that_libraries_report() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let host = start_host(&server, "").await;
    let op = json!({"op": "wasi-http", "url": format!("{}/v1/chat/completions", server.url)});
    let response = &run_probe_op(&host, op).await["ok"];
    assert_eq!(response["status"], 403);
    let body: Value = serde_json::from_str(response["body"].as_str().unwrap()).unwrap();
    assert!(body["error"]["message"].as_str().unwrap().starts_with("GET /v1/chat/completions is not"), "{body}");
    assert!(server.get_requests().is_empty());
}

#[tokio::test]
async fn anthropic_thread_is_refused_with_the_code_that_disables_threads_in_its_library() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let host = start_host(&server, "").await;
    let mut op = build_post_op(&format!("{}/v1/messages", server.url), &json!({"thread": {"type": "create"}}));
    op["op"] = "wasi-http".into();
    let result = run_probe_op(&host, op).await;
    let body: Value = serde_json::from_str(result["ok"]["body"].as_str().unwrap()).unwrap();
    assert_eq!(body["error"]["details"]["error_code"], "thread_unsupported_request");
    assert!(server.get_requests().is_empty());
}
