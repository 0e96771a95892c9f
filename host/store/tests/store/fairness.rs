//! One tenant's load or failure does not affect another tenant, the admin API, leases or health checks.

use futures::{
    FutureExt as _, StreamExt as _,
    future::join_all,
    stream::{FuturesOrdered, FuturesUnordered},
};
use warren_host_a2a::State::*;
use warren_host_store::{Change, SegmentSelector, StoreError, TaskFilter};
use warren_tests::postgres::Server;

use crate::{fixture::Fixture, samples::*};

test_each_backend!(
    small_write_overtakes_another_tenants_backlog,
    small_read_overtakes_another_tenants_backlog,
    failing_write_fails_alone
);

fn create_other_tenants_task() -> Change {
    TaskTemplate { tenant: "globex", ..TaskTemplate::default() }.build(Completed)
}

/// Starts all of `backlog` and then `operation`, and returns how many of the backlog finished before it.
async fn count_earlier_completions<F: Future<Output = ()>>(
    backlog: impl Iterator<Item = F>,
    operation: impl Future,
) -> usize {
    let mut backlog: FuturesUnordered<_> = backlog.collect();
    backlog.next().await;
    let mut completion_count = 1;
    let mut operation = std::pin::pin!(operation);
    loop {
        tokio::select! {
            biased;
            _ = &mut operation => return completion_count,
            Some(()) = backlog.next() => completion_count += 1,
        }
    }
}

async fn small_write_overtakes_another_tenants_backlog(store: Fixture) {
    let body = TaskTemplate::default().build_with_entries(&[create_client_message(&"x".repeat(1 << 20))]).batch.body;
    let changes: Vec<_> = (0..90)
        .map(|_| {
            let mut change = TaskTemplate::default().build(Completed);
            change.batch.body.clone_from(&body);
            change
        })
        .collect();
    let backlog = changes.into_iter().map(|change| store.commit_accepted(change).map(drop));
    let completion_count = count_earlier_completions(backlog, store.commit_accepted(create_other_tenants_task())).await;
    assert!(completion_count < 45, "{completion_count} of 90 writes finished first");
}

async fn small_read_overtakes_another_tenants_backlog(store: Fixture) {
    let entries = [create_client_message(&"x".repeat(2 << 20)), create_status(Completed)];
    let large_task = store.commit_accepted(TaskTemplate::default().build_with_entries(&entries)).await;
    let small_task = store.commit_accepted(create_other_tenants_task()).await;
    let backlog =
        (0..2000).map(|_| async { drop(store.load_task(&large_task.key, SegmentSelector::ALL).await.unwrap()) });
    let completion_count = count_earlier_completions(backlog, store.get_task(&small_task.key)).await;
    assert!(completion_count < 1000, "{completion_count} of 2000 reads finished first");
}

async fn failing_write_fails_alone(store: Fixture) {
    store
        .execute_sql(if store.is_sqlite() {
            "CREATE TRIGGER reject BEFORE INSERT ON segments WHEN length(new.body) > 5000
             BEGIN SELECT RAISE(ABORT, 'injected'); END"
        } else {
            "ALTER TABLE segments ADD CHECK (length(body) <= 5000)"
        })
        .await;
    let is_invalid = |index: usize| index % 7 == 3;
    let commits = (0..40).map(|index| {
        let text = "x".repeat(if is_invalid(index) { 6000 } else { 10 });
        store.commit_change(
            TaskTemplate::default().build_with_entries(&[create_client_message(&text), create_status(Working)]),
        )
    });
    let results: Vec<_> = commits.collect::<FuturesOrdered<_>>().collect().await;
    for (index, result) in results.iter().enumerate() {
        assert_eq!(result.is_err(), is_invalid(index), "write {index}: {result:?}");
    }
    let page = store.list_tasks(TaskFilter { include_total: true, ..TaskFilter::with_limit(50) }).await.unwrap();
    assert_eq!((page.tasks.len(), page.total_count), (34, 34));
    assert_eq!(store.get_tenant_bytes("acme").await, page.tasks.iter().map(|task| task.record.log_bytes).sum::<u64>());
    store.ping().await.unwrap();
}

#[tokio::test]
async fn blocked_tenants_leave_connections_for_the_host_and_the_admin_api() {
    let database = Server::shared().create_database().await;
    let store = Fixture::connect(&database).await;
    let record = store.create_task(Working).await;
    let lock_client = database.connect().await;
    lock_client.batch_execute("BEGIN; LOCK warren.state").await.unwrap();
    let blocked_reads = join_all((0..100).map(|index| {
        store.get_state(warren_host_store::StateKey {
            tenant: format!("tenant-{}", index % 10).into(),
            ..create_state_key("key")
        })
    }));
    let run_reserved_operations = async {
        let condition = "(SELECT count(*) FROM pg_stat_activity
                          WHERE datname = current_database() AND wait_event = 'relation') >= 6";
        database.wait_until(condition).await;
        store.ping().await.unwrap();
        store.renew_lease(HOUR).await.unwrap();
        assert_eq!(store.list_orphaned_tasks(true).await.unwrap().len(), 1);
        assert!(store.with_reserved_capacity().load_task(&record.key, SegmentSelector::ALL).await.unwrap().is_some());
    };
    tokio::select! {
        _ = blocked_reads => panic!("the reserved operations waited for the tenants' reads"),
        () = run_reserved_operations => {}
    }
    // The canceled reads release their connections once their queries end.
    lock_client.batch_execute("COMMIT").await.unwrap();
    assert_eq!(store.get_record(&record.key).await, Some(record));
}

/// An arithmetic overflow, which only a debug build checks, panics inside the writer.
#[cfg(debug_assertions)]
mod panics {
    use super::*;

    test_each_backend!(writer_survives_a_panic);

    async fn writer_survives_a_panic(store: Fixture) {
        let record = store.create_task(Working).await;
        let mut change = create_advance(&record, &[create_chunk("lost")]);
        change.batch.entry_count = u64::MAX;
        assert!(matches!(store.commit_change(change).await, Err(StoreError::Unavailable(_))));
        // SQLite's writer catches this panic; a unit test covers its restart.
        if !store.is_sqlite() {
            let error = warren_tests::wait_until("the health check fails", async || store.ping().await.err()).await;
            assert!(error.to_string().contains("writer is restarting"), "{error}");
        }
        assert_eq!(store.commit_accepted(create_advance(&record, &[create_chunk("kept")])).await.seq, record.seq + 1);
        store.ping().await.unwrap();
    }
}
