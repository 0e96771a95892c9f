//! The A2A data model, its codecs and the JSON-RPC envelope.
//!
//! The model's serde representation is A2A 1.0 ProtoJSON. [`v03`] and [`protobuf`] convert to and from it.

mod accumulator;
mod artifact_merger;
pub mod client;
mod error;
mod event;
mod id;
mod json;
pub mod jsonrpc;
mod media;
mod message;
mod operation;
pub mod protobuf;
mod protojson;
mod remote_task;
mod requests;
mod size;
mod task;
mod timestamp;
pub mod v03;
mod version;

pub use accumulator::{AccumulatedTask, TaskAccumulator};
pub use error::{Error, ErrorKind, Result};
pub use event::{SendResult, TaskEvent, TaskEventRef};
pub use id::{Id, generate_id};
pub use json::{Json, JsonError, JsonObject, MAX_DEPTH};
pub use media::{accepts_media_type, strip_media_type_parameters};
pub use message::{Artifact, Content, Message, Part, Role};
pub use operation::Operation;
pub use protojson::{ObjectOnly, decode_request};
pub use remote_task::{RemoteTask, RemoteTaskEvent};
pub use requests::{
    Authentication, GetTaskRequest, ListPushConfigsRequest, ListTasksRequest, PushConfig, PushConfigPage,
    PushConfigRef, SendConfiguration, SendMessageRequest, TaskPage, TaskRef,
};
pub use task::{ArtifactChunk, Placement, State, Task, TaskMetadata, TaskStatus};
pub use timestamp::Timestamp;
pub use version::Version;
