//! Parts, messages and artifacts. `metadata` is always a JSON object, as text.

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Content {
    Text(String),
    Bytes(Vec<u8>),
    /// A file by reference. The host never fetches it.
    Url(String),
    /// JSON text.
    Data(String),
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Part {
    pub content: Content,
    pub media_type: Option<String>,
    pub filename: Option<String>,
    pub metadata: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Role {
    User,
    Agent,
}

/// A message of the task's conversation.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Message {
    pub id: String,
    pub role: Role,
    pub parts: Vec<Part>,
    pub metadata: Option<String>,
    /// URIs of the extensions that this message uses.
    pub extensions: Vec<String>,
    pub reference_task_ids: Vec<String>,
}

/// A message that the agent writes. Text, a JSON value, a part or a list of parts converts to one.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Reply {
    pub parts: Vec<Part>,
    pub metadata: Option<String>,
    pub extensions: Vec<String>,
}

/// A result of the task, or one chunk of it. Text, a JSON value, a part or a list of parts converts to one.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Artifact {
    /// Unique in the task. If it is empty the host chooses.
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub parts: Vec<Part>,
    pub metadata: Option<String>,
    pub extensions: Vec<String>,
}
