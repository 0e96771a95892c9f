//! The SDKs and the author's commands.

mod authoring;
mod behaviour;
mod host_fixtures;
mod javascript_build;
mod javascript_dev;
mod javascript_platform;
pub mod project;
mod python_packages;
mod python_runtime;
mod sandbox_tests;
mod upstream;
