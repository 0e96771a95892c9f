//! OpenAI's Responses API, used statelessly: the provider stores nothing, and returns its reasoning encrypted.

use serde_json::{Value, json};

use super::common::{
    Decoder, EncodingContext, UserPart, build_body, copy_without_member, format_arguments, get_items, get_text,
};
use crate::{
    error::{Code, Result},
    models::{
        completion::CompletionBuilder,
        fallback::Fallback,
        options::Options,
        output_schema::{OptionalProperties, convert_to_strict, format_schema_instruction},
        request::{AssistantMessage, ChatMessage},
        wire::{Wire, object},
    },
};

const ENCRYPTED_REASONING: &str = "reasoning.encrypted_content";

pub(super) fn encode_request(context: &EncodingContext<'_>, mut options: Options) -> Result<Wire> {
    let request = context.request;
    if options.contains_key("stop") {
        return Err(Code::Invalid.with_message(
            "the Responses API has no `stop` option: remove it, or set `api = \"openai-chat\"` in the model's table",
        ));
    }
    options.insert("model".into(), context.model_name.into());
    options.entry("store").or_insert(false.into());
    if !request.tools.is_empty()
        && !context.has_fallback(Fallback::OmitEncryptedReasoningRequest)
        && let Value::Array(include) = options.entry("include").or_insert(json!([]))
        && !include.contains(&ENCRYPTED_REASONING.into())
    {
        include.push(ENCRYPTED_REASONING.into());
    }
    // Without `strict: false`, this API makes every property of a tool required.
    let tools = request.tools.iter().map(|tool| {
        object! {
            "type": "function",
            "name": &*tool.name,
            "description": &*tool.description,
            "parameters": tool.input_schema.clone(),
            "strict": false,
        }
    });
    let mut body = build_body(options, tools.collect());
    let mut input = Vec::new();
    match &request.output_schema {
        Some(schema) if context.has_fallback(Fallback::DescribeSchema) => {
            input.push(json!({ "role": "system", "content": format_schema_instruction(schema) }));
        }
        Some(schema) => {
            let strict_schema = convert_to_strict(schema, OptionalProperties::Unsupported)
                .filter(|_| !context.has_fallback(Fallback::RelaxSchema));
            let format = object! { "type": "json_schema", "name": "answer", "strict": strict_schema.is_some() };
            let schema = strict_schema.unwrap_or_else(|| schema.clone().into());
            body.set_member(&["text", "format"], format.with_member(&["schema"], schema));
        }
        None => {}
    }
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            ChatMessage::System(text) => input.push(json!({ "role": "system", "content": text })),
            ChatMessage::User(parts) => {
                let parts = UserPart::convert_parts(parts)?;
                let content = UserPart::join_texts(&parts)
                    .map_or_else(|| parts.into_iter().map(encode_part).collect(), Value::from);
                input.push(json!({ "role": "user", "content": content }));
            }
            ChatMessage::Assistant(message) => {
                input.extend(encode_output_items(message, context.get_stored_items(index)))
            }
            ChatMessage::Tool { call_id, text } => {
                input.push(json!({ "type": "function_call_output", "call_id": call_id, "output": text }));
            }
        }
    }
    Ok(body.with_member(&["input"], Value::from(input)))
}

fn encode_part(part: UserPart<'_>) -> Value {
    match part {
        UserPart::Text(text) => json!({ "type": "input_text", "text": text }),
        UserPart::Image { media_type, base64 } => {
            let url = format!("data:{media_type};base64,{base64}");
            json!({ "type": "input_image", "image_url": url, "detail": "auto" })
        }
    }
}

fn encode_output_items(message: &AssistantMessage, stored_items: Option<Vec<Value>>) -> Vec<Value> {
    let mut items = stored_items.unwrap_or_else(|| {
        let text_item = (!message.text.is_empty()).then(|| json!({ "role": "assistant", "content": message.text }));
        text_item.into_iter().chain(message.tool_calls.iter().map(|_| json!({ "type": "function_call" }))).collect()
    });
    for (item, call) in items.iter_mut().filter(|item| item["type"] == "function_call").zip(&message.tool_calls) {
        item["call_id"] = call.id.as_str().into();
        item["name"] = call.name.as_str().into();
        item["arguments"] = format_arguments(call).into();
    }
    items
}

#[derive(Default)]
pub(super) struct EventDecoder {
    items: Vec<Value>,
    /// Whether the text of the current item has arrived as deltas.
    has_streamed_text: bool,
    /// The size of the current item's argument deltas. They are metered as they arrive, and repeated in the whole item.
    streamed_argument_bytes: usize,
}

impl Decoder for EventDecoder {
    fn apply_event(&mut self, event: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        let delta = get_text(&event["delta"]);
        match get_text(&event["type"]) {
            "response.output_text.delta" => {
                self.has_streamed_text = true;
                builder.push_text(delta);
            }
            "response.refusal.delta" => {
                self.has_streamed_text = true;
                builder.push_refusal(delta);
            }
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                builder.count_generated_bytes(delta.len());
            }
            "response.function_call_arguments.delta" => {
                self.streamed_argument_bytes += delta.len();
                builder.count_generated_bytes(delta.len());
            }
            // The item in `response.output_item.added` may have incomplete encrypted content.
            "response.output_item.done" => self.add_item(&event["item"], builder)?,
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.finish_response(&event["response"], builder)?
            }
            "" if event["output"].is_array() => self.finish_response(event, builder)?,
            _ => {}
        }
        Ok(())
    }

    fn take_reasoning_state(&mut self) -> Option<Value> {
        let items = std::mem::take(&mut self.items);
        let has_state = items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string());
        // The provider rejects a reasoning item that is only an ID, or that no other item follows.
        let is_reference = |item: &Value| {
            item["type"] == "reasoning"
                && !item["encrypted_content"].is_string()
                && get_items(&item["content"]).is_empty()
        };
        let is_replayable = !items.iter().any(is_reference) && items.last()?["type"] != "reasoning";
        (has_state && is_replayable).then(|| items.into())
    }
}

impl EventDecoder {
    fn add_item(&mut self, item: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        let has_streamed_text = std::mem::take(&mut self.has_streamed_text);
        match get_text(&item["type"]) {
            "function_call" => {
                let call_index = builder.start_tool_call(get_text(&item["call_id"]), get_text(&item["name"]))?;
                builder.discount_generated_bytes(std::mem::take(&mut self.streamed_argument_bytes));
                builder.push_arguments(call_index, &item["arguments"]);
            }
            "message" if !has_streamed_text => {
                for part in get_items(&item["content"]) {
                    builder.push_text(get_text(&part["text"]));
                    builder.push_refusal(get_text(&part["refusal"]));
                }
            }
            _ => {}
        }
        let item = if item["type"] == "function_call" { copy_without_member(item, "arguments") } else { item.clone() };
        builder.count_retained_item(&item);
        self.items.push(item);
        Ok(())
    }

    fn finish_response(&mut self, response: &Value, builder: &mut CompletionBuilder) -> Result<()> {
        for item in get_items(&response["output"]).iter().skip(self.items.len()) {
            self.add_item(item, builder)?;
        }
        builder.set_finish_reason(match get_text(&response["status"]) {
            "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => "content_filter",
            "incomplete" => "length",
            "completed" | "" => "stop",
            _ => "error",
        })?;
        builder.mark_ended();
        Ok(())
    }
}
