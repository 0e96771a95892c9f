//! The `models` import, against a scripted server.

use axum::{Json, http::StatusCode, response::IntoResponse as _};
use rustix::process::Signal;
use serde_json::{Value, json};
use warren_tests::{Host, assert_op_error};

use super::{
    create_probe_setup, run_probe_op,
    secrets::SECRET,
    stub::{RecordedRequest, Stub, build_completion, build_delta, build_sse_response, build_text_completion},
};

async fn start_host(model: &Stub, extra_config: &str) -> Host {
    create_probe_setup(&format!("models = [\"default\"]\n{}{extra_config}", model.build_model_config()))
        .env("KEY", SECRET)
        .start()
        .await
}

async fn send_chat(host: &Host, text: &str) -> Value {
    run_probe_op(host, json!({"op": "chat", "text": text})).await
}

fn get_prompt(request: &RecordedRequest) -> String {
    request.parse_json()["messages"][0]["content"].as_str().unwrap().into()
}

#[tokio::test]
async fn chat_streams_and_forwards_tools_schema_and_options() {
    let model = Stub::start(|_| build_text_completion(&["{\"a\": ", "1}"])).await;
    let host = start_host(&model, "key = { env = \"KEY\" }\noptions = { max_tokens = 50, user = \"ops\" }").await;
    let schema = json!({"type": "object"});
    let options = json!({"temperature": 0.5, "max_completion_tokens": 9999});
    let tools = json!([{"name": "f", "description": "Does it", "inputSchema": schema}]);
    let op = json!({"op": "chat", "system": "Be brief", "text": "Hi", "tools": tools, "outputSchema": schema, "options": options});
    let expected = json!({
        "pieces": ["{\"a\": ", "1}"], "text": "{\"a\": 1}", "toolCalls": [], "finishReason": "stop", "inputTokens": 30, "outputTokens": 20,
    });
    assert_eq!(run_probe_op(&host, op).await["ok"], expected);
    let request = &model.get_requests()[0];
    assert_eq!(
        (&*request.target, request.get_header("authorization")),
        ("/v1/chat/completions", &*format!("Bearer {SECRET}"))
    );
    let expected = json!({
        "model": "scripted", "stream": true, "stream_options": {"include_usage": true},
        "messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}],
        "tools": [{"type": "function", "function": {"name": "f", "description": "Does it", "parameters": schema}}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
        "temperature": 0.5, "max_tokens": 50, "user": "ops",
    });
    assert_eq!(request.parse_json(), expected);
}

#[tokio::test]
async fn only_granted_models_and_sampling_options_can_be_used() {
    let model = Stub::start(|_| build_text_completion(&["no"])).await;
    let host = start_host(&model, &model.build_model_config().replace("default", "costly")).await;
    assert_eq!(run_probe_op(&host, json!({"op": "models"})).await["ok"], json!(["default"]));
    assert_op_error(
        &run_probe_op(&host, json!({"op": "chat", "model": "costly"})).await,
        "denied",
        "`models = [\"costly\"]`",
    );
    assert_op_error(
        &run_probe_op(&host, json!({"op": "chat", "options": {"model": "costly"}})).await,
        "invalid",
        "not an option",
    );
    assert!(model.get_requests().is_empty());
}

#[tokio::test]
async fn tool_call_deltas_are_reassembled_for_any_chunking() {
    let model = Stub::start(|request| {
        let build_tool_call =
            |id, name, arguments| json!({"id": id, "function": {"name": name, "arguments": arguments}});
        let [first_call, second_call] =
            [build_tool_call("a", "f", json!("{\"x\":1}")), build_tool_call("b", "g", json!({}))];
        let calls = match &*get_prompt(&request) {
            "interleaved" => vec![
                json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\""}}),
                json!({"index": 1, "id": "b", "function": {"name": "g", "arguments": ""}}),
                json!({"index": 0, "function": {"arguments": ":1}"}}),
            ],
            "unnumbered" => vec![first_call, second_call],
            _ => {
                let choice = json!({"message": {"content": null, "tool_calls": [first_call, second_call]}, "finish_reason": "tool_calls"});
                return Json(json!({"choices": [choice]})).into_response();
            }
        };
        build_completion(&Vec::from_iter(calls.into_iter().map(|call| json!({"tool_calls": [call]}))), "tool_calls")
    }).await;
    let host = start_host(&model, "").await;
    for style in ["interleaved", "unnumbered", "not streamed"] {
        let result = send_chat(&host, style).await;
        let expected =
            json!([{"id": "a", "name": "f", "arguments": "{\"x\":1}"}, {"id": "b", "name": "g", "arguments": "{}"}]);
        assert_eq!(result["ok"]["toolCalls"], expected, "{style}: {result}");
        assert!(result["ok"]["inputTokens"].as_u64() > Some(0), "missing counts are estimated: {result}");
    }
}

