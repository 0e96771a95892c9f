//! Commits a group of operations with optimistic concurrency control: reads the inputs, lets the rules decide, and
//! writes each task only if its revision is unchanged.
//!
//! A group takes one round trip if it only creates tasks, and two otherwise. All of its writes are one statement.

use std::collections::{HashMap, HashSet};

use bytes::BytesMut;
use tokio_postgres::{
    Row,
    types::{ToSql, Type, to_sql_checked},
};

use crate::{
    change::CommitResult,
    error::Result,
    postgres::{
        pool::{QueryResult, Session},
        task_row::{read_record, record_columns},
        values::{Composite, EncodeResult, RowReader, escape_text, to_index_key},
    },
    rules::task::{Decision, TaskInputs, TaskOperation, TaskWrite},
    task::{TaskKey, TaskRecord},
    webhook::Webhook,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Locking {
    Optimistic,
    /// Holds the tasks' row locks from the read to the write, in an explicit transaction.
    Pessimistic,
}

const SELECT_TASKS: &str = concat!("SELECT id, revision, ", record_columns!(), " FROM tasks WHERE id = ANY($1)");

const SELECT_TASKS_FOR_UPDATE: &str =
    concat!("SELECT id, revision, ", record_columns!(), " FROM tasks WHERE id = ANY($1) ORDER BY id FOR UPDATE");

/// Adding a push config increments its task's revision, so the revision check also covers these ids.
const SELECT_TASKS_WITH_WEBHOOKS: &str = concat!(
    "SELECT id, revision, ",
    record_columns!(),
    ", ARRAY (SELECT id_key FROM webhooks WHERE task = tasks.id) FROM tasks WHERE id = ANY($1)"
);

/// Returns the result of each of `operations`, which must be on distinct tasks, or `None` for a write conflict.
pub(super) async fn commit_operations(
    session: Session,
    host_id: i64,
    operations: &[&TaskOperation],
    locking: Locking,
) -> QueryResult<Vec<Option<Result<CommitResult>>>> {
    if locking == Locking::Pessimistic {
        session.execute_script("BEGIN").await?;
    }
    let rows = select_tasks(&session, operations, locking).await?;
    let mut readers = HashMap::new();
    for row in &rows {
        let mut columns = RowReader::new(row);
        readers.insert(columns.read_id()?, columns);
    }

    // A corrupt row fails only its own operation.
    let decisions: Vec<Result<(i64, Decision<'_>)>> = operations
        .iter()
        .map(|operation| {
            let (revision, inputs) = match readers.get_mut(&operation.get_key().id) {
                Some(columns) => (columns.read_value()?, read_inputs(columns, operation)?),
                None => (0, TaskInputs::default()),
            };
            Ok((revision, operation.decide(inputs, host_id)))
        })
        .collect();
    let mut change_rows: Vec<_> = decisions
        .iter()
        .filter_map(|decision| match decision {
            Ok((revision, Decision::Write(write))) => Some(ChangeRow { write, read_revision: *revision }),
            _ => None,
        })
        .collect();
    // Every host locks tasks in id order, which prevents deadlocks.
    change_rows.sort_unstable_by_key(|change_row| &change_row.write.record.key.id);

    let mut conflicts = HashSet::new();
    if !change_rows.is_empty() {
        let max_webhooks = i64::from(Webhook::MAX_PER_TASK);
        for row in session.query("SELECT commit_changes($1, $2, $3)", &[&host_id, &change_rows, &max_webhooks]).await? {
            conflicts.insert(RowReader::new(&row).read_id()?);
        }
    }
    if locking == Locking::Pessimistic {
        session.execute_script("COMMIT").await?;
    }
    let results = decisions.into_iter().map(|decision| decision.map(|(_, decision)| decision.into()));
    Ok(operations
        .iter()
        .zip(results)
        .map(|(operation, result)| (!conflicts.contains(&operation.get_key().id)).then_some(result))
        .collect())
}

async fn select_tasks(session: &Session, operations: &[&TaskOperation], locking: Locking) -> QueryResult<Vec<Row>> {
    let task_ids: Vec<_> = operations
        .iter()
        .filter(|operation| locking == Locking::Pessimistic || !operation.is_create())
        .map(|operation| escape_text(&operation.get_key().id))
        .collect();
    if task_ids.is_empty() {
        return Ok(Vec::new());
    }
    let needs_webhooks = operations.iter().any(|operation| operation.get_limited_webhook().is_some());
    if locking == Locking::Pessimistic {
        let rows = session.query(SELECT_TASKS_FOR_UPDATE, &[&task_ids]).await?;
        // A subquery in the locking statement would read from a snapshot taken before the lock was acquired, so push
        // configs need a second statement.
        if !needs_webhooks {
            return Ok(rows);
        }
    }
    session.query(if needs_webhooks { SELECT_TASKS_WITH_WEBHOOKS } else { SELECT_TASKS }, &[&task_ids]).await
}

fn read_inputs(columns: &mut RowReader<'_>, operation: &TaskOperation) -> Result<TaskInputs> {
    let mut inputs = TaskInputs { record: Some(read_record(columns)?), other_webhook_count: 0 };
    if let Some(webhook) = operation.get_limited_webhook() {
        let own_key = to_index_key(&webhook.id);
        let stored_keys: Vec<&[u8]> = columns.read_value()?;
        inputs.other_webhook_count = stored_keys.into_iter().filter(|key| **key != *own_key).count() as u32;
    }
    Ok(inputs)
}

/// Encodes a [`TaskWrite`] as the SQL type `change`.
#[derive(Debug)]
struct ChangeRow<'a> {
    write: &'a TaskWrite<'a>,
    read_revision: i64,
}

impl ToSql for ChangeRow<'_> {
    fn to_sql(&self, sql_type: &Type, buffer: &mut BytesMut) -> EncodeResult {
        let TaskWrite { record, previous, inline_log, segment, checkpoint, webhook, webhook_cursor } = self.write;
        let TaskRecord { key: TaskKey { owner, id }, placement, .. } = record;
        // `commit_changes` inserts at revision 1 and updates at any other.
        let revision = if previous.is_some() { self.read_revision + 1 } else { 1 };
        Composite(&[
            &Composite(&[
                &escape_text(id),
                &escape_text(&owner.tenant),
                &escape_text(&owner.caller),
                &escape_text(&record.context_id),
                &escape_text(&placement.agent),
                &escape_text(&placement.skill),
                &escape_text(&placement.version),
                &record.parent_id.as_deref().map(escape_text),
                &record.created_at.as_millis(),
                &(record.state as i64),
                &record.updated_at.as_millis(),
                &(record.seq as i64),
                &(record.status_seq as i64),
                &(record.message_seq as i64),
                &(record.turn_seq as i64),
                &(record.read_seq as i64),
                &(record.fencing_token as i64),
                &record.owner_host_id,
                &i64::from(record.restart_count),
                &record.has_webhooks,
                &(record.log_bytes as i64),
                &revision,
                &to_index_key(&owner.caller),
                &to_index_key(&record.context_id),
                inline_log,
            ]),
            &previous.map(|previous| previous.state as i64),
            &previous.map(|previous| previous.log_bytes as i64),
            &(*webhook_cursor as i64),
            &segment.map(|batch| &batch.body),
            &segment.map(|batch| batch.has_messages),
            &segment.map(|batch| batch.has_artifacts),
            checkpoint,
            &webhook.map(|webhook| to_index_key(&webhook.id)),
            &webhook.map(Webhook::encode).transpose()?,
        ])
        .to_sql(sql_type, buffer)
    }

    fn accepts(sql_type: &Type) -> bool {
        Composite::accepts(sql_type)
    }

    to_sql_checked!();
}
