//! [`UsageStore`] for SQLite.

use std::{path::Path, time::Duration};

use async_trait::async_trait;
use rusqlite::{Connection, ToSql, params};
use rustix::process::{Resource, getrlimit};
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::{Result, StoreError},
    records::{DiskSpace, UsageRow},
    rules::usage::{decode_counters, encode_counters, to_bucket_millis},
    scheduling::connections::Consumer,
    sqlite::{
        handle::SqliteStore,
        query::{query_rows, read_count, read_id},
    },
    traits::UsageStore,
};

const COMPACTION_BATCH_SIZE: u32 = 200;

/// The database file is limited by its file system, and by the process's file size limit.
fn measure_disk_space(connection: &Connection, path: &Path) -> Result<DiskSpace> {
    let read_pragma = |name| connection.pragma_query_value(None, name, |row| read_count(row, 0));
    let page_size = read_pragma("page_size")?;
    let file_bytes = read_pragma("page_count")? * page_size;
    let free_page_bytes = read_pragma("freelist_count")? * page_size;
    let file_system = rustix::fs::statvfs(path).map_err(StoreError::unavailable)?;
    let max_file_bytes = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    let max_growth =
        file_system.f_bavail.saturating_mul(file_system.f_frsize).min(max_file_bytes.saturating_sub(file_bytes));
    Ok(DiskSpace {
        available_bytes: max_growth.saturating_add(free_page_bytes),
        total_bytes: file_system.f_blocks.saturating_mul(file_system.f_frsize).min(max_file_bytes),
    })
}

#[async_trait]
impl UsageStore for SqliteStore {
    async fn add_usage(&self, rows: Vec<UsageRow>) -> Result<()> {
        let sql = "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO UPDATE SET
                     tasks = tasks + ?4, turns = turns + ?5, failures = failures + ?6, cpu_micros = cpu_micros + ?7,
                     bytes_in = bytes_in + ?8, bytes_out = bytes_out + ?9, tokens = tokens + ?10";
        self.writer
            .write(None, 0, move |transaction| {
                for UsageRow { tenant, agent, at, usage } in &rows {
                    let timestamp = at.as_millis();
                    let counters = encode_counters(*usage);
                    let mut values: Vec<&dyn ToSql> = vec![&timestamp, tenant, agent];
                    values.extend(counters.iter().map(|counter| counter as &dyn ToSql));
                    transaction.execute(sql, values.as_slice())?;
                }
                Ok(())
            })
            .await
    }

    async fn get_usage(&self, tenant: Option<Id>, since: Timestamp, interval: Duration) -> Result<Vec<UsageRow>> {
        let bucket_millis = to_bucket_millis(interval);
        // A model server may report any token count. `sum` fails on overflow, whereas `total` and the cast saturate.
        let sql = "SELECT tenant, agent, at / ?3 * ?3 AS start, sum(tasks), sum(turns), sum(failures), sum(cpu_micros),
                          sum(bytes_in), sum(bytes_out), CAST(total(tokens) AS INTEGER)
                   FROM usage WHERE at >= ?2 AND (?1 IS NULL OR tenant = ?1)
                   GROUP BY start, tenant, agent ORDER BY start, tenant, agent";
        self.run_read(tenant.clone().as_ref().into(), move |connection| {
            query_rows(connection, sql, params![tenant, since.as_millis(), bucket_millis], |row| {
                let usage = decode_counters(|index| read_count(row, 3 + index))?;
                Ok(UsageRow {
                    tenant: read_id(row, 0)?,
                    agent: read_id(row, 1)?,
                    at: Timestamp::from_millis(row.get(2)?),
                    usage,
                })
            })
        })
        .await
    }

    async fn get_storage_bytes(&self) -> Result<Vec<(Id, u64)>> {
        Ok(self.writer.get_storage_bytes())
    }

    async fn compact_totals(&self) -> Result<()> {
        let mut last_group_id = i64::MIN;
        loop {
            let find_empty_groups = self.run_read(Consumer::Bulk, move |connection| {
                let sql = "SELECT id FROM groups WHERE id > ? AND tasks = 0 AND bytes = 0 ORDER BY id LIMIT ?";
                query_rows(connection, sql, params![last_group_id, COMPACTION_BATCH_SIZE], |row| row.get::<_, i64>(0))
            });
            let group_ids = find_empty_groups.await?;
            let Some(group_id) = group_ids.last() else { return Ok(()) };
            last_group_id = *group_id;
            self.writer
                .write(None, 0, move |transaction| {
                    group_ids.iter().try_for_each(|group_id| transaction.delete_group_if_empty(*group_id))
                })
                .await?;
        }
    }

    async fn get_disk_space(&self) -> Result<Option<DiskSpace>> {
        let path = self.path.clone();
        self.run_read(Consumer::Host, move |connection| measure_disk_space(connection, &path).map(Some)).await
    }
}
