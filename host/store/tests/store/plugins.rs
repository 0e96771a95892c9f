use warren_host_a2a::{Id, State, Timestamp};
use warren_host_store::{Deployment, DeploymentSource};

use crate::{fixture::Fixture, samples::*};

test_each_backend!(
    plugin_is_stored_and_charged_once,
    latest_deployments_and_history_are_listed,
    purge_retains_referenced_plugins,
);

pub fn create_deployment(
    tenant: &str,
    name: &str,
    digest: Option<&str>,
    source: DeploymentSource,
    at: i64,
) -> Deployment {
    let tenant = tenant.into();
    let name = name.into();
    let digest = digest.map(Id::from);
    Deployment { tenant, name, digest, source, at: Timestamp::from_millis(at) }
}

async fn plugin_is_stored_and_charged_once(store: Fixture) {
    let digest = Id::from("v1");
    let wasm = b"\0asm\xff".repeat(2000);
    for tenant in ["acme", "acme", "globex"] {
        store.put_plugin(&tenant.into(), &digest, format!("{tenant}\0"), wasm.clone().into()).await.unwrap();
    }
    assert_eq!(
        store.get_manifests(vec!["v0".into(), digest.clone()]).await.unwrap(),
        [(digest.clone(), "acme\0".into())]
    );
    assert_eq!(store.get_plugin_bytes(&digest).await.unwrap(), Some(wasm));
    assert_eq!(store.get_plugin_bytes(&"v\0".into()).await.unwrap(), None);
    assert_eq!((store.get_tenant_bytes("acme").await, store.get_tenant_bytes("globex").await), (10_000, 0));
}

async fn latest_deployments_and_history_are_listed(store: Fixture) {
    let deployments = [
        create_deployment("acme", "echo", Some("v1"), DeploymentSource::Folder, 5),
        create_deployment("acme", "echo", Some("v2"), DeploymentSource::Folder, 4),
        create_deployment("globex", "echo", Some("v1"), DeploymentSource::Folder, 3),
        create_deployment("acme", "echo", Some("v3"), DeploymentSource::Admin, 2),
        create_deployment("acme", "ticker", Some("v4"), DeploymentSource::Admin, 1),
        create_deployment("acme", "echo", None, DeploymentSource::Admin, 0),
    ];
    for deployment in &deployments {
        store.record_deployments(vec![deployment.clone()]).await.unwrap();
    }
    assert_eq!(store.list_latest_deployments().await.unwrap(), [1, 2, 4, 5].map(|index| deployments[index].clone()));
    let history = store.list_deployment_history(&"acme".into(), &"echo".into(), 3).await.unwrap();
    assert_eq!(history, [5, 3, 1].map(|index| deployments[index].clone()));
}

async fn purge_retains_referenced_plugins(store: Fixture) {
    let acme = Id::from("acme");
    let digests = ["ended", "waiting", "shared", "folder", "replaced", "recent", "current"];
    let cutoff = Timestamp::now().saturating_add(HOUR);
    for digest in digests {
        store.put_plugin(&acme, &digest.into(), String::new(), vec![0; 10].into()).await.unwrap();
        let source = if digest == "folder" { DeploymentSource::Folder } else { DeploymentSource::Admin };
        let at = if digest == "current" { cutoff.as_millis() } else { 10 };
        store.record_deployments(vec![create_deployment("acme", "echo", Some(digest), source, at)]).await.unwrap();
    }
    store
        .record_deployments(vec![create_deployment("globex", "echo", Some("shared"), DeploymentSource::Admin, 0)])
        .await
        .unwrap();
    for (version, state) in [("ended", State::Completed), ("waiting", State::InputRequired)] {
        store.commit_accepted(TaskTemplate { tenant: "globex", version, ..TaskTemplate::default() }.build(state)).await;
    }
    let list_stored_digests = async || {
        let mut manifests = store.get_manifests(digests.map(Id::from).into()).await.unwrap();
        manifests.sort();
        manifests.into_iter().map(|(digest, _)| digest.to_string()).collect::<Vec<_>>()
    };

    store.purge_plugins(&acme, Timestamp::from_millis(11)).await.unwrap();
    assert_eq!(list_stored_digests().await.len(), digests.len(), "a plugin just added may be about to be deployed");
    store.purge_plugins(&acme, cutoff).await.unwrap();
    assert_eq!(list_stored_digests().await, ["current", "folder", "recent", "shared", "waiting"]);
    assert_eq!(store.list_deployment_history(&acme, &"echo".into(), 10).await.unwrap().len(), 3);
    assert_eq!(store.get_tenant_bytes("acme").await, 50);
}
