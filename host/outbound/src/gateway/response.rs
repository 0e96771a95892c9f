//! Relays a model's response: counts its tokens, redacts the key and signs the ids of stored objects.

use futures::{StreamExt as _, stream::BoxStream};
use http::{HeaderMap, HeaderValue, Response, header};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_stream::Sse;
use warren_host_config::{ModelApi, Size};

use super::{object_ids::ObjectIdSigner, operation::Operation, token_counter::TokenCounter};
use crate::{
    egress::body::ResponseBody,
    error::{Code, Result},
    json_api::{MAX_MESSAGE_BYTES, build_invalid_response_error, is_event_stream},
    redact::Redactor,
};

/// Enough for 1,000 of the widest common embeddings in base64, which is the batch size of some libraries.
const MAX_DOCUMENT_BYTES: usize = 32 << 20;

/// Other headers describe the operator's account, or the body before it was rewritten.
const RELAYED_HEADERS: [&str; 6] =
    ["content-type", "request-id", "retry-after", "retry-after-ms", "x-request-id", "x-should-retry"];

/// What the response needs from its request.
pub(super) struct ResponseContext {
    pub operation: Operation,
    pub estimated_input_tokens: u64,
    /// Set if the host requested the usage chunk and the guest did not, so that it may not expect empty `choices`.
    pub hides_usage_chunk: bool,
    pub signer: ObjectIdSigner,
    pub redactor: Redactor,
}

pub struct ModelResponseBody {
    source: Source,
    context: ResponseContext,
    is_success: bool,
    counter: TokenCounter,
    output_event_count: u64,
}

enum Source {
    Events(BoxStream<'static, Result<Sse>>),
    /// Buffered, since the usage may be anywhere in it.
    Document(ResponseBody, Vec<u8>),
    Ended,
}

impl ModelResponseBody {
    pub(super) fn wrap_response(response: Response<ResponseBody>, context: ResponseContext) -> Result<Response<Self>> {
        if response.headers().get_all(header::CONTENT_ENCODING).iter().any(|coding| coding != "identity") {
            return Err(build_invalid_response_error("it is compressed despite `Accept-Encoding: identity`"));
        }
        let is_stream = is_event_stream(&response);
        let (mut head, body) = response.into_parts();
        head.headers = filter_headers(&head.headers, &context.redactor);
        let source = if is_stream {
            Source::Events(body.into_event_stream(MAX_MESSAGE_BYTES).boxed())
        } else {
            Source::Document(body, Vec::new())
        };
        let counter = TokenCounter::new(context.operation.get_api(), context.estimated_input_tokens);
        let is_success = head.status.is_success();
        Ok(Response::from_parts(head, Self { source, context, is_success, counter, output_event_count: 0 }))
    }

    /// Returns the tokens of the call so far: the server's counts where it has reported them, and otherwise estimates.
    pub fn count_tokens(&self) -> u64 {
        if self.is_success { self.counter.get_total() } else { 0 }
    }

    /// The number of stream events so far that had generated output.
    pub fn output_event_count(&self) -> u64 {
        self.output_event_count
    }

    pub fn get_buffered_bytes(&self) -> usize {
        if let Source::Document(_, buffer) = &self.source { buffer.len() } else { 0 }
    }

    /// Reads once from the server. Returns the bytes for the guest, which may be empty, or `None` at the end of the
    /// body. Cancel-safe.
    pub async fn read_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let mut chunk = match &mut self.source {
            Source::Ended => return Ok(None),
            Source::Events(events) => match events.next().await {
                Some(event) => self.relay_event(event.map_err(|error| self.context.redactor.redact_error(error))?),
                None => {
                    self.source = Source::Ended;
                    return Ok(None);
                }
            },
            Source::Document(body, buffer) => match body.next_chunk().await? {
                Some(chunk) if buffer.len() + chunk.len() > MAX_DOCUMENT_BYTES => {
                    let limit = Size(MAX_DOCUMENT_BYTES as u64);
                    return Err(Code::Limit.with_message(format_args!("the response is larger than {limit}")));
                }
                Some(chunk) => {
                    buffer.extend_from_slice(&chunk);
                    Vec::new()
                }
                None => {
                    let document = std::mem::take(buffer);
                    self.source = Source::Ended;
                    self.relay_document(document)
                }
            },
        };
        self.context.redactor.redact_bytes(&mut chunk);
        Ok(Some(chunk))
    }

    fn relay_event(&mut self, Sse { event: name, data, .. }: Sse) -> Vec<u8> {
        let Some(mut data) = data else { return Vec::new() };
        if let Ok(mut event) = serde_json::from_str::<Value>(&data) {
            self.output_event_count += u64::from(self.counter.add_event(&event));
            if self.context.hides_usage_chunk && event["choices"] == json!([]) && event["usage"].is_object() {
                return Vec::new();
            }
            if self.has_stored_objects() {
                self.context.signer.sign_ids(&mut event);
                data = event.to_string();
            }
        } else if data.starts_with('{') {
            self.counter.add_unparsed_bytes(data.len());
            self.output_event_count += 1;
        }
        let name_line = name.map(|name| format!("event: {name}\n")).unwrap_or_default();
        format!("{name_line}data: {}\n\n", data.replace('\n', "\ndata: ")).into()
    }

    fn relay_document(&mut self, document: Vec<u8>) -> Vec<u8> {
        /// Skips the vectors, which would take many times their size as a `Value`.
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct EmbeddingsUsage {
            usage: Value,
            usage_metadata: Value,
        }

        if self.context.operation.is_embedding() {
            let EmbeddingsUsage { usage, usage_metadata } = serde_json::from_slice(&document).unwrap_or_default();
            self.counter.add_event(&json!({ "usage": usage, "usageMetadata": usage_metadata }));
            return document;
        }
        let Ok(mut response) = serde_json::from_slice::<Value>(&document) else {
            self.counter.add_unparsed_bytes(document.len());
            return document;
        };
        // Without `alt=sse`, Gemini streams an array of responses.
        for event in response.as_array().map_or(std::slice::from_ref(&response), Vec::as_slice) {
            self.counter.add_event(event);
        }
        if !self.has_stored_objects() {
            return document;
        }
        self.context.signer.sign_ids(&mut response);
        response.to_string().into()
    }

    fn has_stored_objects(&self) -> bool {
        self.is_success && self.context.operation.get_api() == ModelApi::OpenaiResponses
    }
}

fn filter_headers(headers: &HeaderMap, redactor: &Redactor) -> HeaderMap {
    let relayed_headers = headers.iter().filter(|(name, _)| RELAYED_HEADERS.contains(&name.as_str()));
    let redact_value = |value: &HeaderValue| {
        let mut bytes = value.as_bytes().to_vec();
        redactor.redact_bytes(&mut bytes);
        HeaderValue::try_from(bytes).ok()
    };
    relayed_headers.filter_map(|(name, value)| Some((name.clone(), redact_value(value)?))).collect()
}
