//! Reads a streamed completion of any API: redaction, limits, usage and output validation.

use futures::{StreamExt as _, stream::BoxStream};
use http::Response;
use serde_json::Value;
use warren_host_a2a::Json;
use warren_host_config::{ModelApi, ModelConfig};

use super::{
    codecs::{Decoder, create_decoder},
    completion::{Completion, CompletionBuilder},
    reasoning::{ConversationHasher, ReasoningEntry},
    request::{AssistantMessage, ChatRequest, ToolCall},
    schema_validation::validate_reply,
    send::send_chat_request,
    usage::{BYTES_PER_TOKEN, TokenUsage},
};
use crate::{
    egress::{body::ResponseBody, client::EgressClient},
    error::{Code, Error, Result},
    json_api::{self, MAX_MESSAGE_BYTES},
    redact::{Redactor, StreamRedactor},
};

const DONE_SENTINEL: &str = "[DONE]";

enum StreamState {
    /// Yields the data of each event.
    Open(BoxStream<'static, Result<String>>),
    Completed,
    Failed(Error),
}

/// A completion in progress. Dropping it aborts the request.
pub struct ChatStream {
    state: StreamState,
    api: ModelApi,
    decoder: Box<dyn Decoder>,
    builder: CompletionBuilder,
    redactor: Redactor,
    text_redactor: StreamRedactor,
    /// The redacted text so far.
    text: String,
    reported_usage: TokenUsage,
    estimated_input_tokens: u64,
    output_schema: Option<Json>,
    /// `None` if the request has no tools: no provider then needs its reasoning state back.
    hasher: Option<ConversationHasher>,
}

impl ChatStream {
    pub(super) async fn start(egress: &EgressClient, model: &ModelConfig, request: &ChatRequest) -> Result<Self> {
        let response = send_chat_request(egress, model, request).await?;
        Ok(Self {
            estimated_input_tokens: request.estimate_tokens(),
            output_schema: request.output_schema.clone(),
            hasher: (!request.tools.is_empty()).then(|| ConversationHasher::from_request(model, request)),
            ..Self::new(model.api, response, Redactor::from_endpoint(&model.endpoint))
        })
    }

    pub(super) fn new(api: ModelApi, response: Response<ResponseBody>, redactor: Redactor) -> Self {
        let sentinel = (!json_api::is_event_stream(&response)).then(|| Ok(DONE_SENTINEL.to_owned()));
        let events =
            json_api::read_messages(response, MAX_MESSAGE_BYTES).chain(futures::stream::iter(sentinel)).boxed();
        Self {
            state: StreamState::Open(events),
            api,
            decoder: create_decoder(api),
            builder: CompletionBuilder::default(),
            text_redactor: redactor.create_stream_redactor(),
            redactor,
            text: String::new(),
            reported_usage: TokenUsage::default(),
            estimated_input_tokens: 0,
            output_schema: None,
            hasher: None,
        }
    }

    /// Returns the next chunk of text, or `None` at the end. After an error, every call returns that error.
    pub async fn next_chunk(&mut self) -> Result<Option<String>> {
        loop {
            let event = match &mut self.state {
                StreamState::Open(events) => events.next().await,
                StreamState::Completed => return Ok(None),
                StreamState::Failed(error) => return Err(error.clone()),
            };
            match self.apply_event(event).and_then(|()| self.take_text_chunk()) {
                Ok(chunk) if chunk.is_empty() => {}
                Ok(chunk) => return Ok(Some(chunk)),
                Err(error) => self.state = StreamState::Failed(self.redactor.redact_error(error)),
            }
        }
    }

    /// Reads the rest of the stream and returns the whole completion.
    pub async fn finish(&mut self) -> Result<Completion> {
        while self.next_chunk().await?.is_some() {}
        let finish_reason = self.redactor.redact_text(self.builder.get_finish_reason().into());
        Ok(Completion { message: self.build_message(), finish_reason, usage: self.get_usage() })
    }

    pub fn has_ended(&self) -> bool {
        !matches!(self.state, StreamState::Open(_))
    }

