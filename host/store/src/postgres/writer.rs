//! Group commit: each shard collects the operations that arrive while it is busy, and commits them in one statement.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use tokio::{sync::oneshot, time::Instant};
use tokio_util::task::TaskTracker;

use crate::{
    change::CommitResult,
    error::{Result, StoreError},
    postgres::{
        commit::{Locking, commit_operations},
        config::ConnectionConfig,
        pool::{Pool, QueryError, compute_transfer_timeout},
    },
    rules::task::TaskOperation,
    scheduling::write_queue::{WriteQueue, create_write_budget},
    supervisor::Supervisor,
};

/// One shard collects a group while the other waits for the disk. More shards would only make the groups smaller.
const SHARD_COUNT: usize = 2;

struct Job {
    operation: TaskOperation,
    enqueued_at: Instant,
    reply: oneshot::Sender<Result<CommitResult>>,
}

impl Job {
    fn get_size(&self) -> usize {
        self.operation.get_payload_size()
    }

    fn send_result(self, result: Result<CommitResult>) {
        // The write is committed even if the caller has dropped the receiver.
        let _ = self.reply.send(result);
    }
}

/// When this is closed or dropped, the shards drain their queues and exit.
pub(super) struct Writer {
    shards: [Arc<WriteQueue<Job>>; SHARD_COUNT],
    hasher: RandomState,
    tracker: TaskTracker,
}

impl Writer {
    pub fn start(config: &ConnectionConfig, host_id: i64, supervisor: &Supervisor) -> anyhow::Result<Self> {
        let pool = Arc::new(Pool::new(config, SHARD_COUNT)?);
        let budget = create_write_budget();
        let tracker = TaskTracker::new();
        let shards = [(); SHARD_COUNT].map(|()| Arc::new(WriteQueue::new(budget.clone())));
        for queue in shards.clone() {
            let pool = pool.clone();
            let start_task = move || Shard { pool: pool.clone(), host_id, timed_out_at: None }.run(queue.clone());
            tracker.spawn(supervisor.clone().supervise_task("writer", start_task));
        }
        tracker.close();
        Ok(Self { shards, hasher: RandomState::new(), tracker })
    }

    /// Shards by task id, so the operations on one task are applied in arrival order.
    pub async fn commit_operation(&self, operation: TaskOperation) -> Result<CommitResult> {
        let key = operation.get_key();
        let queue = &self.shards[self.hasher.hash_one(&key.id) as usize % SHARD_COUNT];
        let tenant = key.owner.tenant.clone();
        let (reply, receiver) = oneshot::channel();
        let job = Job { operation, enqueued_at: Instant::now(), reply };
        queue.enqueue_job(Some(&tenant), job.get_size(), job).await?;
        receiver.await.map_err(|_| StoreError::unavailable("the PostgreSQL writer stopped during the commit"))?
    }

    pub async fn close(&self) {
        self.shards.iter().for_each(|queue| queue.close());
        self.tracker.wait().await;
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shards.iter().for_each(|queue| queue.close());
    }
}

struct Shard {
    pool: Arc<Pool>,
    host_id: i64,
    /// The time of the last timeout. Jobs enqueued before it fail immediately instead of each waiting for its own
    /// timeout.
    timed_out_at: Option<Instant>,
}

impl Shard {
    async fn run(mut self, queue: Arc<WriteQueue<Job>>) {
        let mut pending = Vec::new();
        while !pending.is_empty() || queue.wait_for_jobs().await {
            if pending.is_empty() {
                pending = queue.take_group();
            }
            let group = take_first_job_per_task(&mut pending);
            let conflicts = self.write_group(group, Locking::Optimistic).await;
            // Retry with row locks: otherwise another host's stream of chunks could starve a cancel indefinitely.
            for job in self.write_group(conflicts, Locking::Pessimistic).await {
                let task_id = &job.operation.get_key().id;
                let error = StoreError::corrupt(format_args!("cannot create task {task_id}: the id is already in use"));
                job.send_result(Err(error));
            }
        }
    }

    /// Commits `group` and sends each job's result, except for the jobs that conflicted with another host, which it
    /// returns.
    async fn write_group(&mut self, group: Vec<Job>, locking: Locking) -> Vec<Job> {
        let mut groups = vec![group];
        let mut conflicts = Vec::new();
        while let Some(mut group) = groups.pop() {
            for job in group.extract_if(.., |job| Some(job.enqueued_at) < self.timed_out_at) {
                job.send_result(Err(QueryError::Timeout.into()));
            }
            if group.is_empty() {
                continue;
            }
            let operations: Vec<_> = group.iter().map(|job| &job.operation).collect();
            let timeout = compute_transfer_timeout(group.iter().map(Job::get_size).sum());
            match self
                .pool
                .run_with_connection(timeout, |session| commit_operations(session, self.host_id, &operations, locking))
                .await
            {
                Ok(results) => {
                    for (job, result) in group.into_iter().zip(results) {
                        match result {
                            Some(result) => job.send_result(result),
                            None => conflicts.push(job),
                        }
                    }
                }
                // Bisect the group, so that only the invalid operation fails.
                Err(QueryError::Rejected(_)) if group.len() > 1 => {
                    groups.extend([group.split_off(group.len() / 2), group])
                }
                Err(error) => {
                    if let QueryError::Timeout = error {
                        self.timed_out_at = Some(Instant::now());
                    }
                    group.into_iter().for_each(|job| job.send_result(Err(error.clone().into())));
                }
            }
        }
        conflicts
    }
}

/// One statement can change a task only once.
fn take_first_job_per_task(pending: &mut Vec<Job>) -> Vec<Job> {
    let mut task_ids = HashSet::new();
    pending.extract_if(.., |job| task_ids.insert(job.operation.get_key().id.clone())).collect()
}
