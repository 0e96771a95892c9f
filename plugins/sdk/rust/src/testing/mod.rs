//! An in-memory host, for testing handlers with plain `cargo test`.
//!
//! One [`TestHost`] is one task. Set its input fields, [`send`](TestHost::send) each turn's message,
//! and assert on its output fields. A service with no mock is denied, as on a real host.
//!
//! Under `warren test`, each turn runs in the built plugin, in the real sandbox, and a trap there is a panic here.

#[doc(hidden)]
pub mod imports;
mod sandbox;
mod test_host;
mod turn;
mod validation;

pub use test_host::{HttpResponse, StandIn, TestHost, ToolRequest};
