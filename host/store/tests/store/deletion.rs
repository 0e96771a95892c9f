//! The operator's listing and deletion of a tenant's data.

use warren_host_a2a::{Id, State::*, Timestamp};
use warren_host_store::{Change, Deployment, DeploymentSource, StateCursor, StateFilter, StateKey, Usage, UsageRow};

use crate::{fixture::Fixture, samples::*};

test_each_backend!(
    state_is_filtered_paged_and_deleted,
    unusual_names_select_only_their_own_state,
    tasks_are_deleted_by_caller_and_tenant,
    plugins_and_usage_are_deleted_without_affecting_other_tenants,
);

fn create_filter() -> StateFilter {
    StateFilter { tenant: "acme".into(), ..StateFilter::default() }
}

/// Returns the matching keys, read two at a time.
async fn list_keys(store: &Fixture, filter: &StateFilter) -> Vec<String> {
    let mut keys = Vec::new();
    let mut cursor = None;
    loop {
        let entries = store.list_state(filter, cursor, 2).await.unwrap();
        let Some(last_entry) = entries.last() else { return keys };
        cursor = Some(StateCursor::decode_token(&last_entry.cursor.encode_token()).unwrap());
        keys.extend(entries.into_iter().map(|entry| entry.key));
    }
}

async fn state_is_filtered_paged_and_deleted(store: Fixture) {
    for [tenant, caller, context, agent, key] in [
        ["acme", "", "", "echo", "shared"],
        ["acme", "", "one", "echo", "anonymous"],
        ["acme", "alice", "one", "echo", "a1"],
        ["acme", "alice", "one", "other", "a2"],
        ["acme", "alice", "two", "echo", "a3"],
        ["acme", "bob", "one", "echo", "b"],
        ["globex", "alice", "one", "echo", "a1"],
    ] {
        let key = StateKey {
            tenant: tenant.into(),
            agent: agent.into(),
            caller: caller.into(),
            context_id: context.into(),
            key: key.into(),
        };
        store.set_state(key, Some(vec![0; 3]), None).await.unwrap();
    }
    for (filter, expected) in [
        (create_filter(), vec!["shared", "anonymous", "a1", "a2", "a3", "b"]),
        (StateFilter { caller: Some("".into()), ..create_filter() }, vec!["anonymous"]),
        (StateFilter { caller: Some("alice".into()), ..create_filter() }, vec!["a1", "a2", "a3"]),
        (StateFilter { context_id: Some("".into()), ..create_filter() }, vec!["shared"]),
        (StateFilter { agent: Some("other".into()), ..create_filter() }, vec!["a2"]),
        (StateFilter { key: Some("a1".into()), ..create_filter() }, vec!["a1"]),
        (
            StateFilter { prefix: "a".into(), context_id: Some("one".into()), ..create_filter() },
            vec!["anonymous", "a1", "a2"],
        ),
    ] {
        assert_eq!(list_keys(&store, &filter).await, expected, "{filter:?}");
    }
    assert_eq!(store.delete_state(&StateFilter { prefix: "a".into(), ..create_filter() }).await.unwrap(), 4);
    assert_eq!(list_keys(&store, &create_filter()).await, ["shared", "b"]);
    assert_eq!(store.delete_state(&create_filter()).await.unwrap(), 2);
    assert_eq!((store.get_tenant_bytes("acme").await, store.get_tenant_bytes("globex").await), (0, 105));
    assert_eq!(store.count_rows("state_scopes").await, 1);
}

async fn unusual_names_select_only_their_own_state(store: Fixture) {
    let names = generate_edge_case_names();
    for name in &names {
        let key = StateKey { caller: name.as_str().into(), context_id: name.as_str().into(), ..create_state_key(name) };
        store.set_state(key, Some(vec![1]), None).await.unwrap();
    }
    assert_eq!(list_keys(&store, &create_filter()).await.len(), names.len());
    for name in &names {
        let filter = StateFilter { caller: Some(name.as_str().into()), ..create_filter() };
        assert_eq!(list_keys(&store, &filter).await, [name.as_str()]);
        assert_eq!(store.delete_state(&filter).await.unwrap(), 1);
    }
    assert_eq!(store.get_tenant_bytes("acme").await, 0);
}

