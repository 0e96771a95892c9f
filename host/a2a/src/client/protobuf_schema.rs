//! The protobuf fields that the client reads or writes, in A2A 1.x and 0.3, with their ProtoJSON names.
//!
//! Generated types are unsuitable: they reject a response for one malformed field, expand two bytes of input to over 100
//! bytes of memory, and exist only for 1.x.

use crate::{operation::Operation, version::Version};

pub(super) type Schema = &'static [Field];

pub(super) struct Field {
    pub number: u32,
    pub name: &'static str,
    pub kind: Kind,
    pub is_repeated: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    String,
    Bytes,
    Bool,
    /// An `int32`, or an enum that is only read.
    Integer,
    Role,
    Timestamp,
    /// A `google.protobuf.Struct` that is skipped if it is malformed.
    Metadata,
    /// A `google.protobuf.Struct`.
    Struct,
    /// A `google.protobuf.Value`.
    Value,
    Message(Schema),
}

pub(super) fn get_request_schema(version: Version, operation: Operation) -> Schema {
    match (version, operation) {
        (Version::V1, Operation::SendMessage | Operation::SendStreamingMessage) => v1::SEND_REQUEST,
        (Version::V03, Operation::SendMessage | Operation::SendStreamingMessage) => v03::SEND_REQUEST,
        (Version::V1, _) => v1::TASK_REQUEST,
        (Version::V03, _) => v03::TASK_REQUEST,
    }
}

/// `SendMessageResponse` has a subset of the fields of `StreamResponse`.
pub(super) fn get_response_schema(version: Version, operation: Operation) -> Schema {
    match (version, operation) {
        (Version::V1, Operation::SendMessage | Operation::SendStreamingMessage) => v1::STREAM_RESPONSE,
        (Version::V03, Operation::SendMessage | Operation::SendStreamingMessage) => v03::STREAM_RESPONSE,
        (Version::V1, _) => v1::TASK,
        (Version::V03, _) => v03::TASK,
    }
}

const fn define_field(number: u32, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind, is_repeated: false }
}

const fn define_list(number: u32, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind, is_repeated: true }
}

/// Defines the messages that are the same in both versions, apart from the `MESSAGE` and `ARTIFACT` that they contain.
macro_rules! define_shared_messages {
    () => {
        const STATUS: Schema = &[
            define_field(1, "state", Kind::Integer),
            define_field(2, "message", Kind::Message(MESSAGE)),
            define_field(3, "timestamp", Kind::Timestamp),
        ];
        pub const TASK: Schema = &[
            define_field(1, "id", Kind::String),
            define_field(2, "contextId", Kind::String),
            define_field(3, "status", Kind::Message(STATUS)),
            define_list(4, "artifacts", Kind::Message(ARTIFACT)),
            define_field(6, "metadata", Kind::Metadata),
        ];
        const STATUS_UPDATE: Schema = &[
            define_field(1, "taskId", Kind::String),
            define_field(2, "contextId", Kind::String),
            define_field(3, "status", Kind::Message(STATUS)),
        ];
        const ARTIFACT_UPDATE: Schema = &[
            define_field(1, "taskId", Kind::String),
            define_field(2, "contextId", Kind::String),
            define_field(3, "artifact", Kind::Message(ARTIFACT)),
            define_field(4, "append", Kind::Bool),
            define_field(5, "lastChunk", Kind::Bool),
        ];
        pub const STREAM_RESPONSE: Schema = &[
            define_field(1, "task", Kind::Message(TASK)),
            define_field(2, "message", Kind::Message(MESSAGE)),
            define_field(3, "statusUpdate", Kind::Message(STATUS_UPDATE)),
            define_field(4, "artifactUpdate", Kind::Message(ARTIFACT_UPDATE)),
        ];
    };
}

mod v1 {
    use super::{Kind, Schema, define_field, define_list};

