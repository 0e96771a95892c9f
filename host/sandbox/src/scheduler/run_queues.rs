//! A run queue for each tenant, served in order of virtual runtime.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use async_task::Runnable;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::oneshot;
use warren_host_a2a::Id;

/// While a tenant has more runnable guests, completion notifications are batched for at most this long. Each batch
/// costs context switches and a group commit.
const MAX_NOTIFICATION_DELAY: Duration = Duration::from_millis(4);

#[derive(Default)]
pub struct RunQueues {
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    tenant_queues: HashMap<Id, TenantQueue>,
    /// The tenants with a runnable guest.
    ready_tenants: Vec<Id>,
    /// The virtual runtime of the tenant scheduled last. An idle tenant resumes from it, so it accumulates no credit.
    min_virtual_runtime: Duration,
    /// The completion time of each finished guest, and the sender whose drop notifies its caller.
    completions: Vec<(Instant, oneshot::Sender<()>)>,
    is_closed: bool,
}

#[derive(Default)]
struct TenantQueue {
    virtual_runtime: Duration,
    runnables: VecDeque<Runnable>,
}

impl RunQueues {
    pub fn push_runnable(&self, tenant: &Id, runnable: Runnable) {
        {
            let state = &mut *self.state.lock();
            let queue = state.tenant_queues.entry(tenant.clone()).or_default();
            if queue.runnables.is_empty() {
                queue.virtual_runtime = queue.virtual_runtime.max(state.min_virtual_runtime);
                state.ready_tenants.push(tenant.clone());
            }
            queue.runnables.push_back(runnable);
        }
        self.has_work.notify_one();
    }

    /// Drops `sender` with the next batch of completion notifications.
    pub fn push_completion(&self, sender: oneshot::Sender<()>) {
        self.state.lock().completions.push((Instant::now(), sender));
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_work.notify_all();
    }

    /// Runs guests on the current thread until `close` is called.
    pub fn run_worker(&self) {
        let mut state = self.state.lock();
        while !state.is_closed {
            let Some((tenant, runnable)) = state.pop_runnable() else {
                self.has_work.wait(&mut state);
                continue;
            };
            drop(state);
            let start = get_thread_cpu_time();
            runnable.run();
            let cpu_time = get_thread_cpu_time() - start;
            state = self.state.lock();
            let queue = state.tenant_queues.entry(tenant).or_default();
            queue.virtual_runtime += cpu_time;
            if queue.runnables.is_empty()
                || state
                    .completions
                    .first()
                    .is_some_and(|(completed_at, _)| completed_at.elapsed() >= MAX_NOTIFICATION_DELAY)
            {
                let completions = std::mem::take(&mut state.completions);
                // Drop the senders with the mutex released: a woken task may preempt this thread.
                MutexGuard::unlocked(&mut state, || drop(completions));
            }
        }
    }
}

impl State {
    fn pop_runnable(&mut self) -> Option<(Id, Runnable)> {
        let index = (0..self.ready_tenants.len())
            .min_by_key(|index| self.tenant_queues[&self.ready_tenants[*index]].virtual_runtime)?;
        let tenant = self.ready_tenants[index].clone();
        let queue = self.tenant_queues.get_mut(&tenant)?;
        let runnable = queue.runnables.pop_front()?;
        self.min_virtual_runtime = self.min_virtual_runtime.max(queue.virtual_runtime);
        if queue.runnables.is_empty() {
            self.ready_tenants.swap_remove(index);
        }
        Some((tenant, runnable))
    }
}

pub fn get_thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
