//! The connection pool. Every operation has a timeout.

use std::{sync::Arc, time::Duration};

use deadpool_postgres::{Hook, HookError, Manager, Object, PoolError};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Row;
use warren_host_budget::Permit;

use crate::{
    error::{Result, StoreError},
    postgres::{
        config::ConnectionConfig,
        values::{Param, RowReader},
    },
    scheduling::connections::ConnectionShare,
};

/// After this timeout, clients get a retryable error.
pub(super) const QUERY_TIMEOUT: Duration = Duration::from_secs(5);

/// For bulk operations that no client request waits for.
pub(super) const BULK_TIMEOUT: Duration = Duration::from_secs(60);

/// - `idle_in_transaction_session_timeout` < `lock_timeout` < [`QUERY_TIMEOUT`], so a frozen host's locks are released
///   before the hosts that wait for them time out.
/// - Sequential scans are disabled because every query is written for an index, and its generic plan may be cached
///   while the table is still empty.
/// - `synchronous_commit` is enabled regardless of the server's default, so that a commit is durable when it returns.
const SESSION_SETTINGS: &str = "
    SET search_path = warren;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '3s';
    SET lock_timeout = '4s';
    SET statement_timeout = '60s';
    SET tcp_user_timeout = '30s';
    SET tcp_keepalives_idle = 30;
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone, Debug)]
pub(super) enum QueryError {
    /// The database did not respond within the timeout.
    Timeout,
    /// The database rejected the values, so a retry would fail too.
    Rejected(StoreError),
    Other(StoreError),
}

impl From<StoreError> for QueryError {
    fn from(error: StoreError) -> Self {
        Self::Other(error)
    }
}

impl From<tokio_postgres::Error> for QueryError {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(database_error) = error.as_db_error() else {
            return Self::Other(StoreError::unavailable(format_args!("{:#}", anyhow::Error::new(error))));
        };
        // The DETAIL field is omitted, because it may quote client data.
        let code = database_error.code().code();
        let error = StoreError::unavailable(format_args!("{} (SQLSTATE {code})", database_error.message()));
        // SQLSTATE classes: data exception, integrity constraint violation, program limit exceeded.
        if ["22", "23", "54"].iter().any(|class| code.starts_with(class)) {
            Self::Rejected(error)
        } else {
            Self::Other(error)
        }
    }
}

impl From<PoolError> for QueryError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => error.into(),
            other => Self::Other(StoreError::unavailable(other)),
        }
    }
}

impl From<QueryError> for StoreError {
    fn from(query_error: QueryError) -> Self {
        match query_error {
            QueryError::Timeout => Self::unavailable("the database query timed out"),
            QueryError::Rejected(error) | QueryError::Other(error) => error,
        }
    }
}

pub(super) type QueryResult<T> = std::result::Result<T, QueryError>;

/// A connection checked out from the pool.
pub(super) struct Session(Arc<Object>);

impl Session {
    pub async fn query(&self, sql: &str, params: &[Param<'_>]) -> QueryResult<Vec<Row>> {
        Ok(self.0.query(&self.0.prepare_cached(sql).await?, params).await?)
    }

    pub async fn execute_script(&self, sql: &str) -> QueryResult<()> {
        Ok(self.0.batch_execute(sql).await?)
    }
}

/// Holds a connection, and its consumer's permit, for the duration of an operation.
struct Checkout {
    connection: Option<Arc<Object>>,
    permit: Option<Permit>,
}

impl Drop for Checkout {
    /// The operation was canceled, but the server still runs its query. The connection stays charged to the consumer
    /// until that ends, so that no other consumer waits behind it.
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let permit = self.permit.take();
        runtime.spawn(async move {
            // A bare ROLLBACK would log a warning on the server if no transaction is open.
            let reset = tokio::time::timeout(QUERY_TIMEOUT, connection.batch_execute("BEGIN; ROLLBACK")).await;
            release_connection(connection, matches!(reset, Ok(Ok(()))));
            drop(permit);
        });
    }
}

/// Returns `connection` to the pool if it is reusable, and otherwise closes it.
fn release_connection(connection: Arc<Object>, is_reusable: bool) {
    if !is_reusable {
        drop(Arc::into_inner(connection).map(Object::take));
    }
}