    /// Returns the usage that the model reported once it has finished generating. Until then the report is partial,
    /// so each count is at least its estimate.
    pub fn get_usage(&self) -> TokenUsage {
        let reported = self.reported_usage;
        if (self.builder.has_ended() || self.builder.has_finish_reason()) && reported.total() > 0 {
            return reported;
        }
        let estimated_output_tokens = self.builder.generated_bytes().div_ceil(BYTES_PER_TOKEN) as u64;
        TokenUsage {
            input_tokens: reported.input_tokens.max(self.estimated_input_tokens),
            output_tokens: reported.output_tokens.max(estimated_output_tokens),
        }
    }

    /// Returns, once, the state that the provider needs back with the completed message.
    pub fn take_reasoning_entry(&mut self) -> Option<ReasoningEntry> {
        let hasher = self.hasher.take_if(|_| matches!(self.state, StreamState::Completed))?;
        let is_bound_to_prefix = self.decoder.is_state_bound_to_prefix();
        let state = Json::encode(&self.redactor.redact_json(self.decoder.take_reasoning_state()?)).ok()?;
        Some(hasher.create_entry(&self.build_message(), state, is_bound_to_prefix))
    }

    fn build_message(&self) -> AssistantMessage {
        let redact_text = |text: &String| self.redactor.redact_text(text.clone());
        let tool_calls = self.builder.tool_calls().iter().map(|call| ToolCall {
            id: redact_text(&call.id),
            name: redact_text(&call.name),
            // Some servers send empty `arguments`, then reject that value in the next request.
            arguments: if call.arguments.trim().is_empty() { "{}".into() } else { redact_text(&call.arguments) },
        });
        AssistantMessage { text: self.text.clone(), tool_calls: tool_calls.collect() }
    }

    fn apply_event(&mut self, data: Option<Result<String>>) -> Result<()> {
        let has_finish_reason = self.builder.has_finish_reason();
        match data {
            Some(Ok(data)) if data.trim() != DONE_SENTINEL => return self.decode_event(&data),
            // Some Chat Completions servers send no finish reason.
            Some(Ok(_)) if self.api == ModelApi::OpenaiChat => {}
            _ if has_finish_reason => {}
            Some(Err(error)) => return Err(error),
            _ => return Err(Code::Unavailable.with_message("the stream ended before the completion finished")),
        }
        self.builder.mark_ended();
        Ok(())
    }

    fn decode_event(&mut self, data: &str) -> Result<()> {
        let event: Value = serde_json::from_str(data).map_err(json_api::build_invalid_response_error)?;
        self.reported_usage.update_from_event(self.api, &event);
        let nested_error = ["/error", "/response/error", "/choices/0/error"]
            .into_iter()
            .find_map(|pointer| event.pointer(pointer).filter(|error| !error.is_null()));
        if let Some(error) = nested_error.or((event["type"] == "error").then_some(&event)) {
            return Err(Code::Unavailable.with_message(json_api::extract_error_message(error, &self.redactor)));
        }
        self.decoder.apply_event(&event, &mut self.builder)?;
        self.builder.check_size()
    }

    /// Returns the new text that is safe to emit, and completes the stream if the completion has ended.
    fn take_text_chunk(&mut self) -> Result<String> {
        let mut chunk = self.text_redactor.push(self.builder.take_pending_text().as_bytes());
        if self.builder.has_ended() {
            chunk.extend_from_slice(&self.text_redactor.finish());
        }
        let chunk = String::from_utf8_lossy(&chunk).into_owned();
        self.text.push_str(&chunk);
        if self.builder.has_ended() {
            self.validate_output()?;
            self.state = StreamState::Completed;
        }
        Ok(chunk)
    }

    /// The schema applies to the final answer, not to the text that accompanies tool calls.
    fn validate_output(&self) -> Result<()> {
        let Some(schema) = self.output_schema.as_ref().filter(|_| self.builder.tool_calls().is_empty()) else {
            return Ok(());
        };
        let finish_reason = self.builder.get_finish_reason();
        let code = if finish_reason == "length" { Code::Limit } else { Code::Unavailable };
        validate_reply(schema.as_str(), &self.text).map_err(|violation| {
            code.with_message(format_args!(
                "the reply does not follow `output-schema`: {violation} (finish reason: {finish_reason:.100})"
            ))
        })
    }
}
