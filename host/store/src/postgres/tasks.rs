//! [`TaskStore`] for PostgreSQL, including host leases.

use std::{sync::LazyLock, time::Duration};

use async_trait::async_trait;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    change::{Change, CommitResult},
    error::Result,
    filter::{StoredTaskPage, TaskFilter},
    log::{SegmentInfo, SegmentSelector, StoredTask, to_sql_bound},
    postgres::{
        handle::PostgresStore,
        listing,
        task_row::{
            SEGMENT_AGGREGATES, SegmentParams, build_segments_query, escape_key, has_key, read_record,
            read_stored_task, read_task_key, record_columns,
        },
        values::{Param, RowReader, escape_text, to_interval_seconds},
    },
    rules::task::TaskOperation,
    scheduling::connections::Consumer,
    task::{TaskKey, TaskRecord},
    traits::TaskStore,
};

static LOAD_TASK: LazyLock<String> = LazyLock::new(|| {
    let columns = record_columns!();
    let segments_query = build_segments_query();
    let key_condition = has_key!(6, 7, 8);
    format!(
        "SELECT {columns}, seqs, bodies FROM tasks t, LATERAL (SELECT {SEGMENT_AGGREGATES} FROM {segments_query}) log
         WHERE {key_condition}"
    )
});

const LIST_SEGMENTS: &str = concat!(
    "SELECT listed.* FROM tasks t, LATERAL (
         SELECT t.seq, length(t.log)::bigint, true, true WHERE t.log IS NOT NULL AND t.seq > $4
         UNION ALL
         (SELECT last_seq, length(body)::bigint, has_messages, has_artifacts FROM segments
          WHERE task = t.id AND last_seq > $4 ORDER BY last_seq LIMIT $5)) listed
     WHERE ",
    has_key!(1, 2, 3),
    " ORDER BY 1 LIMIT $5"
);

/// `steady` is the period in which this host may declare another's lease expired (see `is_gone`). Hosts renew every
/// third of a lease, and a missed renewal ends the period. Rows that expired over 7 days ago are deleted, since a
/// missing row also means no lease.
const RENEW_LEASE: &str = "
    WITH deleted AS (
        DELETE FROM hosts WHERE id IN (
            SELECT id FROM hosts WHERE id != $1 AND expires < now() - interval '7 days' FOR UPDATE SKIP LOCKED))
    INSERT INTO hosts
    VALUES ($1, now() + make_interval(secs => $2), tstzrange(NULL, now() + make_interval(secs => $2 * 2 / 3)))
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, steady = CASE
        WHEN now() >= upper(hosts.steady) THEN tstzrange(upper(excluded.steady), upper(excluded.steady), '[]')
        ELSE tstzrange(CASE WHEN lower(hosts.steady) > now()
                            THEN least(lower(hosts.steady), upper(excluded.steady)) END,
                       upper(excluded.steady), '[]')
    END";

/// A loose index scan over the distinct values of `holder`, so the tasks of live hosts are never read.
const SELECT_ORPHANED_TASKS: &str = concat!(
    "WITH RECURSIVE holders (host) AS (
         SELECT min(holder) FROM tasks
         UNION ALL SELECT (SELECT min(holder) FROM tasks WHERE holder > host) FROM holders WHERE host IS NOT NULL)
     SELECT ",
    record_columns!(),
    " FROM tasks WHERE holder = ANY (ARRAY (SELECT host FROM holders WHERE is_gone(host, $1) OR (host = $1 AND $2)))"
);

#[async_trait]
impl TaskStore for PostgresStore {
    async fn commit_change(&self, change: Change) -> Result<CommitResult> {
        self.writer.commit_operation(TaskOperation::Change(change)).await
    }

