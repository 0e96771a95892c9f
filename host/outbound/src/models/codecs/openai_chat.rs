//! OpenAI's Chat Completions API, with the reasoning fields that compatible servers add.

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::common::{
    Decoder, EncodingContext, PLACEHOLDER_SIGNATURE, UserPart, append_to_member, build_body, format_arguments,
    get_items, get_text,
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

/// Each field is sent back under the name that the server used, since servers reject each other's.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct ReasoningState {
    /// DeepSeek's `reasoning_content`, Ollama's `reasoning` and Gemini's `extra_content`.
    message_members: Map<String, Value>,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Value>,
    /// Mistral's chunks of type `thinking` in `content`.
    thinking_chunks: Vec<Value>,
    /// Gemini's `extra_content`, with the index of its tool call.
    call_extras: Vec<(usize, Value)>,
}

pub(super) fn encode_request(context: &EncodingContext<'_>, mut options: Options) -> Result<Wire> {
    let request = context.request;
    options.insert("model".into(), context.model_name.into());
    if context.has_fallback(Fallback::OmitStreamOptions) {
        options.remove("stream_options");
    } else if options["stream"] == true {
        options.entry("stream_options").or_insert(json!({ "include_usage": true }));
    }
    if context.has_fallback(Fallback::RenameTokenLimit) {
        rename_option(&mut options, "max_tokens", "max_completion_tokens");
    }
    if context.has_fallback(Fallback::RenameSeed) {
        rename_option(&mut options, "seed", "random_seed");
    }
    let tools = request.tools.iter().map(|tool| {
        let function =
            object! { "name": &*tool.name, "description": &*tool.description, "parameters": tool.input_schema.clone() };
        object! { "type": "function", "function": function }
    });
    let mut body = build_body(options, tools.collect());
    let messages = request.messages.iter().enumerate().map(|(index, message)| encode_message(context, index, message));
    let mut messages = messages.collect::<Result<Vec<_>>>()?;
    match &request.output_schema {
        Some(schema) if context.has_fallback(Fallback::DescribeSchema) => {
            messages.insert(0, object! { "role": "system", "content": format_schema_instruction(schema) });
            body.set_member(&["response_format"], object! { "type": "json_object" });
        }
        Some(schema) => {
            let strict_schema = convert_to_strict(schema, OptionalProperties::Unsupported);
            let format = match strict_schema.filter(|_| !context.has_fallback(Fallback::RelaxSchema)) {
                Some(strict_schema) => object! { "name": "answer", "schema": strict_schema, "strict": true },
                None => object! { "name": "answer", "schema": schema.clone() },
            };
            body.set_member(&["response_format"], object! { "type": "json_schema", "json_schema": format });
        }
        None => {}
    }
    Ok(body.with_member(&["messages"], messages))
}

fn rename_option(options: &mut Options, old_name: &str, new_name: &str) {
    if let Some(value) = options.remove(old_name) {
        options.insert(new_name.into(), value);
    }
}

fn encode_message(context: &EncodingContext<'_>, index: usize, message: &ChatMessage) -> Result<Wire> {
    Ok(match message {
        ChatMessage::System(text) => object! { "role": "system", "content": text.as_str() },
        ChatMessage::Tool { call_id, text } => {
            object! { "role": "tool", "tool_call_id": encode_call_id(context, call_id), "content": text.as_str() }
        }
        ChatMessage::User(parts) => {
            let parts = UserPart::convert_parts(parts)?;
            // Every server accepts a string as `content`, but not all accept an array.
            let content =
                UserPart::join_texts(&parts).map_or_else(|| parts.into_iter().map(encode_part).collect(), Value::from);
            object! { "role": "user", "content": content }
        }
        ChatMessage::Assistant(message) => {
            let state = context.get_reasoning_state(index).and_then(|state| serde_json::from_value(state).ok());
            encode_assistant_message(context, message, state.unwrap_or_default()).into()
        }
    })
}

