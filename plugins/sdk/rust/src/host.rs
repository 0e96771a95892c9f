//! The host's imports: the generated bindings in WebAssembly, and the in-memory test host on any other target.

#[cfg(target_family = "wasm")]
pub use crate::bindings::warren::agent::{agents, http, log, models, settings, state, system, task, tools};
#[cfg(not(target_family = "wasm"))]
pub use crate::testing::imports::{agents, http, log, models, settings, state, system, task, tools};
