//! The writer's connection, and the totals that it accumulates during a transaction.
//!
//! A row of the `groups` table holds the task count and bytes of one owner, agent and state.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use rusqlite::{Connection, params};
use warren_host_a2a::{Id, State};

use crate::{
    error::{Result, StoreError},
    sqlite::query::{query_rows, query_value, read_id},
    task::Owner,
};

/// The WAL is checkpointed once it has this many pending pages. Writes block during a checkpoint, so it is kept small.
const CHECKPOINT_PAGES: i64 = 800;

/// Bounds the cache of group ids, which would otherwise grow with the number of callers.
const GROUP_CACHE_CAPACITY: usize = 10_000;

/// Each tenant's committed bytes. This process is the only writer, so the groups are summed only when it connects.
#[derive(Clone, Default)]
pub(super) struct StorageTotals(Arc<Mutex<HashMap<Id, i64>>>);

impl StorageTotals {
    pub fn list_totals(&self) -> Vec<(Id, u64)> {
        let totals = self.0.lock();
        let nonzero_totals = totals.iter().filter(|(_, bytes)| **bytes > 0);
        let mut rows: Vec<_> = nonzero_totals.map(|(tenant, bytes)| (tenant.clone(), bytes.unsigned_abs())).collect();
        rows.sort_unstable();
        rows
    }
}

struct GroupDelta {
    tenant: Id,
    task_count: i64,
    bytes: i64,
}

pub(super) struct Transaction {
    pub connection: Connection,
    group_ids: Cache<(Owner, Id, i64), i64>,
    /// By group id. Written once, at the end of the transaction.
    group_deltas: HashMap<i64, GroupDelta>,
    storage_totals: StorageTotals,
}

impl Transaction {
    pub fn new(connection: Connection, storage_totals: StorageTotals) -> Result<Self> {
        let sql = "SELECT tenant, sum(bytes) FROM groups GROUP BY tenant";
        let totals = query_rows(&connection, sql, [], |row| <(Id, i64)>::try_from(row))?;
        *storage_totals.0.lock() = totals.into_iter().collect();
        Ok(Self {
            connection,
            group_ids: Cache::new(GROUP_CACHE_CAPACITY),
            group_deltas: HashMap::new(),
            storage_totals,
        })
    }

    pub fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    /// Inserts the group if it does not exist.
    pub fn get_group_id(&mut self, owner: &Owner, agent: &Id, state: Option<State>) -> Result<i64> {
        let state_number = state.map_or(0, |state| state as i64);
        let key = (owner.clone(), agent.clone(), state_number);
        if let Some(group_id) = self.group_ids.get(&key) {
            return Ok(*group_id);
        }
        let sql = "INSERT INTO groups (tenant, caller, agent, state) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET tasks = tasks RETURNING id";
        let group_id = query_value(&self.connection, sql, params![owner.tenant, owner.caller, agent, state_number])?
            .ok_or_else(|| StoreError::corrupt("the upsert into `groups` returned no id"))?;
        self.group_ids.insert(key, group_id);
        Ok(group_id)
    }

    pub fn add_group_delta(&mut self, tenant: &Id, group_id: i64, task_count: i64, bytes: i64) {
        let create_delta = || GroupDelta { tenant: tenant.clone(), task_count: 0, bytes: 0 };
        let delta = self.group_deltas.entry(group_id).or_insert_with(create_delta);
        delta.task_count += task_count;
        delta.bytes += bytes;
    }

    /// Charges `bytes` that are not part of a task's log to `tenant`.
    pub fn add_storage_delta(&mut self, tenant: &Id, bytes: i64) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let owner = Owner { tenant: tenant.clone(), caller: Id::default() };
        let group_id = self.get_group_id(&owner, &Id::default(), None)?;
        self.add_group_delta(tenant, group_id, 0, bytes);
        Ok(())
    }

    /// Does nothing if the group has tasks or bytes, or has changed in this transaction.
    pub fn delete_group_if_empty(&mut self, group_id: i64) -> Result<()> {
        if self.group_deltas.contains_key(&group_id) {
            return Ok(());
        }
        let sql = "DELETE FROM groups WHERE id = ? AND tasks = 0 AND bytes = 0 RETURNING tenant, caller, agent, state";
        let cache_keys = query_rows(&self.connection, sql, [group_id], |row| {
            Ok((Owner { tenant: read_id(row, 0)?, caller: read_id(row, 1)? }, read_id(row, 2)?, row.get::<_, i64>(3)?))
        })?;
        for cache_key in cache_keys {
            self.group_ids.remove(&cache_key);
        }
        Ok(())
    }

    pub fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE", []).map(drop)
    }

    /// Writes the totals and commits. After an error, call [`Self::roll_back`].
    pub fn commit(&mut self) -> Result<()> {
        let mut update_group =
            self.connection.prepare_cached("UPDATE groups SET tasks = tasks + ?, bytes = bytes + ? WHERE id = ?")?;
        for (group_id, delta) in &self.group_deltas {
            update_group.execute([delta.task_count, delta.bytes, *group_id])?;
        }
        self.execute("COMMIT", [])?;
        let mut totals = self.storage_totals.0.lock();
        for (_, delta) in self.group_deltas.drain() {
            *totals.entry(delta.tenant).or_default() += delta.bytes;
        }
        Ok(())
    }

    pub fn roll_back(&mut self) {
        self.group_deltas.clear();
        // The cache may hold the ids of groups that this transaction inserted.
        self.group_ids.clear();
        // SQLite rolls back automatically after some errors.
        if !self.connection.is_autocommit()
            && let Err(error) = self.execute("ROLLBACK", [])
        {
            tracing::error!("{error}");
        }
    }

    pub fn needs_checkpoint(&self) -> Result<bool> {
        let mut statement = self.connection.prepare_cached("PRAGMA wal_checkpoint(NOOP)")?;
        let pending_pages = statement.query_row([], |row| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?))?;
        Ok(pending_pages >= CHECKPOINT_PAGES)
    }

    /// A failed checkpoint loses no data, and is retried after the next commit.
    pub fn checkpoint_wal(self) -> Self {
        if let Err(error) = self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)") {
            tracing::debug!("WAL checkpoint failed: {error}");
        }
        self
    }
}