#[tokio::test]
async fn transient_errors_are_retried_after_the_retry_after_delay() {
    let earliest_retry = std::sync::OnceLock::new();
    let model = Stub::start(move |request| {
        let now = std::time::Instant::now();
        match (request.index, *earliest_retry.get_or_init(|| now + std::time::Duration::from_secs(1))) {
            (0, _) => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response(),
            (_, earliest_retry) if now < earliest_retry => {
                (StatusCode::BAD_REQUEST, "came back too soon").into_response()
            }
            (1, _) => {
                (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "Thu, 01 Jan 2026 00:00:00 GMT")]).into_response()
            }
            _ => build_text_completion(&["at last"]),
        }
    })
    .await;
    assert_eq!(send_chat(&start_host(&model, "").await, "Hi").await["ok"]["text"], "at last");
    assert_eq!(model.get_requests().len(), 3);
}

#[tokio::test]
async fn http_errors_and_broken_streams_are_reported_with_the_cause() {
    let model = Stub::start(|request| {
        let first_delta = build_delta(json!({"content": "Half "}));
        match &*get_prompt(&request) {
            "busy" => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")], "slow down").into_response(),
            "closed" => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")]).into_response(),
            "long" => (StatusCode::BAD_REQUEST, Json(json!({"error": {"message": "too many tokens"}}))).into_response(),
            "cut" => build_sse_response(&[first_delta], false),
            "stalled" => build_sse_response(&[first_delta], true),
            "garbled" => build_sse_response(&[first_delta, json!("{not json")], false),
            _ => build_sse_response(&[first_delta, json!({"error": {"message": "overloaded"}})], false),
        }
    })
    .await;
    let host = start_host(&model, "retries = 1\ntimeout = \"4s\"").await;
    for (case, code, fragment, request_count) in [
        ("busy", "unavailable", "429 Too Many Requests: slow down", 2),
        ("closed", "unavailable", "Retry-After is 1h", 1),
        ("long", "invalid", "model default: HTTP 400 Bad Request: too many tokens", 1),
        ("cut", "unavailable", "ended before the completion finished", 1),
        ("stalled", "timeout", "timed out after 4s", 1),
        ("garbled", "unavailable", "invalid response", 1),
        ("error", "unavailable", "overloaded", 1),
    ] {
        assert_op_error(&send_chat(&host, case).await, code, fragment);
        assert_eq!(
            model.get_requests().iter().filter(|request| get_prompt(request) == case).count(),
            request_count,
            "{case}"
        );
    }
}

#[tokio::test]
async fn a_key_that_the_model_server_echoes_is_masked() {
    let model = Stub::start(|request| match request.index {
        0 => (StatusCode::UNAUTHORIZED, format!("Incorrect key: {}", request.get_header("api-key"))).into_response(),
        _ => build_text_completion(&["It is ", &SECRET[..9], &SECRET[9..], "."]),
    })
    .await;
    let masked = "*".repeat(SECRET.len());
    let host = start_host(&model, "key = { env = \"KEY\" }\nheader = \"api-key\"").await;
    assert_op_error(&send_chat(&host, "Hi").await, "denied", &format!("Incorrect key: {masked}"));
    let result = send_chat(&host, "Hi").await;
    assert_eq!(result["ok"]["text"], format!("It is {masked}."));
    assert!(!result.to_string().contains(&SECRET[..9]), "{result}");
}

#[tokio::test]
async fn exhausted_token_quota_persists_across_a_restart() {
    let model = Stub::start(|_| build_text_completion(&["Fifty tokens"])).await;
    let mut host = start_host(&model, "[tenants.default]\nquota = { tokens = \"100/50years\" }").await;
    for _ in 0..2 {
        assert_eq!(send_chat(&host, "Hi").await["ok"]["text"], "Fifty tokens");
    }
    assert_op_error(&send_chat(&host, "Hi").await, "limit", "100 of 100 per 50years used (quota.tokens)");
    host.send_signal(Signal::TERM);
    host.wait_for_exit().await;
    host.restart().await;
    assert_op_error(&send_chat(&host, "Hi").await, "limit", "token quota is exhausted");
    assert_eq!(model.get_requests().len(), 2);
}

#[tokio::test]
async fn response_is_aborted_when_it_exceeds_the_token_quota() {
    let model =
        Stub::start(|_| build_sse_response(&vec![build_delta(json!({"content": "and so on "})); 100], true)).await;
    let host = start_host(&model, "[tenants.default]\nquota = { tokens = \"100/50years\" }").await;
    assert_op_error(&send_chat(&host, "Hi").await, "limit", "quota.tokens");
    assert_op_error(&send_chat(&host, "Hi").await, "limit", "quota.tokens");
    assert_eq!(model.get_requests().len(), 1, "tokens read before the abort count toward the quota");
}

#[tokio::test]
async fn options_count_toward_the_budget_before_they_are_sent() {
    let model = Stub::start(|_| build_text_completion(&["Unheard"])).await;
    let host = start_host(&model, "[tenants.default]\nquota = { tokens = \"100/50years\" }").await;
    let options = json!({"response_format": {"type": "json_schema", "description": "word ".repeat(1000)}});
    let result = run_probe_op(&host, json!({"op": "chat", "text": "Hi", "options": options})).await;
    assert!(result["error"]["message"].as_str().unwrap().contains("quota.tokens"), "{result}");
    assert!(model.get_requests().is_empty());
}
