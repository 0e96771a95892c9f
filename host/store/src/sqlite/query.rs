//! Helpers for running statements and reading columns.

use rusqlite::{Connection, Row};
use warren_host_a2a::Id;

use crate::error::{Result, StoreError};

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::unavailable(error)
    }
}

/// Runs `sql` and converts each row with `map_row`.
pub(super) fn query_rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    map_row: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(sql)?.query_map(params, map_row)?.collect::<rusqlite::Result<_>>()?)
}

/// Returns the first column of the first row, if there is one.
pub(super) fn query_value<T: rusqlite::types::FromSql>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
) -> Result<Option<T>> {
    Ok(query_rows(connection, sql, params, |row| row.get(0))?.into_iter().next())
}

/// Counts are stored as SQLite's signed integers.
pub(super) fn read_count(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)?.max(0).unsigned_abs())
}

pub(super) fn read_id(row: &Row<'_>, column: usize) -> rusqlite::Result<Id> {
    row.get(column)
}
