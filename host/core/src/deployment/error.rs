//! The errors of deployment operations, and their mapping to A2A errors.

use std::time::Duration;

use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_config::Size;
use warren_host_store::StoreError;

use crate::registry::load_error::LoadError;

const BUSY_RETRY_DELAY: Duration = Duration::from_secs(1);
const QUOTA_RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum DeploymentError {
    #[error("tenant {tenant} has another upload in progress")]
    UploadInProgress { tenant: Id },
    #[error("the tenant has {agent_count} agents and may have {quota} (quota.agents); remove one")]
    AgentQuotaExceeded { agent_count: usize, quota: usize },
    #[error(
        "the plugin and its bundled files are {plugin_size}, and the tenant has stored {stored_size} of {quota} (quota.storage)"
    )]
    StorageQuotaExceeded { plugin_size: Size, stored_size: Size, quota: Size },
    #[error("the tenant's plugins would bundle {size} of files; the limit is {limit} unless quota.storage is set")]
    BundledFilesTooLarge { size: Size, limit: Size },
    #[error("the indexes of the tenant's bundled files would take {size}; the limit is {limit}, so bundle fewer files")]
    BundleIndexesTooLarge { size: Size, limit: Size },
    #[error("the plugin was rejected: {0:#}")]
    InvalidPlugin(anyhow::Error),
    #[error("tenant {tenant} has no plugin {name}")]
    PluginNotFound { tenant: Id, name: Id },
    #[error("{name} has no earlier version")]
    NoEarlierVersion { name: Id },
    #[error("{name} has no version with prefix {prefix:?} in its history")]
    VersionNotFound { name: Id, prefix: String },
    #[error("version prefix {prefix:?} matches {match_count} digests; use a longer prefix")]
    AmbiguousVersion { prefix: String, match_count: usize },
    #[error("version {digest} of {name} is no longer stored")]
    VersionPurged { name: Id, digest: Id },
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A failure that the request did not cause.
    #[error(transparent)]
    Host(a2a::Error),
}

impl From<LoadError> for DeploymentError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Plugin(error) => Self::InvalidPlugin(error),
            LoadError::Store(error) => Self::Store(error),
            LoadError::Exhausted(error) => Self::Host(error.into()),
            LoadError::Host(_) => Self::Host(error.into()),
        }
    }
}

impl From<DeploymentError> for a2a::Error {
    fn from(error: DeploymentError) -> Self {
        match error {
            DeploymentError::UploadInProgress { .. } => {
                ErrorKind::ResourceExhausted.with_message(error).with_retry_after(BUSY_RETRY_DELAY)
            }
            DeploymentError::AgentQuotaExceeded { .. }
            | DeploymentError::StorageQuotaExceeded { .. }
            | DeploymentError::BundledFilesTooLarge { .. }
            | DeploymentError::BundleIndexesTooLarge { .. } => {
                ErrorKind::ResourceExhausted.with_message(error).with_retry_after(QUOTA_RETRY_DELAY)
            }
            DeploymentError::InvalidPlugin(_) => ErrorKind::InvalidParams.with_message(error),
            DeploymentError::PluginNotFound { .. }
            | DeploymentError::NoEarlierVersion { .. }
            | DeploymentError::VersionNotFound { .. }
            | DeploymentError::VersionPurged { .. } => ErrorKind::NotFound.with_message(error),
            DeploymentError::AmbiguousVersion { .. } => Self::invalid_field("version", error),
            DeploymentError::Store(error) => error.into(),
            DeploymentError::Host(error) => error,
        }
    }
}
