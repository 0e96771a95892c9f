//! Delivery to webhooks.

use futures::future::join_all;
use serde_json::{Value, json};
use warren_tests::{
    Binding, Client, address_to_task, build_data_message, build_text_message, client::for_each_binding, get_state,
    get_texts, wait_until,
};

use super::{
    push_configs::create_push_config,
    script::{build_completing_message, build_input_required_message},
    summarize_events,
    webhook::{Notification, Webhook, start_webhook_host},
};

/// Makes a blocking send with an inline push config.
async fn send_with_webhook(client: &Client, message: Value, webhook: &Webhook) -> Value {
    let configuration = json!({ "taskPushNotificationConfig": { "url": webhook.url } });
    client.call_method("SendMessage", json!({ "message": message, "configuration": configuration })).await.unwrap()["task"]
        .take()
}

fn extract_events(notifications: Vec<Notification>) -> Vec<Value> {
    notifications.into_iter().map(|notification| notification.event).collect()
}

#[tokio::test]
async fn every_event_is_posted_in_order_with_the_credentials_and_in_the_clients_version() {
    let host = start_webhook_host("reverse", "").await;
    let mut webhook = Webhook::start();
    let test = async |client: Client| {
        let authentication = json!({ "scheme": "Bearer", "credentials": "x" });
        let config = json!({ "url": webhook.url, "token": "t", "authentication": authentication });
        let configuration = json!({ "returnImmediately": true, "taskPushNotificationConfig": config });
        let response = client
            .call_method("SendMessage", json!({ "message": build_text_message("ab"), "configuration": configuration }))
            .await;
        let task = response.unwrap()["task"].take();

        let notifications = webhook.collect_until_state(&task, "completed").await;
        let expects_v03 = client.binding == Binding::JsonRpc03;
        for Notification { headers, is_v03, .. } in &notifications {
            assert_eq!([&headers["authorization"], &headers["x-a2a-notification-token"]], ["Bearer x", "t"]);
            assert_eq!(headers["content-type"], if expects_v03 { "application/json" } else { "application/a2a+json" });
            assert!(headers.contains_key("content-length") && *is_v03 == expects_v03);
        }
        let events = extract_events(notifications);
        if expects_v03 {
            assert_eq!(summarize_events(&events), ["task submitted", "task working", "task working", "task completed"]);
            assert_eq!(events[3]["task"], client.get_task(&task).await);
        } else {
            assert_eq!(summarize_events(&events), ["task submitted", "working", "artifact ba", "completed"]);
        }
    };
    host.create_client("").for_each_binding(test).await;
    assert!(webhook.is_drained());
}

#[tokio::test]
async fn config_receives_events_between_its_creation_and_deletion() {
    let host = start_webhook_host("probe", "").await;
    for_each_binding(Binding::V1, async |binding| {
        let client = host.create_client("").with_binding(binding);
        let mut temporary_webhook = Webhook::start();
        let mut permanent_webhook = Webhook::start();
        let task = send_with_webhook(&client, build_input_required_message(), &permanent_webhook).await;
        let config = create_push_config(&client, &task, json!({ "url": temporary_webhook.url })).await.unwrap();
        // Repeating an inline config does not create a duplicate.
        send_with_webhook(&client, address_to_task(&task, build_input_required_message()), &permanent_webhook).await;
        assert_eq!(
            summarize_events(&extract_events(temporary_webhook.collect_until_state(&task, "input-required").await)),
            ["working", "input-required"]
        );

        let config_key = json!({ "taskId": task["id"], "id": config["id"] });
        client.call_method("DeleteTaskPushNotificationConfig", config_key).await.unwrap();
        client.cancel_task(&task).await.unwrap();
        let expected = ["task submitted", "working", "input-required", "working", "input-required", "canceled"];
        assert_eq!(
            summarize_events(&extract_events(permanent_webhook.collect_until_state(&task, "canceled").await)),
            expected
        );
        assert!(temporary_webhook.is_drained());
    })
    .await;
}

#[tokio::test]
async fn a_crash_is_posted_as_a_failed_status() {
    let host = start_webhook_host("misbehave", "").await;
    let mut webhook = Webhook::start();
    let task = send_with_webhook(&host.create_client(""), build_text_message("panic"), &webhook).await;
    let notifications = webhook.collect_until_state(&task, "failed").await;
    assert_eq!(notifications.last().unwrap().event["statusUpdate"]["status"], task["status"]);
}

