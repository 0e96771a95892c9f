//! The task, the mocks and the recorded output of a test.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;

use super::validation::parse_json_object;
use crate::error::HostError;
use crate::types::content::{Artifact, Message, Reply, Role};
use crate::types::{agents, http, log, models, state, tools};

/// A mock of a service: takes the name of the model, tool server or agent, and the request.
pub type StandIn<Request, Response> = Option<Box<dyn FnMut(&str, &Request) -> Result<Response, HostError>>>;

/// The response of an HTTP mock.
#[derive(Clone, Debug)]
pub struct HttpResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpResponse {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: Vec::new(), body: body.into() }
    }
}

/// The request to a mock of a tool server.
#[derive(Clone, Debug)]
pub struct ToolRequest {
    pub name: String,
    pub arguments: Value,
}

#[derive(Default)]
pub struct TestHost {
    /// The skill to run; the agent's first if empty.
    pub skill: String,
    pub caller: Option<String>,
    pub scopes: Vec<String>,
    pub request_metadata: Option<Value>,
    pub accepted_output_modes: Vec<String>,
    pub active_extensions: Vec<String>,
    pub restarts: u32,
    pub settings: Option<Value>,
    /// Messages for `Task::receive`.
    pub inbox: VecDeque<Message>,

    pub history: Vec<Message>,
    pub progress: Vec<Reply>,
    /// The progress that is not yet in `history`.
    pub latest_progress: Option<Reply>,
    /// With their chunks joined.
    pub artifacts: Vec<Artifact>,
    pub saved: Option<Vec<u8>>,
    pub state: BTreeMap<(state::Scope, String), Vec<u8>>,
    pub logs: Vec<(log::Level, String)>,
    /// The address and task id of each peer's task that was canceled.
    pub canceled: Vec<(String, String)>,

    /// Takes the URL and the request.
    pub http: StandIn<http::Request, HttpResponse>,
    /// Granted under the name `default`.
    pub model: StandIn<models::ChatRequest, models::Answer>,
    pub tools: Vec<tools::Tool>,
    pub tool_server: StandIn<ToolRequest, tools::Output>,
    pub peers: Vec<agents::Peer>,
    pub peer: StandIn<agents::Request, agents::Report>,
}

thread_local! {
    pub(super) static CURRENT_HOST: RefCell<TestHost> = RefCell::default();
    /// Not a field, because callers construct a `TestHost` with struct update syntax, which needs every field public.
    pub(super) static IS_CANCELING: Cell<bool> = const { Cell::new(false) };
}

impl TestHost {
    pub(super) fn record_message(&mut self, message: &Message) {
        self.replace_progress(None);
        self.history.push(message.clone());
    }

    pub(super) fn record_reply(&mut self, Reply { parts, metadata, extensions }: Reply) {
        self.history.push(Message { role: Role::Agent, metadata, extensions, ..parts.into() });
    }

    /// As on a real host, progress enters the history when a later status or message replaces it.
    pub(super) fn replace_progress(&mut self, progress: Option<Reply>) {
        if let Some(previous) = std::mem::replace(&mut self.latest_progress, progress) {
            self.record_reply(previous);
        }
    }

    /// Returns the artifact's id, which is generated if `chunk` has none.
    pub(super) fn add_chunk(&mut self, mut chunk: Artifact, append: bool) -> Result<String, HostError> {
        if chunk.id.is_empty() {
            let mut ids = (self.artifacts.len() + 1..).map(|number| format!("artifact-{number}"));
            chunk.id = ids.find(|id| self.artifacts.iter().all(|artifact| artifact.id != *id)).unwrap_or_default();
        }
        let id = chunk.id.clone();
        match (self.artifacts.iter_mut().find(|existing| existing.id == id), append) {
            (Some(existing), true) => {
                existing.parts.extend(chunk.parts);
                if let Some(metadata) = &chunk.metadata {
                    let mut members = parse_json_object("metadata", existing.metadata.as_deref().unwrap_or("{}"))?;
                    members.extend(parse_json_object("metadata", metadata)?);
                    existing.metadata = serde_json::to_string(&members).ok();
                }
            }
            (Some(existing), false) => *existing = chunk,
            (None, true) => {
                let message = format!("cannot append to the artifact {id:?}, which does not exist");
                return Err(HostError::new("not-found", message));
            }
            (None, false) => self.artifacts.push(chunk),
        }
        Ok(id)
    }
}
