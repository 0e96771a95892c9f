//! The ways in which a turn can end.

use crate::types::content::Reply;

/// How a turn ends. The reply, if any, becomes the task's status message.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Outcome {
    Completed(Option<Reply>),
    /// The task waits, holding no sandbox, until the client sends another message.
    InputRequired(Option<Reply>),
    /// As `InputRequired`, for a credential.
    AuthRequired(Option<Reply>),
    Rejected(Option<Reply>),
    Failed(Option<Reply>),
    /// A bare answer that creates no task. If the task already exists, this completes it.
    Reply(Reply),
}

impl Outcome {
    /// Completes the task with no status message.
    pub const DONE: Self = Self::Completed(None);

    pub fn completed(reply: impl Into<Reply>) -> Self {
        Self::Completed(Some(reply.into()))
    }

    pub fn input_required(question: impl Into<Reply>) -> Self {
        Self::InputRequired(Some(question.into()))
    }

    pub fn auth_required(prompt: impl Into<Reply>) -> Self {
        Self::AuthRequired(Some(prompt.into()))
    }

    pub fn rejected(reason: impl Into<Reply>) -> Self {
        Self::Rejected(Some(reason.into()))
    }

    pub fn failed(reason: impl Into<Reply>) -> Self {
        Self::Failed(Some(reason.into()))
    }

    pub fn reply(reply: impl Into<Reply>) -> Self {
        Self::Reply(reply.into())
    }
}
