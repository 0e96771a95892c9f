//! Delegation to the agents that the operator granted. A [`Call`] starts when it is sent, so several can run
//! at once.

use crate::error::HostError;
use crate::host;
pub use crate::host::agents::{Call, cancel_task, granted};
pub use crate::types::agents::{Chunk, Peer, Report, Request, Skill, Status, TaskState, Update};
use crate::types::content::{Artifact, Reply};

/// Sends a message to a local agent by name, or a remote one by URL.
pub fn send(address: &str, message: impl Into<Reply>) -> Result<Call, HostError> {
    Request::new(message).send(address)
}

/// Waits until `next` would not wait on one of `calls`, and returns that one's index.
pub fn ready(calls: &[&Call]) -> Result<usize, HostError> {
    Ok(host::agents::ready(calls)? as usize)
}

impl Request {
    pub fn new(message: impl Into<Reply>) -> Self {
        Self { message: message.into(), skill: None, task_id: None, context_id: None }
    }

    pub fn skill(self, id: impl Into<String>) -> Self {
        Self { skill: Some(id.into()), ..self }
    }

    /// Continues the peer's task, as when answering its question.
    pub fn task_id(self, id: impl Into<String>) -> Self {
        Self { task_id: Some(id.into()), ..self }
    }

    pub fn context_id(self, id: impl Into<String>) -> Self {
        Self { context_id: Some(id.into()), ..self }
    }

    pub fn send(&self, address: &str) -> Result<Call, HostError> {
        host::agents::send(address, self)
    }
}

impl Report {
    /// The text of the artifacts, one per line, or else that of the status message.
    pub fn text(&self) -> String {
        let texts = self.artifacts.iter().map(Artifact::text);
        let text = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        match &self.status.message {
            Some(message) if text.is_empty() => message.text(),
            _ => text,
        }
    }
}

impl TaskState {
    /// The state as the plugin contract spells it, such as `input-required`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Working => "working",
            Self::InputRequired => "input-required",
            Self::AuthRequired => "auth-required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::Rejected => "rejected",
        }
    }
}
