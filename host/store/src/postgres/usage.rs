//! [`UsageStore`] for PostgreSQL.

use std::time::Duration;

use async_trait::async_trait;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    postgres::{
        handle::PostgresStore,
        values::{Param, RowReader, escape_text},
    },
    records::{DiskSpace, UsageRow},
    rules::usage::{COUNTER_COUNT, decode_counters, encode_counters, to_bucket_millis},
    scheduling::connections::Consumer,
    traits::UsageStore,
};

/// Locks rows in key order, so that hosts that write concurrently do not deadlock.
const ADD_USAGE: &str = "
    INSERT INTO usage AS u
    SELECT at, tenant, agent, sum(tasks), sum(turns), sum(failures), sum(cpu_micros), sum(bytes_in), sum(bytes_out),
           sum(tokens)
    FROM unnest($1::bigint[], $2::text[], $3::text[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[],
                $8::bigint[], $9::bigint[], $10::bigint[])
         AS delta (at, tenant, agent, tasks, turns, failures, cpu_micros, bytes_in, bytes_out, tokens)
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
    ON CONFLICT (at, tenant, agent) DO UPDATE SET
        tasks = u.tasks + excluded.tasks, turns = u.turns + excluded.turns, failures = u.failures + excluded.failures,
        cpu_micros = u.cpu_micros + excluded.cpu_micros, bytes_in = u.bytes_in + excluded.bytes_in,
        bytes_out = u.bytes_out + excluded.bytes_out, tokens = u.tokens + excluded.tokens";

/// A model server may report any token count, so that sum saturates.
const SUM_USAGE: &str = "
    SELECT tenant, agent, at / $3 * $3 AS start, sum(tasks)::bigint, sum(turns)::bigint, sum(failures)::bigint,
           sum(cpu_micros)::bigint, sum(bytes_in)::bigint, sum(bytes_out)::bigint,
           least(sum(tokens), 9223372036854775807)::bigint
    FROM usage WHERE at >= $2 AND ($1::text IS NULL OR tenant = $1)
    GROUP BY start, tenant, agent ORDER BY start, tenant, agent";

const COMPACTION_BATCH_SIZE: i64 = 5000;

/// Deletes shards whose counters sum to zero, which changes no total. The sums are computed again from the locked rows,
/// and the statement never waits for a lock, so it is safe beside the commits of any host.
const COMPACT_TOTALS: &str = "
    WITH deleted AS (
        DELETE FROM totals WHERE ctid = ANY (ARRAY (
            SELECT unnest(locked.row_ids) FROM (
                SELECT tenant, caller_key, agent, state FROM totals
                GROUP BY 1, 2, 3, 4 HAVING sum(tasks) = 0 AND sum(bytes) = 0 ORDER BY 1, 2, 3, 4 LIMIT $1) g,
            LATERAL (
                SELECT array_agg(ctid) AS row_ids FROM (
                    SELECT ctid, tasks, bytes FROM totals
                    WHERE (tenant, caller_key, agent, state) = (g.tenant, g.caller_key, g.agent, g.state)
                    FOR UPDATE SKIP LOCKED) shards
                HAVING sum(tasks) = 0 AND sum(bytes) = 0) locked))
        RETURNING 1)
    SELECT count(*) FROM deleted";

fn read_usage_row(columns: &mut RowReader<'_>) -> Result<UsageRow> {
    Ok(UsageRow {
        tenant: columns.read_id()?,
        agent: columns.read_id()?,
        at: Timestamp::from_millis(columns.read_value()?),
        usage: decode_counters(|_| columns.read_count())?,
    })
}

#[async_trait]
impl UsageStore for PostgresStore {
    async fn add_usage(&self, rows: Vec<UsageRow>) -> Result<()> {
        let mut timestamps = Vec::new();
        let mut tenants = Vec::new();
        let mut agents = Vec::new();
        let mut counter_columns: [Vec<i64>; COUNTER_COUNT] = Default::default();
        for UsageRow { tenant, agent, at, usage } in &rows {
            timestamps.push(at.as_millis());
            tenants.push(escape_text(tenant));
            agents.push(escape_text(agent));
            for (column, counter) in counter_columns.iter_mut().zip(encode_counters(*usage)) {
                column.push(counter);
            }
        }
        let mut params: Vec<Param<'_>> = vec![&timestamps, &tenants, &agents];
        params.extend(counter_columns.iter().map(|column| column as Param<'_>));
        self.get_pool(Consumer::Host).execute(ADD_USAGE, &params).await
    }

    async fn get_usage(&self, tenant: Option<Id>, since: Timestamp, interval: Duration) -> Result<Vec<UsageRow>> {
        let params: [Param<'_>; _] =
            [&tenant.as_deref().map(escape_text), &since.as_millis(), &to_bucket_millis(interval)];
        self.get_pool(tenant.as_ref().into()).query_rows(SUM_USAGE, &params, read_usage_row).await
    }

    async fn get_storage_bytes(&self) -> Result<Vec<(Id, u64)>> {
        let sql = "SELECT tenant, sum(bytes)::bigint FROM totals GROUP BY tenant HAVING sum(bytes) > 0";
        self.get_pool(Consumer::Host)
            .query_rows(sql, &[], |columns| Ok((columns.read_id()?, columns.read_count()?)))
            .await
    }

    async fn compact_totals(&self) -> Result<()> {
        let pool = self.get_pool(Consumer::Bulk);
        while pool.query_bulk_count(COMPACT_TOTALS, &[&COMPACTION_BATCH_SIZE]).await? >= COMPACTION_BATCH_SIZE as u64 {}
        Ok(())
    }

    /// PostgreSQL does not report the free space of its disk.
    async fn get_disk_space(&self) -> Result<Option<DiskSpace>> {
        Ok(None)
    }
}
