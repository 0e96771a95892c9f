//! Hot reload, durability, sandbox limits and invalid input.

pub mod compiler_process;
pub mod components;
mod crashes;
mod files;
mod input;
mod libraries;
mod limits;
mod reload;
mod routing;
mod settings;
