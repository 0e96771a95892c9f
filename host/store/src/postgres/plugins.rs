//! [`PluginStore`] for PostgreSQL.

use async_trait::async_trait;
use bytes::Bytes;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    postgres::{
        handle::PostgresStore,
        pool::{BULK_TIMEOUT, compute_transfer_timeout},
        values::{Param, RowReader, escape_text, unescape_text},
    },
    records::{Deployment, DeploymentSource},
    rules::retention::{is_non_terminal_sql, is_superseded_sql},
    scheduling::connections::Consumer,
    traits::PluginStore,
};

fn read_deployment(columns: &mut RowReader<'_>) -> Result<Deployment> {
    Ok(Deployment {
        tenant: columns.read_id()?,
        name: columns.read_id()?,
        digest: columns.read_optional_id()?,
        source: DeploymentSource::from_number(columns.read_value()?),
        at: Timestamp::from_millis(columns.read_value()?),
    })
}

const PURGE_DEPLOYMENTS: &str = concat!(
    "DELETE FROM deployments WHERE tenant = $1 AND id IN (SELECT id FROM deployments old WHERE ",
    is_superseded_sql!(),
    " FOR UPDATE SKIP LOCKED)"
);

/// Returns the number of deleted plugins.
pub(super) const PURGE_PLUGINS: &str = concat!(
    "WITH deleted AS (
         DELETE FROM plugins WHERE digest IN (
             SELECT digest FROM plugins WHERE tenant = $1 AND added < $2
                AND digest NOT IN (SELECT DISTINCT digest FROM deployments WHERE digest IS NOT NULL)
                AND digest NOT IN (
                    SELECT version FROM (SELECT DISTINCT tenant, caller_key, agent, state FROM totals WHERE ",
    is_non_terminal_sql!(),
    ") g,
                    LATERAL (SELECT DISTINCT version FROM tasks
                             WHERE (tenant, caller_key, agent, state) = (g.tenant, g.caller_key, g.agent, g.state)) t)
             FOR UPDATE SKIP LOCKED)
         RETURNING length(wasm) AS bytes)
     SELECT (SELECT count(*) FROM deleted), add_to_totals(ARRAY (SELECT other_bytes($1, -bytes) FROM deleted))"
);

#[async_trait]
impl PluginStore for PostgresStore {
    async fn put_plugin(&self, tenant: &Id, digest: &Id, manifest: String, wasm: Bytes) -> Result<()> {
        let sql = "WITH added AS (
                       INSERT INTO plugins VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING
                       RETURNING length(wasm) AS bytes)
                   SELECT add_to_totals(ARRAY[other_bytes($2, bytes)]) FROM added";
        let now = Timestamp::now().as_millis();
        let params: [Param<'_>; _] =
            [&escape_text(digest), &escape_text(tenant), &now, &escape_text(&manifest), &&wasm[..]];
        self.get_pool(Consumer::Tenant(tenant))
            .query_with_timeout(compute_transfer_timeout(wasm.len()), sql, &params)
            .await
            .map(drop)
    }

    async fn get_manifests(&self, digests: Vec<Id>) -> Result<Vec<(Id, String)>> {
        let digests: Vec<_> = digests.iter().map(|digest| escape_text(digest)).collect();
        let sql = "SELECT digest, manifest FROM plugins WHERE digest = ANY ($1)";
        self.get_pool(Consumer::Host)
            .query_rows(sql, &[&digests], |columns| {
                Ok((columns.read_id()?, unescape_text(columns.read_value()?).into_owned()))
            })
            .await
    }

    async fn get_plugin_bytes(&self, digest: &Id) -> Result<Option<Vec<u8>>> {
        let digest = escape_text(digest);
        let size = self
            .get_pool(Consumer::Bulk)
            .query_value::<i32>("SELECT length(wasm) FROM plugins WHERE digest = $1", &[&digest])
            .await?;
        let Some(timeout) = size.map(|size| compute_transfer_timeout(size as usize)) else { return Ok(None) };
        let rows = self
            .get_pool(Consumer::Bulk)
            .query_with_timeout(timeout, "SELECT wasm FROM plugins WHERE digest = $1", &[&digest])
            .await?;
        rows.first().map(|row| RowReader::new(row).read_value()).transpose()
    }

    async fn record_deployments(&self, deployments: Vec<Deployment>) -> Result<()> {
        let sql = "INSERT INTO deployments (tenant, name, digest, source, at)
                   SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::bigint[])
                   RETURNING pg_notify('warren', $6::bigint::text)";
        let (tenants, names, digests, sources, timestamps): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = deployments
            .iter()
            .map(|Deployment { tenant, name, digest, source, at }| {
                (
                    escape_text(tenant),
                    escape_text(name),
                    digest.as_deref().map(escape_text),
                    *source as i64,
                    at.as_millis(),
                )
            })
            .collect();
        self.get_pool(Consumer::Host)
            .execute(sql, &[&tenants, &names, &digests, &sources, &timestamps, &self.host_id])
            .await
    }

    async fn list_latest_deployments(&self) -> Result<Vec<Deployment>> {
        let sql = "SELECT tenant, name, digest, source, at FROM (
                       SELECT *, max(id) OVER plugin AS latest,
                              max(id) FILTER (WHERE source = 0) OVER plugin AS latest_from_directory
                       FROM deployments WINDOW plugin AS (PARTITION BY tenant, name)) ranked
                   WHERE id IN (latest, latest_from_directory) ORDER BY id";
        self.get_pool(Consumer::Host).query_rows(sql, &[], read_deployment).await
    }

    async fn list_deployment_history(&self, tenant: &Id, name: &Id, limit: u32) -> Result<Vec<Deployment>> {
        let sql = "SELECT tenant, name, digest, source, at FROM deployments
                   WHERE tenant = $1 AND name = $2 ORDER BY id DESC LIMIT $3";
        self.get_pool(Consumer::Tenant(tenant))
            .query_rows(sql, &[&escape_text(tenant), &escape_text(name), &i64::from(limit)], read_deployment)
            .await
    }

    async fn purge_plugins(&self, tenant: &Id, cutoff: Timestamp) -> Result<()> {
        for sql in [PURGE_DEPLOYMENTS, PURGE_PLUGINS] {
            self.get_pool(Consumer::Tenant(tenant))
                .query_with_timeout(BULK_TIMEOUT, sql, &[&escape_text(tenant), &cutoff.as_millis()])
                .await?;
        }
        Ok(())
    }
}
