//! Model providers, as strict mocks.

mod gateway;
mod providers;
mod rerank;
pub mod usage;
