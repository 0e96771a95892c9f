//! Gemini's `generateContent` API.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::common::{
    AlternatingMessages, Decoder, EncodingContext, PLACEHOLDER_SIGNATURE, UserPart, append_to_member, build_body,
    copy_without_member, get_items, get_text, parse_arguments,
};
use crate::{
    error::{Code, Result},
    models::{
        completion::CompletionBuilder,
        fallback::Fallback,
        options::Options,
        output_schema::format_schema_instruction,
        request::{AssistantMessage, ChatMessage},
        wire::{Wire, object},
    },
};

/// The `id`, if Gemini gave one, and the `name` that the response to a call must repeat, by the guest's ID of the call.
type CallsById<'a> = HashMap<&'a str, Value>;

pub(super) fn encode_request(context: &EncodingContext<'_>, options: Options) -> Result<Wire> {
    let request = context.request;
    // `parameters` takes only a subset of OpenAPI, without `$schema`, `$ref` or `additionalProperties`.
    let declarations = request.tools.iter().map(|tool| {
        let schema = tool.input_schema.clone();
        object! { "name": &*tool.name, "description": &*tool.description, "parametersJsonSchema": schema }
    });
    let tools =
        (!request.tools.is_empty()).then(|| object! { "functionDeclarations": declarations.collect::<Vec<_>>() });
    let mut body = build_body(options, tools.into_iter().collect());
    let mut schema_instruction = None;
    match &request.output_schema {
        Some(schema)
            if context.has_fallback(Fallback::RelaxSchema) || context.has_fallback(Fallback::DescribeSchema) =>
        {
            schema_instruction = Some(format_schema_instruction(schema));
        }
        Some(schema) => {
            body.set_member(&["generationConfig", "responseMimeType"], "application/json");
            body.set_member(&["generationConfig", "responseJsonSchema"], schema.clone());
        }
        None => {}
    }
    if let Some(system) = context.join_system_texts(schema_instruction) {
        body.set_member(&["systemInstruction"], json!({ "parts": [{ "text": system }] }));
    }
    let mut contents = AlternatingMessages::default();
    let mut calls_by_id = CallsById::new();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            ChatMessage::System(_) => {}
            ChatMessage::User(parts) => {
                contents
                    .push_parts("user", UserPart::convert_parts(parts)?.into_iter().filter_map(encode_part).collect());
            }
            ChatMessage::Assistant(message) => {
                contents.push_parts(
                    "model",
                    encode_model_parts(message, context.get_stored_items(index), &mut calls_by_id),
                );
            }
            ChatMessage::Tool { call_id, text } => {
                // Removed so that a guest cannot have one long name copied for each of many results.
                let call = calls_by_id.remove(call_id.as_str()).ok_or_else(|| {
                    Code::Invalid.with_message(format_args!("no unanswered tool call has the ID \"{call_id:.100}\""))
                })?;
                let response = Wire::from(call).with_member(&["response", "output"], text.as_str());
                contents.push_parts("user", vec![object! { "functionResponse": response }]);
            }
        }
    }
    Ok(body.with_member(&["contents"], contents.encode("parts")))
}

/// The API rejects a part whose only content is an empty text.
fn encode_part(part: UserPart<'_>) -> Option<Wire> {
    match part {
        UserPart::Text(text) => (!text.is_empty()).then(|| object! { "text": text }),
        UserPart::Image { media_type, base64 } => {
            Some(object! { "inlineData": object! { "mimeType": media_type, "data": base64 } })
        }
    }
}

fn encode_model_parts<'a>(
    message: &'a AssistantMessage,
    stored_parts: Option<Vec<Value>>,
    calls_by_id: &mut CallsById<'a>,
) -> Vec<Wire> {
    let parts = stored_parts.unwrap_or_else(|| {
        let text_part = (!message.text.is_empty()).then(|| json!({ "text": message.text }));
        // Only the first of parallel calls has a signature.
        let call_parts = (0..message.tool_calls.len()).map(|index| match index {
            0 => json!({ "functionCall": {}, "thoughtSignature": PLACEHOLDER_SIGNATURE }),
            _ => json!({ "functionCall": {} }),
        });
        text_part.into_iter().chain(call_parts).collect()
    });
    let mut calls = message.tool_calls.iter();
    let encode_model_part = |part: Value| {
        let Some(call) = part["functionCall"].as_object().and_then(|_| calls.next()) else { return Wire::from(part) };
        let mut identity = json!({ "name": call.name });
        if let Some(id) = part["functionCall"].get("id") {
            identity["id"] = id.clone();
        }
        calls_by_id.insert(&call.id, identity.clone());
        Wire::from(part)
            .with_member(&["functionCall"], Wire::from(identity).with_member(&["args"], parse_arguments(call)))
    };
    parts.into_iter().map(encode_model_part).collect()
}

#[derive(Default)]
pub(super) struct ChunkDecoder {
    parts: Vec<Value>,
}

impl Decoder for ChunkDecoder {
    fn apply_event(&mut self, event: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        if event["promptFeedback"]["blockReason"].is_string() {
            return builder.set_finish_reason("content_filter");
        }
        let candidate = &event["candidates"][0];
        get_items(&candidate["content"]["parts"]).iter().try_for_each(|part| self.add_part(part, builder))?;
        builder.set_finish_reason(get_text(&candidate["finishReason"]))
    }

    fn take_reasoning_state(&mut self) -> Option<Value> {
        let parts = std::mem::take(&mut self.parts);
        let has_state =
            parts.iter().any(|part| part["thoughtSignature"].is_string() || part["functionCall"]["id"].is_string());
        has_state.then(|| parts.into())
    }
}

impl ChunkDecoder {
    fn add_part(&mut self, part: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        let text = get_text(&part["text"]);
        let is_thought = part["thought"] == true;
        if is_thought {
            builder.count_generated_bytes(text.len());
        } else {
            builder.push_text(text);
        }
        let mut part = part.clone();
        if let Some(call) = part.get_mut("functionCall").filter(|call| call.is_object()) {
            let call_index = builder.start_tool_call(get_text(&call["id"]), get_text(&call["name"]))?;
            builder.push_arguments(call_index, &call["args"]);
            *call = copy_without_member(call, "args");
        }
        // A signed part must be sent back as it is, so only unsigned text is merged or omitted.
        let is_unsigned_text = |part: &Value| part["text"].is_string() && part["thoughtSignature"].is_null();
        match self.parts.last_mut() {
            _ if is_unsigned_text(&part) && (is_thought || text.is_empty()) => {}
            Some(last) if is_unsigned_text(&part) && is_unsigned_text(last) => append_to_member(last, "text", text),
            _ => {
                builder.count_retained_item(&part);
                self.parts.push(part);
            }
        }
        Ok(())
    }
}
