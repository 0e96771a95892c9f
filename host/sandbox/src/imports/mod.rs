//! The host implementation of each import. All are linked for every guest; grants are checked at call time.

pub mod agents;
mod filesystem;
pub mod http;
mod linker;
mod log;
pub mod models;
pub mod poll;
mod result;
mod settings;
mod state;
mod system;
mod task;
pub mod tools;
mod wasi_http;

pub use linker::create_linker;
