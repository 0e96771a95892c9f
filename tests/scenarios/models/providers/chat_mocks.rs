//! Mocks of the providers that serve the Chat Completions API.

use serde_json::{Value, json};

use super::mock::{
    INPUT_TOKENS, PLACEHOLDER_SIGNATURE, Provider, REASONING_TOKENS, Reply, ScriptedStep, TEXT_TOKENS, TOTAL_TOKENS,
    compute_signature, find_unknown_members, get_items, get_text, is_strict_schema, require, split_text,
};
use crate::services::stub::{RecordedRequest, build_delta};

pub const OPENAI_CHAT: Provider = Provider {
    name: "openai-chat",
    api: "openai-chat",
    base_path: "/v1",
    target: "/v1/chat/completions",
    key_header: "authorization",
    respond: respond_as_openai,
};
pub const GEMINI_COMPATIBLE: Provider = Provider {
    name: "gemini-compatible",
    base_path: "/v1beta/openai/",
    target: "/v1beta/openai/chat/completions",
    respond: respond_as_gemini,
    ..OPENAI_CHAT
};
pub const DEEPSEEK: Provider = Provider {
    name: "deepseek",
    base_path: "",
    target: "/chat/completions",
    respond: respond_as_deepseek,
    ..OPENAI_CHAT
};
pub const MISTRAL: Provider = Provider { name: "mistral", respond: respond_as_mistral, ..OPENAI_CHAT };
pub const OPENROUTER: Provider = Provider {
    name: "openrouter",
    base_path: "/api/v1",
    target: "/api/v1/chat/completions",
    respond: respond_as_openrouter,
    ..OPENAI_CHAT
};
pub const OLLAMA: Provider = Provider { name: "ollama", respond: respond_as_ollama, ..OPENAI_CHAT };

/// Checks that each tool call is answered directly after its message, and returns the next step.
fn plan_next_step(body: &Value) -> Result<ScriptedStep, String> {
    let mut unanswered_ids = Vec::new();
    for message in get_items(&body["messages"]) {
        if message["role"] == "tool" {
            require(unanswered_ids.contains(&&message["tool_call_id"]), "a tool message must answer a preceding call")?;
            unanswered_ids.retain(|id| **id != message["tool_call_id"]);
        } else {
            require(unanswered_ids.is_empty(), "each tool call must be followed by a tool message")?;
            unanswered_ids.extend(get_items(&message["tool_calls"]).iter().map(|call| &call["id"]));
        }
    }
    require(unanswered_ids.is_empty(), "each tool call must be followed by a tool message")?;
    let results = get_current_turn(body).iter().filter(|message| message["role"] == "tool");
    Ok(ScriptedStep::from_results(body, &Vec::from_iter(results.map(|message| get_text(&message["content"])))))
}

fn get_current_turn(body: &Value) -> &[Value] {
    get_items(&body["messages"]).rsplit(|message| message["role"] == "user").next().unwrap()
}

fn filter_assistant_messages(messages: &[Value]) -> impl Iterator<Item = &Value> {
    messages.iter().filter(|message| message["role"] == "assistant")
}

/// The counterpart of [`ScriptedStep::get_label`].
fn get_label(message: &Value) -> &str {
    message["tool_calls"][0]["id"].as_str().unwrap_or(get_text(&message["content"]))
}

fn build_text_deltas(member: &str, text: &str) -> Vec<Value> {
    split_text(text).map(|fragment| json!({ member: fragment })).collect()
}

fn build_whole_calls(step: &ScriptedStep) -> Vec<Value> {
    let calls = step.calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        json!({"index": index, "id": call.id, "type": "function", "function": function})
    });
    calls.collect()
}

/// The text, then each call with its arguments in fragments.
fn build_fragmented_deltas(step: &ScriptedStep) -> Vec<Value> {
    let mut deltas = build_text_deltas("content", &step.text);
    for mut call in build_whole_calls(step) {
        let arguments = std::mem::replace(&mut call["function"]["arguments"], "".into());
        deltas.push(json!({"tool_calls": [call]}));
        let fragments = split_text(get_text(&arguments));
        deltas.extend(
            fragments.map(|text| json!({"tool_calls": [{"index": call["index"], "function": {"arguments": text}}]})),
        );
    }
    deltas
}

