//! A mock of OpenAI's Responses API with a reasoning model.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::mock::{
    INPUT_TOKENS, Provider, REASONING_TOKENS, Reply, ScriptedStep, TEXT_TOKENS, TOTAL_TOKENS, compute_signature,
    find_unknown_members, get_items, get_text, is_strict_schema, require, split_text,
};
use crate::services::stub::RecordedRequest;

pub const OPENAI_RESPONSES: Provider = Provider {
    name: "openai-responses",
    api: "openai-responses",
    base_path: "/v1",
    target: "/v1/responses",
    key_header: "authorization",
    respond: respond_as_openai,
};

fn check_parameters(body: &Value) -> Result<(), String> {
    let parameters = "model input instructions stream store include tools tool_choice parallel_tool_calls text \
                      reasoning max_output_tokens temperature top_p";
    let unknown_names = find_unknown_members(body, parameters);
    require(unknown_names.is_empty(), format!("Unknown parameter: {unknown_names:?}."))?;
    require(body["temperature"].is_null(), "Unsupported parameter: 'temperature' is not supported with this model.")?;
    for tool in get_items(&body["tools"]) {
        require(tool["name"].is_string(), "Missing required parameter: 'tools[0].name'.")?;
        require(tool["strict"] == false || is_strict_schema(&tool["parameters"]), "Invalid schema for function.")?;
    }
    let format = &body["text"]["format"];
    require(
        format["type"] != "json_schema" || format["name"].is_string(),
        "Missing required parameter: 'text.format.name'.",
    )?;
    require(
        format["strict"] != true || is_strict_schema(&format["schema"]),
        "Invalid schema for response_format 'answer'.",
    )
}

fn check_input(input: &[Value]) -> Result<(), String> {
    let mut item_ids = HashSet::new();
    let has_item = |item_type: &str, member: &str, value: &Value| {
        input.iter().any(|item| item["type"] == item_type && item[member] == *value)
    };
    for (index, item) in input.iter().enumerate() {
        let id = get_text(&item["id"]);
        require(id.is_empty() || item_ids.insert(id), format!("Duplicate item found with id {id}."))?;
        match get_text(&item["type"]) {
            "reasoning" => {
                require(item["summary"].is_array(), "Missing required parameter: 'summary'.")?;
                require(item["encrypted_content"].is_string(), format!("Item with id '{id}' not found."))?;
                let is_authentic = item["encrypted_content"] == compute_signature("openai", id);
                require(is_authentic, format!("The encrypted content for item {id} could not be verified."))?;
                let is_followed = input.get(index + 1).is_some_and(|next_item| next_item["id"].is_string());
                require(is_followed, format!("Item '{id}' was provided without its required following item."))?;
            }
            "function_call" => {
                require(item["arguments"].is_string(), "Missing required parameter: 'arguments'.")?;
                require(
                    has_item("function_call_output", "call_id", &item["call_id"]),
                    "No tool output found for function call.",
                )?;
                let has_reasoning =
                    id.is_empty() || input[..index].last().is_some_and(|previous_item| previous_item["id"].is_string());
                require(has_reasoning, format!("Item '{id}' was provided without its required 'reasoning' item."))?;
            }
            "function_call_output" => {
                require(
                    has_item("function_call", "call_id", &item["call_id"]),
                    "No tool call found for function call output.",
                )?;
            }
            _ => require(item["role"].is_string() && item["role"] != "tool", "Invalid value for 'role'.")?,
        }
    }
    Ok(())
}

fn respond_as_openai(request: &RecordedRequest, body: &Value) -> Reply {
    let input = get_items(&body["input"]);
    check_parameters(body)?;
    check_input(input)?;
    let current_turn = input.rsplit(|item| item["role"] == "user").next().unwrap();
    let step = ScriptedStep::from_results(
        body,
        &Vec::from_iter(current_turn.iter().filter_map(|item| item["output"].as_str())),
    );

    let reasoning_id = format!("rs_{}", request.index);
    let mut reasoning_item = json!({"type": "reasoning", "id": reasoning_id, "summary": []});
    if get_items(&body["include"]).contains(&json!("reasoning.encrypted_content")) {
        reasoning_item["encrypted_content"] = compute_signature("openai", &reasoning_id).into();
    }
    let mut events = vec![
        json!({
            "type": "response.created",
            "response": {"status": "in_progress", "error": null, "output": [], "usage": null},
        }),
        json!({
            "type": "response.output_item.added",
            "item": {"type": "reasoning", "id": reasoning_id, "encrypted_content": "partial"},
        }),
        json!({"type": "response.output_item.done", "item": reasoning_item}),
    ];
    if !step.text.is_empty() {
        events
            .extend(split_text(&step.text).map(|delta| json!({"type": "response.output_text.delta", "delta": delta})));
        let item = json!({
            "type": "message", "id": format!("msg_{}", request.index), "role": "assistant", "status": "completed",
            "phase": if step.calls.is_empty() { "final_answer" } else { "commentary" },
            "content": [{"type": "output_text", "text": step.text, "annotations": []}],
        });
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    for call in &step.calls {
        let arguments = call.arguments.to_string();
        events.extend(
            split_text(&arguments)
                .map(|delta| json!({"type": "response.function_call_arguments.delta", "delta": delta})),
        );
        let item = json!({
            "type": "function_call", "id": format!("fc_{}{}", request.index, call.id), "status": "completed",
            "call_id": call.id, "name": call.name, "arguments": arguments,
        });
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    let output = Vec::from_iter(
        events.iter().filter(|event| event["type"] == "response.output_item.done").map(|event| &event["item"]),
    );
    let usage = json!({
        "input_tokens": INPUT_TOKENS,
        "output_tokens": TEXT_TOKENS + REASONING_TOKENS,
        "total_tokens": TOTAL_TOKENS,
    });
    let response = json!({"status": "completed", "error": null, "output": output, "usage": usage});
    events.push(json!({"type": "response.completed", "response": response}));
    Ok(events)
}
