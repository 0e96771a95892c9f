//! Token counts and `quota.tokens`.

use axum::{Json, http::StatusCode, response::IntoResponse as _};
use serde_json::{Value, json};
use warren_tests::assert_op_error;

use super::fixture::{HTTP_OPS, build_chat_body, build_post_op, get_success_body, post_json, run_probe_op, start_host};
use crate::{
    models::usage::wait_for_tokens,
    services::stub::{Stub, build_delta, build_sse_response, build_text_completion},
};

const QUOTA_CONFIG: &str = "[tenants.default]\nquota.tokens = '100/50years'";

#[tokio::test]
async fn reported_tokens_are_metered_for_every_api() {
    let chat = json!({"usage": {"prompt_tokens": 8, "completion_tokens": 36, "total_tokens": 462}});
    let response = json!({"usage": {"input_tokens": 900, "output_tokens": 100}});
    let message = json!({"usage": {"input_tokens": 1000, "cache_read_input_tokens": 1000, "output_tokens": 1}});
    let message_events = json!([{"message": message}, {"delta": {"text": "Hi"}}, {"usage": {"output_tokens": 2000}}]);
    let content = json!({"usageMetadata": {"promptTokenCount": 10_000, "thoughtsTokenCount": 10_000}});
    // An array is sent as an event stream.
    let cases = [
        ("chat/completions", chat.clone(), 462),
        ("chat/completions", json!([build_delta(json!({"content": "Hi"})), chat, "[DONE]"]), 462),
        ("embeddings", json!({"data": [], "usage": {"prompt_tokens": 7, "total_tokens": 7}}), 7),
        ("responses", response.clone(), 1000),
        ("responses", json!([{"delta": "Hi"}, {"response": response}]), 1000),
        ("messages", message, 2001),
        ("messages", message_events, 4000),
        ("models/m:generateContent", content.clone(), 20_000),
        ("models/m:streamGenerateContent?alt=sse", json!([content, content]), 20_000),
    ];
    let replies = cases.clone().map(|(_, reply, _)| reply);
    let server = Stub::start(move |request| match &replies[request.index / HTTP_OPS.len()] {
        Value::Array(events) => build_sse_response(events, false),
        document => Json(document.clone()).into_response(),
    })
    .await;
    let host = start_host(&server, "").await;
    let mut expected_tokens = 0;
    for (path, _, token_count) in cases {
        for op_name in HTTP_OPS {
            let mut op = build_post_op(&format!("{}/v1/{path}", server.url), &json!({}));
            op["op"] = op_name.into();
            get_success_body(&run_probe_op(&host, op).await);
            expected_tokens += token_count;
        }
    }
    assert_eq!(wait_for_tokens(&host, "probe", expected_tokens).await, expected_tokens);
}

#[tokio::test]
async fn usage_is_requested_for_a_guest_that_declines_it_and_the_quota_is_enforced() {
    let server = Stub::start(|request| match request.index {
        0 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        _ => build_text_completion(&["Fifty tokens"]),
    })
    .await;
    let host = start_host(&server, QUOTA_CONFIG).await;
    let url = format!("{}/v1/chat/completions", server.url);
    let mut body = build_chat_body(true);
    assert_eq!(post_json(&host, &url, &body).await["ok"]["status"], 503, "a failed call is free");
    for includes_usage in [false, true] {
        body["stream_options"] = json!({"include_usage": includes_usage});
        let result = post_json(&host, &url, &body).await;
        assert_eq!(get_success_body(&result).contains("prompt_tokens"), includes_usage);
        assert!(get_success_body(&result).ends_with("data: [DONE]\n\n"));
        assert_eq!(server.get_requests().pop().unwrap().parse_json()["stream_options"]["include_usage"], true);
    }

    assert_op_error(&post_json(&host, &url, &body).await, "limit", "100 of 100 per 50years used (quota.tokens)");
    let mut op = build_post_op(&url, &body);
    op["op"] = "wasi-http".into();
    assert_eq!(run_probe_op(&host, op).await["ok"]["status"], 429);
    assert_eq!(server.get_requests().len(), 3);
}

#[tokio::test]
async fn dropped_response_is_metered() {
    let server = Stub::start(|request| match request.index {
        0 => build_text_completion(&["Fifty tokens"]),
        _ => build_sse_response(&[build_delta(json!({"content": "four".repeat(1000)}))], true),
    })
    .await;
    let host = start_host(&server, "").await;
    let mut op = build_post_op(&format!("{}/v1/chat/completions", server.url), &build_chat_body(true));
    op["then"] = "drop".into();
    run_probe_op(&host, op.clone()).await;
    assert_eq!(wait_for_tokens(&host, "probe", 1).await, 50, "the server's count");
    run_probe_op(&host, op).await;
    let estimated_tokens = wait_for_tokens(&host, "probe", 51).await - 50;
    assert!((1001..1050).contains(&estimated_tokens), "{estimated_tokens}");
}

#[tokio::test]
async fn stream_is_aborted_at_the_quota() {
    let events = vec![build_delta(json!({"content": "and so on "})); 100];
    let server = Stub::start(move |_| build_sse_response(&events, true)).await;
    let host = start_host(&server, QUOTA_CONFIG).await;
    for _ in 0..2 {
        let result = post_json(&host, &format!("{}/v1/chat/completions", server.url), &build_chat_body(true)).await;
        assert_op_error(&result, "limit", "quota.tokens");
    }
    assert_eq!(server.get_requests().len(), 1, "tokens read before the abort count toward the quota");
}
