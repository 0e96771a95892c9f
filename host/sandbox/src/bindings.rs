//! Rust bindings for `wit/`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    // The wire format of `mock`.
    additional_derives: [serde::Serialize, serde::Deserialize],
    exports: { default: async },
    imports: {
        // Only calls that can block are async, since a future adds overhead.
        "warren:agent/task.history": async | trappable,
        "warren:agent/task.artifacts": async | trappable,
        "warren:agent/task.receive": async | trappable,
        "warren:agent/task.working": async | trappable,
        "warren:agent/task.emit": async | trappable,
        "warren:agent/task.flush": async | trappable,
        "warren:agent/system.sleep": async | trappable,
        "warren:agent/state": async | trappable,
        "warren:agent/http": async | trappable,
        "warren:agent/models": async | trappable,
        "warren:agent/tools": async | trappable,
        "warren:agent/agents": async | trappable,
        "warren:agent/poll.wait": async | trappable,
        default: trappable,
    },
    with: {
        "warren:agent/http.response": super::imports::http::Response,
        "warren:agent/http.pending-response": super::imports::http::PendingResponse,
        "warren:agent/tools.pending-output": super::imports::tools::PendingOutput,
        "warren:agent/poll.pollable": super::imports::poll::Pollable,
        "warren:agent/models.chat": super::imports::models::Chat,
        "warren:agent/agents.call": super::imports::agents::Call,
    },
});

pub use self::{exports::warren::agent::agent::Outcome, warren::agent::*};
