//! Keyset pagination of tasks. The cost depends on the page size and not on the number of stored tasks.

use rusqlite::{Connection, Row, params};
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    filter::{StoredTaskPage, TaskFilter},
    sqlite::{
        query::{query_rows, query_value, read_count},
        task_row::{load_segments, read_task_row, select_task_rows},
    },
};

/// A task's `updated_at`, id and row id.
type SortKey = (i64, Id, i64);

pub(super) fn list_tasks(connection: &Connection, filter: &TaskFilter) -> Result<StoredTaskPage> {
    let bounds = PageBounds {
        since: filter.since.map_or(i64::MIN, Timestamp::as_millis),
        cursor: filter
            .cursor
            .clone()
            .map_or((i64::MAX, Id::default()), |(updated_at, id)| (updated_at.as_millis(), id)),
        // One extra row reveals whether another page follows.
        limit: filter.limit + 1,
    };
    let (sort_keys, total_count) = match &filter.context_id {
        Some(context_id) => query_context(connection, filter, context_id, &bounds)?,
        None => query_groups(connection, filter, &bounds)?,
    };
    let mut tasks = Vec::new();
    let mut page_bytes = 0;
    let mut select_by_row = connection.prepare_cached(select_task_rows!("WHERE row = ?"))?;
    for (_, _, row_id) in sort_keys.iter().take(filter.limit as usize) {
        let task = load_segments(connection, select_by_row.query_row([row_id], read_task_row)?, filter.selector)?;
        page_bytes += task.segments.iter().map(|segment| segment.body.len()).sum::<usize>();
        tasks.push(task);
        if page_bytes >= TaskFilter::MAX_PAGE_BYTES {
            break;
        }
    }
    Ok(StoredTaskPage { has_more: sort_keys.len() > tasks.len(), tasks, total_count })
}

struct PageBounds {
    since: i64,
    cursor: (i64, Id),
    limit: u32,
}

fn read_sort_key(row: &Row<'_>) -> rusqlite::Result<SortKey> {
    row.try_into()
}

/// Each group's tasks are indexed in sort order, so the page is a merge of the first rows of each group.
fn query_groups(connection: &Connection, filter: &TaskFilter, bounds: &PageBounds) -> Result<(Vec<SortKey>, u64)> {
    macro_rules! select_groups {
        ($owner:literal) => {
            concat!(
                "SELECT id, tasks FROM groups WHERE ",
                $owner,
                " AND tasks > 0 AND (?3 IS NULL OR agent = ?3) AND (?4 IS NULL OR state = ?4)"
            )
        };
    }
    let sql = match (&filter.tenant, &filter.caller) {
        (Some(_), Some(_)) => select_groups!("tenant = ?1 AND caller = ?2"),
        _ => select_groups!("(?1 IS NULL OR tenant = ?1) AND (?2 IS NULL OR caller = ?2)"),
    };
    let filters = params![filter.tenant, filter.caller, filter.agent, filter.state.map(|state| state as i64)];
    let groups = query_rows(connection, sql, filters, |row| Ok((row.get::<_, i64>(0)?, read_count(row, 1)?)))?;

    let mut sort_keys = Vec::<SortKey>::new();
    let mut total_count = 0;
    for (group_id, task_count) in groups {
        // Once the page is full, only a task at least as new as its last entry can enter it.
        let min_updated_at = sort_keys.get(bounds.limit as usize - 1).map_or(bounds.since, |last| last.0);
        sort_keys.extend(query_rows(
            connection,
            "SELECT updated, id, row FROM tasks
             WHERE group_id = ?1 AND updated BETWEEN ?2 AND ?3 AND (updated < ?3 OR id < ?4)
             ORDER BY updated DESC, id DESC LIMIT ?5",
            params![group_id, min_updated_at, bounds.cursor.0, bounds.cursor.1, bounds.limit],
            read_sort_key,
        )?);
        sort_keys.sort_by(|left, right| right.cmp(left));
        sort_keys.truncate(bounds.limit as usize);
        total_count += if filter.include_total && filter.since.is_some() {
            let sql = "SELECT count(*) FROM tasks WHERE group_id = ? AND updated >= ?";
            query_value::<i64>(connection, sql, [group_id, bounds.since])?.unwrap_or(0).unsigned_abs()
        } else {
            task_count
        };
    }
    Ok((sort_keys, total_count))
}

fn query_context(
    connection: &Connection,
    filter: &TaskFilter,
    context_id: &Id,
    bounds: &PageBounds,
) -> Result<(Vec<SortKey>, u64)> {
    macro_rules! select_in_context {
        ($columns:literal, $suffix:literal) => {
            match (&filter.tenant, &filter.caller) {
                (Some(_), Some(_)) => select_in_context!($columns, "tenant = ?2 AND caller = ?3", $suffix),
                _ => {
                    select_in_context!($columns, "(?2 IS NULL OR tenant = ?2) AND (?3 IS NULL OR caller = ?3)", $suffix)
                }
            }
        };
        ($columns:literal, $owner:literal, $suffix:literal) => {
            concat!(
                "SELECT ",
                $columns,
                " FROM tasks WHERE context = ?1 AND ",
                $owner,
                " AND (?4 IS NULL OR agent = ?4) AND (?5 IS NULL OR state = ?5) AND updated >= ?6 ",
                $suffix
            )
        };
    }
    let state = filter.state.map(|state| state as i64);
    let filters = params![context_id, filter.tenant, filter.caller, filter.agent, state, bounds.since];
    let page_params = [filters, params![bounds.cursor.0, bounds.cursor.1, bounds.limit]].concat();
    let sql = select_in_context!(
        "updated, id, row",
        "AND updated <= ?7 AND (updated < ?7 OR id < ?8) ORDER BY updated DESC, id DESC LIMIT ?9"
    );
    let sort_keys = query_rows(connection, sql, page_params.as_slice(), read_sort_key)?;
    let total_count = if filter.include_total {
        query_value::<i64>(connection, select_in_context!("count(*)", ""), filters)?
    } else {
        None
    };
    Ok((sort_keys, total_count.unwrap_or(0).unsigned_abs()))
}
