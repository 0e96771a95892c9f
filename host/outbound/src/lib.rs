//! Clients for everything that the host calls over the network: models, MCP servers, remote agents and guest HTTP.
//!
//! Every request goes through [`EgressClient`], which enforces the SSRF policy. Each client is a separate handle that
//! is cheap to clone, and its constructor does no I/O.

mod egress;
mod error;
mod gateway;
mod guest_http;
mod json_api;
mod models;
mod redact;
mod remote_agents;
mod tools;

pub use egress::*;
pub use error::{Code, Error, Result};
pub use gateway::{API_KEY_PLACEHOLDER, ModelRequest, ModelResponseBody, ModelTarget};
pub use guest_http::{GuestHttpClient, RedactedBody};
pub use models::*;
pub use redact::{Redactor, StreamRedactor};
pub use remote_agents::*;
pub use tools::*;
