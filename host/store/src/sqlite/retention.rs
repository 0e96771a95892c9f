//! Deletes expired tasks and state. Each call is one write, bounded in rows and bytes.

use rusqlite::params;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    rules::{retention::is_purgeable_sql, state::compute_entry_charge},
    scheduling::write_queue::MAX_GROUP_BYTES,
    sqlite::{
        commit::get_checkpoint_size,
        query::{query_rows, query_value, read_count, read_id},
        task_row::{TaskRow, read_task_row, select_task_rows},
        transaction::Transaction,
    },
    task::Owner,
};

/// SQLite reads every page that it frees, so a deletion stops at this size and is scheduled as a write of this size.
pub(super) const MAX_DELETION_BYTES: usize = MAX_GROUP_BYTES;

pub(super) struct DeletedTasks {
    pub task_count: u32,
    /// Whether the deletion stopped at a limit, so that more tasks may match.
    pub is_truncated: bool,
}

/// Deletes the inactive tasks of `tenant`, or only those of `caller`.
pub(super) fn purge_tasks(
    transaction: &mut Transaction,
    tenant: &Id,
    caller: Option<&Id>,
    cutoff: Timestamp,
    limit: u32,
) -> Result<DeletedTasks> {
    let sql = select_task_rows!(
        "WHERE group_id IN (
             SELECT id FROM groups WHERE tenant = ?1
               AND caller BETWEEN coalesce(?2, '') AND coalesce(?2, CAST(x'ff' AS TEXT)) AND ",
        is_purgeable_sql!(),
        " AND tasks > 0) AND updated < ?3 LIMIT ?4"
    );
    let values = params![tenant, caller, cutoff.as_millis(), limit];
    let mut deleted_count = 0;
    let mut deleted_bytes = 0;
    for TaskRow { row_id, group_id, record, .. } in query_rows(&transaction.connection, sql, values, read_task_row)? {
        let checkpoint_bytes = get_checkpoint_size(transaction, row_id)?;
        transaction.add_group_delta(tenant, group_id, -1, -(record.log_bytes as i64));
        transaction.add_storage_delta(tenant, -checkpoint_bytes)?;
        for sql in [
            "DELETE FROM tasks WHERE row = ?",
            "DELETE FROM segments WHERE task = ?",
            "DELETE FROM checkpoints WHERE task = ?",
            "DELETE FROM webhooks WHERE task = ?",
        ] {
            transaction.execute(sql, [row_id])?;
        }
        let state_bytes = purge_state_if_context_is_empty(transaction, &record.key.owner, &record.context_id)?;
        deleted_count += 1;
        deleted_bytes += record.log_bytes as i64 + checkpoint_bytes + state_bytes;
        if deleted_bytes >= MAX_DELETION_BYTES as i64 {
            break;
        }
    }
    Ok(DeletedTasks {
        task_count: deleted_count,
        is_truncated: deleted_count >= limit || deleted_bytes >= MAX_DELETION_BYTES as i64,
    })
}

/// Returns the bytes that were freed.
fn purge_state_if_context_is_empty(transaction: &mut Transaction, owner: &Owner, context_id: &Id) -> Result<i64> {
    let charges = query_rows(
        &transaction.connection,
        "DELETE FROM state WHERE tenant = ?1 AND caller = ?2 AND context = ?3
           AND NOT EXISTS (SELECT 1 FROM tasks WHERE tenant = ?1 AND caller = ?2 AND context = ?3)
         RETURNING octet_length(key) + length(value)",
        [&owner.tenant, &owner.caller, context_id],
        |row| Ok(compute_entry_charge(read_count(row, 0)? as usize)),
    )?;
    let freed_bytes = charges.iter().sum::<i64>();
    transaction.add_storage_delta(&owner.tenant, -freed_bytes)?;
    Ok(freed_bytes)
}

/// Implements [`StateStore::purge_state`](crate::StateStore::purge_state).
pub(super) fn purge_state(transaction: &mut Transaction, tenant: &Id, cutoff: Timestamp, limit: u32) -> Result<u32> {
    macro_rules! filter_by_scope {
        ($statement:literal, $suffix:literal) => {
            concat!($statement, " WHERE tenant = ?1 AND caller = ?2 AND context = ?3 AND agent = ?4 ", $suffix)
        };
    }
    let scopes = query_rows(
        &transaction.connection,
        "SELECT caller, context, agent FROM state_scopes WHERE tenant = ? AND updated < ? ORDER BY updated LIMIT ?",
        params![tenant, cutoff.as_millis(), limit],
        |row| Ok([read_id(row, 0)?, read_id(row, 1)?, read_id(row, 2)?]),
    )?;
    let mut row_count = 0;
    let mut deleted_bytes = 0;
    for [caller, context_id, agent] in &scopes {
        let scope = params![tenant, caller, context_id, agent];
        let has_tasks = if context_id.is_empty() {
            let sql = "SELECT true FROM groups WHERE tenant = ? AND agent = ? AND tasks > 0 LIMIT 1";
            query_value::<bool>(&transaction.connection, sql, [tenant, agent])?.is_some()
        } else {
            let sql = "SELECT true FROM tasks WHERE tenant = ? AND caller = ? AND context = ? LIMIT 1";
            query_value::<bool>(&transaction.connection, sql, [tenant, caller, context_id])?.is_some()
        };
        let entries = if has_tasks {
            Vec::new()
        } else {
            let sql = filter_by_scope!("SELECT rowid, octet_length(key) + length(value) FROM state", "LIMIT ?5");
            query_rows(&transaction.connection, sql, [scope, params![limit]].concat().as_slice(), |row| {
                Ok((row.get::<_, i64>(0)?, compute_entry_charge(read_count(row, 1)? as usize)))
            })?
        };
        if has_tasks && context_id.is_empty() {
            let updated_at = Timestamp::now().max(cutoff).as_millis();
            let sql = filter_by_scope!("UPDATE state_scopes SET updated = ?5", "");
            transaction.execute(sql, [scope, params![updated_at]].concat().as_slice())?;
        } else if entries.is_empty() {
            transaction.execute(filter_by_scope!("DELETE FROM state_scopes", ""), scope)?;
        }
        row_count += u32::from(entries.is_empty());
        for (row_id, charged_bytes) in entries {
            if row_count >= limit || deleted_bytes >= MAX_DELETION_BYTES as i64 {
                return Ok(row_count);
            }
            transaction.execute("DELETE FROM state WHERE rowid = ?", [row_id])?;
            transaction.add_storage_delta(tenant, -charged_bytes)?;
            row_count += 1;
            deleted_bytes += charged_bytes;
        }
    }
    Ok(row_count)
}