fn build_events(deltas: Vec<Value>, step: &ScriptedStep, has_usage: bool) -> Vec<Value> {
    let finish_reason = if step.calls.is_empty() { "stop" } else { "tool_calls" };
    let usage = json!({
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": TEXT_TOKENS + REASONING_TOKENS,
        "total_tokens": TOTAL_TOKENS,
    });
    let mut events = Vec::from_iter(deltas.into_iter().map(build_delta));
    events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}));
    events.extend(has_usage.then(|| json!({"choices": [], "usage": usage})));
    events.push(json!("[DONE]"));
    events
}

fn is_usage_requested(body: &Value) -> bool {
    body["stream_options"]["include_usage"] == true
}

fn respond_as_openai(_: &RecordedRequest, body: &Value) -> Reply {
    let parameters = "model messages stream stream_options tools tool_choice parallel_tool_calls response_format \
                      max_tokens max_completion_tokens temperature top_p seed stop reasoning_effort";
    let unknown_names = find_unknown_members(body, parameters);
    require(unknown_names.is_empty(), format!("Unknown parameter: {unknown_names:?}."))?;
    require(
        body["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    )?;
    require(
        body["temperature"].is_null(),
        "Unsupported value: 'temperature' does not support this value with this model.",
    )?;
    require(
        body["tool_choice"].is_null() || body["tools"].is_array(),
        "'tool_choice' is only allowed when 'tools' are specified.",
    )?;
    require(
        body["tools"].is_null() || body["reasoning_effort"].is_null() || body["reasoning_effort"] == "none",
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. \
         To use function tools, use /v1/responses.",
    )?;
    let format = &body["response_format"]["json_schema"];
    require(
        format["strict"] != true || is_strict_schema(&format["schema"]),
        "Invalid schema for response_format 'answer'.",
    )?;
    for message in get_items(&body["messages"]) {
        let unknown_names = find_unknown_members(message, "role content tool_calls tool_call_id");
        require(unknown_names.is_empty(), format!("Unknown parameter in a message: {unknown_names:?}."))?;
    }
    let step = plan_next_step(body)?;
    Ok(build_events(build_fragmented_deltas(&step), &step, is_usage_requested(body)))
}

/// Sends whole calls that all have index 0, and counts reasoning tokens only in the total.
fn respond_as_gemini(_: &RecordedRequest, body: &Value) -> Reply {
    for message in filter_assistant_messages(get_current_turn(body)) {
        let signature = get_text(&message["tool_calls"][0]["extra_content"]["google"]["thought_signature"]);
        require(
            !signature.is_empty(),
            r#"[{"error":{"message":"Function call is missing a thought_signature in functionCall parts."}}]"#,
        )?;
        let is_valid =
            signature == PLACEHOLDER_SIGNATURE || signature == compute_signature("gemini", get_label(message));
        require(is_valid, r#"[{"error":{"message":"Corrupted thought signature."}}]"#)?;
    }
    let step = plan_next_step(body)?;
    let mut deltas = build_text_deltas("content", &step.text);
    for mut call in build_whole_calls(&step) {
        if std::mem::replace(&mut call["index"], 0.into()) == 0 {
            call["extra_content"] =
                json!({"google": {"thought_signature": compute_signature("gemini", step.get_label())}});
        }
        deltas.push(json!({"tool_calls": [call]}));
    }
    let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": TEXT_TOKENS, "total_tokens": TOTAL_TOKENS});
    let last_events = [json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}), json!("[DONE]")];
    Ok(deltas.into_iter().map(build_delta).chain(last_events).collect())
}

fn respond_as_deepseek(_: &RecordedRequest, body: &Value) -> Reply {
    require(body["response_format"]["type"] != "json_schema", "This response_format type is unavailable now")?;
    let mentions_json = body["messages"].to_string().to_lowercase().contains("json");
    require(body["response_format"]["type"] != "json_object" || mentions_json, "Prompt must contain the word 'json'")?;
    // With tools, this covers the answers of earlier turns too.
    for message in filter_assistant_messages(get_items(&body["messages"])).filter(|_| body["tools"].is_array()) {
        let reasoning = &message["reasoning_content"];
        require(
            reasoning == "" || *reasoning == compute_signature("deepseek", get_label(message)),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )?;
    }
    let step = plan_next_step(body)?;
    let reasoning_deltas = build_text_deltas("reasoning_content", &compute_signature("deepseek", step.get_label()));
    Ok(build_events([reasoning_deltas, build_fragmented_deltas(&step)].concat(), &step, true))
}

/// Sends `content` as a list of chunks, and all calls in one delta.
fn respond_as_mistral(_: &RecordedRequest, body: &Value) -> Reply {
    let parameters = "model messages temperature top_p top_k max_tokens stream stop random_seed response_format tools \
                      tool_choice presence_penalty frequency_penalty parallel_tool_calls reasoning_effort";
    let messages = get_items(&body["messages"]);
    let message_members = messages
        .iter()
        .flat_map(|message| find_unknown_members(message, "role content tool_calls tool_call_id name prefix"));
    let details = Vec::from_iter(find_unknown_members(body, parameters).into_iter().chain(message_members).map(
        |name| json!({"type": "extra_forbidden", "loc": ["body", name], "msg": "Extra inputs are not permitted"}),
    ));
    require(
        details.is_empty(),
        json!({"object": "error", "message": {"detail": details}, "type": "invalid_request_error"}).to_string(),
    )?;
    for call in messages.iter().flat_map(|message| get_items(&message["tool_calls"])) {
        let id = get_text(&call["id"]);
        let is_valid = id.len() == 9 && id.chars().all(|character| character.is_ascii_alphanumeric());
        require(is_valid, format!("Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."))?;
    }
    let step = plan_next_step(body)?;
    let reasoning = compute_signature("mistral", step.get_label());
    let thinking_chunks =
        split_text(&reasoning).map(|text| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]}));
    let mut deltas = Vec::from_iter(thinking_chunks.map(|chunk| json!({"content": [chunk]})));
    deltas.extend(split_text(&step.text).enumerate().map(|(index, text)| match index {
        0 => json!({"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": text}]}),
        _ => json!({"content": text}),
    }));
    deltas.push(json!({"content": "", "tool_calls": build_whole_calls(&step)}));
    Ok(build_events(deltas, &step, true))
}

