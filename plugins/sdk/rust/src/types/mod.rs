//! The data types of the host interface. Both the services and the host implementations depend on them.

pub mod agents;
pub mod content;
pub mod http;
pub mod log;
pub mod models;
pub mod state;
pub mod tools;
