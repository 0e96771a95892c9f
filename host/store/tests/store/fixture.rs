//! A store under test, with shorthand for common operations.

use std::{ops::Deref, sync::Arc};

use warren_host_a2a::{State, Task};
use warren_host_store::{
    Change, CommitResult, SegmentSelector, Store, TaskKey, TaskRecord, postgres::connect, sqlite::SqliteStore,
};
use warren_tests::postgres::{Database, Server};

use crate::samples::TaskTemplate;

enum Location {
    Directory(tempfile::TempDir),
    Database(Database),
}

fn open_sqlite_file(directory: &tempfile::TempDir) -> rusqlite::Connection {
    rusqlite::Connection::open(directory.path().join("warren.db")).unwrap()
}

pub struct Fixture {
    store: Arc<dyn Store>,
    location: Location,
}

impl Deref for Fixture {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

impl Fixture {
    pub fn open_sqlite() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { store: Arc::new(SqliteStore::open(directory.path()).unwrap()), location: Location::Directory(directory) }
    }

    pub async fn open_postgres() -> Self {
        Self::connect(&Server::shared().create_database().await).await
    }

    pub async fn connect(database: &Database) -> Self {
        Self { store: connect(&database.get_url()).await.unwrap(), location: Location::Database(database.clone()) }
    }

    /// Closes the store and reopens it as a new host.
    pub async fn restart(self) -> Self {
        self.store.close().await;
        drop(self.store);
        let store: Arc<dyn Store> = match &self.location {
            Location::Directory(directory) => Arc::new(SqliteStore::open(directory.path()).unwrap()),
            Location::Database(database) => connect(&database.get_url()).await.unwrap(),
        };
        Self { store, location: self.location }
    }

    /// Runs `sql` on a separate connection, as another program would.
    pub async fn execute_sql(&self, sql: &str) {
        match &self.location {
            Location::Directory(directory) => open_sqlite_file(directory).execute_batch(sql).unwrap(),
            Location::Database(database) => database.execute_sql(&format!("SET search_path = warren; {sql}")).await,
        }
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.location, Location::Directory(_))
    }

    /// `source` is a table, with an optional `WHERE` clause.
    pub async fn count_rows(&self, source: &str) -> i64 {
        match &self.location {
            Location::Directory(directory) => open_sqlite_file(directory)
                .query_row(&format!("SELECT count(*) FROM {source}"), [], |row| row.get(0))
                .unwrap(),
            Location::Database(database) => database
                .connect()
                .await
                .query_one(&format!("SELECT count(*) FROM warren.{source}"), &[])
                .await
                .unwrap()
                .get(0),
        }
    }

    pub async fn commit_accepted(&self, change: Change) -> TaskRecord {
        match self.commit_change(change).await.unwrap() {
            CommitResult::Committed(record) => record,
            rejected => panic!("{rejected:?}"),
        }
    }

    pub async fn commit_rejected(&self, change: Change) -> Option<TaskRecord> {
        match self.commit_change(change).await.unwrap() {
            CommitResult::Rejected(record) => record,
            committed => panic!("{committed:?}"),
        }
    }

    /// Creates a task whose first commit leaves it in `state`.
    pub async fn create_task(&self, state: State) -> TaskRecord {
        self.commit_accepted(TaskTemplate::default().build(state)).await
    }

    pub async fn get_record(&self, key: &TaskKey) -> Option<TaskRecord> {
        self.load_task(key, SegmentSelector::RecordOnly).await.unwrap().map(|stored| stored.record)
    }

    pub async fn get_task(&self, key: &TaskKey) -> Task {
        self.load_task(key, SegmentSelector::ALL).await.unwrap().unwrap().to_task(None, true).unwrap()
    }

    pub async fn get_tenant_bytes(&self, tenant: &str) -> u64 {
        self.get_storage_bytes()
            .await
            .unwrap()
            .iter()
            .filter(|(name, _)| &**name == tenant)
            .map(|(_, bytes)| bytes)
            .sum()
    }
}
