//! Exposes each skill as an MCP tool over Streamable HTTP. Requests are stateless, so any host of a cluster can serve
//! them.

mod arguments;
mod call;
mod handler;
mod messages;
mod resource_metadata;
mod tool_result;
mod tools;

pub(crate) use handler::McpHandler;
pub(crate) use resource_metadata::create_metadata_routes;
