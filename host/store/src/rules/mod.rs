//! The write rules, shared by both backends and free of I/O.
//!
//! A backend reads a rule's inputs, calls the rule, and executes the result atomically. Where a condition has to be
//! checked under a row lock, the rule returns the condition as a value and the backend's write includes it.

pub mod delivery;
pub mod retention;
pub mod state;
pub mod task;
pub mod usage;
