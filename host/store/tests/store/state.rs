use futures::future::join_all;
use warren_host_store::StateKey;

use crate::{fixture::Fixture, samples::*};

test_each_backend!(
    values_are_isolated_by_every_key_field,
    compare_and_swap_requires_expected_value,
    concurrent_increments_have_no_lost_updates,
    keys_are_paged_in_byte_order,
    state_counts_toward_storage_until_deleted,
);

async fn values_are_isolated_by_every_key_field(store: Fixture) {
    let mut keys = vec![
        create_state_key(""),
        StateKey { tenant: "globex".into(), ..create_state_key("") },
        StateKey { agent: "ticker".into(), ..create_state_key("") },
        StateKey { caller: "".into(), context_id: "".into(), ..create_state_key("") },
    ];
    for name in generate_edge_case_names() {
        keys.push(StateKey { caller: name.as_str().into(), ..create_state_key("") });
        keys.push(StateKey { context_id: name.as_str().into(), ..create_state_key("") });
        keys.push(create_state_key(&name));
    }
    for (length, key) in keys.iter().enumerate() {
        assert!(store.set_state(key.clone(), Some(vec![0; length]), Some(None)).await.unwrap());
    }
    for (length, key) in keys.into_iter().enumerate() {
        assert_eq!(store.get_state(key).await.unwrap(), Some(vec![0; length]));
    }
}

async fn compare_and_swap_requires_expected_value(store: Fixture) {
    let values = [None, Some(Vec::new()), Some(vec![1])];
    for old_value in &values {
        for expected in &values {
            for new_value in &values {
                assert!(store.set_state(create_state_key("key"), old_value.clone(), None).await.unwrap());
                let was_written =
                    store.set_state(create_state_key("key"), new_value.clone(), Some(expected.clone())).await.unwrap();
                assert_eq!(was_written, old_value == expected);
                assert_eq!(
                    &store.get_state(create_state_key("key")).await.unwrap(),
                    if was_written { new_value } else { old_value }
                );
            }
        }
    }
}

async fn concurrent_increments_have_no_lost_updates(store: Fixture) {
    let increment = || async {
        loop {
            let old_value = store.get_state(create_state_key("count")).await.unwrap();
            let new_value = vec![old_value.as_ref().map_or(0, |old_value| old_value[0]) + 1];
            if store.set_state(create_state_key("count"), Some(new_value), Some(old_value)).await.unwrap() {
                break;
            }
        }
    };
    join_all((0..12).map(|_| increment())).await;
    assert_eq!(store.get_state(create_state_key("count")).await.unwrap(), Some(vec![12]));
}

async fn keys_are_paged_in_byte_order(store: Fixture) {
    let mut names = generate_edge_case_names();
    let long_prefix = names.last().unwrap().trim_end_matches('4').to_owned();
    names.push(String::new());
    for name in &names {
        store.set_state(create_state_key(name), Some(vec![1]), None).await.unwrap();
    }
    store
        .set_state(StateKey { context_id: "other".into(), ..create_state_key("ab") }, Some(vec![1]), None)
        .await
        .unwrap();
    names.sort();
    for prefix in names.iter().map(String::as_str).chain(["%", "missing", &long_prefix]) {
        let mut listed_keys = Vec::<String>::new();
        loop {
            let page = store.list_state_keys(create_state_key(prefix), listed_keys.last().cloned(), 3).await.unwrap();
            assert!(page.len() <= 3);
            if page.is_empty() {
                break;
            }
            listed_keys.extend(page);
        }
        assert!(
            listed_keys.iter().eq(names.iter().filter(|name| name.starts_with(prefix))),
            "{prefix:?} gave {listed_keys:?}"
        );
    }
    assert_eq!(store.list_state_keys(create_state_key("a"), Some("A".into()), 1).await.unwrap(), ["a"]);
}

async fn state_counts_toward_storage_until_deleted(store: Fixture) {
    for (value, expected_bytes) in [(Some(vec![0; 1000]), 1104), (Some(Vec::new()), 104), (None, 0), (None, 0)] {
        store.set_state(create_state_key("k\0é"), value, None).await.unwrap();
        assert_eq!(store.get_tenant_bytes("acme").await, expected_bytes);
    }
}