pub(super) struct Pool {
    connections: deadpool_postgres::Pool,
    /// The time of the last timeout. Operations that were then waiting for a permit fail immediately, instead of each
    /// waiting for its own timeout.
    timed_out_at: Arc<Mutex<Option<Instant>>>,
    share: Option<ConnectionShare>,
}

impl Pool {
    pub fn new(config: &ConnectionConfig, size: usize) -> anyhow::Result<Self> {
        let configure_session = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
            Box::pin(async { client.batch_execute(SESSION_SETTINGS).await.map_err(HookError::Backend) })
        });
        let manager = Manager::new(config.config.clone(), config.tls.clone());
        let connections =
            deadpool_postgres::Pool::builder(manager).max_size(size).post_create(configure_session).build()?;
        Ok(Self { connections, timed_out_at: Arc::default(), share: None })
    }

    /// Returns a handle to the same connections whose operations are charged to `share`.
    pub fn with_share(&self, share: ConnectionShare) -> Self {
        Self { connections: self.connections.clone(), timed_out_at: self.timed_out_at.clone(), share: Some(share) }
    }

    /// If `operation` fails, its connection is closed, which rolls back any open transaction.
    pub async fn run_with_connection<T, F>(
        &self,
        timeout: Duration,
        operation: impl FnOnce(Session) -> F,
    ) -> QueryResult<T>
    where
        F: Future<Output = QueryResult<T>>,
    {
        let enqueued_at = Instant::now();
        let permit = match &self.share {
            Some(share) => Some(share.acquire_permit().await?),
            None => None,
        };
        if Some(enqueued_at) < *self.timed_out_at.lock() {
            return Err(QueryError::Timeout);
        }
        let started_at = Instant::now();
        let connection = timeout_at(started_at + QUERY_TIMEOUT, self.connections.get()).await;
        let connection = Arc::new(connection.map_err(|_| self.record_timeout())??);
        let mut checkout = Checkout { connection: Some(connection.clone()), permit };
        let result = timeout_at(started_at + timeout, operation(Session(connection))).await.unwrap_or_else(|_| {
            // The idle connections use the same network path, so each would cost another request the same timeout.
            self.connections.retain(|_, _| false);
            Err(self.record_timeout())
        });
        if let Some(connection) = checkout.connection.take() {
            release_connection(connection, result.is_ok());
        }
        result
    }

    fn record_timeout(&self) -> QueryError {
        *self.timed_out_at.lock() = Some(Instant::now());
        QueryError::Timeout
    }

    pub async fn query_with_timeout(&self, timeout: Duration, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        Ok(self.run_with_connection(timeout, |session| async move { session.query(sql, params).await }).await?)
    }

    /// Runs `sql` and converts each row with `map_row`.
    pub async fn query_rows<T>(
        &self,
        sql: &str,
        params: &[Param<'_>],
        mut map_row: impl FnMut(&mut RowReader<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query_with_timeout(QUERY_TIMEOUT, sql, params)
            .await?
            .iter()
            .map(|row| map_row(&mut RowReader::new(row)))
            .collect()
    }

    /// Returns the first column of a single-row result, or `None` if there is no row or the value is NULL.
    pub async fn query_value<T>(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<T>>
    where
        T: tokio_postgres::types::FromSqlOwned,
    {
        Ok(self.query_rows(sql, params, |columns| columns.read_value()).await?.pop().flatten())
    }

    /// Runs `sql` with [`BULK_TIMEOUT`], and returns the count in the first column of its result.
    pub async fn query_bulk_count(&self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        let rows = self.query_with_timeout(BULK_TIMEOUT, sql, params).await?;
        rows.iter().map(|row| RowReader::new(row).read_count()).sum()
    }

    pub async fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<()> {
        self.query_with_timeout(QUERY_TIMEOUT, sql, params).await.map(drop)
    }
}

/// Returns [`QUERY_TIMEOUT`] plus the time to transfer and store `bytes` over a slow link.
pub(super) fn compute_transfer_timeout(bytes: usize) -> Duration {
    const BYTES_PER_MILLISECOND: usize = 8 << 10;
    QUERY_TIMEOUT + Duration::from_millis((bytes / BYTES_PER_MILLISECOND) as u64)
}
