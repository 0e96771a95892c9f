//! Tracks in-flight work and drains it at shutdown.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio_util::task::TaskTracker;
use tracing::Instrument as _;
use warren_host_a2a::{self as a2a, ErrorKind};

use crate::tasks::event_bus::EventBus;

pub struct ShutdownCoordinator {
    event_bus: Arc<EventBus>,
    /// Running turns, delegations and cancel handlers. A client disconnect never aborts one.
    tracker: TaskTracker,
    is_draining: AtomicBool,
}

impl ShutdownCoordinator {
    pub fn new(event_bus: Arc<EventBus>) -> Arc<Self> {
        Arc::new(Self { event_bus, tracker: TaskTracker::new(), is_draining: AtomicBool::new(false) })
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    /// Rejects new turns and waits up to `grace_period` for running ones. Then interrupts every subscription, so that
    /// clients retry on another host; turns still running are recovered as after a crash.
    pub async fn drain(&self, grace_period: Duration) {
        self.is_draining.store(true, Ordering::Relaxed);
        self.tracker.close();
        if tokio::time::timeout(grace_period, self.tracker.wait()).await.is_err() {
            tracing::warn!("handing over {} running tasks", self.tracker.len());
        }
        self.event_bus.interrupt_all(&build_shutdown_error());
    }

    /// Spawns work that [`Self::drain`] waits for.
    pub(crate) fn spawn_tracked(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(work);
    }

    /// Completes `operation` even if the returned future is dropped, as when a client disconnects between a commit and
    /// the steps that must follow it.
    pub(crate) async fn run_to_completion<T: Send + 'static>(
        &self,
        operation: impl Future<Output = a2a::Result<T>> + Send + 'static,
    ) -> a2a::Result<T> {
        self.tracker.spawn(operation.in_current_span()).await.map_err(|_| ErrorKind::Internal)?
    }
}

pub(crate) fn build_shutdown_error() -> a2a::Error {
    ErrorKind::Unavailable.with_message("this host is shutting down").with_retry_after(Duration::from_secs(1))
}
