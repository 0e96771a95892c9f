//! Finish reasons, errors, URLs and unusual streams of each API.

use axum::{
    Json,
    http::{StatusCode, header},
    response::IntoResponse as _,
};
use serde_json::{Value, json};
use warren_tests::{Host, Setup, assert_op_error, build_text_message, try_run_op};

use super::{
    chat_mocks::{MISTRAL, OLLAMA},
    fixture::get_answer,
    mock::build_event_stream,
};
use crate::services::stub::{Stub, build_completion, build_delta, build_text_completion};

const APIS: [&str; 4] = ["openai-chat", "openai-responses", "anthropic", "gemini"];

/// Configures one model for each API, named after it.
async fn start_host(model: &Stub) -> Host {
    let tables = APIS.map(|api| format!("[models.{api}]\nurl = \"{}\"\napi = \"{api}\"\nmodel = \"m\"\n", model.url));
    Setup::new(&["probe"])
        .config(&format!("{}[tenants.default.agents.probe]\nmodels = {APIS:?}", tables.concat()))
        .start()
        .await
}

async fn send_chat(host: &Host, model_name: &str, text: &str) -> Value {
    try_run_op(&host.create_agent_client("probe"), json!({"op": "chat", "model": model_name, "text": text})).await
}

/// Replies with the JSON that is the prompt: an array as a stream of events, and an object as a whole response.
async fn start_replaying_model() -> Stub {
    Stub::start(|request| {
        let body = request.parse_json();
        let pointers =
            ["/messages/0/content", "/input/0/content", "/messages/0/content/0/text", "/contents/0/parts/0/text"];
        match serde_json::from_str(pointers.iter().find_map(|pointer| body.pointer(pointer)?.as_str()).unwrap())
            .unwrap()
        {
            Value::Array(events) => build_event_stream(&events),
            response => Json(response).into_response(),
        }
    })
    .await
}

/// Returns the events that stream the text "Half" and then, unless `reason` is empty, end with the API's own `reason`.
fn build_events(api: &str, reason: &str) -> Vec<Value> {
    let events = match api {
        "openai-chat" => [build_delta(json!({"content": "Half"})), json!({"choices": [{"finish_reason": reason}]})],
        "openai-responses" => [
            json!({"type": "response.output_text.delta", "delta": "Half"}),
            json!({
                "type": "response.incomplete",
                "response": {"status": "incomplete", "incomplete_details": {"reason": reason}},
            }),
        ],
        "anthropic" => [
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Half"}}),
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
        ],
        _ => [
            json!({"candidates": [{"content": {"parts": [{"text": "Half"}]}}]}),
            json!({"candidates": [{"finishReason": reason}]}),
        ],
    };
    events[..if reason.is_empty() { 1 } else { 2 }].into()
}

