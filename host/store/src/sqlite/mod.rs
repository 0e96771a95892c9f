//! The default backend: one SQLite file, one writer with group commit, and a small pool of readers.

mod admin;
mod commit;
mod connection;
mod group;
mod handle;
mod lifecycle;
mod listing;
mod plugins;
mod push;
mod query;
mod retention;
mod state;
mod task_row;
mod tasks;
mod transaction;
mod usage;
mod writer;

pub use handle::SqliteStore;
