//! Group commit: a group of writes runs in one transaction with one fsync, and is acknowledged only after it.

use std::{
    panic::resume_unwind,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use warren_host_a2a::Id;

use crate::{
    error::{Result, StoreError},
    scheduling::write_queue::{WriteQueue, create_write_budget},
    sqlite::{
        connection::open_writer_connection,
        group::{Job, commit_group, create_job},
        transaction::{StorageTotals, Transaction},
    },
    supervisor::Supervisor,
};

/// The longest time that a group keeps collecting writes.
const GROUP_COMMIT_WINDOW: Duration = Duration::from_millis(2);

/// The background task commits the queued writes and exits when this is dropped.
pub(super) struct Writer {
    shared: Arc<SharedState>,
    supervisor: Supervisor,
}

struct SharedState {
    path: PathBuf,
    queue: WriteQueue<Box<dyn Job>>,
    storage_totals: StorageTotals,
    is_failing: AtomicBool,
}

impl Writer {
    pub fn start(path: PathBuf, connection: rusqlite::Connection) -> Result<Self> {
        let storage_totals = StorageTotals::default();
        let mut transaction = Some(Transaction::new(connection, storage_totals.clone())?);
        let queue = WriteQueue::new(create_write_budget());
        let shared = Arc::new(SharedState { path, queue, storage_totals, is_failing: AtomicBool::new(false) });
        let supervisor = Supervisor::default();
        let task_state = shared.clone();
        let start_task = move || commit_groups(task_state.clone(), transaction.take());
        tokio::spawn(supervisor.clone().supervise_task("writer", start_task));
        Ok(Self { shared, supervisor })
    }

    /// Runs `write` in a group, charged to `tenant` or else to the host. If another write of the group fails, `write`
    /// is rolled back and runs again.
    pub async fn write<T: Send + 'static>(
        &self,
        tenant: Option<&Id>,
        payload_bytes: usize,
        write: impl Fn(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (job, receiver) = create_job(write);
        self.shared.queue.enqueue_job(tenant, payload_bytes, job).await?;
        receiver.await.map_err(|_| StoreError::unavailable("the SQLite writer stopped during the commit"))?
    }

    /// Waits for the writes that are already queued.
    pub async fn flush_queue(&self) -> Result<()> {
        for tenant in self.shared.queue.list_tenants() {
            self.write(Some(&tenant), 0, |_| Ok(())).await?;
        }
        Ok(())
    }

    pub fn get_storage_bytes(&self) -> Vec<(Id, u64)> {
        self.shared.storage_totals.list_totals()
    }

    /// After a failed commit, performs a real write to check whether the disk accepts writes again.
    pub async fn check_health(&self) -> Result<()> {
        self.supervisor.check_tasks()?;
        if self.shared.is_failing.load(Ordering::Relaxed) {
            for sql in [
                "INSERT OR REPLACE INTO checkpoints VALUES (0, zeroblob(65536))",
                "DELETE FROM checkpoints WHERE task = 0",
            ] {
                self.write(None, 0, move |transaction| transaction.execute(sql, [])).await?;
            }
            self.shared.is_failing.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.queue.close();
    }
}

/// `idle_transaction` is `None` after a restart, and the next group then opens a new connection.
async fn commit_groups(shared: Arc<SharedState>, mut idle_transaction: Option<Transaction>) {
    while shared.queue.wait_for_jobs().await {
        let group = collect_group(&shared.queue).await;
        let task_state = shared.clone();
        let commit = run_blocking(move || {
            let reopen =
                || Transaction::new(open_writer_connection(&task_state.path)?, task_state.storage_totals.clone());
            match idle_transaction.map_or_else(reopen, Ok) {
                Ok(mut transaction) => {
                    let results = commit_group(&mut transaction, group);
                    let needs_checkpoint = transaction.needs_checkpoint().unwrap_or(true);
                    (Some(transaction), results, needs_checkpoint)
                }
                Err(error) => (None, group.into_iter().map(|job| (job, Err(error.clone()))).collect(), false),
            }
        });
        let Some((transaction, results, needs_checkpoint)) = commit.await else { return };
        idle_transaction = transaction;
        for (job, result) in results {
            if result.is_err() {
                shared.is_failing.store(true, Ordering::Relaxed);
            }
            job.send_result(result);
        }
        // Checkpoint after replying, so that responses are sent and new requests are read in the meantime.
        if let Some(transaction) = idle_transaction.take_if(|_| needs_checkpoint) {
            idle_transaction = run_blocking(|| transaction.checkpoint_wal()).await;
        }
    }
}

/// Propagates a panic to the supervisor. Returns `None` if the runtime is shutting down.
async fn run_blocking<T: Send + 'static>(operation: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    match tokio::task::spawn_blocking(operation).await.map_err(|error| error.try_into_panic()) {
        Ok(output) => Some(output),
        Err(Ok(payload)) => resume_unwind(payload),
        Err(Err(_)) => None,
    }
}

/// A commit costs as much as several small tasks, so this yields to let runnable tasks enqueue their writes. It never
/// sleeps, so an idle host adds no latency.
async fn collect_group(queue: &WriteQueue<Box<dyn Job>>) -> Vec<Box<dyn Job>> {
    let started_at = Instant::now();
    let mut job_count = queue.get_job_count();
    // A newly read request needs one scheduler round to start its turn, and a second to reach the store.
    let mut idle_rounds = 0;
    while idle_rounds < 2 && started_at.elapsed() < GROUP_COMMIT_WINDOW {
        tokio::task::yield_now().await;
        let previous_count = std::mem::replace(&mut job_count, queue.get_job_count());
        idle_rounds = if job_count == previous_count { idle_rounds + 1 } else { 0 };
    }
    queue.take_group()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sqlite::connection::open_and_migrate;

    /// Panics outside the write, where only the supervisor can catch it.
    struct PanickingJob;

    impl Job for PanickingJob {
        fn execute(&mut self, _: &mut Transaction) -> Result<()> {
            Ok(())
        }

        fn send_result(self: Box<Self>, _: Result<()>) {
            panic!("injected panic");
        }
    }

    #[tokio::test]
    async fn writer_fails_health_check_and_restarts_after_a_panic() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("warren.db");
        let writer = Writer::start(path.clone(), open_and_migrate(&path).unwrap()).unwrap();
        let tenant = Id::from("acme");
        let add_bytes =
            || writer.write(Some(&tenant), 0, |transaction| transaction.add_storage_delta(&"acme".into(), 5));
        add_bytes().await.unwrap();

        writer.shared.queue.enqueue_job(None, 0, Box::new(PanickingJob)).await.unwrap();
        while writer.check_health().await.is_ok() {
            tokio::task::yield_now().await;
        }
        add_bytes().await.unwrap();
        writer.check_health().await.unwrap();
        assert_eq!(writer.get_storage_bytes(), [(tenant.clone(), 10)]);
    }
}
