//! [`StateStore`] for SQLite.

use async_trait::async_trait;
use rusqlite::{Connection, ToSql, params};
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    records::StateKey,
    rules::state::{StateWrite, compute_value_charge, decide_state_write},
    scheduling::connections::Consumer,
    sqlite::{
        handle::SqliteStore,
        query::{query_rows, query_value},
        retention::{MAX_DELETION_BYTES, purge_state},
        transaction::Transaction,
    },
    traits::StateStore,
};

fn bind_key(key: &StateKey) -> [&dyn ToSql; 5] {
    [&key.tenant, &key.caller, &key.context_id, &key.agent, &key.key]
}

fn read_value(connection: &Connection, key: &StateKey) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT value FROM state WHERE tenant = ? AND caller = ? AND context = ? AND agent = ? AND key = ?";
    query_value(connection, sql, bind_key(key))
}

/// Returns whether the precondition held.
fn execute_write(transaction: &mut Transaction, key: &StateKey, write: &StateWrite) -> Result<bool> {
    let current_value = read_value(&transaction.connection, key)?;
    if !write.precondition.is_satisfied_by(current_value.as_deref()) {
        return Ok(false);
    }
    let byte_delta = write.charged_bytes - compute_value_charge(key, current_value.as_deref());
    transaction.add_storage_delta(&key.tenant, byte_delta)?;
    match &write.value {
        Some(value) => transaction.execute(
            "INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?, ?, ?)",
            [&bind_key(key)[..], params![value]].concat().as_slice(),
        ),
        None => transaction.execute(
            "DELETE FROM state WHERE tenant = ? AND caller = ? AND context = ? AND agent = ? AND key = ?",
            bind_key(key),
        ),
    }?;
    Ok(true)
}

#[async_trait]
impl StateStore for SqliteStore {
    async fn get_state(&self, key: StateKey) -> Result<Option<Vec<u8>>> {
        self.run_read(Consumer::Tenant(&key.tenant.clone()), move |connection| read_value(connection, &key)).await
    }

    async fn set_state(
        &self,
        key: StateKey,
        value: Option<Vec<u8>>,
        expected: Option<Option<Vec<u8>>>,
    ) -> Result<bool> {
        let payload_bytes = value.as_ref().map_or(0, Vec::len);
        let write = decide_state_write(&key, value, expected);
        self.writer
            .write(Some(&key.tenant.clone()), payload_bytes, move |transaction| {
                execute_write(transaction, &key, &write)
            })
            .await
    }

    async fn list_state_keys(&self, prefix: StateKey, after: Option<String>, limit: u32) -> Result<Vec<String>> {
        // UTF-8 never contains the byte FF, so `prefix || FF` is an upper bound for every key with the prefix.
        let sql = "SELECT key FROM state WHERE tenant = ?1 AND caller = ?2 AND context = ?3 AND agent = ?4
                     AND key >= max(?5, coalesce(?6, '')) AND key IS NOT ?6 AND key < ?5 || CAST(x'ff' AS TEXT)
                   ORDER BY key LIMIT ?7";
        self.run_read(Consumer::Tenant(&prefix.tenant.clone()), move |connection| {
            let params = [&bind_key(&prefix)[..], params![after, limit]].concat();
            query_rows(connection, sql, params.as_slice(), |row| row.get(0))
        })
        .await
    }

    async fn purge_state(&self, tenant: &Id, cutoff: Timestamp, limit: u32) -> Result<u32> {
        let tenant = tenant.clone();
        self.writer
            .write(Some(&tenant.clone()), MAX_DELETION_BYTES, move |transaction| {
                purge_state(transaction, &tenant, cutoff, limit)
            })
            .await
    }
}