#[tokio::test]
async fn every_api_reports_finish_reasons_and_failures_in_one_form() {
    let model = start_replaying_model().await;
    let host = start_host(&model).await;
    let replay_events = async |api: &str, events: Vec<Value>| send_chat(&host, api, &json!(events).to_string()).await;
    for (api, reason, expected) in [
        ("openai-chat", "length", "length"),
        ("openai-chat", "model_length", "length"),
        ("openai-chat", "content_filter: RECITATION", "content_filter"),
        ("openai-responses", "max_output_tokens", "length"),
        ("openai-responses", "content_filter", "content_filter"),
        ("anthropic", "max_tokens", "length"),
        ("anthropic", "model_context_window_exceeded", "length"),
        ("anthropic", "refusal", "content_filter"),
        ("gemini", "MAX_TOKENS", "length"),
        ("gemini", "SAFETY", "content_filter"),
    ] {
        let result = replay_events(api, build_events(api, reason)).await;
        assert_eq!(
            [&result["ok"]["text"], &result["ok"]["finishReason"]],
            ["Half", expected],
            "{api} {reason}: {result}"
        );
    }
    for (api, event) in [
        ("gemini", json!({"promptFeedback": {"blockReason": "OTHER"}})),
        ("openai-chat", json!({"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]})),
    ] {
        assert_eq!(replay_events(api, vec![event]).await["ok"]["finishReason"], "content_filter", "{api}");
    }
    for (api, last_event, fragment) in [
        ("openai-chat", json!({"choices": [{"finish_reason": "insufficient_system_resource"}]}), "insufficient_system"),
        (
            "openai-responses",
            json!({"type": "response.failed", "response": {"error": {"message": "Broken"}}}),
            "Broken",
        ),
        ("openai-responses", json!({"type": "error", "message": "Too busy"}), "Too busy"),
        (
            "anthropic",
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
            "Overloaded",
        ),
        ("gemini", json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}), "malformed_function_call"),
    ] {
        assert_op_error(
            &replay_events(api, [build_events(api, ""), vec![last_event]].concat()).await,
            "unavailable",
            fragment,
        );
    }
    for api in APIS {
        assert_op_error(&replay_events(api, build_events(api, "")).await, "unavailable", "ended before the completion");
    }
}

#[tokio::test]
async fn response_that_is_not_streamed_is_decoded_on_every_api() {
    let model = start_replaying_model().await;
    let host = start_host(&model).await;
    let arguments = json!({"x": 1});
    let responses = [
        json!({"choices": [{"finish_reason": "stop", "message": {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}, {"type": "text", "text": "Hi"},
            ],
            "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": arguments}}],
        }}]}),
        json!({"status": "completed", "error": null, "output": [
            {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]},
            {"type": "function_call", "call_id": "a", "name": "f", "arguments": arguments.to_string()},
        ]}),
        json!({"type": "message", "stop_reason": "tool_use", "content": [
            {"type": "text", "text": "Hi"}, {"type": "tool_use", "id": "a", "name": "f", "input": arguments},
        ]}),
        json!({"candidates": [{"finishReason": "STOP", "content": {"parts": [
            {"text": "Hi"}, {"functionCall": {"id": "a", "name": "f", "args": arguments}},
        ]}}]}),
    ];
    for (api, response) in APIS.into_iter().zip(responses) {
        let result = send_chat(&host, api, &response.to_string()).await;
        let actual = ["text", "finishReason", "toolCalls"].map(|name| &result["ok"][name]);
        let expected = json!(["Hi", "tool_calls", [{"id": "a", "name": "f", "arguments": "{\"x\":1}"}]]);
        assert_eq!(json!(actual), expected, "{api}: {result}");
    }
}

#[tokio::test]
async fn unknown_event_stream_fields_are_ignored() {
    let model = Stub::start(|_| {
        let body = format!(
            "x-ping: 1\n\nping\nx-trace: 2\ndata: {}\n\ndata: [DONE]\n\n",
            build_delta(json!({"content": "Hi"}))
        );
        ([(header::CONTENT_TYPE, "text/event-stream")], body)
    })
    .await;
    let result = send_chat(&start_host(&model).await, "openai-chat", "Hi").await;
    assert_eq!(result["ok"]["text"], "Hi", "{result}");
}

#[tokio::test]
async fn url_of_an_operation_selects_its_api_and_is_called_as_written() {
    let model = Stub::start(|_| StatusCode::NOT_FOUND).await;
    let targets = [
        "/openai/deployments/m/chat/completions?api-version=1",
        "/openai/v1/responses?api-version=preview",
        "/anthropic/messages",
        "/v1/models/m:streamGenerateContent?alt=sse",
    ];
    let tables = APIS
        .iter()
        .zip(targets)
        .map(|(name, target)| format!("[models.{name}]\nurl = \"{}{target}\"\nmodel = \"m\"\n", model.url));
    let config = format!("{}[tenants.default.agents.probe]\nmodels = {APIS:?}", String::from_iter(tables));
    let host = Setup::new(&["probe"]).config(&config).start().await;
    for name in APIS {
        assert_op_error(&send_chat(&host, name, "Hi").await, "not-found", "HTTP 404");
    }
    assert_eq!(Vec::from_iter(model.get_requests().into_iter().map(|request| request.target)), targets);
}

