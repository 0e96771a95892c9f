use std::time::Duration;

use futures::future::join_all;
use warren_host_a2a::State::*;
use warren_host_store::{Change, Delivery, NextAttempt, PutWebhookResult, TaskRecord, Webhook};

use crate::{fixture::Fixture, samples::*};

test_each_backend!(
    configs_are_ordered_and_visible_only_to_owner,
    config_count_is_limited_per_task,
    events_after_cursor_are_due,
    claim_is_exclusive_until_it_expires,
    replacing_config_preserves_cursor_and_revokes_claim,
    claims_are_ordered_by_due_time_and_skip_excluded_tenants,
    event_concurrent_with_release_is_due,
    claims_expire_when_host_closes,
);

const NO_DELAY: Duration = Duration::ZERO;

impl Fixture {
    pub(super) async fn create_task_with_webhook(&self, template: TaskTemplate<'_>) -> TaskRecord {
        self.commit_accepted(Change {
            webhook: Some(create_webhook("hook", "https://old.example")),
            ..template.build(Working)
        })
        .await
    }

    pub(super) async fn claim_all(&self, lease_duration: Duration) -> Vec<Delivery> {
        self.claim_deliveries(100, lease_duration, Vec::new()).await.unwrap()
    }

    async fn claim_one(&self, lease_duration: Duration) -> Delivery {
        let [delivery] = self.claim_all(lease_duration).await.try_into().unwrap();
        delivery
    }
}

async fn configs_are_ordered_and_visible_only_to_owner(store: Fixture) {
    let key = store.create_task(Working).await.key;
    assert_eq!(store.list_webhooks(&key).await.unwrap(), Some(Vec::new()));
    let mut webhooks: Vec<_> = generate_edge_case_names().iter().rev().map(|name| create_webhook(name, name)).collect();
    for webhook in &webhooks {
        assert_eq!(store.put_webhook(&key, webhook.clone()).await.unwrap(), PutWebhookResult::Stored);
    }
    for foreign_key in create_foreign_keys(&key) {
        assert_eq!(
            store.put_webhook(&foreign_key, create_webhook("foreign", "")).await.unwrap(),
            PutWebhookResult::TaskNotFound
        );
        assert_eq!(store.list_webhooks(&foreign_key).await.unwrap(), None);
        store.delete_webhook(&foreign_key, &webhooks[0].id).await.unwrap();
    }
    webhooks[2].config.url = "https://new.example".into();
    store.put_webhook(&key, webhooks[2].clone()).await.unwrap();
    store.delete_webhook(&key, &webhooks.remove(1).id).await.unwrap();
    store.delete_webhook(&key, &"unknown".into()).await.unwrap();
    assert_eq!(store.list_webhooks(&key).await.unwrap(), Some(webhooks));
}

async fn config_count_is_limited_per_task(store: Fixture) {
    let record = store.create_task(Working).await;
    let put_webhook =
        |index: u32| store.put_webhook(&record.key, create_webhook(&index.to_string(), "https://old.example"));
    let results = join_all((0..Webhook::MAX_PER_TASK + 3).map(put_webhook)).await;
    assert_eq!(results.iter().filter(|result| matches!(result, Ok(PutWebhookResult::LimitExceeded))).count(), 3);
    let mut webhooks = store.list_webhooks(&record.key).await.unwrap().unwrap();
    assert_eq!(store.put_webhook(&record.key, webhooks[3].clone()).await.unwrap(), PutWebhookResult::Stored);

    let inline = create_webhook("inline", "https://new.example");
    store
        .commit_accepted(Change { webhook: Some(inline.clone()), ..create_advance(&record, &[create_chunk("part")]) })
        .await;
    webhooks.remove(0);
    webhooks.push(inline);
    assert_eq!(store.list_webhooks(&record.key).await.unwrap(), Some(webhooks));
}

