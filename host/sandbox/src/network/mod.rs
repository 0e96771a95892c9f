//! The outbound connections of one sandbox, shared by the `http`, `wasi:http`, `models` and `tools` imports.

pub mod body;
pub mod client;
pub mod limits;
mod metered_body;
mod model_call;
mod permits;
pub mod wasi_hooks;

use std::sync::Arc;

use warren_host_outbound::SessionLease;

/// Each field is initialized on first use, since most turns make no outbound request.
#[derive(Default)]
pub struct NetworkState {
    pub outbound: Option<client::OutboundClient>,
    pub wasi: Option<Box<wasi_hooks::WasiHttpState>>,
    /// The MCP sessions, by server name.
    pub tool_leases: Vec<(String, Arc<SessionLease>)>,
}
