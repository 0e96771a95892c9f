//! Which agents exist, and which plugin version each one serves.
//!
//! The store's deployments are the source of truth. The plugin directory and the admin API both write them, and the
//! last write wins.

pub mod catalog;
mod code_cache;
pub mod compiler_pool;
mod deployment_index;
mod directory_scan;
mod directory_source;
mod lazy_router;
pub mod load_error;
pub mod loader;
pub mod paths;
pub mod plugin_id;
pub mod plugin_version;
mod precompilation;
pub mod service;
pub mod watcher;
