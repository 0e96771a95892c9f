//! Durable storage for tasks, push configs, agent state, plugins and usage, on SQLite or PostgreSQL.
//!
//! A task is a [`TaskRecord`] and an append-only log of [`LogEntry`] values, stored as one segment per commit.
//! [`Change::apply`] is the task state machine. The private `rules` module decides, without I/O, what each write
//! stores; a backend reads the inputs of a rule and executes the result atomically.

mod change;
mod error;
mod filter;
mod log;
pub mod postgres;
mod records;
mod rules;
mod scheduling;
pub mod sqlite;
mod state_listing;
mod supervisor;
mod task;
mod traits;
mod webhook;

pub use change::{Change, CommitResult, Transition};
pub use error::{Result, StoreError};
pub use filter::{StoredTaskPage, TaskFilter};
pub use log::{
    ClientMessage, EncodedBatch, LogEntry, RawSegment, Segment, SegmentInfo, SegmentSelector, StoredTask, TurnParams,
    build_task,
};
pub use records::{Deployment, DeploymentSource, DiskSpace, StateKey, Usage, UsageRow};
pub use state_listing::{StateCursor, StateEntry, StateFilter};
pub use task::{Owner, TaskKey, TaskRecord};
pub use traits::{AdminStore, Notification, PluginStore, PushStore, StateStore, Store, TaskStore, UsageStore};
pub use webhook::{Delivery, NextAttempt, PutWebhookResult, Webhook};
