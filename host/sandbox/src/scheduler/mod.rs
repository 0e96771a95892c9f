//! Shares CPU time fairly between tenants, and keeps long-running guests off the I/O threads.
//!
//! A guest whose polls take about as long as parsing its request is polled inline, which saves two context switches.
//! Any other guest moves to low-priority worker threads, which run the tenant with the least virtual runtime first.

mod metered_sandbox;
mod run_queues;
#[cfg(test)]
mod tests;

use std::{future::poll_fn, num::NonZeroUsize, sync::Arc, task::Poll, thread, time::Instant};

use futures::future::BoxFuture;
use tokio::sync::oneshot;

use self::{
    metered_sandbox::MeteredSandbox,
    run_queues::{RunQueues, get_thread_cpu_time},
};
use crate::{agent_config::ResolvedAgentConfig, supervised_thread::spawn_supervised_thread};

/// On a contended core, the kernel then gives the I/O threads about three quarters of the CPU time.
const GUEST_NICENESS: i32 = 5;

/// Dropping it stops the worker threads.
pub struct Scheduler(Arc<RunQueues>);

impl Scheduler {
    /// Starts one worker thread for each core. Must be called within a Tokio runtime.
    pub fn start() -> std::io::Result<Self> {
        let queues = Arc::new(RunQueues::default());
        for _ in 0..thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            let queues = queues.clone();
            let runtime_handle = tokio::runtime::Handle::current();
            spawn_supervised_thread("warren-guest", move || {
                // Host calls use tokio's timers and sockets.
                let _context = runtime_handle.enter();
                // Niceness is per thread only on Linux; elsewhere it would apply to the whole process.
                if cfg!(target_os = "linux") && rustix::process::nice(GUEST_NICENESS).is_err() {
                    tracing::warn!("cannot lower the priority of guest threads");
                }
                queues.run_worker();
            })?;
        }
        Ok(Self(queues))
    }

    /// Runs `sandbox` until it completes or exceeds `limits.cpu`.
    pub(crate) async fn run_sandbox<T: Send + 'static>(
        &self,
        agent_config: Arc<ResolvedAgentConfig>,
        sandbox: BoxFuture<'static, wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut guest = MeteredSandbox::new(sandbox, agent_config);
        let inline_result = poll_fn(|context| {
            if !guest.can_poll_inline() {
                return Poll::Ready(None);
            }
            // For a short poll, wall time approximates CPU time and needs no system call.
            let start = Instant::now();
            guest.poll(context, || start.elapsed()).map(Some)
        });
        if let Some(result) = inline_result.await {
            return result;
        }
        let queues = self.0.clone();
        let tenant = guest.tenant().clone();
        let (completion_sender, completion_receiver) = oneshot::channel();
        let offloaded = async move {
            let result = poll_fn(|context| {
                let start = get_thread_cpu_time();
                guest.poll(context, || get_thread_cpu_time() - start)
            })
            .await;
            queues.push_completion(completion_sender);
            result
        };
        let queues = self.0.clone();
        // Dropping `result` cancels the guest: the next worker to dequeue it drops it without polling it.
        let (runnable, result) = async_task::Builder::new()
            .propagate_panic(true)
            .spawn(|()| offloaded, move |runnable| queues.push_runnable(&tenant, runnable));
        runnable.schedule();
        let _ = completion_receiver.await;
        result.await
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.0.close();
    }
}
