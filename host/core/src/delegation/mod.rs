//! Executes a guest's calls to other agents.

mod channel;
pub mod context;
mod delegator;
pub mod factory;
mod local;
mod remote;
pub mod service;
