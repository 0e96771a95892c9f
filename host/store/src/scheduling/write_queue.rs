//! The queue of a writer with group commit. It chooses each group so that no tenant's writes delay another's.
//!
//! While several tenants write, a group takes one quantum from each. A write cannot be split, so one that exceeds the
//! quantum is committed alone, and its tenant then pauses for as long as that took. Each tenant's writes keep their
//! order.

use std::{
    collections::{HashMap, VecDeque},
    mem,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;
use warren_host_a2a::Id;
use warren_host_budget::{Budget, Permit};

use crate::error::{Result, StoreError};

/// The cost of a write beyond its payload: its rows and index entries.
const JOB_OVERHEAD_BYTES: usize = 2 << 10;

/// Bounds one transaction, and so the latency of the next.
pub const MAX_GROUP_BYTES: usize = 4 << 20;

/// A tenant's bytes in one group while another tenant is active.
const MAX_CONTENDED_QUANTUM: usize = 256 << 10;

/// A tenant counts as active for this long after it enqueues a write.
const ACTIVITY_WINDOW: Duration = Duration::from_secs(1);

const QUEUE_CAPACITY_BYTES: u64 = 128 << 20;

/// Fits the capacity that a first tenant must leave free, so that a second tenant's write of any size is admitted.
const MAX_PERMIT_BYTES: usize = 16 << 20;

/// A refused write interrupts its turn, so a full queue applies backpressure for a long time first.
const ENQUEUE_TIMEOUT: Duration = Duration::from_secs(60);

/// Creates the budget of queued bytes, which all queues of one store share.
pub fn create_write_budget() -> Budget {
    Budget::new("store_write_bytes", QUEUE_CAPACITY_BYTES)
}

/// Any number of producers, and one consumer.
pub struct WriteQueue<J> {
    budget: Budget,
    state: Mutex<State<J>>,
    changed: Notify,
}

struct State<J> {
    /// The host's own writes are small and few, and join every group.
    host_jobs: Vec<J>,
    tenants: HashMap<Id, TenantQueue<J>>,
    job_count: usize,
    /// The tenant whose oversized write is being committed, and the start of that commit.
    oversized_commit: Option<(Id, Instant)>,
    /// Set when a group skips an oversized write, so that small writes cannot starve it.
    is_oversized_next: bool,
    is_closed: bool,
}

struct TenantQueue<J> {
    entries: VecDeque<Entry<J>>,
    enqueued_at: Instant,
    /// The end of the pause after an oversized write.
    resume_at: Instant,
}

struct Entry<J> {
    job: J,
    cost: usize,
    _permit: Permit,
}

impl<J> WriteQueue<J> {
    pub fn new(budget: Budget) -> Self {
        let state = State {
            host_jobs: Vec::new(),
            tenants: HashMap::new(),
            job_count: 0,
            oversized_commit: None,
            is_oversized_next: false,
            is_closed: false,
        };
        Self { budget, state: Mutex::new(state), changed: Notify::new() }
    }

    /// Waits while `tenant` has its share of the queue. `None` is the host itself, which never waits.
    pub async fn enqueue_job(&self, tenant: Option<&Id>, payload_bytes: usize, job: J) -> Result<()> {
        let cost = payload_bytes + JOB_OVERHEAD_BYTES;
        let permit = match tenant {
            Some(tenant) => {
                Some(self.budget.acquire(tenant, cost.min(MAX_PERMIT_BYTES) as u64, ENQUEUE_TIMEOUT).await?)
            }
            None => None,
        };
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(StoreError::unavailable("the store is closed"));
        }
        state.push_job(job, cost, permit, Instant::now());
        drop(state);
        self.changed.notify_one();
        Ok(())
    }

    pub fn get_job_count(&self) -> usize {
        self.state.lock().job_count
    }

    pub fn list_tenants(&self) -> Vec<Id> {
        self.state.lock().tenants.keys().cloned().collect()
    }

    /// Refuses further jobs. Those already queued are still committed.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }

    /// Call this once the previous group is committed. Returns false when the queue is closed and empty.
    pub async fn wait_for_jobs(&self) -> bool {
        self.state.lock().finish_group(Instant::now());
        loop {
            let now = Instant::now();
            let (ready_at, is_closed) = {
                let mut state = self.state.lock();
                (state.get_ready_time(now), state.is_closed)
            };
            match ready_at {
                Some(ready_at) if ready_at <= now => return true,
                Some(ready_at) => drop(tokio::time::timeout_at(ready_at.into(), self.changed.notified()).await),
                None if is_closed => return false,
                None => self.changed.notified().await,
            }
        }
    }

    /// The group is empty if every tenant with queued jobs is paused.
    pub fn take_group(&self) -> Vec<J> {
        self.state.lock().take_group(Instant::now())
    }
}

