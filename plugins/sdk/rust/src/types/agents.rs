//! The data types of the `agents` service.

use super::content::{Artifact, Message, Reply};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Peer {
    /// What [`send`](crate::agents::send) takes.
    pub address: String,
    pub name: String,
    pub description: String,
    pub skills: Vec<Skill>,
    /// The whole agent card, as A2A 1.0 JSON.
    pub card: String,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Request {
    pub message: Reply,
    /// If omitted, the peer routes the message itself.
    pub skill: Option<String>,
    pub task_id: Option<String>,
    /// If omitted, a local peer shares this task's context and a remote one starts its own.
    pub context_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum TaskState {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Status {
    pub state: TaskState,
    pub message: Option<Message>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub artifact: Artifact,
    pub append: bool,
    pub last_chunk: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    Status(Status),
    Artifact(Chunk),
}

/// The result of the peer's turn. A bare reply is completed, with no task id.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub task_id: Option<String>,
    pub context_id: String,
    pub status: Status,
    pub artifacts: Vec<Artifact>,
}
