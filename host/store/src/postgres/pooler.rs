//! Detects a connection pooler in transaction or statement mode, which moves a client between server sessions.

use anyhow::{Context as _, ensure};
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::{
    error::StoreError,
    postgres::{
        config::ConnectionConfig,
        pool::{QUERY_TIMEOUT, QueryError, QueryResult},
    },
};

/// The order in which two clients query. A pooler that reuses the most recently released session gives both the same
/// one, and a pooler that rotates sessions gives one client different ones in consecutive queries.
const CLIENT_SEQUENCE: [usize; 8] = [0, 0, 1, 1, 0, 1, 0, 0];

/// Fails unless each connection has a server session of its own. It sets nothing, so a shared session stays unchanged.
pub(super) async fn check_dedicated_sessions(config: &ConnectionConfig) -> anyhow::Result<()> {
    let result = tokio::time::timeout(2 * QUERY_TIMEOUT, sample_backend_pids(config)).await;
    let [first_pids, second_pids] = result.unwrap_or(Err(QueryError::Timeout)).map_err(StoreError::from)?;
    let is_stable = |pids: &[String]| pids.iter().all(|pid| Some(pid) == pids.first());
    let first_pid = first_pids.first().context("pg_backend_pid() returned no row")?;
    ensure!(
        is_stable(&first_pids) && is_stable(&second_pids) && !second_pids.contains(first_pid),
        "the server is a connection pooler in transaction or statement mode, which shares sessions between clients. \
         Warren needs LISTEN, session settings and prepared statements: connect to PostgreSQL directly, or through a \
         pool in session mode (PgBouncer: pool_mode = session)"
    );
    Ok(())
}

async fn sample_backend_pids(config: &ConnectionConfig) -> QueryResult<[Vec<String>; 2]> {
    let clients = [connect_client(config).await?, connect_client(config).await?];
    let mut pids = [Vec::new(), Vec::new()];
    for index in CLIENT_SEQUENCE {
        // The simple protocol needs no prepared statement.
        for message in clients[index].simple_query("SELECT pg_backend_pid()").await? {
            if let SimpleQueryMessage::Row(row) = message {
                pids[index].extend(row.try_get(0)?.map(String::from));
            }
        }
    }
    Ok(pids)
}

async fn connect_client(config: &ConnectionConfig) -> QueryResult<Client> {
    let (client, connection) = config.config.connect(config.tls.clone()).await?;
    // This task ends when the client is dropped, and the client's queries report its errors.
    tokio::spawn(connection);
    Ok(client)
}