impl<J> State<J> {
    fn push_job(&mut self, job: J, cost: usize, permit: Option<Permit>, now: Instant) {
        self.job_count += 1;
        let Some(permit) = permit else { return self.host_jobs.push(job) };
        let create_queue = || TenantQueue { entries: VecDeque::new(), enqueued_at: now, resume_at: now };
        let queue = self.tenants.entry(permit.tenant().clone()).or_insert_with(create_queue);
        queue.enqueued_at = now;
        queue.entries.push_back(Entry { job, cost, _permit: permit });
    }

    /// Removes the inactive tenants, and returns whether more than one remains.
    fn check_contention(&mut self, now: Instant) -> bool {
        self.tenants.retain(|_, queue| !queue.entries.is_empty() || now < queue.enqueued_at + ACTIVITY_WINDOW);
        self.tenants.len() > 1
    }

    /// Returns the time from which a group can be taken, or `None` if no job is queued.
    fn get_ready_time(&mut self, now: Instant) -> Option<Instant> {
        if self.job_count == 0 {
            return None;
        }
        if !self.host_jobs.is_empty() || !self.check_contention(now) {
            return Some(now);
        }
        self.tenants.values().filter(|queue| !queue.entries.is_empty()).map(|queue| queue.resume_at).min()
    }

    fn take_group(&mut self, now: Instant) -> Vec<J> {
        let is_contended = self.check_contention(now);
        let quantum = if is_contended {
            (MAX_GROUP_BYTES / self.tenants.len()).min(MAX_CONTENDED_QUANTUM)
        } else {
            MAX_GROUP_BYTES
        };
        // With very many active tenants the quantum shrinks, but a write that is small in itself always fits.
        let max_first_cost = quantum.max(MAX_CONTENDED_QUANTUM / 8);
        let is_ready = |queue: &TenantQueue<J>| !is_contended || queue.resume_at <= now;
        let is_oversized =
            |queue: &TenantQueue<J>| queue.entries.front().is_some_and(|entry| entry.cost > max_first_cost);
        let oversized = self.tenants.iter().filter(|(_, queue)| is_ready(queue) && is_oversized(queue));
        let oversized_tenant = oversized.min_by_key(|(_, queue)| queue.resume_at).map(|(tenant, _)| tenant.clone());

        let mut group = Vec::new();
        if oversized_tenant.is_none() || !self.is_oversized_next {
            group = mem::take(&mut self.host_jobs);
            for queue in self.tenants.values_mut().filter(|queue| is_ready(queue) && !is_oversized(queue)) {
                let mut total_cost = 0;
                while let Some(entry) =
                    queue.entries.pop_front_if(|entry| total_cost == 0 || total_cost + entry.cost <= quantum)
                {
                    total_cost += entry.cost;
                    group.push(entry.job);
                }
            }
        }
        self.is_oversized_next = oversized_tenant.is_some() && !group.is_empty();
        if let Some(tenant) = oversized_tenant.filter(|_| group.is_empty()) {
            group.extend(
                self.tenants.get_mut(&tenant).and_then(|queue| queue.entries.pop_front()).map(|entry| entry.job),
            );
            self.oversized_commit = Some((tenant, now));
        }
        self.job_count -= group.len();
        group
    }

    fn finish_group(&mut self, now: Instant) {
        if let Some((tenant, started_at)) = self.oversized_commit.take()
            && let Some(queue) = self.tenants.get_mut(&tenant)
        {
            // The cap keeps a commit that waited for a timeout from doubling the outage.
            queue.resume_at = now + (now - started_at).min(ACTIVITY_WINDOW);
        }
    }
}

#[cfg(test)]
mod tests;
