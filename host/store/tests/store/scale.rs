//! On PostgreSQL, the number of rows that a request reads is independent of the table sizes.

use warren_host_a2a::{State::*, Timestamp};
use warren_host_store::{Change, NextAttempt, SegmentSelector, TaskFilter, TaskRecord};
use warren_tests::postgres::Server;

use crate::{fixture::Fixture, samples::*};

/// Many tasks of the same owner, some running; a task with many chunks; and many keys and webhooks that are not due.
const POPULATE_TABLES: &str = "
    SET search_path = warren;
    INSERT INTO tasks SELECT 'old' || n, tenant, caller, n, agent, skill, version, NULL, created, 2 + n % 2, 500, seq,
        status_seq, message_seq, turn_seq, read_seq, fence, CASE WHEN n % 2 = 0 THEN holder END, restarts, true, bytes,
        revision, caller_key, n::text::bytea
    FROM (SELECT * FROM tasks WHERE holder IS NOT NULL LIMIT 1) model, generate_series(1, 10000) n;
    INSERT INTO segments SELECT id, -n, false, true, '[]' FROM tasks, generate_series(1, 10000) n WHERE context = 'long';
    INSERT INTO checkpoints SELECT id, '' FROM tasks ON CONFLICT DO NOTHING;
    INSERT INTO webhooks (task, id_key, tenant, webhook, delivered, owed, due)
    SELECT id, '', tenant, '', 0, 0, 'infinity' FROM tasks WHERE id LIKE 'old%';
    INSERT INTO state SELECT 'acme', 'alice', 'chat', 'echo', key, sha256(key), key, '', 0
    FROM (SELECT ('key' || n)::bytea AS key FROM generate_series(10, 10000) n) keys";

const ROWS_READ: &str = "
    SELECT relname::text, seq_tup_read FROM pg_stat_user_tables
    UNION ALL SELECT indexrelname::text, idx_tup_read FROM pg_stat_user_indexes";

async fn run_typical_requests(store: &Fixture, long_task: &TaskRecord) {
    let record = store.create_task_with_webhook(TaskTemplate::default()).await;
    store
        .commit_accepted(Change { checkpoint: Some(vec![1]), ..create_advance(&record, &[create_chunk("part")]) })
        .await;
    store.get_checkpoint(&record.key).await.unwrap();
    store.put_webhook(&record.key, create_webhook("other", "")).await.unwrap();
    store.list_webhooks(&record.key).await.unwrap();
    store.delete_webhook(&record.key, &"other".into()).await.unwrap();
    store.update_delivery(&store.claim_all(HOUR).await[0], NextAttempt::Release(HOUR)).await.unwrap();
    store.list_children(&record.key).await.unwrap();
    store.find_task_key(&record.key.id).await.unwrap();
    let selector = SegmentSelector::Snapshot { history_length: Some(2), include_artifacts: false };
    for selector in [SegmentSelector::RecordOnly, SegmentSelector::After { seq: 1 }, selector] {
        store.load_task(&long_task.key, selector).await.unwrap();
    }
    let all_tasks = TaskFilter { selector, include_total: true, ..TaskFilter::with_limit(5) };
    let own_tasks = TaskFilter { tenant: Some("acme".into()), caller: Some("alice".into()), ..all_tasks.clone() };
    for filter in [
        TaskFilter { context_id: Some("chat".into()), ..all_tasks.clone() },
        TaskFilter {
            context_id: Some("chat".into()),
            agent: Some("echo".into()),
            state: Some(Working),
            ..own_tasks.clone()
        },
        TaskFilter { cursor: Some((Timestamp::from_millis(500), "old5".into())), ..own_tasks.clone() },
        TaskFilter { since: Some(Timestamp::from_millis(900)), ..own_tasks.clone() },
        TaskFilter { state: Some(Working), ..own_tasks },
        all_tasks,
    ] {
        store.list_tasks(filter).await.unwrap();
    }
    store.set_state(create_state_key("key5"), Some(vec![1]), None).await.unwrap();
    store.get_state(create_state_key("key5")).await.unwrap();
    store.list_state_keys(create_state_key("key"), Some("key5".into()), 5).await.unwrap();
    store.commit_accepted(TaskTemplate { timestamp: 1, ..TaskTemplate::default() }.build(Completed)).await;
    store.purge_tasks(&"acme".into(), Timestamp::from_millis(600), 3).await.unwrap();
    store.list_orphaned_tasks(false).await.unwrap();
    store.get_storage_bytes().await.unwrap();
}

#[tokio::test]
async fn no_request_scans_a_table() {
    let database = Server::shared().create_database().await;
    let store = Fixture::connect(&database).await;
    store.renew_lease(HOUR).await.unwrap();
    let long_task =
        store.commit_accepted(TaskTemplate { context: "long", ..TaskTemplate::default() }.build(Working)).await;
    // Plans are cached while the tables are small, reused when they are large, and rebuilt after ANALYZE.
    run_typical_requests(&store, &long_task).await;
    database.execute_sql(&format!("SET track_counts = off; {POPULATE_TABLES}")).await;
    run_typical_requests(&store, &long_task).await;
    database.execute_sql("SET track_counts = off; ANALYZE").await;
    run_typical_requests(&store, &long_task).await;

    // A connection flushes its statistics when it closes.
    drop(store);
    database.wait_until("(SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()) = 1").await;
    let rows = database.connect().await.query(ROWS_READ, &[]).await.unwrap();
    let mut rows_read: Vec<(i64, String)> = rows.iter().map(|row| (row.get(1), row.get(0))).collect();
    rows_read.sort();
    assert!((20..2000).contains(&rows_read.last().unwrap().0), "{rows_read:?}");
}
