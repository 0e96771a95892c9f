//! Turns under `warren test`: the sandbox and its imports are the real ones, and the task, the state and the services
//! behind them are mocks in the test process.
//!
//! One connection is one turn, in newline-delimited JSON. Values are the WIT types in serde's default representation.
//!
//! 1. The test sends a `TurnRequest`.
//! 2. The host sends calls, `{"id", "method", "params": [..]}`. Unless `id` is null, the test replies, in any order,
//!    with `{"id", "result": {"Ok": value}}` or `{"id", "result": {"Err": {"code", "message"}}}`.
//! 3. The last call is `finish`, with `{"Ok": outcome}` (null for a cancel handler) or `{"Err": description}`.
//!
//! Closing the connection aborts the turn.

pub mod client;
mod connection;
mod delegator;
mod services;
mod task;
mod turn;

pub use turn::{LoadedPlugin, PluginUnderTest};
