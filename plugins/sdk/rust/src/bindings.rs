//! The contract, bound straight to this crate's types. Declaring those by hand keeps wit-bindgen out of native builds;
//! the generated code fails to compile if one differs from the WIT.

#![allow(unsafe_code, unused_unsafe, clippy::undocumented_unsafe_blocks)]

use crate::types::agents::TaskState;
use crate::types::content::Role;

wit_bindgen::generate!({
    world: "plugin",
    path: "wit",
    pub_export_macro: true,
    export_macro_name: "export_plugin",
    with: {
        "warren:agent/types@1.1.0/error": crate::error::HostError,
        "warren:agent/types@1.1.0/content": crate::types::content::Content,
        "warren:agent/types@1.1.0/part": crate::types::content::Part,
        "warren:agent/types@1.1.0/role": crate::types::content::Role,
        "warren:agent/types@1.1.0/message": crate::types::content::Message,
        "warren:agent/types@1.1.0/reply": crate::types::content::Reply,
        "warren:agent/types@1.1.0/artifact": crate::types::content::Artifact,
        "warren:agent/agent@1.1.0/outcome": crate::outcome::Outcome,
        "warren:agent/log@1.1.0/level": crate::types::log::Level,
        "warren:agent/state@1.1.0/scope": crate::types::state::Scope,
        "warren:agent/http@1.1.0/request": crate::types::http::Request,
        "warren:agent/models@1.1.0/tool": crate::types::models::Tool,
        "warren:agent/models@1.1.0/tool-call": crate::types::models::ToolCall,
        "warren:agent/models@1.1.0/answer": crate::types::models::Answer,
        "warren:agent/models@1.1.0/tool-result": crate::types::models::ToolResult,
        "warren:agent/models@1.1.0/chat-message": crate::types::models::ChatMessage,
        "warren:agent/models@1.1.0/chat-request": crate::types::models::ChatRequest,
        "warren:agent/models@1.1.0/completion": crate::types::models::Completion,
        "warren:agent/tools@1.1.0/tool": crate::types::tools::Tool,
        "warren:agent/tools@1.1.0/output": crate::types::tools::Output,
        "warren:agent/agents@1.1.0/skill": crate::types::agents::Skill,
        "warren:agent/agents@1.1.0/peer": crate::types::agents::Peer,
        "warren:agent/agents@1.1.0/request": crate::types::agents::Request,
        "warren:agent/agents@1.1.0/task-state": crate::types::agents::TaskState,
        "warren:agent/agents@1.1.0/status": crate::types::agents::Status,
        "warren:agent/agents@1.1.0/chunk": crate::types::agents::Chunk,
        "warren:agent/agents@1.1.0/update": crate::types::agents::Update,
        "warren:agent/agents@1.1.0/report": crate::types::agents::Report,
    },
});

// The generated code expects this of each enum that the host hands over.
impl Role {
    fn _lift(index: u8) -> Self {
        [Self::User, Self::Agent][usize::from(index)]
    }
}

impl TaskState {
    fn _lift(index: u8) -> Self {
        use TaskState::*;
        [Submitted, Working, InputRequired, AuthRequired, Completed, Failed, Canceled, Rejected][usize::from(index)]
    }
}
