//! [`AdminStore`] for PostgreSQL.

use async_trait::async_trait;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    postgres::{
        handle::PostgresStore,
        plugins::PURGE_PLUGINS,
        pool::BULK_TIMEOUT,
        values::{Param, RowReader, describe_index_key, escape_text, to_index_key, unescape_text},
    },
    rules::retention::is_purgeable_sql,
    scheduling::connections::Consumer,
    state_listing::{StateCursor, StateEntry, StateFilter},
    traits::{AdminStore, Notification},
};

const DELETION_BATCH_SIZE: u32 = 500;

/// A hashed key is FF and 32 more bytes, so 34 bytes of FF are an upper bound of every `caller_key`.
const LIST_STATE: &str = r"
    SELECT caller_key, context_key, agent, key, length(value)::bigint FROM state
    WHERE tenant = $1 AND (caller_key, context_key, agent, key_start, key_hash)
                        > ($2::bytea, $3::bytea, $4::text, substr($5::bytea, 1, 512), sha256($5))
      AND caller_key <= coalesce($6::bytea, decode(repeat('ff', 34), 'hex'))
      AND ($6 IS NULL OR (caller_key = $6 AND context_key != ''))
      AND ($7::bytea IS NULL OR context_key = $7) AND ($8::text IS NULL OR agent = $8)
      AND ($9::bytea IS NULL OR key = $9) AND key >= $10::bytea AND key < $10 || '\xff'::bytea
    ORDER BY caller_key, context_key, agent, key_start, key_hash LIMIT $11";

const DELETE_STATE: &str = "
    WITH deleted AS (
        DELETE FROM state WHERE ctid = ANY (ARRAY (
            SELECT found.ctid
            FROM unnest($2::bytea[], $3::bytea[], $4::text[], $5::bytea[]) k (caller_key, context_key, agent, key),
            LATERAL (SELECT ctid FROM state
                     WHERE (tenant, caller_key, context_key, agent, key_start, key_hash)
                         = ($1, k.caller_key, k.context_key, k.agent, substr(k.key, 1, 512), sha256(k.key))
                     LIMIT 1) found))
        RETURNING bytes)
    SELECT count(*), add_to_totals(ARRAY[other_bytes($1, -coalesce(sum(bytes), 0)::bigint)]) FROM deleted";

const DELETE_TASKS: &str = concat!(
    "WITH deleted AS (
         DELETE FROM tasks WHERE id = ANY (ARRAY (
             SELECT found.id FROM (
                 SELECT DISTINCT caller_key, agent, state FROM totals
                 WHERE tenant = $1 AND caller_key BETWEEN coalesce($2::bytea, '')
                                                      AND coalesce($2, decode(repeat('ff', 34), 'hex')) AND ",
    is_purgeable_sql!(),
    ") g,
             LATERAL (SELECT id FROM tasks
                      WHERE (tenant, caller_key, agent, state) = ($1, g.caller_key, g.agent, g.state)
                      LIMIT $3 FOR UPDATE SKIP LOCKED) found
             LIMIT $3))
         RETURNING id, caller_key, agent, state, bytes),
     deleted_segments AS (DELETE FROM segments WHERE task = ANY (ARRAY (SELECT id FROM deleted))),
     deleted_webhooks AS (DELETE FROM webhooks WHERE task = ANY (ARRAY (SELECT id FROM deleted))),
     deleted_checkpoints AS (
         DELETE FROM checkpoints WHERE task = ANY (ARRAY (SELECT id FROM deleted)) RETURNING length(state) AS bytes)
     SELECT (SELECT count(*) FROM deleted), add_to_totals(ARRAY (
         SELECT ROW($1, caller_key, agent, state, -1, -bytes)::tally FROM deleted
         UNION ALL SELECT other_bytes($1, -bytes) FROM deleted_checkpoints))"
);

const DELETE_DEPLOYMENTS: &str = "
    WITH retained AS (
        SELECT id, name FROM deployments WHERE tenant = $1 AND digest IS NOT NULL
           AND id IN (SELECT max(id) FROM deployments WHERE tenant = $1 AND source = 0 GROUP BY name)),
    deleted AS (DELETE FROM deployments WHERE tenant = $1 AND id NOT IN (SELECT id FROM retained)),
    removals AS (INSERT INTO deployments (tenant, name, source, at) SELECT $1, name, 1, $2::bigint FROM retained)
    SELECT pg_notify('warren', $3::bigint::text)";

const TRANSFER_PLUGINS: &str = "
    WITH transferred AS (
        UPDATE plugins SET tenant = (SELECT min(tenant) FROM deployments WHERE digest = plugins.digest)
        WHERE tenant = $1 AND digest IN (SELECT digest FROM deployments WHERE tenant != $1)
          AND NOT EXISTS (SELECT FROM deployments WHERE tenant = $1 AND digest = plugins.digest)
        RETURNING tenant, length(wasm) AS bytes)
    SELECT add_to_totals(ARRAY (
        SELECT other_bytes(tenant, bytes) FROM transferred UNION ALL SELECT other_bytes($1, -bytes) FROM transferred))";

