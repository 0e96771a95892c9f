//! The interface that each backend implements. A write is durable by the time its method returns.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::sync::broadcast;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    change::{Change, CommitResult},
    error::Result,
    filter::{StoredTaskPage, TaskFilter},
    log::{SegmentInfo, SegmentSelector, StoredTask},
    records::{Deployment, DiskSpace, StateKey, UsageRow},
    state_listing::{StateCursor, StateEntry, StateFilter},
    task::{TaskKey, TaskRecord},
    webhook::{Delivery, NextAttempt, PutWebhookResult, Webhook},
};

/// A write that another host made to a shared store, or a deletion of plugins by any host.
#[derive(Clone, Debug)]
pub enum Notification {
    Task(Id),
    Deployments,
    /// Notifications may have been lost, so the subscriber must assume that anything has changed.
    Missed,
}

#[async_trait]
pub trait Store: TaskStore + PushStore + StateStore + PluginStore + UsageStore + AdminStore + Send + Sync {
    /// Subscribes to the writes of other hosts that share this store.
    fn subscribe(&self) -> broadcast::Receiver<Notification>;

    /// Returns a handle for the admin API, whose queries use a connection that tenants cannot occupy.
    fn with_reserved_capacity(&self) -> Arc<dyn Store>;

    /// Pass false while only one tenant has agents: that tenant may then use every unreserved connection.
    fn set_multi_tenant(&self, is_multi_tenant: bool);

    /// Health check: fails while the store is unavailable, or one of its background tasks is restarting after a panic.
    /// It does not wait behind tenants' operations.
    async fn ping(&self) -> Result<()>;

    /// Finishes pending writes and releases this host's lease, so that other hosts can take over its active tasks
    /// immediately.
    async fn close(&self);
}

#[async_trait]
pub trait TaskStore {
    /// Runs [`Change::apply`] and atomically writes the record, batch, checkpoint and push config. A non-empty batch
    /// makes the task's idle push configs due.
    async fn commit_change(&self, change: Change) -> Result<CommitResult>;

    async fn load_task(&self, key: &TaskKey, selector: SegmentSelector) -> Result<Option<StoredTask>>;

    /// Returns up to `limit` segments that end after `after_seq`, oldest first. Empty if the task does not exist.
    async fn list_segments(&self, key: &TaskKey, after_seq: u64, limit: u32) -> Result<Vec<SegmentInfo>>;

    async fn get_checkpoint(&self, key: &TaskKey) -> Result<Option<Vec<u8>>>;

    /// Orders by `updated_at`, then id, both descending. The page ends early, after at least one task, once it holds
    /// [`TaskFilter::MAX_PAGE_BYTES`].
    async fn list_tasks(&self, filter: TaskFilter) -> Result<StoredTaskPage>;

    /// Looks up a task by `id` alone. This bypasses the owner check, so it is only for the admin API.
    async fn find_task_key(&self, id: &str) -> Result<Option<TaskKey>>;

    /// Returns up to [`TaskFilter::MAX_CHILDREN`] tasks that `parent` delegated to local agents, oldest first.
    async fn list_children(&self, parent: &TaskKey) -> Result<Vec<TaskRecord>>;

    /// Extends this host's lease on its active tasks to `lease_duration` from now.
    async fn renew_lease(&self, lease_duration: Duration) -> Result<()>;

    /// Returns the active tasks whose owner host has no lease, and this host's active tasks if `include_own` is set.
    async fn list_orphaned_tasks(&self, include_own: bool) -> Result<Vec<TaskRecord>>;

    /// Deletes up to `limit` of the tenant's inactive tasks that were last updated before `cutoff`, with their logs,
    /// checkpoints and push configs. Deleting a context's last task also deletes the context's state. Returns the
    /// number of deleted tasks, which is 0 only if none is left to delete.
    async fn purge_tasks(&self, tenant: &Id, cutoff: Timestamp, limit: u32) -> Result<u32>;
}

/// At-least-once delivery with the task log as the outbox: each push config has a cursor, and every entry after the
/// cursor is pending.
#[async_trait]
pub trait PushStore {
    /// Inserts a config with its cursor at the end of the log, or replaces the config with the same id and keeps its
    /// cursor.
    async fn put_webhook(&self, key: &TaskKey, webhook: Webhook) -> Result<PutWebhookResult>;

    /// Returns the configs in creation order, or `None` if the task does not exist.
    async fn list_webhooks(&self, key: &TaskKey) -> Result<Option<Vec<Webhook>>>;

    async fn delete_webhook(&self, key: &TaskKey, id: &Id) -> Result<()>;

    /// Claims up to `limit` due deliveries, earliest due first, skipping `excluded_tenants`. A claim expires after
    /// `lease_duration` unless [`Self::update_delivery`] renews or releases it, and immediately if its host has no
    /// lease.
    async fn claim_deliveries(
        &self,
        limit: u32,
        lease_duration: Duration,
        excluded_tenants: Vec<Id>,
    ) -> Result<Vec<Delivery>>;

