//! A2A 0.3, converted to and from the model at the protocol boundary.

pub mod client;
pub mod read;
mod write;

pub(crate) use write::WRAPPED_DATA_MARKER;
pub use write::Wire;
