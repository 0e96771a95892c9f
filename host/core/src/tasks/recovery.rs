//! Restarts or fails orphaned tasks: those that are active in the store but have no runner, after a crash, a lost host
//! or a failed write.

use std::{sync::Arc, time::Duration};

use futures::StreamExt as _;
use warren_host_a2a::{self as a2a, ErrorKind, Message, Part, Role, State, TaskStatus};
use warren_host_sandbox::Priority;
use warren_host_store::{LogEntry, Store, TaskRecord, Transition};

use crate::{
    registry::service::Registry,
    shutdown::ShutdownCoordinator,
    supervisor::supervise,
    tasks::{
        commit::WriteResult,
        event_bus::EventBus,
        log::TaskLog,
        runner::{LoadedAgent, TurnRunner},
    },
};

/// A turn that was running during this many crashes may be their cause.
const MAX_RESTARTS: u32 = 3;

/// High enough for the takeover writes to share group commits.
const MAX_CONCURRENT_TAKEOVERS: usize = 64;

const SCAN_INTERVAL: Duration = Duration::from_secs(1);

/// Every this many scans, one includes this host's own tasks unrequested: a write that failed on a hung connection can
/// still commit after the scan that its failure requested.
const FULL_SCAN_PERIOD: u64 = 15;

enum RecoveryAction {
    Restart(LoadedAgent),
    Fail { reason: String },
}

pub struct RecoveryService {
    registry: Arc<Registry>,
    runner: Arc<TurnRunner>,
    log: Arc<TaskLog>,
    event_bus: Arc<EventBus>,
    store: Arc<dyn Store>,
    shutdown: Arc<ShutdownCoordinator>,
}

impl RecoveryService {
    pub fn new(
        registry: Arc<Registry>,
        runner: Arc<TurnRunner>,
        log: Arc<TaskLog>,
        event_bus: Arc<EventBus>,
        store: Arc<dyn Store>,
        shutdown: Arc<ShutdownCoordinator>,
    ) -> Arc<Self> {
        Arc::new(Self { registry, runner, log, event_bus, store, shutdown })
    }

    /// Runs until dropped, and restarts after a panic. The host must already hold its lease.
    pub async fn run(self: Arc<Self>) {
        supervise("recovery", self, Self::run_scan_loop).await;
    }

    async fn run_scan_loop(self: Arc<Self>) {
        for scan_count in 1..u64::MAX {
            if scan_count.is_multiple_of(FULL_SCAN_PERIOD) {
                self.log.request_orphan_scan();
            }
            self.recover_orphaned_tasks().await;
            tokio::time::sleep(SCAN_INTERVAL).await;
        }
    }

    /// A task that cannot be recovered now is retried by the next scan.
    async fn recover_orphaned_tasks(&self) {
        if self.shutdown.is_draining() {
            return;
        }
        let include_own = self.log.take_orphan_scan_request();
        // The store logs its own errors.
        let Ok(records) = self.store.list_orphaned_tasks(include_own).await else {
            return self.log.request_orphan_scan();
        };
        let orphans = records.into_iter().filter(|record| !self.event_bus.has_runner(&record.key.id));
        futures::stream::iter(orphans)
            .for_each_concurrent(MAX_CONCURRENT_TAKEOVERS, async |record| {
                if let Err(error) = self.take_over_task(&record).await {
                    tracing::warn!(task = %record.key.id, "cannot recover the task yet: {error}");
                    self.log.request_orphan_scan();
                }
            })
            .await;
    }

    async fn take_over_task(&self, record: &TaskRecord) -> a2a::Result<()> {
        let transition = Transition::TakeOver { fencing_token: record.fencing_token };
        let agent = match self.select_action(record).await? {
            RecoveryAction::Restart(agent) => agent,
            RecoveryAction::Fail { reason } => {
                let text =
                    format!("Failed: the host stopped, or lost its store, while the task was running, and {reason}");
                let status = TaskStatus::now(State::Failed, Some(Message::new(Role::Agent, vec![Part::text(text)])));
                self.log.write_batch(&record.key, transition, vec![LogEntry::Status(status)].into()).await?;
                return Ok(());
            }
        };
        let (_, message) = self.log.read_next_message(&record.key, record.turn_seq - 1).await?;
        let turn = self.runner.admit_turn(&agent, &message, Priority::Accepted)?;
        let subscription = self.event_bus.subscribe_as_runner(&record.key.id);
        let entries = vec![LogEntry::Status(TaskStatus::now(State::Working, None))];
        if let WriteResult::Committed(commit) = self.log.write_batch(&record.key, transition, entries.into()).await? {
            let restarts = commit.record.restart_count;
            tracing::info!(task = %record.key.id, restarts, "restarting from the checkpoint");
            self.runner.spawn_stored_task(agent, &commit.record, subscription, turn);
        }
        Ok(())
    }

    /// Returns an error only if the cause is transient.
    async fn select_action(&self, record: &TaskRecord) -> a2a::Result<RecoveryAction> {
        if record.get_restart_count_after_takeover() > MAX_RESTARTS {
            return Ok(RecoveryAction::Fail { reason: format!("it has already been restarted {MAX_RESTARTS} times") });
        }
        let load_result = match self.registry.resolve_task_agent(record).await {
            Ok(agent) if !agent.version.manifest.resumable => {
                return Ok(RecoveryAction::Fail { reason: "its agent is not resumable".into() });
            }
            Ok(agent) => self.runner.load_agent(agent, None).await,
            Err(error) => Err(error),
        };
        match load_result {
            Ok(agent) => Ok(RecoveryAction::Restart(agent)),
            Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::ResourceExhausted) => Err(error),
            Err(error) => Ok(RecoveryAction::Fail { reason: error.detail }),
        }
    }
}
