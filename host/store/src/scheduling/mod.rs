//! Shares the store's connections and its group commits fairly between tenants, on either backend.

pub mod connections;
pub mod write_queue;
