//! What the provider receives, and what the guest gets back.

use axum::{Json, http::StatusCode, response::IntoResponse as _};
use serde_json::{Value, json};
use warren_tests::{assert_op_error, try_run_op};

use super::fixture::{
    API_KEY, HTTP_OPS, build_chat_body, build_post_op, get_success_body, post_json, run_probe_op, start_host,
    start_with_config,
};
use crate::services::stub::{Stub, build_sse_response, build_text_completion};

#[tokio::test]
async fn host_sets_the_key_model_and_options() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let host = start_host(&server, "options = { max_tokens = 50, provider = { sort = 'price' } }").await;
    let url = format!("{}/v1/chat/completions?key=own&model=costly", server.url);
    let tool = r#"{"type":"function","function":{"name":"f","parameters":{"properties":{"z":{},"a":{"url":1}}}}}"#;
    let body = format!(r#"{{"model":"costly","max_completion_tokens":9999,"provider":{{}},"tools":[{tool}]}}"#);
    for op_name in HTTP_OPS {
        let mut op = build_post_op(&url, &body.as_str().into());
        op["op"] = op_name.into();
        op["headers"]["openai-project"] = "other".into();
        op["headers"]["x-api-key"] = "own".into();
        get_success_body(&run_probe_op(&host, op).await);

        let request = server.get_requests().pop().unwrap();
        assert_eq!(request.target, "/v1/chat/completions");
        assert_eq!(request.get_header("authorization"), format!("Bearer {API_KEY}"));
        assert_eq!([request.get_header("openai-project"), request.get_header("x-api-key")], ["", ""]);
        let tools = [serde_json::from_str::<Value>(tool).unwrap()];
        let expected = json!({"model": "scripted", "max_tokens": 50, "provider": {"sort": "price"}, "tools": tools});
        assert_eq!(request.parse_json(), expected);
        assert!(request.body.contains(tool), "a schema keeps its property order: {}", request.body);
    }
}

#[tokio::test]
async fn output_limit_applies_to_every_endpoint() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let host = start_host(&server, "options = { max_tokens = 50 }").await;
    for (path, body, expected) in [
        ("responses", json!({"max_output_tokens": 9999}), json!({"model": "scripted", "max_output_tokens": 50})),
        ("messages", json!({"max_tokens": 9999}), json!({"model": "scripted", "max_tokens": 50})),
        (
            "models/costly:generateContent",
            json!({"generation_config": {"max_output_tokens": 9999, "topK": 1}}),
            json!({"generationConfig": {"maxOutputTokens": 50, "topK": 1}}),
        ),
        ("embeddings", json!({"input": "a{"}), json!({"model": "scripted", "input": "a{"})),
    ] {
        get_success_body(&post_json(&host, &format!("{}/v1/{path}", server.url), &body).await);
        assert_eq!(server.get_requests().pop().unwrap().parse_json(), expected, "{path}");
    }
}

/// The agent has no `allow_hosts`, so the host can connect only to the stub server.
#[tokio::test]
async fn default_url_of_a_library_reaches_the_granted_model() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let tables = [("gpt", "openai-chat"), ("fast", "openai-chat"), ("claude", "anthropic"), ("gemini", "gemini")];
    let format_table = |(name, api)| {
        let url = format!("{}/{name}", server.url);
        format!("models.{name} = {{ url = '{url}', api = '{api}', model = '{name}-1', key = {{ env = 'KEY' }} }}\n")
    };
    let grant = "tenants.default.agents.probe.models = ['gpt', 'fast', 'claude', 'gemini']";
    let host = start_with_config(&(tables.map(format_table).concat() + grant)).await;
    for (url, model, expected_target, key_header) in [
        ("api.openai.com/v1/responses", "unknown", "/gpt/responses", "authorization"),
        ("api.openai.com/v1/chat/completions", "fast", "/fast/chat/completions", "authorization"),
        ("api.openai.com/v1/embeddings", "fast-1", "/fast/embeddings", "authorization"),
        ("api.anthropic.com/v1/messages?beta=true", "unknown", "/claude/v1/messages?beta=true", "x-api-key"),
        (
            "generativelanguage.googleapis.com/v1beta/models/unknown:streamGenerateContent?alt=sse&key=own",
            "unknown",
            "/gemini/v1beta/models/gemini-1:streamGenerateContent?alt=sse",
            "x-goog-api-key",
        ),
    ] {
        get_success_body(&post_json(&host, &format!("https://{url}"), &json!({"model": model})).await);
        let request = server.get_requests().pop().unwrap();
        assert_eq!(request.target, expected_target);
        assert!(request.get_header(key_header).ends_with(API_KEY), "{url}");
    }
}

