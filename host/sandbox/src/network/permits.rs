//! Bounds the open outbound requests of one sandbox, and the bytes that the host buffers for them.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use warren_host_outbound::{Code, Result};

use super::limits::MAX_OPEN_REQUESTS;

#[derive(Clone)]
pub struct RequestPermits(Arc<Semaphore>);

impl RequestPermits {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)))
    }

    pub fn acquire(&self, count: usize) -> Result<OwnedSemaphorePermit> {
        self.0.clone().try_acquire_many_owned(count.min(MAX_OPEN_REQUESTS) as u32).map_err(|_| {
            Code::Limit.with_message(format_args!(
                "a turn may have {MAX_OPEN_REQUESTS} requests open: read or drop some responses first"
            ))
        })
    }
}

/// Holds one permit for each whole mebibyte of a growing buffer.
pub struct BufferPermit {
    source: RequestPermits,
    permits: Vec<OwnedSemaphorePermit>,
}

impl BufferPermit {
    pub fn new(source: RequestPermits) -> Self {
        Self { source, permits: Vec::new() }
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        while self.permits.len() < bytes >> 20 {
            self.permits.push(self.source.acquire(1)?);
        }
        Ok(())
    }
}
