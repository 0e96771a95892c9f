//! The backend that multiple hosts share. PostgreSQL does all the coordination, and its clock times every lease.

mod admin;
mod commit;
mod config;
mod handle;
mod legacy_certificate;
mod lifecycle;
mod listener;
mod listing;
mod migrate;
mod plugins;
mod pool;
mod pooler;
mod push;
mod state;
mod task_row;
mod tasks;
mod tls;
mod url;
mod usage;
mod values;
mod verifier;
mod writer;

pub use lifecycle::connect;
