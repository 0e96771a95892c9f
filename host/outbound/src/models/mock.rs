//! Mocked chats for `warren test`. They use the same validation and parsing as real ones.

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use serde_json::{Value, json};
use warren_host_config::{ModelApi, ModelConfig};

use super::{
    chat::ChatStream,
    codecs::encode_request,
    completion::Completion,
    options::parse_plugin_options,
    request::{ChatRequest, ToolCall},
};
use crate::{
    egress::body::ResponseBody,
    error::{Code, Result},
    redact::Redactor,
};

fn create_model_config() -> Result<ModelConfig> {
    let table = json!({ "url": "http://mock.invalid", "model": "mock" });
    serde_json::from_value(table).map_err(|error| Code::Invalid.with_message(error))
}

impl ChatRequest {
    /// Fails if the host would reject this request before sending it to a model.
    pub fn validate(&self) -> Result<()> {
        encode_request(&create_model_config()?, self, &parse_plugin_options(self.options.as_ref())?, &[]).map(drop)
    }
}

impl ChatStream {
    /// Streams `chunks` as the text. The tool calls, finish reason and usage come from `completion`.
    pub fn from_completion(chunks: Vec<String>, completion: Completion) -> Result<Self> {
        let Completion { message, finish_reason, usage } = completion;
        let tool_calls = message.tool_calls.into_iter().enumerate().map(|(index, ToolCall { id, name, arguments })| {
            json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } })
        });
        let last_event = json!({
            "choices": [{ "delta": { "tool_calls": Value::from_iter(tool_calls) }, "finish_reason": finish_reason }],
            "usage": { "prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens },
        });
        let text_events = chunks.into_iter().map(|text| json!({ "choices": [{ "delta": { "content": text } }] }));
        let events = text_events.chain([last_event]).map(|event| Ok(Bytes::from(format!("data: {event}\n\n"))));
        let timeout = create_model_config()?.timeout.0;
        let mut response = Response::new(ResponseBody::from_stream(futures::stream::iter(events), timeout));
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        Ok(Self::new(ModelApi::OpenaiChat, response, Redactor::default()))
    }
}
