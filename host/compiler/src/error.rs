//! The compiler's error type.

/// The child's exit code for an error that the plugin did not cause: `EX_IOERR`.
pub(crate) const IO_ERROR_EXIT_CODE: i32 = 74;

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    /// The plugin caused the failure, so a retry would fail too. The message is safe to show to its tenant.
    #[error("{0}")]
    InvalidPlugin(String),
    /// The compiler exceeded its memory limit or crashed. The message is safe to show to the plugin's tenant.
    #[error("{0}")]
    MemoryLimit(String),
    /// The host caused the failure, so a retry may succeed. The message may contain host paths.
    #[error("{0}")]
    Unavailable(String),
}