fn encode_part(part: UserPart<'_>) -> Value {
    match part {
        UserPart::Text(text) => json!({ "type": "text", "text": text }),
        UserPart::Image { media_type, base64 } => {
            json!({ "type": "image_url", "image_url": { "url": format!("data:{media_type};base64,{base64}") } })
        }
    }
}

fn encode_call_id(context: &EncodingContext<'_>, id: &str) -> String {
    if !context.has_fallback(Fallback::ShortenToolCallIds) {
        return id.into();
    }
    format!("{:.9}", hex::encode(digest(&SHA256, id.as_bytes())))
}

fn encode_assistant_message(
    context: &EncodingContext<'_>,
    AssistantMessage { text, tool_calls }: &AssistantMessage,
    ReasoningState { message_members: mut members, details, mut thinking_chunks, call_extras }: ReasoningState,
) -> Options {
    let content = if thinking_chunks.is_empty() {
        json!((!text.is_empty() || tool_calls.is_empty()).then_some(text))
    } else {
        thinking_chunks.extend((!text.is_empty()).then(|| json!({ "type": "text", "text": text })));
        thinking_chunks.into()
    };
    members.extend([("role".into(), "assistant".into()), ("content".into(), content)]);
    if !details.is_empty() {
        // `reasoning` repeats the text of the details.
        members.remove("reasoning");
        members.insert("reasoning_details".into(), details.into());
    }
    if context.has_fallback(Fallback::AddEmptyReasoningContent) {
        members.entry("reasoning_content").or_insert("".into());
    }
    let calls = tool_calls.iter().enumerate().map(|(call_index, call)| {
        let function = json!({ "name": call.name, "arguments": format_arguments(call) });
        let mut wire_call =
            json!({ "id": encode_call_id(context, &call.id), "type": "function", "function": function });
        if let Some((_, extra_content)) = call_extras.iter().find(|(index, _)| *index == call_index) {
            wire_call["extra_content"] = extra_content.clone();
        } else if call_index == 0 && context.has_fallback(Fallback::AddPlaceholderSignature) {
            wire_call["extra_content"] = json!({ "google": { "thought_signature": PLACEHOLDER_SIGNATURE } });
        }
        wire_call
    });
    members.extend((!tool_calls.is_empty()).then(|| ("tool_calls".into(), calls.collect())));
    members
}

#[derive(Default)]
pub(super) struct ChunkDecoder {
    /// The `index` that the server gave each tool call.
    server_indexes: Vec<Option<u64>>,
    state: ReasoningState,
}

impl Decoder for ChunkDecoder {
    fn apply_event(&mut self, event: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        let choice = &event["choices"][0];
        // A server that does not stream sends `message`.
        let delta = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
        builder.push_text(get_text(&delta["content"]));
        for chunk in get_items(&delta["content"]) {
            match get_text(&chunk["type"]) {
                "thinking" => self.merge_thinking_chunk(chunk, builder),
                "refusal" => builder.push_refusal(get_text(&chunk["refusal"])),
                "text" | "output_text" => builder.push_text(get_text(&chunk["text"])),
                _ => {}
            }
        }
        builder.push_refusal(get_text(&delta["refusal"]));
        self.merge_reasoning_members(delta, builder);
        get_items(&delta["tool_calls"]).iter().try_for_each(|call| self.merge_tool_call_delta(call, builder))?;
        builder.set_finish_reason(get_text(&choice["finish_reason"]))
    }

    fn take_reasoning_state(&mut self) -> Option<Value> {
        let state = std::mem::take(&mut self.state);
        (state != ReasoningState::default()).then(|| json!(state))
    }

    fn is_state_bound_to_prefix(&self) -> bool {
        self.state.details.iter().any(|detail| get_text(&detail["format"]).starts_with("anthropic"))
    }
}