async fn events_after_cursor_are_due(store: Fixture) {
    let initial = store.create_task(Working).await;
    store.put_webhook(&initial.key, create_webhook("hook", "https://old.example")).await.unwrap();
    assert!(store.claim_all(HOUR).await.is_empty());
    let record = store.commit_accepted(create_advance(&initial, &[create_chunk("one"), create_chunk("two")])).await;
    assert!(record.has_webhooks);

    let mut delivery = store.claim_one(HOUR).await;
    assert_eq!((&delivery.task_key, delivery.delivered_seq, delivery.failure_count), (&record.key, initial.seq, 0));

    delivery.delivered_seq = initial.seq + 1;
    delivery.failure_count = 2;
    assert!(store.update_delivery(&delivery, NextAttempt::Release(NO_DELAY)).await.unwrap());
    assert!(!store.update_delivery(&delivery, NextAttempt::Release(NO_DELAY)).await.unwrap());

    let mut delivery = store.claim_one(HOUR).await;
    assert_eq!((delivery.delivered_seq, delivery.failure_count), (initial.seq + 1, 2));
    delivery.delivered_seq = record.seq;
    assert!(store.update_delivery(&delivery, NextAttempt::Release(NO_DELAY)).await.unwrap());
    assert!(store.claim_all(HOUR).await.is_empty());

    // A new event does not shorten the backoff after a failure.
    store.commit_accepted(create_advance(&record, &[create_chunk("three")])).await;
    assert!(store.update_delivery(&store.claim_one(HOUR).await, NextAttempt::Release(HOUR)).await.unwrap());
    store.commit_accepted(create_advance(&record, &[create_status(Completed)])).await;
    assert!(store.claim_all(HOUR).await.is_empty());

    let completed = store
        .commit_accepted(Change {
            webhook: Some(create_webhook("hook", "")),
            ..TaskTemplate::default().build(Completed)
        })
        .await;
    let delivery = store.claim_one(HOUR).await;
    assert_eq!((delivery.task_key, delivery.delivered_seq), (completed.key, 0));
}

async fn claim_is_exclusive_until_it_expires(store: Fixture) {
    let record = store.create_task_with_webhook(TaskTemplate::default()).await;
    let expired = store.claim_one(NO_DELAY).await;
    let current = store.claim_one(NO_DELAY).await;
    assert!(!store.update_delivery(&expired, NextAttempt::Renew(HOUR)).await.unwrap());
    assert!(store.update_delivery(&current, NextAttempt::Renew(HOUR)).await.unwrap());
    store.commit_accepted(create_advance(&record, &[create_chunk("part")])).await;
    assert!(store.claim_all(HOUR).await.is_empty());
    assert!(store.update_delivery(&current, NextAttempt::Renew(HOUR)).await.unwrap());
    store.delete_webhook(&record.key, &current.webhook.id).await.unwrap();
    assert!(!store.update_delivery(&current, NextAttempt::Renew(HOUR)).await.unwrap());
}

async fn replacing_config_preserves_cursor_and_revokes_claim(store: Fixture) {
    let record = store.create_task_with_webhook(TaskTemplate::default()).await;
    let old_delivery = Delivery { delivered_seq: 1, failure_count: 4, ..store.claim_one(HOUR).await };
    store.put_webhook(&record.key, old_delivery.webhook.clone()).await.unwrap();
    assert!(
        store.update_delivery(&old_delivery, NextAttempt::Renew(HOUR)).await.unwrap(),
        "the same config changes nothing"
    );
    store.put_webhook(&record.key, create_webhook("hook", "https://new.example")).await.unwrap();
    assert!(!store.update_delivery(&old_delivery, NextAttempt::Renew(HOUR)).await.unwrap());
    let new_delivery = store.claim_one(HOUR).await;
    assert_eq!(
        (new_delivery.webhook.config.url.as_str(), new_delivery.delivered_seq, new_delivery.failure_count),
        ("https://new.example", 1, 0)
    );
}

async fn claims_are_ordered_by_due_time_and_skip_excluded_tenants(store: Fixture) {
    let mut keys = Vec::new();
    for tenant in ["busy", "globex", "acme", "acme"] {
        keys.push(store.create_task_with_webhook(TaskTemplate { tenant, ..TaskTemplate::default() }).await.key);
        // Gives each config a distinct due time at millisecond resolution.
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    let claimed = store.claim_deliveries(2, HOUR, vec!["busy".into()]).await.unwrap();
    assert_eq!(claimed.into_iter().map(|delivery| delivery.task_key).collect::<Vec<_>>(), keys[1..3]);
    assert_eq!(store.claim_all(HOUR).await.len(), 2);
}

async fn event_concurrent_with_release_is_due(store: Fixture) {
    let mut record = store.create_task_with_webhook(TaskTemplate::default()).await;
    for _ in 0..30 {
        let delivery = Delivery { delivered_seq: record.seq, ..store.claim_one(HOUR).await };
        let release = store.update_delivery(&delivery, NextAttempt::Release(NO_DELAY));
        let (next_record, released) =
            tokio::join!(store.commit_accepted(create_advance(&record, &[create_chunk("part")])), release);
        assert!(released.unwrap());
        record = next_record;
    }
}

async fn claims_expire_when_host_closes(store: Fixture) {
    store.renew_lease(HOUR).await.unwrap();
    let record = store.create_task_with_webhook(TaskTemplate::default()).await;
    store.claim_one(HOUR).await;
    let store = store.restart().await;
    assert_eq!(store.claim_one(HOUR).await.task_key, record.key);
}