    /// Stores the cursor and failure count. Returns false, and changes nothing, if the config was deleted or the claim
    /// was superseded.
    async fn update_delivery(&self, delivery: &Delivery, next_attempt: NextAttempt) -> Result<bool>;
}

#[async_trait]
pub trait StateStore {
    async fn get_state(&self, key: StateKey) -> Result<Option<Vec<u8>>>;

    /// Sets `key` to `value`, or deletes it if `value` is `None`. With `expected`, this is a compare-and-swap, in which
    /// `Some(None)` expects the key to be absent. Returns whether the write was applied.
    async fn set_state(&self, key: StateKey, value: Option<Vec<u8>>, expected: Option<Option<Vec<u8>>>)
    -> Result<bool>;

    /// Returns up to `limit` keys that start with `prefix.key` and are greater than `after`, in byte order.
    async fn list_state_keys(&self, prefix: StateKey, after: Option<String>, limit: u32) -> Result<Vec<String>>;

    /// Deletes up to `limit` entries of the tenant's expired state: that of a context with no task and no write since
    /// `cutoff`, and the shared state of an agent with no task, and no write or usage since `cutoff`. Returns the
    /// number of rows processed, which is 0 only if none is left to process.
    async fn purge_state(&self, tenant: &Id, cutoff: Timestamp, limit: u32) -> Result<u32>;
}

#[async_trait]
pub trait PluginStore {
    /// Stores a plugin and charges its size to `tenant`. Does nothing if `digest` is already stored.
    async fn put_plugin(&self, tenant: &Id, digest: &Id, manifest: String, wasm: bytes::Bytes) -> Result<()>;

    /// Returns the manifest of each of `digests` that is stored.
    async fn get_manifests(&self, digests: Vec<Id>) -> Result<Vec<(Id, String)>>;

    async fn get_plugin_bytes(&self, digest: &Id) -> Result<Option<Vec<u8>>>;

    /// Appends `deployments` in order, atomically.
    async fn record_deployments(&self, deployments: Vec<Deployment>) -> Result<()>;

    /// Returns, for each tenant and plugin name, the latest deployment and the latest one from the plugin directory,
    /// oldest first.
    async fn list_latest_deployments(&self) -> Result<Vec<Deployment>>;

    /// Returns the newest `limit` deployments of the plugin `name`, newest first.
    async fn list_deployment_history(&self, tenant: &Id, name: &Id, limit: u32) -> Result<Vec<Deployment>>;

    /// Deletes the tenant's deployments that were superseded before `cutoff`, then its plugins added before `cutoff`
    /// that no deployment or non-terminal task references.
    async fn purge_plugins(&self, tenant: &Id, cutoff: Timestamp) -> Result<()>;
}

#[async_trait]
pub trait UsageStore {
    /// Adds each row's counters to the stored row with the same tenant, agent and timestamp.
    async fn add_usage(&self, rows: Vec<UsageRow>) -> Result<()>;

    /// Returns totals from `since` on, grouped by tenant, agent and `interval`, in time order. A row's timestamp is the
    /// start of its interval.
    async fn get_usage(&self, tenant: Option<Id>, since: Timestamp, interval: Duration) -> Result<Vec<UsageRow>>;

    /// Returns each tenant's stored bytes: task logs, checkpoints, state and plugins.
    async fn get_storage_bytes(&self) -> Result<Vec<(Id, u64)>>;

    /// Deletes the totals of each owner, agent and state that no longer has data, so that the cost of listings and
    /// sums follows live data.
    async fn compact_totals(&self) -> Result<()>;

    /// Returns `None` if the backend cannot measure its disk.
    async fn get_disk_space(&self) -> Result<Option<DiskSpace>>;
}

/// The operator's access to a tenant's data. A deletion runs in batches, and returns the number of deleted items.
#[async_trait]
pub trait AdminStore {
    /// Returns up to `limit` entries after `cursor`, ordered by caller, context, agent and key.
    async fn list_state(
        &self,
        filter: &StateFilter,
        cursor: Option<StateCursor>,
        limit: u32,
    ) -> Result<Vec<StateEntry>>;

    async fn delete_state(&self, filter: &StateFilter) -> Result<u64>;

    /// Deletes the inactive tasks of `tenant`, or only those of `caller`, with their logs, checkpoints and push
    /// configs. The state of their contexts may remain.
    async fn delete_tasks(&self, tenant: &Id, caller: Option<&Id>) -> Result<u64>;

    /// Deletes the tenant's deployments, and the plugins charged to it that nothing else references. A plugin that
    /// another tenant has deployed is charged to that tenant instead.
    ///
    /// The version of a file that is still in the plugin directory stays stored, and is recorded as removed. Otherwise
    /// the next start would deploy it again, and other tenants' agents that use the file would lose it.
    async fn delete_plugins(&self, tenant: &Id) -> Result<u64>;

    async fn delete_usage(&self, tenant: &Id) -> Result<u64>;
}
