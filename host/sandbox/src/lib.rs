//! Runs each plugin call in a new sandbox, with resource limits and fair sharing between tenants.
//!
//! The caller obtains a [`Permit`] from [`Admission`] and passes it to the [`Executor`]. Tasks, state and other agents
//! are reached only through [`TaskSink`], [`StateStore`], [`TokenUsageSource`] and [`delegation::Delegator`], which the
//! caller implements.

mod admission;
mod agent_config;
mod bindings;
mod convert;
pub mod delegation;
mod epoch;
mod executor;
mod fault;
mod files;
mod guest;
mod import_services;
mod imports;
mod log_buffer;
mod log_level;
mod memory;
mod memory_plan;
mod mock;
mod native_stack;
mod network;
mod pool;
mod program;
mod reasoning_store;
mod runtime;
mod scheduler;
mod state_store;
mod stdio;
mod storage;
mod supervised_thread;
mod system_memory;
mod task_sink;
mod token_meter;
mod turn;
mod usage;

pub use admission::{Admission, MemoryLoan, Permit, Priority, ResourceRequest, TenantLoad, Ticket};
pub use agent_config::ResolvedAgentConfig;
pub use executor::Executor;
pub use fault::Fault;
pub use files::BundleSize;
pub use import_services::ImportServices;
pub use log_buffer::{LogBuffer, LogLine};
pub use log_level::LogLevel;
pub use memory_plan::MemoryPlan;
pub use mock::{LoadedPlugin, PluginUnderTest};
pub use native_stack::INITIAL_STACK_BYTES;
pub use program::Program;
pub use runtime::Runtime;
pub use scheduler::Scheduler;
pub use state_store::{StateKey, StateStore};
pub use storage::{StorageAccount, StorageReservation};
pub use task_sink::{TaskEnded, TaskSink};
pub use token_meter::{TokenMeter, TokenReservation};
pub use turn::{RequestParams, Turn, TurnInput, TurnKind, TurnOutcome};
pub use usage::{TokenUsageSource, Usage, UsageMeter};
