//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::common::{
    AlternatingMessages, Decoder, EncodingContext, UserPart, append_to_member, build_body, copy_without_member,
    get_items, get_text, is_blank, parse_arguments,
};
use crate::{
    error::Result,
    models::{
        completion::CompletionBuilder,
        fallback::Fallback,
        options::Options,
        output_schema::{OptionalProperties, convert_to_strict, format_schema_instruction},
        request::{AssistantMessage, ChatMessage},
        wire::{Wire, object},
    },
};

/// The API requires `max_tokens`. Every current model allows this many, in addition to an explicit thinking budget.
const DEFAULT_MAX_TOKENS: u64 = 16_384;

pub(super) fn encode_request(context: &EncodingContext<'_>, mut options: Options) -> Result<Wire> {
    let request = context.request;
    options.insert("model".into(), context.model_name.into());
    let thinking_budget = options.get("thinking").and_then(|thinking| thinking["budget_tokens"].as_u64());
    options.entry("max_tokens").or_insert(DEFAULT_MAX_TOKENS.saturating_add(thinking_budget.unwrap_or(0)).into());
    let tools = request.tools.iter().map(|tool| {
        object! { "name": &*tool.name, "description": &*tool.description, "input_schema": tool.input_schema.clone() }
    });
    let mut body = build_body(options, tools.collect());
    let mut schema_instruction = None;
    if let Some(schema) = &request.output_schema {
        // This API enforces a schema only in strict mode.
        let is_rejected = context.has_fallback(Fallback::RelaxSchema) || context.has_fallback(Fallback::DescribeSchema);
        match convert_to_strict(schema, OptionalProperties::Allowed).filter(|_| !is_rejected) {
            Some(schema) => {
                body.set_member(&["output_config", "format"], object! { "type": "json_schema", "schema": schema })
            }
            None => schema_instruction = Some(format_schema_instruction(schema)),
        }
    }
    if let Some(system) = context.join_system_texts(schema_instruction) {
        body.set_member(&["system"], system);
    }
    let mut messages = AlternatingMessages::default();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            ChatMessage::System(_) => {}
            ChatMessage::User(parts) => {
                messages
                    .push_parts("user", UserPart::convert_parts(parts)?.into_iter().filter_map(encode_part).collect());
            }
            ChatMessage::Assistant(message) => {
                messages.push_parts("assistant", encode_blocks(message, context.get_stored_items(index)))
            }
            ChatMessage::Tool { call_id, text } => {
                let result =
                    object! { "type": "tool_result", "tool_use_id": encode_call_id(call_id), "content": text.as_str() };
                messages.push_parts("user", vec![result]);
            }
        }
    }
    Ok(body.with_member(&["messages"], messages.encode("content")))
}

/// The API rejects a blank text block.
fn encode_part(part: UserPart<'_>) -> Option<Wire> {
    match part {
        UserPart::Text(text) => (!is_blank(text)).then(|| object! { "type": "text", "text": text }),
        UserPart::Image { media_type, base64 } => {
            let source = object! { "type": "base64", "media_type": media_type, "data": base64 };
            Some(object! { "type": "image", "source": source })
        }
    }
}

