//! Why a plugin could not be loaded. Only [`LoadError::Plugin`] is permanent.

use std::time::Duration;

use anyhow::anyhow;
use tokio::task::JoinError;
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_budget::BudgetExhausted;
use warren_host_compiler::CompileError;
use warren_host_store::StoreError;

const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{0:#}")]
    Plugin(#[from] anyhow::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Exhausted(#[from] BudgetExhausted),
    /// The message may contain host paths.
    #[error("{0}")]
    Host(String),
}

impl From<CompileError> for LoadError {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::InvalidPlugin(message) | CompileError::MemoryLimit(message) => Self::Plugin(anyhow!(message)),
            CompileError::Unavailable(message) => Self::Host(message),
        }
    }
}

impl From<JoinError> for LoadError {
    fn from(error: JoinError) -> Self {
        Self::Host(error.to_string())
    }
}

/// For a client that did not supply the plugin, so the cause is logged and not returned. Every transient error becomes
/// `Unavailable`, which recovery retries.
impl From<LoadError> for a2a::Error {
    fn from(error: LoadError) -> Self {
        let message = match error {
            LoadError::Plugin(error) => {
                tracing::error!("cannot load a plugin: {error:#}");
                return ErrorKind::Internal.with_message("the agent's plugin cannot be loaded");
            }
            LoadError::Store(error) => match Self::from(error) {
                error if error.kind == ErrorKind::ResourceExhausted => error.detail,
                error => return error,
            },
            LoadError::Exhausted(error) => error.to_string(),
            LoadError::Host(cause) => {
                tracing::warn!("cannot load a plugin yet: {cause}");
                "the host cannot compile or load the plugin at present; try again".into()
            }
        };
        ErrorKind::Unavailable.with_message(message).with_retry_after(RETRY_DELAY)
    }
}
