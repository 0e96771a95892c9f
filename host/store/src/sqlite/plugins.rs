//! [`PluginStore`] for SQLite.

use async_trait::async_trait;
use bytes::Bytes;
use rusqlite::{Row, params};
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    records::{Deployment, DeploymentSource},
    rules::retention::{is_non_terminal_sql, is_superseded_sql},
    scheduling::connections::Consumer,
    sqlite::{
        handle::SqliteStore,
        query::{query_rows, query_value, read_id},
        retention::MAX_DELETION_BYTES,
        transaction::Transaction,
    },
    traits::PluginStore,
};

/// SQLite numbers `$1` and `$2` by their first appearance, so `$1` must come first.
const PURGE_DEPLOYMENTS: &str = concat!("DELETE FROM deployments AS old WHERE ", is_superseded_sql!());

const PURGE_PLUGINS: &str = concat!(
    "DELETE FROM plugins WHERE tenant = ?1 AND added < ?2
       AND digest NOT IN (SELECT digest FROM deployments WHERE digest IS NOT NULL)
       AND digest NOT IN (SELECT version FROM tasks WHERE group_id IN (SELECT id FROM groups WHERE ",
    is_non_terminal_sql!(),
    ")) RETURNING length(wasm)"
);

fn read_deployment(row: &Row<'_>) -> rusqlite::Result<Deployment> {
    Ok(Deployment {
        tenant: read_id(row, 1)?,
        name: read_id(row, 2)?,
        digest: row.get(3)?,
        source: DeploymentSource::from_number(row.get(4)?),
        at: Timestamp::from_millis(row.get(5)?),
    })
}

/// Returns the number of deleted plugins.
pub(super) fn delete_unreferenced_plugins(
    transaction: &mut Transaction,
    tenant: &Id,
    cutoff_millis: i64,
) -> Result<u64> {
    let values = params![tenant, cutoff_millis];
    let sizes = query_rows(&transaction.connection, PURGE_PLUGINS, values, |row| row.get::<_, i64>(0))?;
    transaction.add_storage_delta(tenant, -sizes.iter().sum::<i64>())?;
    Ok(sizes.len() as u64)
}

#[async_trait]
impl PluginStore for SqliteStore {
    async fn put_plugin(&self, tenant: &Id, digest: &Id, manifest: String, wasm: Bytes) -> Result<()> {
        let tenant = tenant.clone();
        let digest = digest.clone();
        self.writer
            .write(Some(&tenant.clone()), wasm.len(), move |transaction| {
                let values = params![digest, tenant, Timestamp::now().as_millis(), manifest, &wasm[..]];
                let inserted_count =
                    transaction.execute("INSERT OR IGNORE INTO plugins VALUES (?, ?, ?, ?, ?)", values)?;
                transaction.add_storage_delta(&tenant, (inserted_count * wasm.len()) as i64)
            })
            .await
    }

    async fn get_manifests(&self, digests: Vec<Id>) -> Result<Vec<(Id, String)>> {
        self.run_read(Consumer::Host, move |connection| {
            let mut manifests = Vec::new();
            for digest in digests {
                let manifest = query_value(connection, "SELECT manifest FROM plugins WHERE digest = ?", [&digest])?;
                manifests.extend(manifest.map(|manifest| (digest, manifest)));
            }
            Ok(manifests)
        })
        .await
    }

    async fn get_plugin_bytes(&self, digest: &Id) -> Result<Option<Vec<u8>>> {
        let digest = digest.clone();
        self.run_read(Consumer::Bulk, move |connection| {
            query_value(connection, "SELECT wasm FROM plugins WHERE digest = ?", [digest])
        })
        .await
    }

    async fn record_deployments(&self, deployments: Vec<Deployment>) -> Result<()> {
        self.writer
            .write(None, 0, move |transaction| {
                deployments.iter().try_for_each(|Deployment { tenant, name, digest, source, at }| {
                    let values = params![tenant, name, digest, *source as i64, at.as_millis()];
                    transaction.execute("INSERT INTO deployments VALUES (NULL, ?, ?, ?, ?, ?)", values).map(drop)
                })
            })
            .await
    }

    async fn list_latest_deployments(&self) -> Result<Vec<Deployment>> {
        let sql = "SELECT * FROM deployments
                   WHERE id IN (SELECT max(id) FROM deployments GROUP BY tenant, name
                                UNION SELECT max(id) FROM deployments WHERE source = 0 GROUP BY tenant, name)
                   ORDER BY id";
        self.run_read(Consumer::Host, move |connection| query_rows(connection, sql, [], read_deployment)).await
    }

    async fn list_deployment_history(&self, tenant: &Id, name: &Id, limit: u32) -> Result<Vec<Deployment>> {
        let tenant = tenant.clone();
        let name = name.clone();
        let sql = "SELECT * FROM deployments WHERE tenant = ? AND name = ? ORDER BY id DESC LIMIT ?";
        self.run_read(Consumer::Tenant(&tenant.clone()), move |connection| {
            query_rows(connection, sql, params![tenant, name, limit], read_deployment)
        })
        .await
    }

    async fn purge_plugins(&self, tenant: &Id, cutoff: Timestamp) -> Result<()> {
        let tenant = tenant.clone();
        self.writer
            .write(Some(&tenant.clone()), MAX_DELETION_BYTES, move |transaction| {
                transaction.execute(PURGE_DEPLOYMENTS, params![tenant, cutoff.as_millis()])?;
                delete_unreferenced_plugins(transaction, &tenant, cutoff.as_millis()).map(drop)
            })
            .await
    }
}
