//! The MCP client. Each [`SessionOwner`] has a separate session, so a stateful server cannot leak state between them.

mod client;
mod connection;
mod connector;
mod http_endpoint;
mod http_sse;
mod lease;
mod owner;
mod process;
mod server;
mod streamable_http;

pub use client::ToolClient;
pub use connection::{Tool, ToolOutput};
pub use lease::SessionLease;
pub use owner::SessionOwner;
