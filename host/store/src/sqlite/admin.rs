//! [`AdminStore`] for SQLite. A reader finds the rows to delete, so that no scan holds up the writer.

use async_trait::async_trait;
use rusqlite::{Row, params};
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    rules::state::compute_entry_charge,
    scheduling::connections::Consumer,
    sqlite::{
        handle::SqliteStore,
        plugins::delete_unreferenced_plugins,
        query::{query_rows, read_count, read_id},
        retention::{MAX_DELETION_BYTES, purge_tasks},
        transaction::Transaction,
    },
    state_listing::{StateCursor, StateEntry, StateFilter},
    traits::{AdminStore, Notification},
};

const DELETION_BATCH_SIZE: u32 = 500;

/// UTF-8 never contains the byte FF, so it serves as an upper bound.
const LIST_STATE: &str = "
    SELECT caller, context, agent, key, length(value) FROM state
    WHERE tenant = ?1 AND (caller, context, agent, key) > (?2, ?3, ?4, ?5)
      AND caller <= coalesce(?6, CAST(x'ff' AS TEXT)) AND (?6 IS NULL OR (caller = ?6 AND context != ''))
      AND (?7 IS NULL OR context = ?7) AND (?8 IS NULL OR agent = ?8) AND (?9 IS NULL OR key = ?9)
      AND key >= ?10 AND key < ?10 || CAST(x'ff' AS TEXT)
    ORDER BY caller, context, agent, key LIMIT ?11";

fn read_state_entry(row: &Row<'_>) -> rusqlite::Result<StateEntry> {
    let [caller, context_id, agent] = [read_id(row, 0)?, read_id(row, 1)?, read_id(row, 2)?];
    let key: String = row.get(3)?;
    let cursor = StateCursor([&*caller, &*context_id, &*agent, &*key].map(|column| column.as_bytes().to_vec()));
    Ok(StateEntry { agent, caller, context_id, key, value_bytes: read_count(row, 4)?, cursor })
}

fn delete_state_entries(transaction: &mut Transaction, tenant: &Id, entries: &[StateEntry]) -> Result<u64> {
    let mut deleted_count = 0;
    for StateEntry { agent, caller, context_id, key, .. } in entries {
        let sql = "DELETE FROM state WHERE tenant = ? AND caller = ? AND context = ? AND agent = ? AND key = ?
                   RETURNING octet_length(key) + length(value)";
        let values = params![tenant, caller, context_id, agent, key];
        for payload_bytes in query_rows(&transaction.connection, sql, values, |row| read_count(row, 0))? {
            transaction.add_storage_delta(tenant, -compute_entry_charge(payload_bytes as usize))?;
            deleted_count += 1;
        }
    }
    Ok(deleted_count)
}

fn delete_plugins(transaction: &mut Transaction, tenant: &Id) -> Result<u64> {
    transaction.execute(
        "DELETE FROM deployments WHERE tenant = ?1 AND (digest IS NULL OR id NOT IN (
             SELECT max(id) FROM deployments WHERE tenant = ?1 AND source = 0 GROUP BY name))",
        [tenant],
    )?;
    transaction.execute(
        "INSERT INTO deployments SELECT NULL, tenant, name, NULL, 1, ?2 FROM deployments WHERE tenant = ?1",
        params![tenant, Timestamp::now().as_millis()],
    )?;
    let transfers = query_rows(
        &transaction.connection,
        "UPDATE plugins SET tenant = (SELECT min(tenant) FROM deployments WHERE digest = plugins.digest)
         WHERE tenant = ?1 AND digest IN (SELECT digest FROM deployments WHERE tenant != ?1)
           AND NOT EXISTS (SELECT 1 FROM deployments WHERE tenant = ?1 AND digest = plugins.digest)
         RETURNING tenant, length(wasm)",
        [tenant],
        |row| Ok((read_id(row, 0)?, row.get::<_, i64>(1)?)),
    )?;
    for (new_tenant, size) in transfers {
        transaction.add_storage_delta(tenant, -size)?;
        transaction.add_storage_delta(&new_tenant, size)?;
    }
    delete_unreferenced_plugins(transaction, tenant, i64::MAX)
}

