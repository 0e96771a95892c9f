//! The store's handle: the lock on the data directory, the writer and the pool of readers.

use std::{
    fs::{File, TryLockError},
    path::Path,
    sync::Arc,
};

use anyhow::{Context as _, bail};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::broadcast;

use crate::{
    error::{Result, StoreError},
    scheduling::connections::{ConnectionLimiter, Consumer},
    sqlite::{
        connection::{open_and_migrate, open_connection},
        writer::Writer,
    },
    traits::Notification,
};

const DATABASE_FILE: &str = "warren.db";

/// Reads are short and CPU-bound, so more concurrent readers would only queue in the kernel.
const MAX_TENANT_READERS: usize = 5;

#[derive(Clone)]
pub struct SqliteStore {
    pub(super) path: Arc<Path>,
    /// Random at each start, so a task with another `owner_host_id` belongs to a process that has exited.
    pub(super) host_id: i64,
    pub(super) writer: Arc<Writer>,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    pub(super) reader_limiter: ConnectionLimiter,
    pub(super) notifications: broadcast::Sender<Notification>,
    _lock: Arc<DirectoryLock>,
}

struct DirectoryLock(File);

impl SqliteStore {
    pub fn open(data_directory: &Path) -> anyhow::Result<Self> {
        let lock_file = File::create(data_directory.join("lock"))
            .with_context(|| format!("cannot write to {}", data_directory.display()))?;
        match lock_file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another warren process is using {}; give this one its own --data, or set `store` to PostgreSQL",
                data_directory.display()
            ),
            result => result?,
        }
        let lock = Arc::new(DirectoryLock(lock_file));
        let path = data_directory.join(DATABASE_FILE);
        let connection = open_and_migrate(&path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self {
            path: path.as_path().into(),
            host_id: rand::random(),
            writer: Arc::new(Writer::start(path, connection)?),
            idle_readers: Arc::default(),
            reader_limiter: ConnectionLimiter::new(MAX_TENANT_READERS),
            notifications: broadcast::channel(1).0,
            _lock: lock,
        })
    }

    /// Writes a consistent snapshot of the store in `data_directory` to the new file `target`. A host may be writing to
    /// the store meanwhile.
    pub fn create_backup(data_directory: &Path, target: &Path) -> anyhow::Result<()> {
        let source = data_directory.join(DATABASE_FILE);
        let connection = open_connection(&source, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .with_context(|| format!("cannot open {}", source.display()))?;
        let backup_file = std::os::unix::fs::OpenOptionsExt::mode(File::options().write(true).create_new(true), 0o600)
            .open(target)
            .with_context(|| format!("cannot create {}", target.display()))?;
        connection.execute("VACUUM INTO ?", [target.to_string_lossy()])?;
        Ok(backup_file.sync_all()?)
    }

    /// Runs `query` in a read transaction, so that it sees one snapshot.
    pub(super) async fn run_read<T: Send + 'static>(
        &self,
        consumer: Consumer<'_>,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.reader_limiter.get_share(consumer).acquire_permit().await?;
        let idle_readers = self.idle_readers.clone();
        let pooled_connection = idle_readers.lock().pop();
        let connection =
            pooled_connection.map_or_else(|| open_connection(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY), Ok)?;
        let run_query = move || {
            connection.prepare_cached("BEGIN")?.execute([])?;
            let result = query(&connection)?;
            connection.prepare_cached("COMMIT")?.execute([])?;
            idle_readers.lock().push(connection);
            drop(permit);
            Ok(result)
        };
        tokio::task::spawn_blocking(run_query).await.map_err(StoreError::unavailable)?
    }
}

impl Drop for DirectoryLock {
    fn drop(&mut self) {
        // Closing the file does not release the lock while a forked child process still shares the descriptor.
        let _ = self.0.unlock();
    }
}
