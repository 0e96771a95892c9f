//! What the codecs share.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::Value;
use warren_host_a2a::{Content, Json, Part};

use crate::{
    error::{Code, Result},
    models::{
        completion::CompletionBuilder,
        fallback::Fallback,
        options::Options,
        request::{ChatRequest, ToolCall, is_image},
        wire::{Wire, object},
    },
};

/// The thought signature that Gemini documents for a function call that it did not generate.
pub(super) const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

/// Decoders read events as [`Value`] and ignore what they do not know, since providers add event types and fields.
pub(in crate::models) trait Decoder: Send {
    /// `event` is the data of one server-sent event, or a whole response that was not streamed.
    fn apply_event(&mut self, event: &Value, builder: &mut CompletionBuilder) -> Result<()>;

    /// Returns what the encoder of the same API needs to send the completed message back, if anything.
    fn take_reasoning_state(&mut self) -> Option<Value>;

    fn is_state_bound_to_prefix(&self) -> bool {
        false
    }
}

pub(super) struct EncodingContext<'a> {
    pub model_name: &'a str,
    pub request: &'a ChatRequest,
    fallbacks: &'a [Fallback],
}

impl<'a> EncodingContext<'a> {
    pub fn new(model_name: &'a str, request: &'a ChatRequest, fallbacks: &'a [Fallback]) -> Self {
        Self { model_name, request, fallbacks }
    }

    pub fn has_fallback(&self, fallback: Fallback) -> bool {
        self.fallbacks.contains(&fallback)
    }

    pub fn get_reasoning_state(&self, message_index: usize) -> Option<Value> {
        let state = self.request.reasoning_states.get(&message_index);
        serde_json::from_str(state.filter(|_| !self.has_fallback(Fallback::OmitReasoningState))?.as_str()).ok()
    }

    /// For the APIs whose state is the list of the message's native items, with the arguments of tool calls removed.
    pub fn get_stored_items(&self, message_index: usize) -> Option<Vec<Value>> {
        serde_json::from_value(self.get_reasoning_state(message_index)?).ok()
    }

    /// Returns all system messages and `extra_instruction` as one text, for an API that has no system role.
    pub fn join_system_texts(&self, extra_instruction: Option<String>) -> Option<String> {
        let texts = self.request.iter_system_texts().chain(extra_instruction.as_deref());
        Some(texts.filter(|text| !is_blank(text)).collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
    }
}

/// Returns `options` with `tools` appended to the operator's own `tools` option, such as a provider's web search.
pub(super) fn build_body(mut options: Options, tools: Vec<Wire>) -> Wire {
    let operator_tools = options.remove("tools").unwrap_or_default();
    let tools: Vec<_> = get_items(&operator_tools).iter().cloned().map(Wire::from).chain(tools).collect();
    if tools.is_empty() { options.into() } else { Wire::from(options).with_member(&["tools"], tools) }
}

pub(super) enum UserPart<'a> {
    Text(&'a str),
    Image { media_type: String, base64: String },
}

impl<'a> UserPart<'a> {
    pub fn convert_parts(parts: &'a [Part]) -> Result<Vec<Self>> {
        parts.iter().map(Self::convert_part).collect()
    }

    fn convert_part(part: &'a Part) -> Result<Self> {
        Ok(match &part.content {
            Content::Bytes(bytes) if is_image(part) => Self::Image {
                media_type: part.effective_media_type().to_ascii_lowercase(),
                base64: STANDARD.encode(bytes),
            },
            Content::Text(text) | Content::Url(text) => Self::Text(text),
            Content::Data(data) => Self::Text(data.as_str()),
            Content::Bytes(bytes) => Self::Text(str::from_utf8(bytes).map_err(|_| {
                Code::Invalid.with_message(format_args!(
                    "a model takes text, data and images, not {}",
                    part.effective_media_type()
                ))
            })?),
        })
    }

    /// Returns `parts` as one text, or `None` if there is an image.
    pub fn join_texts(parts: &[Self]) -> Option<String> {
        let texts = parts.iter().map(|part| if let Self::Text(text) = part { Some(*text) } else { None });
        Some(texts.collect::<Option<Vec<_>>>()?.join("\n\n"))
    }
}

/// Returns the arguments as a JSON object. Most providers reject anything else, even if their own model generated it.
pub(super) fn parse_arguments(call: &ToolCall) -> Wire {
    match Json::parse(call.arguments.clone()) {
        Ok(arguments) if arguments.is_object() => arguments.into(),
        _ if is_blank(&call.arguments) => object! {},
        _ => object! { "invalid_json": call.arguments.as_str() },
    }
}

/// As [`parse_arguments`], for an API that takes the object as a string.
pub(super) fn format_arguments(call: &ToolCall) -> String {
    serde_json::to_string(&parse_arguments(call)).unwrap_or_default()
}

/// Collects messages for an API whose roles must alternate: consecutive messages of one role become one.
#[derive(Default)]
pub(super) struct AlternatingMessages(Vec<(&'static str, Vec<Wire>)>);

impl AlternatingMessages {
    pub fn push_parts(&mut self, role: &'static str, parts: Vec<Wire>) {
        match self.0.last_mut() {
            Some((last_role, last_parts)) if *last_role == role => last_parts.extend(parts),
            _ if parts.is_empty() => {}
            _ => self.0.push((role, parts)),
        }
    }

    pub fn encode(self, parts_member: &str) -> Vec<Wire> {
        self.0.into_iter().map(|(role, parts)| object! { "role": role }.with_member(&[parts_member], parts)).collect()
    }
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Returns an empty string if `value` is not a string.
pub(super) fn get_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns an empty slice if `value` is not an array.
pub(super) fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends `fragment` to the string `member` of `object`. Does nothing if `object` is not an object.
pub(super) fn append_to_member(object: &mut Value, member: &str, fragment: &str) {
    match object.as_object_mut().map(|members| members.entry(member).or_insert(Value::Null)) {
        Some(Value::String(text)) => text.push_str(fragment),
        Some(value) => *value = fragment.into(),
        None => {}
    }
}

/// Returns a copy of `object` without `member`.
pub(super) fn copy_without_member(object: &Value, member: &str) -> Value {
    let members = object.as_object().into_iter().flatten().filter(|(name, _)| *name != member);
    Value::Object(members.map(|(name, value)| (name.clone(), value.clone())).collect())
}