#[async_trait]
impl AdminStore for SqliteStore {
    async fn list_state(
        &self,
        filter: &StateFilter,
        cursor: Option<StateCursor>,
        limit: u32,
    ) -> Result<Vec<StateEntry>> {
        let cursor = cursor.unwrap_or_else(|| StateCursor::before_caller(filter.caller.as_deref().map(str::as_bytes)));
        let after = cursor.0.map(|column| String::from_utf8_lossy(&column).into_owned());
        let StateFilter { tenant, agent, caller, context_id, key, prefix } = filter.clone();
        self.run_read(Consumer::Tenant(&filter.tenant), move |connection| {
            let values =
                params![tenant, after[0], after[1], after[2], after[3], caller, context_id, agent, key, prefix, limit];
            query_rows(connection, LIST_STATE, values, read_state_entry)
        })
        .await
    }

    async fn delete_state(&self, filter: &StateFilter) -> Result<u64> {
        let mut cursor = None;
        let mut deleted_count = 0;
        loop {
            let mut entries = self.list_state(filter, cursor, DELETION_BATCH_SIZE).await?;
            let mut batch_bytes = 0;
            entries.retain(|entry| {
                let fits = batch_bytes < MAX_DELETION_BYTES;
                batch_bytes += if fits { entry.value_bytes as usize } else { 0 };
                fits
            });
            let Some(last_entry) = entries.last() else { return Ok(deleted_count) };
            cursor = Some(last_entry.cursor.clone());
            let tenant = filter.tenant.clone();
            let write = move |transaction: &mut Transaction| delete_state_entries(transaction, &tenant, &entries);
            deleted_count += self.writer.write(Some(&filter.tenant), MAX_DELETION_BYTES, write).await?;
        }
    }

    async fn delete_tasks(&self, tenant: &Id, caller: Option<&Id>) -> Result<u64> {
        let mut deleted_count = 0;
        loop {
            let (owner_tenant, caller) = (tenant.clone(), caller.cloned());
            let write = move |transaction: &mut Transaction| {
                let cutoff = Timestamp::from_millis(i64::MAX);
                purge_tasks(transaction, &owner_tenant, caller.as_ref(), cutoff, DELETION_BATCH_SIZE)
            };
            let deleted = self.writer.write(Some(tenant), MAX_DELETION_BYTES, write).await?;
            deleted_count += u64::from(deleted.task_count);
            if !deleted.is_truncated {
                return Ok(deleted_count);
            }
        }
    }

    async fn delete_plugins(&self, tenant: &Id) -> Result<u64> {
        let owner = tenant.clone();
        let write = move |transaction: &mut Transaction| delete_plugins(transaction, &owner);
        let deleted_count = self.writer.write(Some(tenant), MAX_DELETION_BYTES, write).await?;
        // Sending fails only if there is no subscriber.
        let _ = self.notifications.send(Notification::Deployments);
        Ok(deleted_count)
    }

    async fn delete_usage(&self, tenant: &Id) -> Result<u64> {
        let mut since = i64::MIN;
        let mut deleted_count = 0;
        loop {
            let owner = tenant.clone();
            let read_keys = self.run_read(Consumer::Tenant(tenant), move |connection| {
                let sql = "SELECT at, tenant, agent FROM usage WHERE at >= ? AND tenant = ? ORDER BY at LIMIT ?";
                query_rows(connection, sql, params![since, owner, DELETION_BATCH_SIZE], |row| row.try_into())
            });
            let keys: Vec<(i64, Id, Id)> = read_keys.await?;
            let Some((last_timestamp, ..)) = keys.last() else { return Ok(deleted_count) };
            since = *last_timestamp;
            let write = move |transaction: &mut Transaction| {
                let sql = "DELETE FROM usage WHERE at = ? AND tenant = ? AND agent = ?";
                keys.iter().map(|(at, tenant, agent)| transaction.execute(sql, params![at, tenant, agent])).sum()
            };
            deleted_count += self.writer.write::<usize>(Some(tenant), MAX_DELETION_BYTES, write).await? as u64;
        }
    }
}
