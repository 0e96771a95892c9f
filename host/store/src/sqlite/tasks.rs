//! [`TaskStore`] for SQLite.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::params;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    change::{Change, CommitResult},
    error::Result,
    filter::{StoredTaskPage, TaskFilter},
    log::{SegmentInfo, SegmentSelector, StoredTask},
    rules::{retention::is_active_sql, task::TaskOperation},
    scheduling::connections::Consumer,
    sqlite::{
        commit::commit_operation,
        handle::SqliteStore,
        listing,
        query::{query_rows, query_value},
        retention::{MAX_DELETION_BYTES, purge_tasks},
        task_row::{find_task, list_segments, load_segments, read_task_row, select_task_rows},
    },
    task::{TaskKey, TaskRecord},
    traits::TaskStore,
};

impl SqliteStore {
    pub(super) async fn commit_operation(&self, operation: TaskOperation) -> Result<CommitResult> {
        let host_id = self.host_id;
        let tenant = operation.get_key().owner.tenant.clone();
        let payload_bytes = operation.get_payload_size();
        self.writer
            .write(Some(&tenant), payload_bytes, move |transaction| commit_operation(transaction, &operation, host_id))
            .await
    }
}

#[async_trait]
impl TaskStore for SqliteStore {
    async fn commit_change(&self, change: Change) -> Result<CommitResult> {
        self.commit_operation(TaskOperation::Change(change)).await
    }

    async fn load_task(&self, key: &TaskKey, selector: SegmentSelector) -> Result<Option<StoredTask>> {
        let key = key.clone();
        self.run_read(Consumer::Tenant(&key.owner.tenant.clone()), move |connection| {
            find_task(connection, &key)?.map(|task_row| load_segments(connection, task_row, selector)).transpose()
        })
        .await
    }

    async fn list_segments(&self, key: &TaskKey, after_seq: u64, limit: u32) -> Result<Vec<SegmentInfo>> {
        let key = key.clone();
        self.run_read(Consumer::Tenant(&key.owner.tenant.clone()), move |connection| {
            list_segments(connection, &key, after_seq, limit)
        })
        .await
    }

    async fn get_checkpoint(&self, key: &TaskKey) -> Result<Option<Vec<u8>>> {
        let TaskKey { owner, id } = key.clone();
        let sql = "SELECT checkpoints.state FROM tasks JOIN checkpoints ON task = row
                   WHERE id = ? AND tenant = ? AND caller = ?";
        self.run_read(Consumer::Tenant(&key.owner.tenant), move |connection| {
            query_value(connection, sql, [id, owner.tenant, owner.caller])
        })
        .await
    }

    async fn list_tasks(&self, filter: TaskFilter) -> Result<StoredTaskPage> {
        self.run_read(filter.tenant.clone().as_ref().into(), move |connection| listing::list_tasks(connection, &filter))
            .await
    }

    async fn find_task_key(&self, id: &str) -> Result<Option<TaskKey>> {
        let id = id.to_owned();
        let task_rows = self.run_read(Consumer::Host, move |connection| {
            query_rows(connection, select_task_rows!("WHERE id = ?"), [id], read_task_row)
        });
        Ok(task_rows.await?.pop().map(|task_row| task_row.record.key))
    }

    async fn list_children(&self, parent: &TaskKey) -> Result<Vec<TaskRecord>> {
        let TaskKey { owner, id } = parent.clone();
        let sql = select_task_rows!("WHERE parent = ? AND tenant = ? AND caller = ? ORDER BY created, row LIMIT ?");
        self.run_read(Consumer::Tenant(&parent.owner.tenant), move |connection| {
            let params = params![id, owner.tenant, owner.caller, TaskFilter::MAX_CHILDREN];
            query_rows(connection, sql, params, |row| Ok(read_task_row(row)?.record))
        })
        .await
    }

    /// The lock on the data directory serves as this host's lease.
    async fn renew_lease(&self, _: Duration) -> Result<()> {
        Ok(())
    }

    async fn list_orphaned_tasks(&self, include_own: bool) -> Result<Vec<TaskRecord>> {
        let excluded_host_id = (!include_own).then_some(self.host_id);
        let sql = select_task_rows!(
            "WHERE group_id IN (SELECT id FROM groups INDEXED BY groups_active WHERE ",
            is_active_sql!(),
            " AND tasks > 0) AND holder IS NOT ?"
        );
        self.run_read(Consumer::Host, move |connection| {
            query_rows(connection, sql, [excluded_host_id], |row| Ok(read_task_row(row)?.record))
        })
        .await
    }

    async fn purge_tasks(&self, tenant: &Id, cutoff: Timestamp, limit: u32) -> Result<u32> {
        let tenant = tenant.clone();
        self.writer
            .write(Some(&tenant.clone()), MAX_DELETION_BYTES, move |transaction| {
                purge_tasks(transaction, &tenant, None, cutoff, limit).map(|deleted| deleted.task_count)
            })
            .await
    }
}