#[tokio::test]
async fn a_webhook_that_is_down_over_a_restart_still_gets_every_event_in_order() {
    let mut host = start_webhook_host("ticker", "").await;
    let mut pending = Vec::new();
    for_each_binding(Binding::ALL, async |binding| {
        let webhook = Webhook::bind();
        let task = send_with_webhook(
            &host.create_client("").with_binding(binding),
            build_data_message(json!({ "chunks": 10 })),
            &webhook,
        )
        .await;
        assert_eq!(get_state(&task), "completed", "the webhook does not block the task");
        pending.push((binding, task, webhook));
    })
    .await;
    wait_until("each webhook delivery has failed once", async || {
        (host.read_log().matches("will be retried").count() == 4).then_some(())
    })
    .await;
    host.restart().await;

    let numbers: Vec<_> = (1..=10).map(|number| number.to_string()).collect();
    let check_delivery = async |(binding, task, mut webhook): (Binding, Value, Webhook)| {
        webhook.start_listening();
        let events = extract_events(webhook.collect_until_state(&task, "completed").await);
        if binding == Binding::JsonRpc03 {
            let counts = events.iter().map(|event| get_texts(&event["task"]["artifacts"][0]).len());
            assert_eq!(Vec::from_iter(counts), [0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10]);
        } else {
            let chunks = numbers.iter().map(|number| format!("artifact {number}"));
            let expected = ["task submitted".into(), "working".into()].into_iter().chain(chunks);
            assert_eq!(summarize_events(&events), Vec::from_iter(expected.chain(["completed".into()])));
        }
    };
    join_all(pending.into_iter().map(check_delivery)).await;
}

#[tokio::test]
async fn long_backlog_is_delivered_in_full_in_1_0_and_coalesced_in_0_3() {
    let host = start_webhook_host("ticker", "").await;
    let mut webhook = Webhook::start();
    let message = build_data_message(json!({ "chunks": 200, "delayMs": 1 }));
    let task = send_with_webhook(&host.create_client(""), message.clone(), &webhook).await;
    let notifications = extract_events(webhook.collect_until_state(&task, "completed").await);
    let chunks = notifications.iter().flat_map(|event| get_texts(&event["artifactUpdate"]["artifact"]));
    assert_eq!(Vec::from_iter(chunks), get_texts(&task["artifacts"][0]));

    let mut webhook = Webhook::bind();
    let task = send_with_webhook(&host.create_client("").with_binding(Binding::JsonRpc03), message, &webhook).await;
    webhook.start_listening();
    let notifications = extract_events(webhook.collect_until_state(&task, "completed").await);
    assert_eq!(summarize_events(&notifications), ["task submitted", "task working", "task completed"]);
    assert_eq!(notifications[2]["task"], task);
}

#[tokio::test]
async fn error_or_redirect_is_retried_and_blocks_only_that_webhook() {
    let host = start_webhook_host("reverse", "").await;
    for status in [503, 307] {
        let mut failing_webhook = Webhook::start();
        let mut healthy_webhook = Webhook::start();
        failing_webhook.set_response_status(status);
        let task = send_with_webhook(&host.create_client(""), build_text_message("ab"), &failing_webhook).await;
        healthy_webhook
            .collect_until_state(
                &send_with_webhook(&host.create_client(""), build_text_message("ab"), &healthy_webhook).await,
                "completed",
            )
            .await;
        for _ in 0..2 {
            assert_eq!(summarize_events(&[failing_webhook.next_notification().await.event]), ["task submitted"]);
        }
        failing_webhook.set_response_status(200);
        let accepted_events = extract_events(failing_webhook.collect_until_state(&task, "completed").await);
        assert_eq!(summarize_events(&accepted_events), ["task submitted", "working", "artifact ba", "completed"]);
    }
}

#[tokio::test]
async fn event_rejected_three_times_is_skipped() {
    let host = start_webhook_host("probe", "").await;
    let mut webhook = Webhook::start();
    webhook.set_response_status(413);
    send_with_webhook(&host.create_client(""), build_completing_message(), &webhook).await;
    for expected in ["task submitted", "task submitted", "task submitted", "working"] {
        assert_eq!(summarize_events(&[webhook.next_notification().await.event]), [expected]);
    }
}

#[tokio::test]
async fn pending_events_are_dropped_after_the_retry_period_and_later_events_are_sent() {
    let host = start_webhook_host("probe", "webhook_retry = \"1s\"").await;
    let mut webhook = Webhook::bind();
    let task = send_with_webhook(&host.create_client(""), build_input_required_message(), &webhook).await;
    host.wait_for_log("gave up on a webhook").await;
    webhook.start_listening();
    host.create_client("").send_message(address_to_task(&task, build_completing_message())).await;
    assert_eq!(
        summarize_events(&extract_events(webhook.collect_until_state(&task, "completed").await)),
        ["working", "completed"]
    );
}
