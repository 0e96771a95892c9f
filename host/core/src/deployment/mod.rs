//! Deployment policy for the admin API: quotas, upload concurrency, rollback and removal.

pub mod error;
pub mod service;
mod storage_check;
pub mod upload_limiter;
