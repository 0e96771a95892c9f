//! The store's error type, and its mapping to an A2A error.

use std::{sync::Arc, time::Duration};

use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_budget::BudgetExhausted;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// The database failed or timed out. The outcome of a write that returns this is unknown.
    #[error("the store failed: {0}")]
    Unavailable(Arc<str>),
    #[error("stored data cannot be read: {0}")]
    Corrupt(Arc<str>),
    /// The operation timed out while it waited for the tenant's share of the store. Nothing was written.
    #[error(transparent)]
    Exhausted(#[from] BudgetExhausted),
}

impl StoreError {
    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self::Unavailable(cause.to_string().into())
    }

    pub fn corrupt(cause: impl std::fmt::Display) -> Self {
        Self::Corrupt(cause.to_string().into())
    }
}

/// The cause is logged and not returned, because it may name paths and hosts that clients must not see.
impl From<StoreError> for a2a::Error {
    fn from(error: StoreError) -> Self {
        let client_error = match &error {
            StoreError::Unavailable(_) => ErrorKind::Unavailable
                .with_message("the task store cannot be read or written; try again")
                .with_retry_after(Duration::from_secs(1)),
            StoreError::Corrupt(_) => ErrorKind::Internal.with_message("the stored task cannot be read"),
            // The budget has logged the refusal, with a rate limit.
            StoreError::Exhausted(refusal) => return refusal.clone().into(),
        };
        tracing::error!("{error}");
        client_error
    }
}