async fn tasks_are_deleted_by_caller_and_tenant(store: Fixture) {
    let tenant = Id::from("acme");
    let waiting = store.create_task_with_webhook(TaskTemplate::default()).await;
    store
        .commit_accepted(Change {
            checkpoint: Some(vec![0; 9]),
            ..create_advance(&waiting, &[create_status(InputRequired)])
        })
        .await;
    futures::future::join_all((0..600).map(|_| store.create_task(Completed))).await;
    let running = store.create_task(Working).await;
    let bobs_task =
        store.commit_accepted(TaskTemplate { caller: "bob", ..TaskTemplate::default() }.build(Failed)).await;
    let foreign =
        store.commit_accepted(TaskTemplate { tenant: "globex", ..TaskTemplate::default() }.build(Completed)).await;

    assert_eq!(store.delete_tasks(&tenant, Some(&"".into())).await.unwrap(), 0);
    assert_eq!(store.delete_tasks(&tenant, Some(&"alice".into())).await.unwrap(), 601);
    assert_eq!(store.get_tenant_bytes("acme").await, running.log_bytes + bobs_task.log_bytes);
    store.commit_accepted(create_cancel(&running.key)).await;
    assert_eq!(store.delete_tasks(&tenant, None).await.unwrap(), 2);
    assert_eq!(store.get_tenant_bytes("acme").await, 0);
    assert_eq!(store.get_record(&foreign.key).await, Some(foreign));
    for table in ["segments", "checkpoints", "webhooks"] {
        assert_eq!(store.count_rows(table).await, 0, "{table}");
    }
}

async fn plugins_and_usage_are_deleted_without_affecting_other_tenants(store: Fixture) {
    let acme = Id::from("acme");
    for (tenant, name, size, source) in [
        ("acme", "upload", 1, DeploymentSource::Admin),
        ("acme", "file", 10, DeploymentSource::Folder),
        ("acme", "common", 100, DeploymentSource::Admin),
        ("globex", "common", 100, DeploymentSource::Admin),
    ] {
        let (tenant, name) = (Id::from(tenant), Id::from(name));
        store.put_plugin(&tenant, &name, "{}".into(), vec![0; size].into()).await.unwrap();
        let deployment = Deployment {
            tenant: tenant.clone(),
            name: name.clone(),
            digest: Some(name.clone()),
            source,
            at: Timestamp::now(),
        };
        store.record_deployments(vec![deployment]).await.unwrap();
        let usage = Usage { turns: 1, ..Usage::default() };
        let rows = (0..200).map(|minute| UsageRow {
            tenant: tenant.clone(),
            agent: name.clone(),
            at: Timestamp::from_millis(minute * 60_000),
            usage,
        });
        store.add_usage(rows.collect()).await.unwrap();
    }
    assert_eq!([store.delete_plugins(&acme).await.unwrap(), store.delete_plugins(&acme).await.unwrap()], [1, 0]);
    let deployments = store.list_latest_deployments().await.unwrap();
    let actual =
        deployments.iter().map(|deployment| (&*deployment.tenant, &*deployment.name, deployment.digest.is_some()));
    assert_eq!(Vec::from_iter(actual), [("acme", "file", true), ("globex", "common", true), ("acme", "file", false)]);
    assert_eq!((store.get_tenant_bytes("acme").await, store.get_tenant_bytes("globex").await), (10, 100));

    assert_eq!(store.delete_usage(&acme).await.unwrap(), 600);
    assert_eq!(store.count_rows("usage").await, 200);
}
