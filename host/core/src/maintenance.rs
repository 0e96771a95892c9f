//! Periodic background work: lease renewal, usage and storage metering, retention, and relaying notifications.

mod disk;
mod retention;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{sync::broadcast::error::RecvError, task::JoinSet, time::sleep};
use warren_host_a2a::Timestamp;
use warren_host_sandbox::{Usage, UsageMeter};
use warren_host_store::{self as store, Notification, Store, UsageRow};

use self::{disk::compute_disk_limit, retention::RetentionSchedule};
use crate::{registry::service::Registry, supervisor::supervise, tasks::event_bus::EventBus};

const TICK_INTERVAL: Duration = Duration::from_secs(1);

/// Summing stored bytes costs more as the number of live callers grows, so each sum is followed by a pause of this many
/// times its duration, between [`TICK_INTERVAL`] and [`MAX_STORAGE_SYNC_INTERVAL`].
const STORAGE_SYNC_PAUSE_FACTOR: u32 = 20;
const MAX_STORAGE_SYNC_INTERVAL: Duration = Duration::from_secs(10);

/// Usage is stored in one row per agent and minute.
const USAGE_BUCKET_MILLIS: i64 = 60_000;

pub struct MaintenanceService {
    registry: Arc<Registry>,
    store: Arc<dyn Store>,
    meter: Arc<UsageMeter>,
    event_bus: Arc<EventBus>,
}

impl MaintenanceService {
    pub fn new(
        registry: Arc<Registry>,
        store: Arc<dyn Store>,
        meter: Arc<UsageMeter>,
        event_bus: Arc<EventBus>,
    ) -> Arc<Self> {
        Arc::new(Self { registry, store, meter, event_bus })
    }

    /// Acquires this host's lease and spawns the maintenance loops, which stop when the returned set is dropped.
    pub async fn start(self: &Arc<Self>) -> store::Result<JoinSet<()>> {
        self.renew_lease().await?;
        // Must precede the first request, or a restart would bypass `quota.storage`.
        self.sync_storage().await?;
        let mut loops = JoinSet::new();
        loops.spawn(supervise("notifications", self.clone(), Self::relay_notifications));
        loops.spawn(supervise("lease", self.clone(), Self::run_lease_loop));
        loops.spawn(supervise("usage", self.clone(), Self::run_usage_loop));
        loops.spawn(supervise("storage", self.clone(), Self::run_storage_loop));
        loops.spawn(supervise("retention", self.clone(), Self::run_retention_loop));
        Ok(loops)
    }

    /// Adds the usage since the last save to the current minute's rows. After a failure, the next save includes it.
    pub async fn save_usage(&self) -> store::Result<()> {
        let unsaved = self.meter.take_unsaved();
        if unsaved.is_empty() {
            return Ok(());
        }
        let at = Timestamp::from_millis(Timestamp::now().as_millis() / USAGE_BUCKET_MILLIS * USAGE_BUCKET_MILLIS);
        let rows = unsaved.iter().cloned().map(|(tenant, agent, usage)| {
            let usage = to_store_usage(usage);
            UsageRow { tenant, agent, at, usage }
        });
        self.store.add_usage(rows.collect()).await.inspect_err(|_| self.meter.restore_unsaved(unsaved))
    }

    async fn run_lease_loop(self: Arc<Self>) {
        loop {
            sleep(self.get_lease_duration() / 3).await;
            log_failure("renew the lease", self.renew_lease().await);
        }
    }

    async fn run_usage_loop(self: Arc<Self>) {
        loop {
            sleep(TICK_INTERVAL).await;
            log_failure("save usage", self.save_usage().await);
        }
    }

    async fn run_storage_loop(self: Arc<Self>) {
        let mut interval = TICK_INTERVAL;
        loop {
            sleep(interval).await;
            let started_at = Instant::now();
            log_failure("measure storage", self.sync_storage().await);
            interval =
                (started_at.elapsed() * STORAGE_SYNC_PAUSE_FACTOR).clamp(TICK_INTERVAL, MAX_STORAGE_SYNC_INTERVAL);
        }
    }

    async fn run_retention_loop(self: Arc<Self>) {
        let mut schedule = RetentionSchedule::new(self.store.clone());
        loop {
            sleep(TICK_INTERVAL).await;
            schedule.run_due_purges(&self.registry.get_catalog()).await;
        }
    }

    async fn relay_notifications(self: Arc<Self>) {
        let mut notifications = self.store.subscribe();
        // After a restart of this loop, notifications have been missed.
        self.event_bus.invalidate_all();
        loop {
            match notifications.recv().await {
                Ok(Notification::Task(task_id)) => self.event_bus.invalidate(&task_id),
                Ok(Notification::Missed) | Err(RecvError::Lagged(_)) => self.event_bus.invalidate_all(),
                Ok(Notification::Deployments) => {}
                Err(RecvError::Closed) => return,
            }
        }
    }

    fn get_lease_duration(&self) -> Duration {
        self.registry.get_catalog().config.server.lease.0
    }

    async fn renew_lease(&self) -> store::Result<()> {
        self.store.renew_lease(self.get_lease_duration()).await
    }

    /// Reloads each tenant's stored bytes, and limits the tenants with no `quota.storage` by the free disk space.
    async fn sync_storage(&self) -> store::Result<()> {
        let catalog = self.registry.get_catalog();
        self.store.set_multi_tenant(catalog.tenants.values().filter(|tenant| !tenant.agents.is_empty()).count() > 1);
        let disk_space = self.store.get_disk_space().await?;
        if disk_space.is_none() && catalog.tenants.values().all(|tenant| tenant.config.quota.storage.is_none()) {
            return Ok(());
        }
        self.meter.begin_storage_sync();
        let sizes: HashMap<_, _> = self.store.get_storage_bytes().await?.into_iter().collect();
        let mut tenants: Vec<_> =
            catalog.tenants.values().map(|tenant| (sizes.get(&tenant.name).copied().unwrap_or(0), tenant)).collect();
        tenants.sort_by_key(|(stored_bytes, _)| std::cmp::Reverse(*stored_bytes));
        let mut rank = 0;
        for (stored_bytes, tenant) in tenants {
            let disk_space = disk_space.filter(|_| tenant.config.quota.storage.is_none());
            self.meter.set_stored_bytes(&tenant.name, stored_bytes);
            self.meter
                .set_disk_limit(&tenant.name, disk_space.map(|space| compute_disk_limit(space, rank, stored_bytes)));
            rank += usize::from(disk_space.is_some());
        }
        Ok(())
    }
}

fn to_store_usage(usage: Usage) -> store::Usage {
    let Usage { tasks, turns, failures, cpu_micros, bytes_in, bytes_out, tokens } = usage;
    store::Usage { tasks, turns, failures, cpu_micros, bytes_in, bytes_out, tokens }
}

fn log_failure(action: &str, result: store::Result<()>) {
    if let Err(error) = result {
        tracing::warn!("cannot {action}: {error}");
    }
}