#[tokio::test]
async fn inline_media_tool_results_and_reasoning_state_pass_unchanged() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let host = start_host(&server, "").await;
    let image = "data:image/png;base64,aGk=";
    let arguments = json!({"url": "https://example.com", "file_id": "file-1"});
    let chat = json!({"model": "scripted", "messages": [
        {"role": "user", "content": [
            {"type": "image_url", "image_url": {"url": image, "detail": "low"}},
            {"type": "file", "file": {"filename": "a.pdf", "file_data": "aGk="}},
        ]},
        {"role": "assistant", "content": null, "audio": null, "reasoning_content": "Hmm", "tool_calls": [{
            "id": "1", "type": "function", "function": {"name": "f", "arguments": arguments.to_string()},
            "extra_content": {"google": {"thought_signature": "c2ln"}},
        }]},
        {"role": "tool", "tool_call_id": "1", "content": "https://example.com"},
    ]});
    let responses = json!({"model": "scripted", "background": false, "previous_response_id": null, "input": [
        {"role": "user", "content": [{"type": "input_image", "image_url": image, "file_id": null}]},
        {"type": "reasoning", "summary": [], "encrypted_content": "c2ln"},
        {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_text", "text": "Hi"}]},
    ]});
    let messages = json!({"model": "scripted", "system": "Be brief", "messages": [
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Hmm", "signature": "c2ln"},
            {"type": "tool_use", "id": "1", "name": "f", "input": arguments},
        ]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}},
            {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Any: text."}},
        ]}]},
    ], "tools": [{"name": "f", "input_schema": {}}, {"type": "bash_20250124", "name": "bash"}]});
    let gemini = json!({"systemInstruction": {"parts": [{"text": "Be brief"}]}, "contents": [
        {"role": "model", "parts": [{"functionCall": {"name": "f", "args": arguments}, "thoughtSignature": "c2ln"}]},
        {"role": "user", "parts": [
            {"functionResponse": {"name": "f", "response": arguments}},
            {"inlineData": {"mimeType": "image/png", "data": "aGk="}},
        ]},
    ]});
    let gemini_batch = json!({"requests": [{"model": "models/scripted", "content": {"parts": [{"text": "Hi"}]}}]});
    // Above the size that is filtered on the calling thread.
    let embeddings = json!({"model": "scripted", "input": [vec![1; 100_000]], "encoding_format": "base64"});
    for (path, body) in [
        ("chat/completions", chat),
        ("responses", responses),
        ("messages", messages),
        ("models/scripted:generateContent", gemini),
        ("models/scripted:batchEmbedContents", gemini_batch),
        ("embeddings", embeddings),
    ] {
        get_success_body(&post_json(&host, &format!("{}/v1/{path}", server.url), &body).await);
        assert_eq!(server.get_requests().pop().unwrap().parse_json(), body, "{path}");
    }
}

#[tokio::test]
async fn echoed_key_is_redacted() {
    let server = Stub::start(|request| {
        let key = request.get_header("authorization").to_owned();
        let error = json!({"error": {"message": format!("wrong key {key}")}});
        match request.index {
            0 => (StatusCode::UNAUTHORIZED, [("x-request-id", &*key), ("set-cookie", "account")], Json(error))
                .into_response(),
            _ => build_sse_response(&[error], false),
        }
    })
    .await;
    let host = start_host(&server, "").await;
    for expected_status in [401, 200] {
        let result = post_json(&host, &format!("{}/v1/chat/completions", server.url), &build_chat_body(true)).await;
        assert_eq!(result["ok"]["status"], expected_status);
        let text = result.to_string();
        assert!(
            text.contains("wrong key Bearer ****") && !text.contains(API_KEY) && !text.contains("account"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn stream_options_are_dropped_for_a_server_that_refuses_them() {
    let server = Stub::start(|request| match request.parse_json().get("stream_options") {
        Some(_) => (StatusCode::UNPROCESSABLE_ENTITY, "stream_options: extra inputs are not permitted").into_response(),
        None => build_text_completion(&["Hello"]),
    })
    .await;
    let host = start_host(&server, "").await;
    let result = post_json(&host, &format!("{}/v1/chat/completions", server.url), &build_chat_body(true)).await;
    assert!(get_success_body(&result).contains("Hello"));
}

#[tokio::test]
async fn agent_with_its_own_secret_for_the_host_is_not_filtered() {
    let server = Stub::start(|_| Json(json!({}))).await;
    let (url, port) = (&server.url, server.port);
    let config = format!(
        "{}[tenants.default.agents.probe]\nmodels = ['default']\nallow_hosts = ['{url}']\n\
         secrets.openai = {{ env = 'KEY', host = '127.0.0.1:{port}' }}\n\
         [tenants.default.agents.keyless]\nplugin = 'probe.wasm'\nmodels = ['default']\nallow_hosts = ['{url}']",
        server.build_model_config()
    );
    let host = start_with_config(&config).await;
    let body = json!({"model": "own", "previous_response_id": "resp_1"});
    for path in ["/v1/responses", "/v1/files"] {
        get_success_body(&post_json(&host, &format!("{url}{path}"), &body).await);
        let request = server.get_requests().pop().unwrap();
        assert_eq!((&*request.target, request.parse_json()), (path, body.clone()));
        assert_eq!(request.get_header("authorization"), format!("Bearer {API_KEY}"));
    }

    let client = host.create_agent_client("keyless");
    let post_path = async |path: &str| try_run_op(&client, build_post_op(&format!("{url}{path}"), &body)).await;
    assert_op_error(&post_path("/v1/files").await, "denied", "not an inference endpoint");
    get_success_body(&post_path("/v1-other/files").await);
}
