//! Reads a task's row and its segments.

use std::collections::BTreeMap;

use rusqlite::{Connection, Row, params};
use warren_host_a2a::{Placement, State, Timestamp};

use crate::{
    error::Result,
    log::{RawSegment, SegmentInfo, SegmentSelector, StoredTask, to_sql_bound},
    sqlite::query::{query_rows, read_count, read_id},
    task::{Owner, TaskKey, TaskRecord},
};

/// Builds a query for the columns that [`read_task_row`] reads.
macro_rules! select_task_rows {
    ($($suffix:expr),+) => {
        concat!(
            "SELECT row, group_id, id, tenant, caller, context, agent, skill, version, parent, created, state, updated,
                    seq, status_seq, message_seq, turn_seq, read_seq, fence, holder, restarts, has_webhooks, bytes,
                    typeof(log) = 'blob'
             FROM tasks ",
            $($suffix),+
        )
    };
}
pub(super) use select_task_rows;

pub(super) struct TaskRow {
    pub row_id: i64,
    pub group_id: i64,
    pub record: TaskRecord,
    has_inline_log: bool,
}

pub(super) fn read_task_row(row: &Row<'_>) -> rusqlite::Result<TaskRow> {
    let state = row.get(11)?;
    let record = TaskRecord {
        key: TaskKey { id: read_id(row, 2)?, owner: Owner { tenant: read_id(row, 3)?, caller: read_id(row, 4)? } },
        context_id: read_id(row, 5)?,
        placement: Placement { agent: read_id(row, 6)?, skill: read_id(row, 7)?, version: read_id(row, 8)? },
        parent_id: row.get(9)?,
        created_at: Timestamp::from_millis(row.get(10)?),
        state: State::from_number(state).ok_or(rusqlite::Error::IntegralValueOutOfRange(11, state))?,
        updated_at: Timestamp::from_millis(row.get(12)?),
        seq: read_count(row, 13)?,
        status_seq: read_count(row, 14)?,
        message_seq: read_count(row, 15)?,
        turn_seq: read_count(row, 16)?,
        read_seq: read_count(row, 17)?,
        fencing_token: read_count(row, 18)?,
        owner_host_id: row.get(19)?,
        restart_count: row.get(20)?,
        has_webhooks: row.get(21)?,
        log_bytes: read_count(row, 22)?,
    };
    Ok(TaskRow { row_id: row.get(0)?, group_id: row.get(1)?, record, has_inline_log: row.get(23)? })
}

pub(super) fn find_task(connection: &Connection, key: &TaskKey) -> Result<Option<TaskRow>> {
    let sql = select_task_rows!("WHERE id = ? AND tenant = ? AND caller = ?");
    Ok(query_rows(connection, sql, params![key.id, key.owner.tenant, key.owner.caller], read_task_row)?.pop())
}

pub(super) fn load_segments(
    connection: &Connection,
    task_row: TaskRow,
    selector: SegmentSelector,
) -> Result<StoredTask> {
    let TaskRow { row_id, record, has_inline_log, .. } = task_row;
    let read_segment = |row: &Row<'_>| Ok(RawSegment { last_seq: read_count(row, 0)?, body: row.get(1)? });
    let segments = match selector {
        SegmentSelector::RecordOnly => Vec::new(),
        SegmentSelector::After { seq } if seq >= record.seq => Vec::new(),
        SegmentSelector::SmallSnapshot { max_log_bytes, .. } if record.log_bytes > max_log_bytes => Vec::new(),
        SegmentSelector::Range { after_seq, last_seq }
            if has_inline_log && (after_seq >= record.seq || last_seq < record.seq) =>
        {
            Vec::new()
        }
        _ if has_inline_log => {
            query_rows(connection, "SELECT seq, log FROM tasks WHERE row = ?", [row_id], read_segment)?
        }
        SegmentSelector::After { seq } => {
            let mut statement = connection.prepare_cached(
                "SELECT last_seq, body FROM segments WHERE task = ? AND last_seq > ? ORDER BY last_seq",
            )?;
            let mut segments = Vec::new();
            let mut total_bytes = 0;
            for segment in
                statement.query_map([row_id, seq as i64], read_segment)?.take(SegmentSelector::MAX_SEGMENTS_PER_READ)
            {
                let segment = segment?;
                total_bytes += segment.body.len();
                segments.push(segment);
                if total_bytes >= SegmentSelector::MAX_BYTES_PER_READ {
                    break;
                }
            }
            segments
        }
        SegmentSelector::Range { after_seq, last_seq } => query_rows(
            connection,
            "SELECT last_seq, body FROM segments WHERE task = ? AND last_seq > ? AND last_seq <= ? ORDER BY last_seq",
            [row_id, to_sql_bound(after_seq), to_sql_bound(last_seq)],
            read_segment,
        )?,
        SegmentSelector::Snapshot { history_length, include_artifacts }
        | SegmentSelector::SmallSnapshot { history_length, include_artifacts, .. } => {
            // Collect the row ids first, so that a large segment that matches twice is read once.
            let mut segment_ids = BTreeMap::<i64, i64>::new();
            let mut add_segment_ids = |sql: &str, argument: i64| -> Result<()> {
                segment_ids.extend(query_rows(connection, sql, [row_id, argument], |row| <(i64, i64)>::try_from(row))?);
                Ok(())
            };
            add_segment_ids(
                "SELECT last_seq, rowid FROM segments WHERE task = ? AND last_seq >= ? ORDER BY last_seq LIMIT 1",
                record.status_seq as i64,
            )?;
            add_segment_ids(
                "SELECT last_seq, rowid FROM segments WHERE task = ? AND has_messages ORDER BY last_seq DESC LIMIT ?",
                history_length.map_or(-1, |length| i64::from(length) + 1),
            )?;
            if include_artifacts {
                add_segment_ids(
                    "SELECT last_seq, rowid FROM segments INDEXED BY segments_with_artifacts
                     WHERE task = ? AND has_artifacts AND last_seq > ?",
                    0,
                )?;
            }
            let mut statement = connection.prepare_cached("SELECT last_seq, body FROM segments WHERE rowid = ?")?;
            segment_ids
                .into_values()
                .map(|segment_id| statement.query_row([segment_id], read_segment))
                .collect::<rusqlite::Result<_>>()?
        }
    };
    Ok(StoredTask { record, segments })
}

pub(super) fn list_segments(
    connection: &Connection,
    key: &TaskKey,
    after_seq: u64,
    limit: u32,
) -> Result<Vec<SegmentInfo>> {
    let Some(task_row) = find_task(connection, key)? else { return Ok(Vec::new()) };
    let sql = if task_row.has_inline_log {
        "SELECT seq, length(log), true, true FROM tasks WHERE row = ? AND seq > ? LIMIT ?"
    } else {
        "SELECT last_seq, length(body), has_messages, has_artifacts FROM segments
         WHERE task = ? AND last_seq > ? ORDER BY last_seq LIMIT ?"
    };
    query_rows(connection, sql, params![task_row.row_id, to_sql_bound(after_seq), limit], |row| {
        Ok(SegmentInfo {
            last_seq: read_count(row, 0)?,
            byte_count: read_count(row, 1)?,
            has_messages: row.get(2)?,
            has_artifacts: row.get(3)?,
        })
    })
}
