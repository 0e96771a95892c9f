//! The reasons for stopping a sandbox. The task's client sees their messages.

use warren_host_config::{ConfigDuration, Size};
use wasmtime::{OutOfMemory, PoolConcurrencyLimitError, Trap, WasmBacktrace, component::ResourceTableError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("the agent exceeded its memory limit of {0} (limits.memory)")]
    Memory(Size),
    #[error("the agent needed more memory than its tenant or the host has left (quota.memory, server.memory)")]
    SharedMemory,
    #[error("the agent exceeded its CPU time limit of {0} (limits.cpu)")]
    Cpu(ConfigDuration),
    #[error("the agent exceeded its time limit of {0} for a turn (limits.turn)")]
    Timeout(ConfigDuration),
    #[error("the agent exceeded its output limit of {0} (limits.output)")]
    Output(Size),
    #[error("{0}")]
    Storage(String),
    #[error("the agent exceeded its log limit of {0} (limits.log)")]
    Log(Size),
    #[error("the agent exceeded its limit of open host resources (limits.resources)")]
    Resources,
    #[error("the agent passed more data to the host in one call than a request may hold (server.max_body)")]
    CallSize,
    #[error("the agent's output is not valid: {0}")]
    InvalidOutput(String),
    #[error("the agent overflowed its stack")]
    StackOverflow,
    #[error("the agent panicked; the host's log has the details")]
    Panic,
    #[error("the agent exited with status {0} during its turn")]
    Exit(i32),
    #[error("the agent crashed: {0}")]
    Trap(String),
    #[error("the host could not allocate the sandbox: {0}")]
    HostResources(String),
}

impl Fault {
    /// Classifies `error`. Also returns a report for the operator's log, which includes the guest's backtrace.
    pub(crate) fn from_error_with_report(error: &wasmtime::Error) -> (Self, String) {
        let backtrace = error.downcast_ref::<WasmBacktrace>();
        let fault = Self::classify_error(error, backtrace);
        let report = backtrace.map_or_else(|| fault.to_string(), |backtrace| format!("{fault}\n{backtrace}"));
        (fault, report)
    }

    fn classify_error(error: &wasmtime::Error, backtrace: Option<&WasmBacktrace>) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        if let Some(exit) = error.downcast_ref::<wasmtime_wasi::I32Exit>() {
            return Self::Exit(exit.0);
        }
        if let Some(ResourceTableError::Full) = error.downcast_ref() {
            return Self::Resources;
        }
        if is_host_error(error) {
            return Self::HostResources(error.root_cause().to_string());
        }
        let mut function_names =
            backtrace.iter().flat_map(|trace| trace.frames()).filter_map(|frame| frame.func_name());
        let mut cause = error.root_cause().to_string();
        match error.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => Self::StackOverflow,
            Some(Trap::UnreachableCodeReached) if function_names.any(|name| name.contains("panic")) => Self::Panic,
            // The guest's shadow stack is at the bottom of linear memory, and overflows before the native stack does.
            Some(Trap::MemoryOutOfBounds) => {
                Self::Trap("out of bounds memory access, possibly from a stack overflow or an invalid pointer".into())
            }
            // Wasmtime has no public error types for these two cases.
            _ if cause.contains("fuel allocated for hostcalls") => Self::CallSize,
            _ if cause.contains("handle") && cause.contains("limit") => Self::Resources,
            _ => {
                cause.truncate(cause.floor_char_boundary(300));
                Self::Trap(cause)
            }
        }
    }
}

/// Whether `error` comes from the operating system or the pool, so that the plugin did not cause it.
pub(crate) fn is_host_error(error: &wasmtime::Error) -> bool {
    error.is::<std::io::Error>()
        || error.is::<rustix::io::Errno>()
        || error.is::<PoolConcurrencyLimitError>()
        || error.is::<OutOfMemory>()
}

/// Converts `error`, flattening its causes into the message.
pub(crate) fn to_anyhow_error(error: wasmtime::Error) -> anyhow::Error {
    anyhow::anyhow!("{error:#}")
}
