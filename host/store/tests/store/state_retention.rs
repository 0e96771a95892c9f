//! Retention of state that no task's deletion covers, and of totals.

use warren_host_a2a::{State::*, Timestamp};
use warren_host_store::{StateKey, TaskFilter, Usage, UsageRow};

use crate::{fixture::Fixture, samples::*};

test_each_backend!(
    context_state_expires_once_it_has_no_task_and_no_recent_write,
    shared_state_expires_once_its_agent_is_unused,
    state_written_by_the_released_version_expires,
    totals_follow_live_data,
);

fn create_key(context: &str, key: &str) -> StateKey {
    let caller = if context.is_empty() { "" } else { "alice" };
    StateKey { caller: caller.into(), context_id: context.into(), ..create_state_key(key) }
}

async fn write_key(store: &Fixture, key: &StateKey) {
    store.set_state(key.clone(), Some(vec![1]), None).await.unwrap();
}

async fn has_key(store: &Fixture, key: &StateKey) -> bool {
    store.get_state(key.clone()).await.unwrap().is_some()
}

/// Makes all state look as if it was last used long ago.
async fn age_state(store: &Fixture) {
    store.execute_sql("UPDATE state_scopes SET updated = 1").await;
}

async fn purge_state(store: &Fixture, cutoff: Timestamp) {
    while store.purge_state(&"acme".into(), cutoff, 2).await.unwrap() > 0 {}
}

fn get_past_cutoff() -> Timestamp {
    Timestamp::now().saturating_sub(HOUR)
}

async fn context_state_expires_once_it_has_no_task_and_no_recent_write(store: Fixture) {
    store.create_task(Completed).await;
    let expired = ["a", "b", "c", "d", "e"].map(|key| create_key("expired", key));
    let other_tenants_key = StateKey { tenant: "globex".into(), ..create_key("expired", "a") };
    let retained =
        [create_key("chat", "a"), create_key("rewritten", "a"), create_key("rewritten", "b"), other_tenants_key];
    for key in expired.iter().chain(&retained) {
        write_key(&store, key).await;
    }
    age_state(&store).await;
    write_key(&store, &retained[1]).await;
    purge_state(&store, get_past_cutoff()).await;
    for (keys, expected) in [(&expired[..], false), (&retained[..], true)] {
        for key in keys {
            assert_eq!(has_key(&store, key).await, expected, "{key:?}");
        }
    }

    let future_cutoff = Timestamp::now().saturating_add(HOUR);
    store.purge_tasks(&"acme".into(), future_cutoff, 10).await.unwrap();
    purge_state(&store, future_cutoff).await;
    assert_eq!(store.get_tenant_bytes("acme").await, 0);
    store.set_state(retained[3].clone(), None, None).await.unwrap();
    assert_eq!(store.count_rows("state_scopes").await, 0);
}

async fn shared_state_expires_once_its_agent_is_unused(store: Fixture) {
    let key = create_key("", "memory");
    write_key(&store, &key).await;
    // The first row is inserted and the second updates it.
    for _ in 0..2 {
        age_state(&store).await;
        let usage = Usage { turns: 1, ..Usage::default() };
        let row =
            UsageRow { tenant: key.tenant.clone(), agent: key.agent.clone(), at: Timestamp::from_millis(0), usage };
        store.add_usage(vec![row]).await.unwrap();
        purge_state(&store, get_past_cutoff()).await;
        assert!(has_key(&store, &key).await, "the agent had a recent turn");
    }

    store.create_task(InputRequired).await;
    age_state(&store).await;
    purge_state(&store, get_past_cutoff()).await;
    assert!(has_key(&store, &key).await, "the agent has a task");

    store.purge_tasks(&key.tenant, get_past_cutoff(), 10).await.unwrap();
    age_state(&store).await;
    purge_state(&store, get_past_cutoff()).await;
    assert_eq!((has_key(&store, &key).await, store.get_tenant_bytes("acme").await), (false, 0));
}

async fn state_written_by_the_released_version_expires(store: Fixture) {
    // This leaves the schema as Warren 0.1.0 creates it.
    store
        .execute_sql(if store.is_sqlite() {
            "DROP TRIGGER touch_state_scope; DROP TRIGGER delete_empty_state_scope; DROP TABLE state_scopes;
             DROP TRIGGER touch_shared_state_on_usage_insert; DROP TRIGGER touch_shared_state_on_usage_update"
        } else {
            "DROP FUNCTION touch_state_scope, delete_empty_state_scopes, touch_shared_state, purge_state,
                           get_unix_millis CASCADE;
             DROP TABLE state_scopes"
        })
        .await;
    let key = create_key("old", "a");
    write_key(&store, &key).await;

    let store = store.restart().await;
    purge_state(&store, get_past_cutoff()).await;
    assert!(has_key(&store, &key).await, "its retention period starts at the upgrade");
    purge_state(&store, Timestamp::now().saturating_add(HOUR)).await;
    assert_eq!((has_key(&store, &key).await, store.get_tenant_bytes("acme").await), (false, 0));
    let format_source =
        if store.is_sqlite() { "pragma_user_version WHERE user_version != 1" } else { "format WHERE version != 1" };
    assert_eq!(store.count_rows(format_source).await, 0);
}

async fn totals_follow_live_data(store: Fixture) {
    let run_task = async |caller: &str, timestamp: i64| {
        let record = store.commit_accepted(TaskTemplate { caller, ..TaskTemplate::default() }.build(Working)).await;
        store.commit_accepted(create_advance(&record, &[create_status_at(Completed, timestamp)])).await
    };
    let callers: Vec<_> = (0..250).map(|index| format!("caller-{index}")).collect();
    futures::future::join_all(callers.iter().map(|caller| run_task(caller, 1))).await;
    let live_task = run_task("live", 5000).await;
    assert_eq!(store.purge_tasks(&"acme".into(), Timestamp::from_millis(2), 500).await.unwrap(), 250);
    store.compact_totals().await.unwrap();
    let stale_rows = if store.is_sqlite() {
        "groups WHERE caller != 'live' OR state != 3"
    } else {
        "totals WHERE caller_key != 'live' OR state != 3"
    };
    assert_eq!(store.count_rows(stale_rows).await, 0);

    // A caller whose totals were deleted is counted again.
    let new_task = run_task(&callers[0], 6000).await;
    let page = store.list_tasks(TaskFilter { include_total: true, ..TaskFilter::with_limit(5) }).await.unwrap();
    assert_eq!((page.total_count, &page.tasks[0].record), (2, &new_task));
    assert_eq!(store.get_tenant_bytes("acme").await, live_task.log_bytes + new_task.log_bytes);
}
