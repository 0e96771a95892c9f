//! The `models` import: grants, metering, reasoning state and the tenant's token quota.

use std::{
    future::poll_fn,
    pin::pin,
    task::{Context, Poll, ready},
};

use tokio::sync::OwnedSemaphorePermit;
use tracing::{Instrument as _, Span, field::Empty};
use warren_host_a2a::{Json, JsonObject, Part};
use warren_host_outbound::{
    AssistantMessage, ChatMessage, ChatRequest, ChatStream, Code, Completion, Error, MAX_COMPLETION_BYTES, Result,
    ToolCall, ToolDefinition,
};
use wasmtime::component::{HasSelf, Linker, Resource};

use super::{
    poll::{Operation, Pollable, Spawned},
    result::ImportResult,
};
use crate::{bindings::models as wit, guest::Guest, reasoning_store::ReasoningStore, token_meter::TokenReservation};

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

pub struct Chat {
    state: ChatState,
    /// The result of a `next` that a pollable started.
    prefetched: Option<Result<Option<String>>>,
    /// Held after the stream ends, since the host still buffers the completion.
    _permit: OwnedSemaphorePermit,
}

enum ChatState {
    Connecting(Spawned<Box<MeteredChat>>),
    Streaming(Box<MeteredChat>),
    /// The model rejected the request, or the token quota interrupted the stream.
    Failed(Error),
}

struct MeteredChat {
    stream: ChatStream,
    reservation: TokenReservation,
    /// `None` for a mocked chat, and once the completion has ended.
    reasoning_store: Option<ReasoningStore>,
    reasoning_write: Option<Spawned<()>>,
}

impl MeteredChat {
    fn new(stream: ChatStream, reservation: TokenReservation, reasoning_store: Option<ReasoningStore>) -> Box<Self> {
        Box::new(Self { stream, reservation, reasoning_store, reasoning_write: None })
    }

    /// Returns once the state is durable, so that it exists before the guest can act on the completion. Cancel-safe.
    async fn save_reasoning_state(&mut self) {
        if let Some(store) = self.reasoning_store.take()
            && let Some(entry) = self.stream.take_reasoning_entry()
        {
            self.reasoning_write = Some(Spawned::new(async move {
                store.save_entry(entry).await;
                Ok(())
            }));
        }
        if let Some(write) = &mut self.reasoning_write {
            poll_fn(|context| write.poll_ready(context)).await;
        }
    }
}

impl Chat {
    /// Cancel-safe.
    async fn wait_for_stream(&mut self) -> Result<&mut MeteredChat> {
        if let ChatState::Connecting(request) = &mut self.state {
            self.state = request.take_result().await.map_or_else(ChatState::Failed, ChatState::Streaming);
        }
        match &mut self.state {
            ChatState::Streaming(chat) => Ok(chat),
            ChatState::Failed(error) => Err(error.clone()),
            ChatState::Connecting(_) => unreachable!("the request has ended"),
        }
    }

    /// Cancel-safe.
    async fn next_chunk(&mut self) -> Result<Option<String>> {
        if let Some(text) = self.prefetched.take() {
            return text;
        }
        let chat = self.wait_for_stream().await?;
        let text = chat.stream.next_chunk().await;
        let tokens = chat.stream.get_usage().total();
        if chat.stream.has_ended() {
            chat.reservation.settle(tokens);
            if let Ok(None) = text {
                chat.save_reasoning_state().await;
            }
        } else if let Err(error) = chat.reservation.grow_to(tokens) {
            self.state = ChatState::Failed(error.clone());
            return Err(error);
        }
        text
    }

    async fn wait_for_completion(&mut self) -> Result<Completion> {
        while self.next_chunk().await?.is_some() {}
        self.wait_for_stream().await?.stream.finish().await
    }
}

impl Operation for Chat {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let text = ready!(pin!(self.next_chunk()).poll(context));
        self.prefetched = Some(text);
        Poll::Ready(())
    }
}

/// Charges the reasoning and tool call tokens that arrived during a `next` that the guest did not complete.
impl Drop for MeteredChat {
    fn drop(&mut self) {
        self.reservation.settle(self.stream.get_usage().total());
    }
}

impl Guest {
    fn get_granted_models(&self) -> &[String] {
        if self.has_grants() { &self.turn.agent_config.grants.models } else { &[] }
    }