impl ChunkDecoder {
    fn merge_reasoning_members(&mut self, delta: &Value, builder: &mut CompletionBuilder) {
        let members = &mut self.state.message_members;
        let mut reasoning_bytes = 0;
        for name in ["reasoning_content", "reasoning"] {
            let fragment = get_text(&delta[name]);
            if !fragment.is_empty()
                && let Value::String(text) = members.entry(name).or_insert("".into())
            {
                text.push_str(fragment);
                // Some servers send the same text under both names.
                reasoning_bytes = reasoning_bytes.max(fragment.len());
            }
        }
        builder.count_generated_bytes(reasoning_bytes);
        if delta["extra_content"].is_object() {
            members.insert("extra_content".into(), delta["extra_content"].clone());
        }
        for detail in get_items(&delta["reasoning_details"]).iter().filter(|detail| detail.is_object()) {
            self.merge_detail(detail, builder);
        }
    }

    /// A text or summary arrives in fragments, of which the last has the signature. Encrypted details arrive whole.
    fn merge_detail(&mut self, fragment: &Value, builder: &mut CompletionBuilder) {
        let is_continued = |last: &&mut Value| {
            ["reasoning.text", "reasoning.summary"].contains(&get_text(&fragment["type"]))
                && (&last["type"], &last["index"]) == (&fragment["type"], &fragment["index"])
                && get_text(&last["signature"]).is_empty()
        };
        let Some(detail) = self.state.details.last_mut().filter(is_continued) else {
            builder.count_retained_item(fragment);
            return self.state.details.push(fragment.clone());
        };
        for name in ["text", "summary", "signature", "id", "format"] {
            let text = get_text(&fragment[name]);
            if !text.is_empty() && (["text", "summary"].contains(&name) || get_text(&detail[name]).is_empty()) {
                builder.count_retained_bytes(text.len());
                append_to_member(detail, name, text);
            }
        }
    }

    fn merge_thinking_chunk(&mut self, fragment: &Value, builder: &mut CompletionBuilder) {
        let chunks = &mut self.state.thinking_chunks;
        if chunks.last().is_none_or(|last| last.get("signature").is_some()) {
            let chunk = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "" }] });
            builder.count_retained_item(&chunk);
            chunks.push(chunk);
        }
        let Some(chunk) = chunks.last_mut() else { return };
        let texts = get_items(&fragment["thinking"]).iter().map(|part| get_text(&part["text"]));
        for text in texts.chain([get_text(&fragment["thinking"])]) {
            builder.count_generated_bytes(text.len());
            append_to_member(&mut chunk["thinking"][0], "text", text);
        }
        if let Some(signature) = fragment["signature"].as_str().filter(|signature| !signature.is_empty()) {
            builder.count_retained_bytes(signature.len());
            chunk["signature"] = signature.into();
        }
    }

    /// Most servers identify a call by `index`. Some omit or repeat `index`, and distinguish calls by `id`.
    fn merge_tool_call_delta(&mut self, delta: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        let index = delta["index"].as_u64();
        let (id, name) = (get_text(&delta["id"]), get_text(&delta["function"]["name"]));
        let existing_index =
            self.server_indexes.iter().rposition(|server_index| *server_index == index).filter(|call_index| {
                if id.is_empty() {
                    index.is_some() || name.is_empty()
                } else {
                    id == builder.tool_calls()[*call_index].id
                }
            });
        let call_index = match existing_index {
            Some(call_index) => call_index,
            None => {
                self.server_indexes.push(index);
                builder.start_tool_call(id, name)?
            }
        };
        builder.set_tool_name(call_index, name);
        builder.push_arguments(call_index, &delta["function"]["arguments"]);
        if delta["extra_content"].is_object() {
            builder.count_retained_item(&delta["extra_content"]);
            self.state.call_extras.push((call_index, delta["extra_content"].clone()));
        }
        Ok(())
    }
}