/// The IDs of other providers may have characters that this API rejects.
fn encode_call_id(id: &str) -> String {
    id.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

fn encode_blocks(message: &AssistantMessage, stored_blocks: Option<Vec<Value>>) -> Vec<Wire> {
    let blocks = stored_blocks.unwrap_or_else(|| {
        let call_blocks = message.tool_calls.iter().map(|_| json!({ "type": "tool_use" }));
        std::iter::once(json!({ "type": "text", "text": message.text })).chain(call_blocks).collect()
    });
    let mut calls = message.tool_calls.iter();
    let encode_block = |block: Value| match get_text(&block["type"]) {
        "text" if is_blank(get_text(&block["text"])) => None,
        "tool_use" => calls.next().map(|call| {
            let id = encode_call_id(&call.id);
            object! { "type": "tool_use", "id": id, "name": &*call.name, "input": parse_arguments(call) }
        }),
        _ => Some(block.into()),
    };
    blocks.into_iter().filter_map(encode_block).collect()
}

#[derive(Default)]
pub(super) struct EventDecoder {
    blocks: Vec<Block>,
}

struct Block {
    server_index: Option<u64>,
    /// Set for a `tool_use` block.
    call_index: Option<usize>,
    /// The `input` of a tool that the provider runs itself.
    server_tool_input: String,
    content: Value,
}

impl Decoder for EventDecoder {
    fn apply_event(&mut self, event: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        match get_text(&event["type"]) {
            "content_block_start" => self.start_block(event["index"].as_u64(), &event["content_block"], builder)?,
            "content_block_delta" => self.apply_delta(event["index"].as_u64(), &event["delta"], builder),
            "message_delta" => builder.set_finish_reason(get_text(&event["delta"]["stop_reason"]))?,
            "message_stop" => builder.mark_ended(),
            "message" => {
                get_items(&event["content"]).iter().try_for_each(|block| self.start_block(None, block, builder))?;
                builder.set_finish_reason(get_text(&event["stop_reason"]))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn take_reasoning_state(&mut self) -> Option<Value> {
        let blocks = std::mem::take(&mut self.blocks);
        let has_thinking = blocks.iter().any(|block| get_text(&block.content["type"]).ends_with("thinking"));
        let complete_block = |Block { mut content, server_tool_input, .. }| {
            if let (Ok(input), Some(members)) = (serde_json::from_str(&server_tool_input), content.as_object_mut()) {
                members.insert("input".into(), input);
            }
            content
        };
        has_thinking.then(|| blocks.into_iter().map(complete_block).collect())
    }

    /// Compatible servers send unsigned thinking blocks.
    fn is_state_bound_to_prefix(&self) -> bool {
        let is_signed =
            |content: &Value| content["type"] == "redacted_thinking" || !get_text(&content["signature"]).is_empty();
        self.blocks.iter().any(|block| is_signed(&block.content))
    }
}

impl EventDecoder {
    fn start_block(
        &mut self,
        server_index: Option<u64>,
        content: &Value,
        builder: &mut CompletionBuilder,
    ) -> Result<()> {
        let mut call_index = None;
        match get_text(&content["type"]) {
            "text" => builder.push_text(get_text(&content["text"])),
            "tool_use" => {
                let index = builder.start_tool_call(get_text(&content["id"]), get_text(&content["name"]))?;
                // A streamed block starts with an empty `input`.
                if content["input"].as_object().is_some_and(|input| !input.is_empty()) {
                    builder.push_arguments(index, &content["input"]);
                }
                call_index = Some(index);
            }
            _ => {}
        }
        let content = if call_index.is_some() { copy_without_member(content, "input") } else { content.clone() };
        builder.count_retained_item(&content);
        self.blocks.push(Block { server_index, call_index, server_tool_input: String::new(), content });
        Ok(())
    }

    fn apply_delta(&mut self, server_index: Option<u64>, delta: &Value, builder: &mut CompletionBuilder) {
        let Some(block) = self.blocks.iter_mut().rfind(|block| block.server_index == server_index) else { return };
        let member = match (get_text(&delta["type"]), block.call_index) {
            ("input_json_delta", Some(call_index)) => {
                return builder.push_arguments(call_index, &delta["partial_json"]);
            }
            ("input_json_delta", None) => {
                builder.count_generated_bytes(get_text(&delta["partial_json"]).len());
                return block.server_tool_input.push_str(get_text(&delta["partial_json"]));
            }
            ("text_delta", _) => "text",
            ("thinking_delta", _) => "thinking",
            ("signature_delta", _) => "signature",
            _ => return,
        };
        let fragment = get_text(&delta[member]);
        match member {
            "text" => builder.push_text(fragment),
            "thinking" => builder.count_generated_bytes(fragment.len()),
            _ => builder.count_retained_bytes(fragment.len()),
        }
        append_to_member(&mut block.content, member, fragment);
    }
}
