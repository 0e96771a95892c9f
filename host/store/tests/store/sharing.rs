//! Several hosts on one PostgreSQL database.

use std::time::Duration;

use futures::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tokio::sync::broadcast::Receiver;
use warren_host_a2a::{State::*, Timestamp};
use warren_host_store::{
    Change, CommitResult, DeploymentSource, NextAttempt, Notification, PutWebhookResult, SegmentSelector, StoreError,
    TaskFilter, Transition, Webhook,
};
use warren_tests::postgres::{Database, Server};

use crate::state_machine::generate_change;
use crate::{fixture::Fixture, plugins::create_deployment, samples::*};

/// The hosts start concurrently, so they also race to create the schema.
pub async fn start_hosts<const N: usize>() -> (Database, [Fixture; N]) {
    let database = Server::shared().create_database().await;
    let hosts = join_all((0..N).map(|_| Fixture::connect(&database))).await;
    for host in &hosts {
        host.renew_lease(HOUR).await.unwrap();
    }
    (database, hosts.try_into().ok().unwrap())
}

pub async fn receive_notification(notifications: &mut Receiver<Notification>) -> Notification {
    tokio::time::timeout(Duration::from_secs(60), notifications.recv()).await.unwrap().unwrap()
}

#[tokio::test]
async fn host_is_notified_of_remote_changes_only() {
    let (_, [local, remote]) = start_hosts().await;
    let mut notifications = local.subscribe();
    let local_task = local.create_task(Working).await;
    local.record_deployments(vec![create_deployment("acme", "echo", None, DeploymentSource::Admin, 0)]).await.unwrap();
    remote.create_task(Completed).await;
    remote.commit_accepted(create_cancel(&local_task.key)).await;
    remote.record_deployments(vec![create_deployment("acme", "echo", None, DeploymentSource::Admin, 0)]).await.unwrap();
    assert!(
        matches!(receive_notification(&mut notifications).await, Notification::Task(id) if id == local_task.key.id)
    );
    assert!(matches!(receive_notification(&mut notifications).await, Notification::Deployments));
}

#[tokio::test]
async fn expired_lease_transfers_tasks_and_claims_to_one_host() {
    let (_, [expired, first, second]) = start_hosts().await;
    let record = expired.create_task_with_webhook(TaskTemplate::default()).await;
    let delivery = expired.claim_all(HOUR).await.remove(0);
    assert_eq!(first.list_orphaned_tasks(true).await.unwrap(), []);
    assert!(first.claim_all(HOUR).await.is_empty());

    expired.renew_lease(Duration::ZERO).await.unwrap();
    assert_eq!(expired.list_orphaned_tasks(false).await.unwrap(), []);
    assert_eq!(first.list_orphaned_tasks(false).await.unwrap(), std::slice::from_ref(&record));
    let results = join_all([&first, &second].map(|host| host.commit_change(create_takeover(&record)))).await;
    assert_eq!(results.iter().filter(|result| matches!(result, Ok(CommitResult::Committed(_)))).count(), 1);
    assert_eq!(join_all([first.claim_all(HOUR), second.claim_all(HOUR)]).await.concat().len(), 1);

    expired.renew_lease(HOUR).await.unwrap();
    assert_eq!(
        expired.commit_rejected(create_advance(&record, &[create_chunk("late")])).await.unwrap().seq,
        record.seq
    );
    assert!(!expired.update_delivery(&delivery, NextAttempt::Renew(HOUR)).await.unwrap());
}