    const PART: Schema = &[
        define_field(1, "text", Kind::String),
        define_field(2, "raw", Kind::Bytes),
        define_field(3, "url", Kind::String),
        define_field(4, "data", Kind::Value),
        define_field(5, "metadata", Kind::Metadata),
        define_field(6, "filename", Kind::String),
        define_field(7, "mediaType", Kind::String),
    ];
    const MESSAGE: Schema = &[
        define_field(1, "messageId", Kind::String),
        define_field(2, "contextId", Kind::String),
        define_field(3, "taskId", Kind::String),
        define_field(4, "role", Kind::Role),
        define_list(5, "parts", Kind::Message(PART)),
        define_field(6, "metadata", Kind::Metadata),
        define_list(7, "extensions", Kind::String),
        define_list(8, "referenceTaskIds", Kind::String),
    ];
    const ARTIFACT: Schema = &[
        define_field(1, "artifactId", Kind::String),
        define_field(2, "name", Kind::String),
        define_field(3, "description", Kind::String),
        define_list(4, "parts", Kind::Message(PART)),
        define_field(5, "metadata", Kind::Metadata),
        define_list(6, "extensions", Kind::String),
    ];
    const CONFIGURATION: Schema = &[
        define_list(1, "acceptedOutputModes", Kind::String),
        define_field(3, "historyLength", Kind::Integer),
        define_field(4, "returnImmediately", Kind::Bool),
    ];
    pub const SEND_REQUEST: Schema = &[
        define_field(1, "tenant", Kind::String),
        define_field(2, "message", Kind::Message(MESSAGE)),
        define_field(3, "configuration", Kind::Message(CONFIGURATION)),
        define_field(4, "metadata", Kind::Metadata),
    ];
    pub const TASK_REQUEST: Schema = &[define_field(1, "tenant", Kind::String), define_field(2, "id", Kind::String)];
    define_shared_messages!();
}

mod v03 {
    use super::{Kind, Schema, define_field, define_list};

    const FILE: Schema = &[
        define_field(1, "fileWithUri", Kind::String),
        define_field(2, "fileWithBytes", Kind::Bytes),
        define_field(3, "mimeType", Kind::String),
        define_field(4, "name", Kind::String),
    ];
    const DATA: Schema = &[define_field(1, "data", Kind::Struct)];
    const PART: Schema = &[
        define_field(1, "text", Kind::String),
        define_field(2, "file", Kind::Message(FILE)),
        define_field(3, "data", Kind::Message(DATA)),
        define_field(4, "metadata", Kind::Metadata),
    ];
    const MESSAGE: Schema = &[
        define_field(1, "messageId", Kind::String),
        define_field(2, "contextId", Kind::String),
        define_field(3, "taskId", Kind::String),
        define_field(4, "role", Kind::Role),
        define_list(5, "content", Kind::Message(PART)),
        define_field(6, "metadata", Kind::Metadata),
        define_list(7, "extensions", Kind::String),
    ];
    const ARTIFACT: Schema = &[
        define_field(1, "artifactId", Kind::String),
        define_field(3, "name", Kind::String),
        define_field(4, "description", Kind::String),
        define_list(5, "parts", Kind::Message(PART)),
        define_field(6, "metadata", Kind::Metadata),
        define_list(7, "extensions", Kind::String),
    ];
    const CONFIGURATION: Schema = &[
        define_list(1, "acceptedOutputModes", Kind::String),
        define_field(3, "historyLength", Kind::Integer),
        define_field(4, "blocking", Kind::Bool),
    ];
    pub const SEND_REQUEST: Schema = &[
        define_field(1, "message", Kind::Message(MESSAGE)),
        define_field(2, "configuration", Kind::Message(CONFIGURATION)),
        define_field(3, "metadata", Kind::Metadata),
    ];
    pub const TASK_REQUEST: Schema = &[define_field(1, "name", Kind::String)];
    define_shared_messages!();
}
