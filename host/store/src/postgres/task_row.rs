//! Reads a task's record and its selected segments. One statement reads both, so they come from one snapshot.

use warren_host_a2a::{Placement, State, Timestamp};

use crate::{
    error::{Result, StoreError},
    log::{RawSegment, SegmentSelector, StoredTask, to_sql_bound},
    postgres::values::{RowReader, escape_text},
    task::{Owner, TaskKey, TaskRecord},
};

/// The columns that [`read_record`] reads.
macro_rules! record_columns {
    () => {
        "id, tenant, caller, context, agent, skill, version, parent, created, state, updated, seq, status_seq,
         message_seq, turn_seq, read_seq, fence, holder, restarts, has_webhooks, bytes"
    };
}
pub(super) use record_columns;

/// Matches the row `t` of `tasks` against the parameters with these numbers. The `|| ''` forces the planner to use the
/// primary key.
macro_rules! has_key {
    ($id:literal, $tenant:literal, $caller:literal) => {
        concat!("t.id = $", $id, " AND t.tenant || '' = $", $tenant, " AND t.caller = $", $caller)
    };
}
pub(super) use has_key;

/// The parameters of [`has_key`].
pub(super) fn escape_key(key: &TaskKey) -> [std::borrow::Cow<'_, str>; 3] {
    [escape_text(&key.id), escape_text(&key.owner.tenant), escape_text(&key.owner.caller)]
}

pub(super) fn read_task_key(columns: &mut RowReader<'_>) -> Result<TaskKey> {
    Ok(TaskKey { id: columns.read_id()?, owner: Owner { tenant: columns.read_id()?, caller: columns.read_id()? } })
}

fn read_state(columns: &mut RowReader<'_>) -> Result<State> {
    let number = columns.read_value()?;
    State::from_number(number)
        .ok_or_else(|| StoreError::corrupt(format_args!("tasks.state has the unknown value {number}")))
}

pub(super) fn read_record(columns: &mut RowReader<'_>) -> Result<TaskRecord> {
    Ok(TaskRecord {
        key: read_task_key(columns)?,
        context_id: columns.read_id()?,
        placement: Placement { agent: columns.read_id()?, skill: columns.read_id()?, version: columns.read_id()? },
        parent_id: columns.read_optional_id()?,
        created_at: Timestamp::from_millis(columns.read_value()?),
        state: read_state(columns)?,
        updated_at: Timestamp::from_millis(columns.read_value()?),
        seq: columns.read_count()?,
        status_seq: columns.read_count()?,
        message_seq: columns.read_count()?,
        turn_seq: columns.read_count()?,
        read_seq: columns.read_count()?,
        fencing_token: columns.read_count()?,
        owner_host_id: columns.read_value()?,
        restart_count: columns.read_count()? as u32,
        has_webhooks: columns.read_value()?,
        log_bytes: columns.read_count()?,
    })
}

pub(super) fn read_stored_task(columns: &mut RowReader<'_>) -> Result<StoredTask> {
    Ok(StoredTask { record: read_record(columns)?, segments: read_segments(columns)? })
}

/// Builds a subquery for the selected `last_seq` and `body` values of the row `t` of `tasks`. Its parameters `$1` to
/// `$5` are the fields of [`SegmentParams`].
pub(super) fn build_segments_query() -> String {
    let max_segments = SegmentSelector::MAX_SEGMENTS_PER_READ;
    let max_bytes = SegmentSelector::MAX_BYTES_PER_READ;
    format!(
        "(SELECT t.seq AS last_seq, t.log AS body WHERE t.log IS NOT NULL AND (
              ($1::bigint < t.seq AND t.seq <= coalesce($4::bigint, t.seq))
              OR ($2::bigint > 0 AND t.bytes <= $5::bigint))
          UNION ALL
          SELECT last_seq, body FROM segments
          WHERE $4 IS NOT NULL AND task = t.id AND last_seq > $1 AND last_seq <= $4
          UNION ALL
          SELECT last_seq, body FROM (
              SELECT last_seq, body,
                     sum(length(body)) OVER (ORDER BY last_seq ROWS UNBOUNDED PRECEDING) AS running_bytes
              FROM segments WHERE task = t.id AND last_seq > $1 AND $1 < t.seq AND t.log IS NULL AND $4 IS NULL
              ORDER BY last_seq LIMIT {max_segments}) following
          WHERE running_bytes - length(body) < {max_bytes}
          UNION ALL
          SELECT last_seq, body FROM segments
          WHERE $2 > 0 AND t.bytes <= $5 AND t.log IS NULL AND task = t.id AND last_seq = ANY (ARRAY (
              (SELECT last_seq FROM segments WHERE task = t.id AND last_seq >= t.status_seq ORDER BY last_seq LIMIT 1)
              UNION ALL
              (SELECT last_seq FROM segments WHERE task = t.id AND has_messages ORDER BY last_seq DESC LIMIT $2)
              UNION ALL
              SELECT last_seq FROM segments WHERE task = t.id AND has_artifacts AND $3::boolean))) selected"
    )
}

/// The columns that [`read_segments`] reads, aggregated over [`build_segments_query`].
pub(super) const SEGMENT_AGGREGATES: &str = "array_agg(last_seq) AS seqs, array_agg(body) AS bodies";

/// The parameters of [`build_segments_query`].
pub(super) struct SegmentParams {
    pub after_seq: Option<i64>,
    pub message_limit: i64,
    pub include_artifacts: bool,
    pub last_seq: Option<i64>,
    pub max_log_bytes: i64,
}

impl From<SegmentSelector> for SegmentParams {
    fn from(selector: SegmentSelector) -> Self {
        let empty = Self {
            after_seq: None,
            message_limit: 0,
            include_artifacts: false,
            last_seq: None,
            max_log_bytes: i64::MAX,
        };
        match selector {
            SegmentSelector::RecordOnly => empty,
            SegmentSelector::After { seq } => Self { after_seq: Some(to_sql_bound(seq)), ..empty },
            SegmentSelector::Range { after_seq, last_seq } => {
                Self { after_seq: Some(to_sql_bound(after_seq)), last_seq: Some(to_sql_bound(last_seq)), ..empty }
            }
            SegmentSelector::SmallSnapshot { history_length, include_artifacts, max_log_bytes } => Self {
                max_log_bytes: to_sql_bound(max_log_bytes),
                ..SegmentSelector::Snapshot { history_length, include_artifacts }.into()
            },
            SegmentSelector::Snapshot { history_length, include_artifacts } => Self {
                message_limit: history_length.map_or(i64::MAX, |length| i64::from(length) + 1),
                include_artifacts,
                ..empty
            },
        }
    }
}

fn read_segments(columns: &mut RowReader<'_>) -> Result<Vec<RawSegment>> {
    let seqs = columns.read_value::<Option<Vec<i64>>>()?.unwrap_or_default();
    let bodies = columns.read_value::<Option<Vec<Vec<u8>>>>()?.unwrap_or_default();
    let mut segments: Vec<_> =
        seqs.into_iter().zip(bodies).map(|(seq, body)| RawSegment { last_seq: seq.unsigned_abs(), body }).collect();
    segments.sort_by_key(|segment| segment.last_seq);
    Ok(segments)
}