#[tokio::test]
async fn leases_have_grace_period_after_outage() {
    let (database, [renewing, lapsed, closed]) = start_hosts().await;
    let leased = lapsed.create_task(Working).await;
    let released = closed.create_task(Working).await;
    closed.close().await;
    let released = renewing.get_record(&released.key).await.unwrap();
    let advance_clock = async |interval: &str| {
        let subtract_interval = |time| format!("{time} - interval '{interval}'");
        let expires = subtract_interval("expires");
        let from = subtract_interval("lower(steady)");
        let until = subtract_interval("upper(steady)");
        database
            .execute_sql(&format!(
                "UPDATE warren.hosts SET expires = {expires}, steady = tstzrange({from}, {until}, '[]')"
            ))
            .await;
    };
    advance_clock("2 hours").await;
    for _ in 0..3 {
        assert_eq!(renewing.list_orphaned_tasks(false).await.unwrap(), std::slice::from_ref(&released));
        renewing.renew_lease(HOUR).await.unwrap();
        advance_clock("19 minutes").await;
    }
    assert!(renewing.list_orphaned_tasks(false).await.unwrap().contains(&leased));
}

#[tokio::test]
async fn cancel_is_not_starved_by_remote_chunks() {
    let (_, [runner, other]) = start_hosts().await;
    let record = runner.create_task(Working).await;
    let stream = async {
        let mut chunk_count = 0;
        while let CommitResult::Committed(_) =
            runner.commit_change(create_advance(&record, &[create_chunk("part")])).await.unwrap()
        {
            chunk_count += 1;
        }
        chunk_count
    };
    let interrupt = async {
        for _ in 0..20 {
            other.commit_accepted(create_change(&record.key, Transition::Join, &[create_client_message("also")])).await;
        }
        other.commit_accepted(create_cancel(&record.key)).await;
    };
    let (chunk_count, ()) = tokio::join!(stream, interrupt);
    let task = other.get_task(&record.key).await;
    assert_eq!((task.status.state, task.history.len(), task.artifacts[0].parts.len()), (Canceled, 21, chunk_count));
}

#[tokio::test]
async fn contending_hosts_avoid_deadlock_and_keep_totals_consistent() {
    let (_, hosts) = start_hosts::<3>().await;
    let templates =
        ["echo", "ticker", "planner"].map(|agent| TaskTemplate { agent, context: agent, ..TaskTemplate::default() });
    let records = join_all((0..12).map(|index| hosts[0].create_task_with_webhook(templates[index % 3].clone()))).await;
    let hosts = &hosts;
    let records = &records;
    let templates = &templates;
    let run_workload = |seed: u64| async move {
        let host = &hosts[seed as usize % 3];
        let rng = &mut StdRng::seed_from_u64(seed);
        for _ in 0..40 {
            let key = &records.choose(rng).unwrap().key;
            match rng.random_range(0..12) {
                0 => drop(host.purge_tasks(&"acme".into(), Timestamp::from_millis(2000), 3).await.unwrap()),
                1 => drop(host.commit_accepted(templates.choose(rng).unwrap().build(Completed)).await),
                2 => drop(host.put_webhook(key, create_webhook("more", &seed.to_string())).await.unwrap()),
                3 => drop(host.set_state(create_state_key("key"), Some(vec![0; seed as usize]), None).await.unwrap()),
                4 => {
                    for delivery in host.claim_all(HOUR).await {
                        host.update_delivery(&delivery, NextAttempt::Release(Duration::ZERO)).await.unwrap();
                    }
                }
                _ => {
                    if let Some(record) = host.get_record(key).await {
                        host.commit_change(Change { checkpoint: None, ..generate_change(rng, &record).0 })
                            .await
                            .unwrap();
                    }
                }
            }
        }
    };
    join_all((0..18).map(run_workload)).await;

    hosts[0].set_state(create_state_key("key"), None, None).await.unwrap();
    let page = hosts[1]
        .list_tasks(TaskFilter { include_total: true, selector: SegmentSelector::ALL, ..TaskFilter::with_limit(1000) })
        .await
        .unwrap();
    assert_eq!(page.total_count, page.tasks.len() as u64);
    assert_eq!(
        hosts[2].get_tenant_bytes("acme").await,
        page.tasks.iter().map(|task| task.record.log_bytes).sum::<u64>()
    );
    for task in page.tasks {
        let seqs =
            task.decode_segments().unwrap().into_iter().flat_map(|segment| segment.first_seq()..=segment.last_seq);
        assert!(seqs.is_sorted_by(|left, right| left < right));
        assert_eq!(task.to_task(None, true).unwrap().status.state, task.record.state);
    }
}

