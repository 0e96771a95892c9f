//! Cancels tasks. The stored state changes first; the host that runs the task observes it and drops the sandbox.

use std::sync::Arc;

use warren_host_a2a::{self as a2a, ErrorKind, State, TaskStatus};
use warren_host_store::{LogEntry, Store, TaskKey, TaskRecord, Transition};

use crate::{
    registry::service::Registry,
    shutdown::ShutdownCoordinator,
    tasks::{commit::WriteResult, log::TaskLog, runner::TurnRunner},
};

pub(super) struct TaskCanceler {
    registry: Arc<Registry>,
    runner: Arc<TurnRunner>,
    log: Arc<TaskLog>,
    store: Arc<dyn Store>,
    shutdown: Arc<ShutdownCoordinator>,
}

impl TaskCanceler {
    pub fn new(
        registry: Arc<Registry>,
        runner: Arc<TurnRunner>,
        log: Arc<TaskLog>,
        store: Arc<dyn Store>,
        shutdown: Arc<ShutdownCoordinator>,
    ) -> Arc<Self> {
        Arc::new(Self { registry, runner, log, store, shutdown })
    }

    /// Returns once the task is canceled. Its descendants and the cancel handlers follow in the background.
    pub async fn cancel_task_tree(self: &Arc<Self>, key: TaskKey) -> a2a::Result<()> {
        let canceler = self.clone();
        let cancellation = async move {
            let record = canceler.mark_canceled(&key).await?;
            canceler.shutdown.spawn_tracked(canceler.clone().cancel_descendants(record));
            Ok(())
        };
        self.shutdown.run_to_completion(cancellation).await
    }

    async fn mark_canceled(&self, key: &TaskKey) -> a2a::Result<TaskRecord> {
        let entries = vec![LogEntry::Status(TaskStatus::now(State::Canceled, None))];
        match self.log.write_batch(key, Transition::Cancel, entries.into()).await? {
            WriteResult::Committed(commit) => Ok(commit.record.clone()),
            WriteResult::Rejected(None, _) => Err(ErrorKind::TaskNotFound.into()),
            WriteResult::Rejected(Some(record), _) => Err(ErrorKind::TaskNotCancelable
                .with_message(format_args!("the task is already {}", record.state.as_label()))),
        }
    }

    /// Cancels the descendants of `root` breadth-first, then runs the cancel handler of every canceled task.
    async fn cancel_descendants(self: Arc<Self>, root: TaskRecord) {
        let mut canceled_records = vec![root];
        let mut next_index = 0;
        while let Some(parent_key) = canceled_records.get(next_index).map(|record| record.key.clone()) {
            let children = self.store.list_children(&parent_key).await.inspect_err(|error| {
                tracing::warn!(task = %parent_key.id, "cannot list the child tasks to cancel: {error}");
            });
            for child in children.unwrap_or_default().iter().filter(|child| !child.state.is_terminal()) {
                // The write is rejected if the child reached a terminal state concurrently.
                canceled_records.extend(self.mark_canceled(&child.key).await);
            }
            next_index += 1;
        }
        for record in canceled_records {
            if let Err(error) = self.run_cancel_handler(&record).await {
                tracing::warn!(task = %record.key.id, "the agent's cancel handler did not run: {error}");
            }
        }
    }

    async fn run_cancel_handler(&self, record: &TaskRecord) -> a2a::Result<()> {
        let agent = self.registry.resolve_task_agent(record).await?;
        self.runner.run_cancel_handler(agent, record).await
    }
}
