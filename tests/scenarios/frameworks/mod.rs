//! Agents on third-party frameworks, built as new projects outside the checkout and run in the real sandbox.

mod examples;
mod executors;
pub mod fixture;
mod graphs;
mod libraries;
mod sessions;
mod templates;
