//! Opens connections and migrates the database file.

use std::{path::Path, time::Duration};

use anyhow::bail;
use rusqlite::{Connection, OpenFlags};

/// Running the first N migrations produces format N.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

/// Only an external process can hold the write lock, and clients should get an error promptly when one does.
const BUSY_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn open_connection(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

pub(super) fn open_writer_connection(path: &Path) -> rusqlite::Result<Connection> {
    let connection = open_connection(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    // 8 KiB pages halve the system calls of a commit. The writer schedules WAL checkpoints itself.
    connection.execute_batch(
        "PRAGMA page_size = 8192;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA temp_store = MEMORY;
         PRAGMA wal_autocheckpoint = 0;
         PRAGMA journal_size_limit = 67108864;",
    )?;
    Ok(connection)
}

/// Opens the writer's connection and migrates the file to the current format.
pub(super) fn open_and_migrate(path: &Path) -> anyhow::Result<Connection> {
    let mut connection = open_writer_connection(path)?;
    let transaction = connection.transaction()?;
    let format_version: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(pending_migrations) = MIGRATIONS.get(format_version as usize..) else {
        bail!(
            "the database has format {format_version}, written by a later Warren; the newest supported format is {}",
            MIGRATIONS.len()
        );
    };
    for (migration, version) in pending_migrations.iter().zip(format_version + 1..) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    if !transaction.table_exists(None, "state_scopes")? {
        transaction.execute_batch(include_str!("additions.sql"))?;
    }
    // Any remaining claim belongs to a process that has exited, so its delivery is due immediately.
    transaction.execute("UPDATE webhooks SET due = 0, claim = NULL WHERE due IS NOT NULL AND claim IS NOT NULL", [])?;
    transaction.commit()?;
    Ok(connection)
}