/// Returns the number of deleted rows and their latest timestamp, from which the next batch continues.
const DELETE_USAGE: &str = "
    WITH deleted AS (
        DELETE FROM usage WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM usage WHERE at >= $2 AND tenant = $1 ORDER BY at LIMIT $3))
        RETURNING at)
    SELECT count(*), max(at) FROM deleted";

fn read_state_entry(columns: &mut RowReader<'_>) -> Result<StateEntry> {
    let (caller_key, context_key): (Vec<u8>, Vec<u8>) = (columns.read_value()?, columns.read_value()?);
    let agent: &str = columns.read_value()?;
    let key: Vec<u8> = columns.read_value()?;
    Ok(StateEntry {
        agent: unescape_text(agent).into(),
        caller: describe_index_key(&caller_key),
        context_id: describe_index_key(&context_key),
        key: String::from_utf8_lossy(&key).into_owned(),
        value_bytes: columns.read_count()?,
        cursor: StateCursor([caller_key, context_key, agent.into(), key]),
    })
}

#[async_trait]
impl AdminStore for PostgresStore {
    async fn list_state(
        &self,
        filter: &StateFilter,
        cursor: Option<StateCursor>,
        limit: u32,
    ) -> Result<Vec<StateEntry>> {
        let caller_key = filter.caller.as_deref().map(to_index_key);
        let StateCursor(after) = cursor.unwrap_or_else(|| StateCursor::before_caller(caller_key.as_deref()));
        let params: [Param<'_>; _] = [
            &escape_text(&filter.tenant),
            &after[0],
            &after[1],
            // A client supplies the cursor, and a text parameter cannot contain NUL.
            &String::from_utf8_lossy(&after[2]).replace('\0', ""),
            &after[3],
            &caller_key,
            &filter.context_id.as_deref().map(to_index_key),
            &filter.agent.as_deref().map(escape_text),
            &filter.key.as_deref().map(str::as_bytes),
            &filter.prefix.as_bytes(),
            &i64::from(limit),
        ];
        let pool = self.get_pool(Consumer::Tenant(&filter.tenant));
        let rows = pool.query_with_timeout(BULK_TIMEOUT, LIST_STATE, &params).await?;
        rows.iter().map(|row| read_state_entry(&mut RowReader::new(row))).collect()
    }

    async fn delete_state(&self, filter: &StateFilter) -> Result<u64> {
        let mut cursor = None;
        let mut deleted_count = 0;
        loop {
            let entries = self.list_state(filter, cursor, DELETION_BATCH_SIZE).await?;
            let Some(last_entry) = entries.last() else { return Ok(deleted_count) };
            cursor = Some(last_entry.cursor.clone());
            let get_column = |index: usize| Vec::from_iter(entries.iter().map(|entry| &entry.cursor.0[index][..]));
            let agents = Vec::from_iter(entries.iter().map(|entry| escape_text(&entry.agent)));
            let params: [Param<'_>; _] =
                [&escape_text(&filter.tenant), &get_column(0), &get_column(1), &agents, &get_column(3)];
            deleted_count +=
                self.get_pool(Consumer::Tenant(&filter.tenant)).query_bulk_count(DELETE_STATE, &params).await?;
        }
    }

    async fn delete_tasks(&self, tenant: &Id, caller: Option<&Id>) -> Result<u64> {
        let pool = self.get_pool(Consumer::Tenant(tenant));
        let params: [Param<'_>; _] =
            [&escape_text(tenant), &caller.map(|caller| to_index_key(caller)), &i64::from(DELETION_BATCH_SIZE)];
        let mut deleted_count = 0;
        loop {
            let batch_count = pool.query_bulk_count(DELETE_TASKS, &params).await?;
            deleted_count += batch_count;
            if batch_count < u64::from(DELETION_BATCH_SIZE) {
                return Ok(deleted_count);
            }
        }
    }

    async fn delete_plugins(&self, tenant: &Id) -> Result<u64> {
        let pool = self.get_pool(Consumer::Tenant(tenant));
        let tenant = escape_text(tenant);
        pool.execute(DELETE_DEPLOYMENTS, &[&tenant, &Timestamp::now().as_millis(), &self.host_id]).await?;
        // The listener drops this host's own notifications. Sending fails only if there is no subscriber.
        let _ = self.notifications.send(Notification::Deployments);
        pool.query_with_timeout(BULK_TIMEOUT, TRANSFER_PLUGINS, &[&tenant]).await?;
        pool.query_bulk_count(PURGE_PLUGINS, &[&tenant, &i64::MAX]).await
    }

    async fn delete_usage(&self, tenant: &Id) -> Result<u64> {
        let pool = self.get_pool(Consumer::Tenant(tenant));
        let mut cursor = Some(i64::MIN);
        let mut deleted_count = 0;
        while let Some(since) = cursor.take() {
            let params: [Param<'_>; _] = [&escape_text(tenant), &since, &i64::from(DELETION_BATCH_SIZE)];
            for row in pool.query_with_timeout(BULK_TIMEOUT, DELETE_USAGE, &params).await? {
                let mut columns = RowReader::new(&row);
                deleted_count += columns.read_count()?;
                cursor = columns.read_value()?;
            }
        }
        Ok(deleted_count)
    }
}
