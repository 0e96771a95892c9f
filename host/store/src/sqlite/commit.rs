//! Reads the inputs of a [`TaskOperation`] and executes the [`TaskWrite`] that the rules decide.

use rusqlite::params;
use warren_host_a2a::Timestamp;

use crate::{
    change::CommitResult,
    error::Result,
    rules::task::{Decision, TaskInputs, TaskOperation, TaskWrite},
    sqlite::{query::query_value, task_row::find_task, transaction::Transaction},
    task::{TaskKey, TaskRecord},
    webhook::Webhook,
};

pub(super) fn commit_operation(
    transaction: &mut Transaction,
    operation: &TaskOperation,
    host_id: i64,
) -> Result<CommitResult> {
    let key = operation.get_key();
    let task_row = if operation.is_create() { None } else { find_task(&transaction.connection, key)? };
    let existing_ids = task_row.as_ref().map(|task_row| (task_row.row_id, task_row.group_id));
    let mut inputs = TaskInputs { record: task_row.map(|task_row| task_row.record), other_webhook_count: 0 };
    if let (Some(webhook), Some((row_id, _))) = (operation.get_limited_webhook(), existing_ids) {
        let sql = "SELECT count(*) FROM webhooks WHERE task = ? AND id != ?";
        inputs.other_webhook_count =
            query_value(&transaction.connection, sql, params![row_id, webhook.id])?.unwrap_or(0);
    }

    let write = match operation.decide(inputs, host_id) {
        Decision::Write(write) => write,
        Decision::Reject(current) => return Ok(CommitResult::Rejected(current)),
    };
    let record = &write.record;
    let group_id = transaction.get_group_id(&record.key.owner, &record.placement.agent, Some(record.state))?;
    let row_id = if let Some(((row_id, previous_group_id), previous)) = existing_ids.zip(write.previous) {
        transaction.add_group_delta(&key.owner.tenant, previous_group_id, -1, -(previous.log_bytes as i64));
        update_task(transaction, row_id, record)?;
        if record.status_seq != previous.status_seq {
            update_status(transaction, row_id, record, group_id)?;
        }
        row_id
    } else if let Some(row_id) = insert_task(transaction, record, group_id, write.inline_log)? {
        row_id
    } else {
        return Ok(CommitResult::Rejected(find_task(&transaction.connection, key)?.map(|task_row| task_row.record)));
    };
    transaction.add_group_delta(&key.owner.tenant, group_id, 1, record.log_bytes as i64);
    write_child_rows(transaction, row_id, &write)?;
    Ok(CommitResult::Committed(write.record))
}

/// Returns the new row id, or `None` if the task exists, as it may when a create is retried after an error.
fn insert_task(
    transaction: &Transaction,
    record: &TaskRecord,
    group_id: i64,
    inline_log: Option<&[u8]>,
) -> Result<Option<i64>> {
    let TaskRecord { key: TaskKey { owner, id }, placement, .. } = record;
    let inserted_count = transaction.execute(
        "INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO NOTHING",
        params![
            id,
            owner.tenant,
            owner.caller,
            record.context_id,
            placement.agent,
            placement.skill,
            placement.version,
            record.parent_id,
            record.created_at.as_millis(),
            record.state as i64,
            record.updated_at.as_millis(),
            record.seq as i64,
            record.status_seq as i64,
            record.message_seq as i64,
            record.turn_seq as i64,
            record.read_seq as i64,
            record.fencing_token as i64,
            record.owner_host_id,
            record.restart_count,
            record.has_webhooks,
            record.log_bytes as i64,
            group_id,
            inline_log
        ],
    )?;
    Ok((inserted_count > 0).then(|| transaction.connection.last_insert_rowid()))
}

/// Writes only unindexed columns, so that an artifact chunk updates no index.
fn update_task(transaction: &Transaction, row_id: i64, record: &TaskRecord) -> Result<()> {
    transaction.execute(
        "UPDATE tasks SET seq = ?, message_seq = ?, turn_seq = ?, read_seq = ?, fence = ?, holder = ?, restarts = ?,
                          has_webhooks = ?, bytes = ? WHERE row = ?",
        params![
            record.seq as i64,
            record.message_seq as i64,
            record.turn_seq as i64,
            record.read_seq as i64,
            record.fencing_token as i64,
            record.owner_host_id,
            record.restart_count,
            record.has_webhooks,
            record.log_bytes as i64,
            row_id
        ],
    )?;
    Ok(())
}

fn update_status(transaction: &Transaction, row_id: i64, record: &TaskRecord, group_id: i64) -> Result<()> {
    transaction.execute(
        "UPDATE tasks SET state = ?, updated = ?, status_seq = ?, group_id = ? WHERE row = ?",
        [record.state as i64, record.updated_at.as_millis(), record.status_seq as i64, group_id, row_id],
    )?;
    Ok(())
}

/// Writes the segment, checkpoint and push configs of the task `row_id`.
fn write_child_rows(transaction: &mut Transaction, row_id: i64, write: &TaskWrite<'_>) -> Result<()> {
    let record = &write.record;
    let tenant = &record.key.owner.tenant;
    if let Some(batch) = write.segment {
        transaction.execute(
            "INSERT INTO segments VALUES (?, ?, ?, ?, ?)",
            params![row_id, record.seq as i64, batch.has_messages, batch.has_artifacts, batch.body],
        )?;
    }
    if let Some(checkpoint) = write.checkpoint {
        let byte_delta = checkpoint.len() as i64 - get_checkpoint_size(transaction, row_id)?;
        transaction.add_storage_delta(tenant, byte_delta)?;
        transaction.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", params![row_id, checkpoint])?;
    }
    if let Some(webhook) = write.webhook {
        transaction.execute(
            "INSERT INTO webhooks (task, id, tenant, webhook, delivered) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET webhook = excluded.webhook, failures = 0, claim = NULL, due = min(due, 0)
             WHERE webhook != excluded.webhook",
            params![row_id, webhook.id, tenant, webhook.encode()?, write.webhook_cursor as i64],
        )?;
        transaction.execute(
            "DELETE FROM webhooks WHERE rowid IN (
                 SELECT rowid FROM webhooks WHERE task = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            params![row_id, Webhook::MAX_PER_TASK],
        )?;
    }
    if record.seq > write.webhook_cursor {
        let now = Timestamp::now().as_millis();
        transaction.execute("UPDATE webhooks SET due = ? WHERE task = ? AND due IS NULL", [now, row_id])?;
    }
    Ok(())
}

pub(super) fn get_checkpoint_size(transaction: &Transaction, row_id: i64) -> Result<i64> {
    let sql = "SELECT length(state) FROM checkpoints WHERE task = ?";
    Ok(query_value(&transaction.connection, sql, [row_id])?.unwrap_or(0))
}
