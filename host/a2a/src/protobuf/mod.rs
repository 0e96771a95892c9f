//! Converts the model to and from the messages of the official `a2a-pb` crate.

pub mod read;
mod value_limit;
pub mod write;
