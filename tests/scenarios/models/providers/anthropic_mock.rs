//! A mock of Anthropic's Messages API with a model that binds each thinking block to the request before it.

use serde_json::{Value, json};

use super::mock::{
    INPUT_TOKENS, Provider, REASONING_TOKENS, Reply, ScriptedStep, TEXT_TOKENS, compute_signature,
    find_unknown_members, get_items, get_text, require, split_text,
};
use crate::services::stub::RecordedRequest;

pub const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    api: "anthropic",
    base_path: "",
    target: "/v1/messages",
    key_header: "x-api-key",
    respond: respond_as_anthropic,
};

const THINKING: &str = "I think.";

fn sign_prefix(body: &Value, earlier_messages: &[Value]) -> String {
    compute_signature("anthropic", &json!([body["system"], body["tools"], earlier_messages]).to_string())
}

fn check_parameters(request: &RecordedRequest, body: &Value) -> Result<(), String> {
    require(request.get_header("anthropic-version") == "2023-06-01", "anthropic-version: header is required")?;
    let parameters =
        "model max_tokens messages system stream tools tool_choice thinking output_config stop_sequences temperature";
    let unknown_names = find_unknown_members(body, parameters);
    require(unknown_names.is_empty(), format!("{unknown_names:?}: Extra inputs are not permitted"))?;
    require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    require(body["temperature"].is_null(), "`temperature` is deprecated for this model.")?;
    require(
        body["tool_choice"].is_null() || body["tool_choice"]["type"].is_string(),
        "tool_choice: Input should be an object",
    )?;
    for tool in get_items(&body["tools"]) {
        require(tool["input_schema"]["type"] == "object", "tools.0.custom.input_schema.type: Field required")?;
    }
    let schema = &body["output_config"]["format"]["schema"];
    require(
        schema.is_null() || schema["additionalProperties"] == false,
        "output_config.format.schema: 'additionalProperties' must be false",
    )?;
    require(
        !schema.to_string().contains("\"minimum\""),
        "output_config.format.schema: property 'minimum' is not supported",
    )
}

fn check_messages(body: &Value) -> Result<(), String> {
    let messages = get_items(&body["messages"]);
    require(
        messages.last().is_some_and(|message| message["role"] == "user"),
        "The conversation must end with a user message.",
    )?;
    for (index, message) in messages.iter().enumerate() {
        require(["user", "assistant"].contains(&get_text(&message["role"])), "Unexpected role.")?;
        let blocks = get_items(&message["content"]);
        require(!blocks.is_empty(), "all messages must have non-empty content")?;
        let calls =
            index.checked_sub(1).map_or(&[][..], |previous_index| get_items(&messages[previous_index]["content"]));
        let call_ids = calls.iter().filter(|block| block["type"] == "tool_use").map(|block| &block["id"]);
        let result_ids =
            blocks.iter().take_while(|block| block["type"] == "tool_result").map(|block| &block["tool_use_id"]);
        require(call_ids.eq(result_ids), "`tool_use` ids were found without `tool_result` blocks immediately after")?;
        for block in blocks {
            match get_text(&block["type"]) {
                "text" => {
                    require(!get_text(&block["text"]).trim().is_empty(), "text content blocks must be non-empty")?
                }
                "tool_use" => {
                    require(block["input"].is_object(), "tool_use.input: Input should be a valid dictionary")?
                }
                "thinking" => require(
                    block["thinking"] == THINKING && block["signature"] == sign_prefix(body, &messages[..index]),
                    "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
                )?,
                _ => {}
            }
        }
        // The redacted block follows the thinking block in every reply.
        require(
            (blocks[0]["type"] == "thinking")
                == blocks.get(1).is_some_and(|block| block["type"] == "redacted_thinking"),
            "`thinking` or `redacted_thinking` blocks cannot be modified.",
        )?;
    }
    Ok(())
}

fn respond_as_anthropic(request: &RecordedRequest, body: &Value) -> Reply {
    check_parameters(request, body)?;
    check_messages(body)?;
    let messages = get_items(&body["messages"]);
    let is_prompt = |message: &Value| message["role"] == "user" && message["content"][0]["type"] != "tool_result";
    let turn_blocks =
        messages.rsplit(is_prompt).next().unwrap().iter().flat_map(|message| get_items(&message["content"]));
    let step =
        ScriptedStep::from_results(body, &Vec::from_iter(turn_blocks.filter_map(|block| block["content"].as_str())));

    let mut thinking_deltas =
        Vec::from_iter(split_text(THINKING).map(|text| json!({"type": "thinking_delta", "thinking": text})));
    thinking_deltas.push(json!({"type": "signature_delta", "signature": sign_prefix(body, messages)}));
    let text_deltas = split_text(&step.text).map(|text| json!({"type": "text_delta", "text": text}));
    let mut blocks = vec![
        (json!({"type": "thinking", "thinking": "", "signature": ""}), thinking_deltas),
        (json!({"type": "redacted_thinking", "data": "opaque"}), Vec::new()),
        (json!({"type": "text", "text": ""}), text_deltas.collect()),
    ];
    for call in &step.calls {
        let deltas = Vec::from_iter(
            split_text(&call.arguments.to_string())
                .map(|text| json!({"type": "input_json_delta", "partial_json": text})),
        );
        blocks.push((json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}), deltas));
    }
    let usage = json!({
        "input_tokens": INPUT_TOKENS - 5,
        "cache_creation_input_tokens": 2,
        "cache_read_input_tokens": 3,
        "output_tokens": 1,
    });
    let mut events =
        vec![json!({"type": "message_start", "message": {"content": [], "usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop_reason = if step.calls.is_empty() { "end_turn" } else { "tool_use" };
    events.push(json!({
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason},
        "usage": {"output_tokens": TEXT_TOKENS + REASONING_TOKENS},
    }));
    events.push(json!({"type": "message_stop"}));
    Ok(events)
}
