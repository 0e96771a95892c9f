//! Migrates a database to the current format. An advisory lock serializes hosts that start concurrently.

use crate::{
    error::StoreError,
    postgres::{
        pool::{QueryResult, Session},
        values::RowReader,
    },
};

/// Running the first N migrations produces format N.
const MIGRATIONS: [&str; 1] = [concat!(include_str!("schema.sql"), include_str!("functions.sql"))];

const MIN_SERVER_VERSION: i32 = 14;

/// Returns the reason if the database is incompatible, and `None` on success.
pub(super) async fn migrate_schema(session: Session) -> QueryResult<Option<String>> {
    let sql = "SELECT current_setting('server_version_num')::integer / 10000, current_setting('server_encoding')";
    for row in session.query(sql, &[]).await? {
        let mut columns = RowReader::new(&row);
        let version: i32 = columns.read_value()?;
        let encoding: &str = columns.read_value()?;
        if version < MIN_SERVER_VERSION {
            return Ok(Some(format!("the server is PostgreSQL {version}; Warren needs {MIN_SERVER_VERSION} or later")));
        }
        if encoding != "UTF8" {
            return Ok(Some(format!("the database encoding is {encoding}; create the database with ENCODING 'UTF8'")));
        }
    }
    // `CREATE … IF NOT EXISTS` requires the CREATE privilege even if the object exists.
    session
        .execute_script(
            "BEGIN;
             SET LOCAL lock_timeout = 0;
             SELECT pg_advisory_xact_lock(hashtext('warren format'), 0);
             DO $$ BEGIN
                 IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'warren') THEN CREATE SCHEMA warren; END IF;
                 IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'warren' AND tablename = 'format') THEN
                     CREATE TABLE warren.format (version bigint PRIMARY KEY);
                 END IF;
             END $$",
        )
        .await?;
    let rows = session.query("SELECT coalesce(max(version), 0) FROM format", &[]).await?;
    let format_version = RowReader::new(
        rows.first().ok_or_else(|| StoreError::corrupt("the query of `warren.format` returned no row"))?,
    )
    .read_count()?;
    let Some(pending_migrations) = MIGRATIONS.get(format_version as usize..) else {
        session.execute_script("ROLLBACK").await?;
        let supported_version = MIGRATIONS.len();
        return Ok(Some(format!(
            "the database has format {format_version}, written by a later Warren; \
             the newest supported format is {supported_version}"
        )));
    };
    for (migration, version) in pending_migrations.iter().zip(format_version + 1..) {
        session.execute_script(&format!("{migration}; INSERT INTO format VALUES ({version})")).await?;
    }
    let sql = "SELECT FROM pg_tables WHERE schemaname = 'warren' AND tablename = 'state_scopes'";
    if session.query(sql, &[]).await?.is_empty() {
        session.execute_script(include_str!("additions.sql")).await?;
    }
    session.execute_script("COMMIT").await?;
    Ok(None)
}
