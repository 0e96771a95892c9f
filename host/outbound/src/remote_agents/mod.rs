//! The A2A client: versions 1.x and 0.3 over JSON-RPC, HTTP+JSON and gRPC, with a size limit and a timeout on every
//! response.

mod agent;
mod bindings;
mod card;
mod client;
mod discovery;
mod interface;
mod transport;
mod turn;

pub use agent::RemoteAgent;
pub use card::{RemoteCard, RemoteSkill};
pub use client::A2aClient;
pub use turn::RemoteTurn;
