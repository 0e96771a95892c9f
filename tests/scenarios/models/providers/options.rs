//! Options, output schemas, images and token counts on every provider.

use serde_json::{Value, json};
use warren_tests::{Host, assert_op_error, build_message, try_run_op};

use super::{
    fixture::{find_mock, get_answer, start_assistants, start_mocks, start_probe},
    mock::{INPUT_TOKENS, ProviderMock, TOTAL_TOKENS},
};

const REPLY: &str = r#"{"city":"Oslo"}"#;

async fn send_chat(host: &Host, mock: &ProviderMock, mut op: Value) -> Value {
    op["op"] = "chat".into();
    op["model"] = mock.provider.name.into();
    op["text"] = "Hi".into();
    try_run_op(&host.create_agent_client("probe"), op).await
}

fn build_tools() -> Value {
    json!([{"name": "f", "description": "Does it", "inputSchema": {"type": "object", "additionalProperties": false}}])
}

fn assert_members(mock: &ProviderMock, expected: Value) {
    let body = mock.get_last_body();
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(body.pointer(pointer).unwrap_or(&Value::Null), value, "{} at {pointer}: {body}", mock.provider.name);
    }
}

#[tokio::test]
async fn plugin_options_are_translated_and_all_tokens_are_counted() {
    let mocks = start_mocks().await;
    let host = start_probe(&mocks, "").await;
    let options = json!({
        "max_completion_tokens": 500, "temperature": 0.5, "seed": 7, "reasoning_effort": "none",
        "tool_choice": {"type": "function", "function": {"name": "f"}}, "parallel_tool_calls": false,
    });
    for mock in &mocks {
        let result =
            send_chat(&host, mock, json!({"system": "Be brief", "tools": build_tools(), "options": options})).await;
        let actual = ["text", "finishReason", "inputTokens", "outputTokens"].map(|name| &result["ok"][name]);
        assert_eq!(
            json!(actual),
            json!([REPLY, "stop", INPUT_TOKENS, TOTAL_TOKENS - INPUT_TOKENS]),
            "{}: {result}",
            mock.provider.name
        );
    }
    for (name, expected) in [
        ("openai-chat", json!({"/max_completion_tokens": 500, "/seed": 7, "/temperature": null})),
        ("openai-responses", json!({"/max_output_tokens": 500, "/reasoning/effort": "none", "/tool_choice/name": "f"})),
        (
            "anthropic",
            json!({
                "/max_tokens": 500, "/system": "Be brief", "/output_config/effort": "low",
                "/tool_choice": {"type": "tool", "name": "f", "disable_parallel_tool_use": true},
            }),
        ),
        (
            "gemini",
            json!({
                "/generationConfig": {
                    "maxOutputTokens": 500,
                    "temperature": 0.5,
                    "seed": 7,
                    "thinkingConfig": {"thinkingLevel": "MINIMAL"},
                },
                "/toolConfig/functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]},
                "/systemInstruction/parts/0/text": "Be brief",
            }),
        ),
        ("mistral", json!({"/max_tokens": 500, "/random_seed": 7, "/temperature": 0.5})),
        ("deepseek", json!({"/max_tokens": 500})),
        ("ollama", json!({"/max_tokens": 500})),
    ] {
        assert_members(find_mock(&mocks, name), expected);
    }

    let chat_mock = find_mock(&mocks, "openai-chat");
    let result =
        send_chat(&host, chat_mock, json!({"tools": build_tools(), "options": {"reasoning_effort": "high"}})).await;
    assert_op_error(&result, "invalid", "set `api = \"openai-responses\"`");
    let result = send_chat(&host, chat_mock, json!({"options": {"tool_choice": "auto"}})).await;
    assert_eq!(result["ok"]["text"], REPLY, "tool_choice is omitted without tools: {result}");
    let result = send_chat(&host, find_mock(&mocks, "openai-responses"), json!({"options": {"stop": "."}})).await;
    assert_op_error(&result, "invalid", "no `stop` option");
}

#[tokio::test]
async fn operator_token_limit_overrides_the_plugins_on_every_api() {
    let mocks = start_mocks().await;
    let host = start_probe(&mocks, "options = { max_completion_tokens = 50 }").await;
    for (name, pointer) in [
        ("openai-chat", "/max_completion_tokens"),
        ("openai-responses", "/max_output_tokens"),
        ("anthropic", "/max_tokens"),
        ("gemini", "/generationConfig/maxOutputTokens"),
        ("mistral", "/max_tokens"),
        ("ollama", "/max_tokens"),
    ] {
        let mock = find_mock(&mocks, name);
        let result = send_chat(&host, mock, json!({"options": {"max_tokens": 9999}})).await;
        assert_eq!(result["ok"]["text"], REPLY, "{name}: {result}");
        assert_members(mock, json!({ pointer: 50 }));
        assert!(!mock.get_last_body().to_string().contains("9999"), "{name}");
    }
}

#[tokio::test]
async fn output_schema_is_strict_where_possible_and_the_reply_is_validated() {
    let mocks = start_mocks().await;
    let host = start_probe(&mocks, "").await;
    let build_schema = |city: Value| json!({"type": "object", "properties": {"city": city}, "required": ["city"]});
    let schema = build_schema(json!({"type": "string"}));
    for mock in &mocks {
        let violated_schema = build_schema(json!({"type": "integer", "minimum": 1}));
        let result = send_chat(&host, mock, json!({"outputSchema": violated_schema})).await;
        assert_op_error(&result, "unavailable", "the value at \"/city\" violates `type`");
        for schema in [&json!({"type": "object"}), &schema] {
            let result = send_chat(&host, mock, json!({"outputSchema": schema})).await;
            assert_eq!(result["ok"]["text"], REPLY, "{}: {result}", mock.provider.name);
        }
    }
    let mut closed_schema = schema.clone();
    closed_schema["additionalProperties"] = false.into();
    for (name, expected) in [
        (
            "openai-chat",
            json!({"/response_format/json_schema": {"name": "answer", "strict": true, "schema": closed_schema}}),
        ),
        ("openai-responses", json!({"/text/format/strict": true, "/text/format/schema": closed_schema})),
        ("anthropic", json!({"/output_config/format": {"type": "json_schema", "schema": closed_schema}})),
        (
            "gemini",
            json!({"/generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}}),
        ),
        ("deepseek", json!({"/response_format/type": "json_object", "/messages/0/role": "system"})),
    ] {
        assert_members(find_mock(&mocks, name), expected);
    }
}

#[tokio::test]
async fn images_are_sent_inline_in_each_apis_format() {
    let mocks = start_mocks().await;
    let host = start_assistants(&mocks, &[]).await;
    let url = "data:image/png;base64,iVBORw==";
    for (name, expected) in [
        ("openai-chat", json!({"/messages/1/content/1": {"type": "image_url", "image_url": {"url": url}}})),
        (
            "openai-responses",
            json!({"/input/1/content/1": {"type": "input_image", "image_url": url, "detail": "auto"}}),
        ),
        (
            "anthropic",
            json!({"/messages/0/content/1/source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}}),
        ),
        ("gemini", json!({"/contents/0/parts/1/inlineData": {"mimeType": "image/png", "data": "iVBORw=="}})),
    ] {
        let message = build_message(json!([{"text": "Where?"}, {"raw": "iVBORw==", "mediaType": "image/png"}]));
        assert_eq!(get_answer(&host.create_agent_client(name).send_message(message).await), REPLY);
        assert_members(find_mock(&mocks, name), expected);
    }
}
