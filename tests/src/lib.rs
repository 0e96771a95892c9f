//! The harness of the scenarios: a real `warren` process on loopback, and clients for it.

mod child_process;
pub mod client;
mod host;
mod message;
pub mod pgbouncer;
pub mod postgres;
mod probe;
mod wait;
mod workspace;

pub use child_process::ChildProcess;
pub use client::{Binding, Client, ClientError, EventStream};
pub use host::{Host, Setup};
pub use message::{
    address_to_task, build_data_message, build_message, build_text_message, get_state, get_status_text, get_texts,
};
pub use probe::{assert_op_error, build_ops_message, get_op_results, run_op, try_run_op, try_run_ops};
pub use wait::{TIMEOUT, wait_until};
pub use workspace::{compute_sha256, find_binary, get_plugin_path, get_workspace_root, read_plugin};
