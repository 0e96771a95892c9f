//! Push notifications. Each config holds a cursor into its task's log, which serves as a transactional outbox with
//! at-least-once delivery.

pub mod config_service;
mod delivery;
pub mod dispatcher;
mod payloads;
mod target;
