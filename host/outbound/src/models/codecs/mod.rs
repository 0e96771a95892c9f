//! One request encoder and one event decoder for each chat API.

mod anthropic;
mod common;
mod gemini;
mod openai_chat;
mod openai_responses;

use bytes::Bytes;
pub(super) use common::Decoder;
use common::EncodingContext;
use warren_host_config::{ModelApi, ModelConfig};

use super::{
    fallback::Fallback,
    options::{Options, merge_options},
    request::ChatRequest,
};
use crate::{
    error::{Code, Result},
    json_api,
};

pub(super) fn encode_request(
    model: &ModelConfig,
    request: &ChatRequest,
    plugin_options: &Options,
    fallbacks: &[Fallback],
) -> Result<Bytes> {
    if request.messages.is_empty() {
        return Err(Code::Invalid.with_message("a chat needs at least one message"));
    }
    let mut options = plugin_options.clone();
    for fallback in fallbacks {
        if let Fallback::OmitOption(name) = fallback {
            options.remove(*name);
        }
    }
    if request.output_schema.is_some() {
        options.remove("response_format");
    }
    options.insert("stream".into(), true.into());
    let mut options = merge_options(model, options);
    if request.tools.is_empty() && !options.contains_key("tools") {
        // Providers reject these in a request without tools.
        options.retain(|name, _| !["tool_choice", "parallel_tool_calls", "toolConfig"].contains(&name.as_str()));
    }
    let context = EncodingContext::new(&model.model, request, fallbacks);
    json_api::encode_json(&match model.api {
        ModelApi::OpenaiChat => openai_chat::encode_request(&context, options),
        ModelApi::OpenaiResponses => openai_responses::encode_request(&context, options),
        ModelApi::Anthropic => anthropic::encode_request(&context, options),
        ModelApi::Gemini => gemini::encode_request(&context, options),
    }?)
}

pub(super) fn create_decoder(api: ModelApi) -> Box<dyn Decoder> {
    match api {
        ModelApi::OpenaiChat => Box::<openai_chat::ChunkDecoder>::default(),
        ModelApi::OpenaiResponses => Box::<openai_responses::EventDecoder>::default(),
        ModelApi::Anthropic => Box::<anthropic::EventDecoder>::default(),
        ModelApi::Gemini => Box::<gemini::ChunkDecoder>::default(),
    }
}