#[tokio::test]
async fn invalid_or_corrupt_row_does_not_fail_its_group() {
    let (database, [store]) = start_hosts().await;
    let too_long = generate_edge_case_names().pop().unwrap();
    let corrupt = store.create_task(Working).await;
    database.execute_sql("UPDATE warren.tasks SET state = 99").await;
    let mut changes: Vec<_> = (0..20).map(|_| TaskTemplate::default().build(Working)).collect();
    changes[7] = TaskTemplate { agent: &too_long, ..TaskTemplate::default() }.build(Working);
    changes[9] = create_cancel(&corrupt.key);
    for (index, result) in
        join_all(changes.into_iter().map(|change| store.commit_change(change))).await.into_iter().enumerate()
    {
        match (index, result) {
            (7, Err(StoreError::Unavailable(_))) | (9, Err(StoreError::Corrupt(_))) => {}
            (index, Ok(CommitResult::Committed(_))) if index != 7 && index != 9 => {}
            unexpected => panic!("{unexpected:?}"),
        }
    }
}

/// Warren 0.1.0 enforces the limit in the SQL function `put_webhook`, and shares the database during a rolling restart.
#[tokio::test]
async fn webhook_limit_holds_across_hosts_and_versions() {
    let (database, hosts) = start_hosts::<2>().await;
    let client = database.connect().await;
    client.batch_execute("SET search_path = warren").await.unwrap();
    for _ in 0..5 {
        let key = &hosts[0].create_task(Working).await.key;
        let put_as_current = async |index: usize| {
            let result = hosts[index % 2].put_webhook(key, create_webhook(&format!("current{index}"), "")).await;
            result.unwrap() == PutWebhookResult::Stored
        };
        let put_as_released = async |index: usize| {
            let webhook = create_webhook(&format!("released{index}"), "");
            let json = serde_json::to_string(&webhook).unwrap();
            let sql = "SELECT put_webhook($1, 'acme', 'alice', $2, $3, 16)";
            client.query_one(sql, &[&&*key.id, &webhook.id.as_bytes(), &json]).await.unwrap().get::<_, bool>(0)
        };
        let (current, released) =
            tokio::join!(join_all((0..16).map(put_as_current)), join_all((0..12).map(put_as_released)));

        let accepted_count = current.into_iter().chain(released).filter(|is_stored| *is_stored).count();
        assert_eq!(accepted_count, Webhook::MAX_PER_TASK as usize);
        assert_eq!(hosts[1].list_webhooks(key).await.unwrap().unwrap().len(), accepted_count);
    }
}

#[tokio::test]
async fn put_webhook_is_not_starved_by_remote_chunks() {
    let (_, [runner, other]) = start_hosts().await;
    let record = runner.create_task(Working).await;
    let stream = async {
        let mut chunk_count = 0;
        while let CommitResult::Committed(_) =
            runner.commit_change(create_advance(&record, &[create_chunk("part")])).await.unwrap()
        {
            chunk_count += 1;
        }
        chunk_count
    };
    let register = async {
        for index in 0..Webhook::MAX_PER_TASK {
            let result = other.put_webhook(&record.key, create_webhook(&index.to_string(), "")).await;
            assert_eq!(result.unwrap(), PutWebhookResult::Stored);
        }
        other.commit_accepted(create_cancel(&record.key)).await
    };
    let (chunk_count, canceled) = tokio::join!(stream, register);
    assert_eq!(canceled.seq, record.seq + chunk_count + 1);
    assert_eq!(other.claim_all(HOUR).await.len(), Webhook::MAX_PER_TASK as usize);
    assert_eq!(other.get_tenant_bytes("acme").await, canceled.log_bytes);
}