    async fn load_task(&self, key: &TaskKey, selector: SegmentSelector) -> Result<Option<StoredTask>> {
        let [id, tenant, caller] = escape_key(key);
        if let SegmentSelector::RecordOnly = selector {
            let sql = concat!("SELECT ", record_columns!(), " FROM tasks t WHERE ", has_key!(1, 2, 3));
            let record = self
                .get_pool(Consumer::Tenant(&key.owner.tenant))
                .query_rows(sql, &[&id, &tenant, &caller], read_record)
                .await?
                .pop();
            return Ok(record.map(|record| StoredTask { record, segments: Vec::new() }));
        }
        let SegmentParams { after_seq, message_limit, include_artifacts, last_seq, max_log_bytes } = selector.into();
        let params: [Param<'_>; _] =
            [&after_seq, &message_limit, &include_artifacts, &last_seq, &max_log_bytes, &id, &tenant, &caller];
        Ok(self
            .get_pool(Consumer::Tenant(&key.owner.tenant))
            .query_rows(&LOAD_TASK, &params, read_stored_task)
            .await?
            .pop())
    }

    async fn list_segments(&self, key: &TaskKey, after_seq: u64, limit: u32) -> Result<Vec<SegmentInfo>> {
        let [id, tenant, caller] = escape_key(key);
        let params: [Param<'_>; _] = [&id, &tenant, &caller, &to_sql_bound(after_seq), &i64::from(limit)];
        let read_info = |columns: &mut RowReader<'_>| {
            Ok(SegmentInfo {
                last_seq: columns.read_count()?,
                byte_count: columns.read_count()?,
                has_messages: columns.read_value()?,
                has_artifacts: columns.read_value()?,
            })
        };
        self.get_pool(Consumer::Tenant(&key.owner.tenant)).query_rows(LIST_SEGMENTS, &params, read_info).await
    }

    async fn get_checkpoint(&self, key: &TaskKey) -> Result<Option<Vec<u8>>> {
        let [id, tenant, caller] = escape_key(key);
        let sql = concat!("SELECT c.state FROM tasks t JOIN checkpoints c ON task = id WHERE ", has_key!(1, 2, 3));
        self.get_pool(Consumer::Tenant(&key.owner.tenant)).query_value(sql, &[&id, &tenant, &caller]).await
    }

    async fn list_tasks(&self, filter: TaskFilter) -> Result<StoredTaskPage> {
        listing::list_tasks(&self.get_pool(filter.tenant.as_ref().into()), &filter).await
    }

    async fn find_task_key(&self, id: &str) -> Result<Option<TaskKey>> {
        let sql = "SELECT id, tenant, caller FROM tasks WHERE id = $1";
        Ok(self.get_pool(Consumer::Host).query_rows(sql, &[&escape_text(id)], read_task_key).await?.pop())
    }

    async fn list_children(&self, parent: &TaskKey) -> Result<Vec<TaskRecord>> {
        let [id, tenant, caller] = escape_key(parent);
        let sql = concat!(
            "SELECT ",
            record_columns!(),
            " FROM tasks WHERE parent = $1 AND tenant || '' = $2 AND caller = $3 ORDER BY created, id LIMIT $4"
        );
        self.get_pool(Consumer::Tenant(&parent.owner.tenant))
            .query_rows(sql, &[&id, &tenant, &caller, &i64::from(TaskFilter::MAX_CHILDREN)], read_record)
            .await
    }

    async fn renew_lease(&self, lease_duration: Duration) -> Result<()> {
        self.lease_pool.execute(RENEW_LEASE, &[&self.host_id, &to_interval_seconds(lease_duration)]).await
    }

    async fn list_orphaned_tasks(&self, include_own: bool) -> Result<Vec<TaskRecord>> {
        self.get_pool(Consumer::Host)
            .query_rows(SELECT_ORPHANED_TASKS, &[&self.host_id, &include_own], read_record)
            .await
    }

    async fn purge_tasks(&self, tenant: &Id, cutoff: Timestamp, limit: u32) -> Result<u32> {
        let params: [Param<'_>; _] = [&escape_text(tenant), &cutoff.as_millis(), &i64::from(limit)];
        Ok(self.get_pool(Consumer::Tenant(tenant)).query_bulk_count("SELECT purge_tasks($1, $2, $3)", &params).await?
            as u32)
    }
}
