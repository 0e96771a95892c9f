//! The network layer of the host. One port serves the A2A bindings, MCP, agent cards, the admin API and the console.

mod admin;
pub mod admin_api;
mod admission;
mod auth;
mod base;
mod body;
mod capacity;
mod cards;
mod connection;
mod console;
mod cors;
mod dispatcher;
mod draft_filter;
mod event_chunks;
mod grpc;
mod health;
mod jsonrpc;
mod listener;
mod mcp;
mod metrics;
mod output;
mod paged;
mod reloading_files;
mod request;
mod reserved_bytes;
mod response;
mod rest;
mod router;
mod server;
mod sse;
mod surface;
mod tls;
mod trace;

pub use listener::Listener;
pub use server::{Server, ServerServices};
