//! Tasks, their states and their artifact chunks.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    id::Id,
    message::{Artifact, Message},
    protojson::{deserialize_enum_number, deserialize_nullable, is_default},
    timestamp::Timestamp,
};

/// The discriminants are the protobuf enum numbers. They are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum State {
    Submitted = 1,
    Working = 2,
    Completed = 3,
    Failed = 4,
    Canceled = 5,
    InputRequired = 6,
    Rejected = 7,
    AuthRequired = 8,
}

const STATE_NAMES: [&str; 9] = [
    "TASK_STATE_UNSPECIFIED",
    "TASK_STATE_SUBMITTED",
    "TASK_STATE_WORKING",
    "TASK_STATE_COMPLETED",
    "TASK_STATE_FAILED",
    "TASK_STATE_CANCELED",
    "TASK_STATE_INPUT_REQUIRED",
    "TASK_STATE_REJECTED",
    "TASK_STATE_AUTH_REQUIRED",
];

impl State {
    pub const ALL: [Self; 8] = [
        Self::Submitted,
        Self::Working,
        Self::Completed,
        Self::Failed,
        Self::Canceled,
        Self::InputRequired,
        Self::Rejected,
        Self::AuthRequired,
    ];

    pub fn from_number(number: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|state| *state as i64 == number)
    }

    /// The name used by A2A 0.3 and in user-facing output.
    pub fn as_label(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Working => "working",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::InputRequired => "input-required",
            Self::Rejected => "rejected",
            Self::AuthRequired => "auth-required",
        }
    }

    pub fn from_label(label: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.as_label() == label)
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Submitted | Self::Working)
    }

    pub fn is_interrupted(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    pub fn is_terminal(self) -> bool {
        !self.is_active() && !self.is_interrupted()
    }

    /// Deserializes `null` and `TASK_STATE_UNSPECIFIED` as `None`.
    pub(crate) fn deserialize_optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        #[derive(Deserialize)]
        struct StateNumber(#[serde(deserialize_with = "deserialize_state_number")] usize);
        Ok(Option::<StateNumber>::deserialize(deserializer)?.and_then(|number| Self::from_number(number.0 as i64)))
    }
}

fn deserialize_state_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    deserialize_enum_number(deserializer, &STATE_NAMES)
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(STATE_NAMES[*self as usize])
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize_optional(deserializer)?.ok_or_else(|| D::Error::custom("the task state is unspecified"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskStatus {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub timestamp: Timestamp,
}

impl TaskStatus {
    pub fn now(state: State, message: Option<Message>) -> Self {
        Self { state, message, timestamp: Timestamp::now() }
    }
}

/// A new artifact or, if `append` is set, more parts for an existing one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArtifactChunk {
    pub artifact: Artifact,
    #[serde(default, deserialize_with = "deserialize_nullable", skip_serializing_if = "is_default")]
    pub append: bool,
    #[serde(
        default,
        alias = "last_chunk",
        deserialize_with = "deserialize_nullable",
        skip_serializing_if = "is_default"
    )]
    pub last_chunk: bool,
}

impl From<Artifact> for ArtifactChunk {
    /// A chunk that replaces any earlier artifact with the same id.
    fn from(artifact: Artifact) -> Self {
        Self { artifact, append: false, last_chunk: false }
    }
}

/// The routing result of a task. All three fields are empty if no agent accepted it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Placement {
    pub agent: Id,
    pub skill: Id,
    /// The SHA-256 of the plugin, in hex.
    pub version: Id,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TaskMetadata {
    pub warren: Placement,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: Id,
    pub context_id: Id,
    pub status: TaskStatus,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    pub metadata: TaskMetadata,
}