    /// Checks the grant and the quota, and sends the request without waiting for the model.
    async fn begin_chat(&mut self, name: String, request: wit::ChatRequest) -> Result<Chat> {
        let agent_config = self.turn.agent_config.clone();
        if let Some(mocks) = agent_config.mocks.clone() {
            let permit = self.get_outbound_client().acquire_permit(MAX_COMPLETION_BYTES - 1)?;
            let reservation = TokenReservation::without_quota(&agent_config);
            let connect =
                async move { Ok(MeteredChat::new(mocks.start_chat(&name, request).await?, reservation, None)) };
            return Ok(Chat { state: ChatState::Connecting(Spawned::new(connect)), prefetched: None, _permit: permit });
        }
        let Some(model) = agent_config.config.models.get(&name).filter(|_| self.get_granted_models().contains(&name))
        else {
            let name = format!("{name:.100}");
            let hint = agent_config.format_grant_hint(format_args!("models = [{name:?}]"));
            return Err(Code::Denied.with_message(format_args!("the model {name:?} is not granted; {hint}")));
        };
        let mut request = ChatRequest::try_from(request)?;
        let permit = self.get_outbound_client().acquire_permit(MAX_COMPLETION_BYTES - 1)?;
        let reasoning_store = ReasoningStore::new(self.services.state.clone(), &self.turn);
        reasoning_store.attach_to_request(model, &mut request).await?;
        let span = if Span::current().is_none() {
            Span::none()
        } else {
            tracing::info_span!("chat", model = name, tokens = Empty)
        };
        let mut reservation =
            self.services.create_token_meter().reserve_tokens(&agent_config, request.estimate_tokens()).await?;
        reservation.record_in_span(span.clone());
        let client = self.services.models.for_tenant(&agent_config.tenant);
        let model = model.clone();
        let connect = async move {
            match client.start_chat(&model, &request).instrument(span).await {
                Ok(stream) => Ok(MeteredChat::new(stream, reservation, Some(reasoning_store))),
                Err(error) => {
                    reservation.settle_after_error(&error);
                    Err(error.with_context(format_args!("model {name}")))
                }
            }
        };
        Ok(Chat { state: ChatState::Connecting(Spawned::new(connect)), prefetched: None, _permit: permit })
    }
}

fn map_invalid_field<E: std::fmt::Display>(field: &str) -> impl Fn(E) -> Error {
    move |error| Code::Invalid.with_message(format_args!("{field}: {error}"))
}

impl TryFrom<wit::ChatRequest> for ChatRequest {
    type Error = Error;

    fn try_from(request: wit::ChatRequest) -> Result<Self> {
        let to_function = |wit::Tool { name, description, input_schema }| {
            Ok(ToolDefinition {
                name,
                description,
                input_schema: Json::parse(input_schema).map_err(map_invalid_field("input-schema"))?,
            })
        };
        Ok(Self {
            messages: request.messages.into_iter().map(ChatMessage::try_from).collect::<Result<_>>()?,
            tools: request.tools.into_iter().map(to_function).collect::<Result<_>>()?,
            output_schema: request
                .output_schema
                .map(Json::parse)
                .transpose()
                .map_err(map_invalid_field("output-schema"))?,
            options: request.options.map(JsonObject::parse).transpose().map_err(map_invalid_field("options"))?,
            reasoning_states: Default::default(),
        })
    }
}

impl TryFrom<wit::ChatMessage> for ChatMessage {
    type Error = Error;

    fn try_from(message: wit::ChatMessage) -> Result<Self> {
        Ok(match message {
            wit::ChatMessage::System(text) => Self::System(text),
            wit::ChatMessage::User(parts) => Self::User(
                parts.into_iter().map(Part::try_from).collect::<Result<_, _>>().map_err(map_invalid_field("a part"))?,
            ),
            wit::ChatMessage::Assistant(wit::Answer { text, tool_calls }) => {
                let calls = tool_calls.into_iter().map(|wit::ToolCall { id, name, arguments }| ToolCall {
                    id,
                    name,
                    arguments,
                });
                Self::Assistant(AssistantMessage { text, tool_calls: calls.collect() })
            }
            wit::ChatMessage::Tool(wit::ToolResult { call_id, text }) => Self::Tool { call_id, text },
        })
    }
}

impl From<Completion> for wit::Completion {
    fn from(Completion { message: answer, finish_reason, usage }: Completion) -> Self {
        let calls =
            answer.tool_calls.into_iter().map(|ToolCall { id, name, arguments }| wit::ToolCall { id, name, arguments });
        let answer = wit::Answer { text: answer.text, tool_calls: calls.collect() };
        Self { answer, finish_reason, input_tokens: usage.input_tokens, output_tokens: usage.output_tokens }
    }
}

impl wit::Host for Guest {
    async fn granted(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.get_granted_models().into())
    }

    async fn start(&mut self, model: String, request: wit::ChatRequest) -> ImportResult<Resource<Chat>> {
        let start = async {
            let mut chat = self.begin_chat(model, request).await?;
            chat.wait_for_stream().await?;
            Ok(chat)
        };
        let chat = start.await;
        self.push_result(chat)
    }

    async fn begin(&mut self, model: String, request: wit::ChatRequest) -> ImportResult<Resource<Chat>> {
        let chat = self.begin_chat(model, request).await;
        self.push_result(chat)
    }
}

impl wit::HostChat for Guest {
    async fn next(&mut self, chat: Resource<Chat>) -> ImportResult<Option<String>> {
        Ok(self.table.get_mut(&chat)?.next_chunk().await.map_err(Into::into))
    }

    async fn finish(&mut self, chat: Resource<Chat>) -> ImportResult<wit::Completion> {
        Ok(self.table.get_mut(&chat)?.wait_for_completion().await.map(Into::into).map_err(Into::into))
    }

    async fn subscribe(&mut self, chat: Resource<Chat>) -> wasmtime::Result<Resource<Pollable>> {
        self.create_pollable(&chat)
    }

    async fn drop(&mut self, chat: Resource<Chat>) -> wasmtime::Result<()> {
        Ok(self.table.delete(chat).map(drop)?)
    }
}