fn build_reasoning_details(label: &str) -> Value {
    let signature = compute_signature("openrouter", label);
    json!([
        {
            "type": "reasoning.text",
            "text": "I think.",
            "signature": signature,
            "format": "google-gemini-v1",
            "index": 0,
        },
        {"type": "reasoning.encrypted", "data": signature, "id": label, "format": "google-gemini-v1", "index": 0},
    ])
}

fn respond_as_openrouter(_: &RecordedRequest, body: &Value) -> Reply {
    for message in filter_assistant_messages(get_current_turn(body)) {
        let upstream_error = "Function call is missing a thought_signature in functionCall parts.";
        require(
            message["reasoning_details"] == build_reasoning_details(get_label(message)),
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": upstream_error}}}).to_string(),
        )?;
    }
    let step = plan_next_step(body)?;
    let details = build_reasoning_details(step.get_label());
    let build_fragment = |text: &str, signature: &Value| {
        let detail = json!({
            "type": "reasoning.text",
            "text": text,
            "signature": signature,
            "format": "google-gemini-v1",
            "index": 0,
        });
        json!({"content": "", "reasoning": text, "reasoning_details": [detail]})
    };
    let reasoning_deltas = vec![
        build_fragment("I ", &json!("")),
        build_fragment("think.", &Value::Null),
        build_fragment("", &details[0]["signature"]),
        json!({"reasoning_details": [details[1]]}),
    ];
    Ok(build_events([reasoning_deltas, build_fragmented_deltas(&step)].concat(), &step, true))
}

fn respond_as_ollama(_: &RecordedRequest, body: &Value) -> Reply {
    for message in get_items(&body["messages"]) {
        require(
            !message["content"].is_null() || message["tool_calls"].is_array(),
            "invalid message content type: <nil>",
        )?;
        for call in get_items(&message["tool_calls"]) {
            let arguments = serde_json::from_str::<Value>(get_text(&call["function"]["arguments"]));
            require(arguments.is_ok_and(|arguments| arguments.is_object()), "invalid tool call arguments")?;
        }
    }
    let step = plan_next_step(body)?;
    let mut deltas = build_text_deltas("reasoning", &compute_signature("ollama", step.get_label()));
    deltas.extend(build_text_deltas("content", &step.text));
    deltas.extend(build_whole_calls(&step).into_iter().map(|call| json!({"content": "", "tool_calls": [call]})));
    Ok(build_events(deltas, &step, is_usage_requested(body)))
}
