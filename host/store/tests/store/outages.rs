//! PostgreSQL failures: a crash, an unresponsive server, a frozen lock holder and a full disk.

use futures::future::join_all;
use tokio::time::timeout;
use warren_host_a2a::State::*;
use warren_host_store::{Notification, SegmentSelector, StoreError, TaskFilter, TaskKey, Transition};
use warren_tests::{
    TIMEOUT,
    postgres::{DatabaseProxy, Server},
};

use crate::{
    fixture::Fixture,
    samples::*,
    sharing::{receive_notification, start_hosts},
};

/// Sends more requests than the pool or the write queue holds. They must time out concurrently: sequential timeouts
/// would exceed `TIMEOUT`.
async fn assert_unavailable(store: &Fixture, key: &TaskKey) {
    let commits = join_all(
        (0..20_000).map(|_| async { store.commit_change(TaskTemplate::default().build(Completed)).await.err() }),
    );
    let reads = join_all((0..200).map(|_| async { store.load_task(key, SegmentSelector::ALL).await.err() }));
    let requests = async {
        tokio::join!(commits, reads, store.ping(), store.renew_lease(HOUR), store.list_tasks(TaskFilter::with_limit(1)))
    };
    let (commits, reads, ping, lease, list) = timeout(TIMEOUT, requests).await.unwrap();
    for error in commits.into_iter().chain(reads).chain([ping.err(), lease.err(), list.err()]) {
        // On a slow machine, the last requests time out while they wait for the tenant's share.
        assert!(matches!(error, Some(StoreError::Unavailable(_) | StoreError::Exhausted(_))), "{error:?}");
    }
}

#[tokio::test]
async fn store_recovers_from_database_crash() {
    let server = Server::start(&[], "synchronous_commit = off\nwal_writer_delay = 10s");
    let database = server.create_database().await;
    let store = Fixture::connect(&database).await;
    let other = Fixture::connect(&database).await;
    let record = store.create_task(Working).await;
    let mut notifications = store.subscribe();

    server.crash();
    assert_unavailable(&store, &record.key).await;
    server.resume();

    assert!(matches!(receive_notification(&mut notifications).await, Notification::Missed));
    assert_eq!(store.get_record(&record.key).await.as_ref(), Some(&record));
    store.commit_accepted(create_advance(&record, &[create_chunk("part")])).await;
    other.commit_accepted(create_cancel(&record.key)).await;
    assert!(matches!(receive_notification(&mut notifications).await, Notification::Task(id) if id == record.key.id));
}

#[tokio::test]
async fn store_recovers_from_unresponsive_database() {
    let database = Server::shared().create_database().await;
    let link = DatabaseProxy::start(&database).await;
    let store = Fixture::connect(&link.database).await;
    let record = store.create_task(Working).await;
    let mut notifications = store.subscribe();

    link.stall();
    assert_unavailable(&store, &record.key).await;
    // This takes another timeout, by which time the listener's heartbeat has timed out too.
    assert!(store.ping().await.is_err());
    link.resume();

    assert!(matches!(receive_notification(&mut notifications).await, Notification::Missed));
    store.ping().await.unwrap();
    store.commit_accepted(create_advance(&record, &[create_status(Completed)])).await;
}

#[tokio::test]
async fn frozen_host_releases_row_lock() {
    let (database, [other]) = start_hosts().await;
    let link = DatabaseProxy::start(&database).await;
    let frozen = Fixture::connect(&link.database).await;
    let record = other.create_task(Working).await;

    // Only a retry after a write conflict holds locks. The trigger forces a conflict on the first attempt, and blocks
    // the retry on an advisory lock.
    let lock_client = database.connect().await;
    lock_client
        .batch_execute(
            "CREATE SEQUENCE public.attempts;
         CREATE FUNCTION delay_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('public.attempts') = 1 THEN RETURN NULL; END IF;
             PERFORM pg_advisory_xact_lock_shared(1);
             RETURN NEW;
         END $$;
         CREATE TRIGGER delay_update BEFORE UPDATE ON warren.tasks FOR EACH ROW EXECUTE FUNCTION delay_update();
         SELECT pg_advisory_lock(1)",
        )
        .await
        .unwrap();
    let freeze = async {
        database.wait_until("(SELECT last_value FROM attempts) = 2").await;
        link.stall();
        lock_client.batch_execute("SELECT pg_advisory_unlock(1)").await.unwrap();
        other.commit_accepted(create_cancel(&record.key)).await
    };
    let (frozen_result, canceled) = tokio::join!(
        frozen.commit_change(create_change(&record.key, Transition::Join, &[create_client_message("also")])),
        freeze
    );
    assert!(frozen_result.is_err());
    assert_eq!(canceled.seq, record.seq + 1);
    link.resume();
    assert_eq!(frozen.get_record(&record.key).await, Some(canceled));
}

#[tokio::test]
async fn commit_rolls_back_when_disk_is_full() {
    let (database, [store]) = start_hosts().await;
    let record = store.create_task(Working).await;
    // The totals are a commit's last write.
    database
        .execute_sql(
            "CREATE FUNCTION raise_disk_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
             CREATE TRIGGER raise_disk_full BEFORE INSERT ON warren.totals EXECUTE FUNCTION raise_disk_full()",
        )
        .await;
    assert!(matches!(
        store.commit_change(create_advance(&record, &[create_chunk("lost")])).await,
        Err(StoreError::Unavailable(_))
    ));
    assert_eq!(store.get_record(&record.key).await.as_ref(), Some(&record));

    database.execute_sql("DROP TRIGGER raise_disk_full ON warren.totals").await;
    let record = store.commit_accepted(create_advance(&record, &[create_chunk("kept")])).await;
    assert_eq!(store.get_task(&record.key).await.artifacts[0].parts.len(), 1);
    assert_eq!(store.get_tenant_bytes("acme").await, record.log_bytes);
}
