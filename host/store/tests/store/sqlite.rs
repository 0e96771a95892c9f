use std::{os::unix::fs::PermissionsExt, path::Path};

use warren_host_a2a::State;
use warren_host_store::{Store, StoreError, TaskFilter, TaskStore, sqlite::SqliteStore};

use crate::samples::*;

fn get_open_error(data_directory: &Path) -> String {
    format!("{:#}", SqliteStore::open(data_directory).err().expect("the store opened"))
}

#[tokio::test]
async fn second_open_fails_until_first_is_dropped() {
    let data_directory = tempfile::tempdir().unwrap();
    let first = SqliteStore::open(data_directory.path()).unwrap();
    assert!(get_open_error(data_directory.path()).contains("another warren process"));
    drop(first);
    SqliteStore::open(data_directory.path()).unwrap();
}

#[test]
fn newer_format_is_rejected() {
    let data_directory = tempfile::tempdir().unwrap();
    rusqlite::Connection::open(data_directory.path().join("warren.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert!(get_open_error(data_directory.path()).contains("format 99, written by a later Warren"));
}

#[tokio::test]
async fn store_is_unavailable_only_while_external_writer_holds_lock() {
    let data_directory = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(data_directory.path()).unwrap();
    let external_connection = rusqlite::Connection::open(data_directory.path().join("warren.db")).unwrap();
    external_connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(matches!(
        store.commit_change(TaskTemplate::default().build(State::Working)).await,
        Err(StoreError::Unavailable(_))
    ));
    assert!(store.ping().await.is_err());
    drop(external_connection);
    store.ping().await.unwrap();
    store.commit_change(TaskTemplate::default().build(State::Working)).await.unwrap();
    assert_eq!(
        store.list_tasks(TaskFilter { include_total: true, ..TaskFilter::with_limit(1) }).await.unwrap().total_count,
        1
    );
}

#[tokio::test]
async fn backup_has_mode_600_and_never_overwrites() {
    let data_directory = tempfile::tempdir().unwrap();
    let restored = tempfile::tempdir().unwrap();
    let backup_path = restored.path().join("warren.db");
    assert!(SqliteStore::create_backup(data_directory.path(), &backup_path).is_err() && !backup_path.exists());

    let store = SqliteStore::open(data_directory.path()).unwrap();
    let create = TaskTemplate::default().build(State::Working);
    let key = create.key.clone();
    store.commit_change(create).await.unwrap();
    SqliteStore::create_backup(data_directory.path(), &backup_path).unwrap();
    assert!(SqliteStore::create_backup(data_directory.path(), &backup_path).is_err());
    assert_eq!(backup_path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(SqliteStore::open(restored.path()).unwrap().list_orphaned_tasks(false).await.unwrap()[0].key, key);
}

#[tokio::test]
async fn wal_size_is_bounded() {
    let data_directory = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(data_directory.path()).unwrap();
    let entries = [create_client_message(&"x".repeat(1 << 20)), create_status(State::Completed)];
    for _ in 0..24 {
        store.commit_change(TaskTemplate::default().build_with_entries(&entries)).await.unwrap();
    }
    let get_mebibytes = |name| data_directory.path().join(name).metadata().unwrap().len() >> 20;
    assert!(get_mebibytes("warren.db-wal") < 10 && get_mebibytes("warren.db") >= 14);
}