#[tokio::test]
async fn reply_that_violates_the_output_schema_is_an_error() {
    let model = Stub::start(|request| {
        build_text_completion(&[request.parse_json()["messages"][0]["content"].as_str().unwrap()])
    })
    .await;
    let host = start_host(&model).await;
    let send_reply = async |schema: &Value, reply: &str| {
        let op = json!({"op": "chat", "model": "openai-chat", "text": reply, "outputSchema": schema});
        try_run_op(&host.create_agent_client("probe"), op).await
    };
    let schema = json!({
        "type": "object", "required": ["sizes"], "additionalProperties": false,
        "properties": {"sizes": {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/size"}}},
        "$defs": {"size": {"anyOf": [{"enum": ["small"]}, {"type": "integer", "minimum": 1}]}},
    });
    for (reply, fragment) in [
        ("not JSON", "it is not JSON"),
        ("{}", "violates `required`"),
        (r#"{"sizes": [1, 2, 3]}"#, "violates `maxItems`"),
        (r#"{"sizes": ["small", 0]}"#, "\"/sizes/1\" violates `anyOf`"),
        (r#"{"sizes": [], "extra": 1}"#, "\"/extra\""),
    ] {
        assert_op_error(&send_reply(&schema, reply).await, "unavailable", fragment);
    }
    let valid_reply = r#"{"sizes": ["small", 2.0]}"#;
    assert_eq!(send_reply(&schema, valid_reply).await["ok"]["text"], valid_reply);
    let exponential_schema = json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}, {"$ref": "#"}]});
    assert_eq!(send_reply(&exponential_schema, "1").await["ok"]["text"], "1");
}

#[tokio::test]
async fn echoed_option_does_not_disable_usage_reports_for_later_chats() {
    let model = Stub::start(|request| match request.parse_json()["temperature"].as_str() {
        Some(value) => (StatusCode::BAD_REQUEST, format!("Unsupported value for temperature: {value}")).into_response(),
        None => build_text_completion(&["Hi"]),
    })
    .await;
    let host = start_host(&model).await;
    let op = json!({"op": "chat", "model": "openai-chat", "text": "Hi", "options": {"temperature": "stream_options"}});
    assert_op_error(&try_run_op(&host.create_agent_client("probe"), op).await, "invalid", "temperature");
    send_chat(&host, "openai-chat", "Hi").await;
    assert_eq!(model.get_requests().last().unwrap().parse_json()["stream_options"]["include_usage"], true);
}

#[tokio::test]
async fn foreign_tool_call_id_and_malformed_arguments_do_not_end_the_loop() {
    let model = Stub::start(|request| {
        if request.index == 0 {
            let call = json!({"index": 0, "id": "functions.f:0", "function": {"name": "f", "arguments": "{broken"}});
            return build_completion(&[json!({"tool_calls": [call]})], "tool_calls");
        }
        let body = request.parse_json();
        match (OLLAMA.respond)(&request, &body).and((MISTRAL.respond)(&request, &body)) {
            Ok(events) => build_event_stream(&events),
            Err(message) => (StatusCode::BAD_REQUEST, message).into_response(),
        }
    })
    .await;
    let agent = "[tenants.default.agents.assistant]\nmodels = [\"default\"]\nsettings.instruction = \"Be brief.\"";
    let host = Setup::new(&["assistant"]).config(&(model.build_model_config() + agent)).start().await;
    let task = host.create_agent_client("assistant").send_message(build_text_message("Go")).await;
    assert_eq!(get_answer(&task), r#"{"city":"Oslo"}"#);
    let call = model.get_requests().last().unwrap().parse_json()["messages"][2]["tool_calls"][0].take();
    assert_eq!(call["function"]["arguments"], r#"{"invalid_json":"{broken"}"#);
}
