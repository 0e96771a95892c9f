//! Validates components, merges their shared libraries and compiles them in a child process.

mod bundle;
mod child_process;
mod compile;
mod engine_config;
mod error;
mod header;
mod limits;
mod merge;
mod slot_limits;

pub use bundle::{BundleEntry, INDEX_ENTRY_OVERHEAD_BYTES, MAX_PATH_BYTES, SECTION_NAME, read_bundle_index};
pub use child_process::run_compiler_process;
pub use compile::compile_component;
pub use engine_config::create_engine_config;
pub use error::CompileError;
pub use header::check_header;
pub use limits::{COMPILE_TIMEOUT, MAX_COMPILER_MEMORY};
pub use slot_limits::TABLES_PER_SLOT;
