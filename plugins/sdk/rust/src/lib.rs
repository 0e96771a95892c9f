//! Write an A2A agent that runs in Warren.
//!
//! An [`Agent`] lists its [`Skill`]s, each with a handler, and [`export!`] makes it the plugin. A handler runs one turn
//! in a fresh sandbox: it takes the [`Task`] and the client's [`Message`], and returns an [`Outcome`]. An error fails
//! the task with its text.
//!
//! Built for anything but WebAssembly, the same calls reach the in-memory host of the `testing` module, so handlers
//! run under `cargo test`.

mod agent;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod bindings;
mod content;
mod error;
mod host;
mod outcome;
mod services;
mod task;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod types;

pub use agent::{Agent, Extension, Handler, Skill, Wants};
pub use error::{HostError, Result};
pub use outcome::Outcome;
pub use serde_json::{self, Value, json};
pub use services::{agents, http, log, models, settings, state, system, tools};
pub use task::{Chunk, Stream, Task, TextStream};
pub use types::content::{Artifact, Content, Message, Part, Reply, Role};

/// Makes an [`Agent`] this crate's plugin. The expression must be constant.
#[macro_export]
macro_rules! export {
    ($agent:expr) => {
        /// The agent that this crate exports.
        pub static AGENT: $crate::Agent = $agent;

        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code)]
        const _: () = {
            struct Plugin;

            impl $crate::bindings::exports::warren::agent::agent::Guest for Plugin {
                fn describe() -> String {
                    AGENT.manifest()
                }
                fn execute(message: $crate::Message) -> $crate::Outcome {
                    AGENT.execute(message)
                }
                fn cancel() {
                    AGENT.cancel()
                }
            }

    $crate::bindings::export_plugin!(Plugin with_types_in $crate::bindings);
        };
    };
}
