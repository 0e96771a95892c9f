use warren_host_a2a::{State, Timestamp};
use warren_host_store::{Change, StateKey};

use crate::{fixture::Fixture, samples::*};

test_each_backend!(purge_deletes_only_expired_inactive_tasks, purge_deletes_dependent_rows);

async fn purge_tasks(store: &Fixture, cutoff: i64, limit: u32) -> u32 {
    store.purge_tasks(&"acme".into(), Timestamp::from_millis(cutoff), limit).await.unwrap()
}

async fn purge_deletes_only_expired_inactive_tasks(store: Fixture) {
    let mut records = Vec::new();
    for (tenant, at) in [("acme", 99), ("acme", 100), ("globex", 99)] {
        for state in State::ALL {
            records.push(
                store
                    .commit_accepted(TaskTemplate { tenant, timestamp: at, ..TaskTemplate::default() }.build(state))
                    .await,
            );
        }
    }
    assert_eq!(
        [purge_tasks(&store, 100, 4).await, purge_tasks(&store, 100, 4).await, purge_tasks(&store, 100, 4).await],
        [4, 2, 0]
    );
    let mut expected_bytes = 0;
    for record in records {
        let is_acme = &*record.key.owner.tenant == "acme";
        let is_retained = !is_acme || record.updated_at.as_millis() == 100 || record.state.is_active();
        assert_eq!(store.get_record(&record.key).await.is_some(), is_retained, "{record:?}");
        expected_bytes += if is_acme && is_retained { record.log_bytes } else { 0 };
    }
    assert_eq!(store.get_tenant_bytes("acme").await, expected_bytes);
}

async fn purge_deletes_dependent_rows(store: Fixture) {
    let first = store.create_task_with_webhook(TaskTemplate::default()).await;
    store
        .commit_accepted(Change {
            checkpoint: Some(vec![0; 500]),
            ..create_advance(&first, &[create_status_at(State::InputRequired, 10)])
        })
        .await;
    store.commit_accepted(TaskTemplate { timestamp: 20, ..TaskTemplate::default() }.build(State::Completed)).await;
    let shared = StateKey { caller: "".into(), context_id: "".into(), ..create_state_key("shared") };
    let unrelated_keys = [shared, StateKey { caller: "bob".into(), ..create_state_key("key") }];
    for key in unrelated_keys.iter().chain([&create_state_key("k\0é")]) {
        store.set_state(key.clone(), Some(vec![1]), None).await.unwrap();
    }

    assert_eq!(purge_tasks(&store, 11, 10).await, 1);
    assert!(store.claim_all(HOUR).await.is_empty());
    assert!(store.get_state(create_state_key("k\0é")).await.unwrap().is_some(), "the context has another task");
    assert_eq!(purge_tasks(&store, 21, 10).await, 1);
    assert_eq!(store.get_state(create_state_key("k\0é")).await.unwrap(), None);
    for key in unrelated_keys {
        assert!(store.set_state(key, None, Some(Some(vec![1]))).await.unwrap());
    }
    assert_eq!(store.get_tenant_bytes("acme").await, 0);

    // A new task with the purged task's key inherits none of its rows.
    let key =
        store.commit_accepted(Change { key: first.key, ..TaskTemplate::default().build(State::Working) }).await.key;
    assert_eq!(store.get_task(&key).await.status.state, State::Working);
    assert_eq!(store.get_checkpoint(&key).await.unwrap(), None);
    assert_eq!(store.list_webhooks(&key).await.unwrap(), Some(Vec::new()));
}
