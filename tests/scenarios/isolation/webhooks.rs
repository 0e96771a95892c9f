//! Webhook deliveries.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, routing::post};
use futures::StreamExt as _;
use serde_json::{Value, json};
use warren_tests::{Client, Setup, build_text_message, postgres::Server};

use crate::protocol::webhook::Webhook;

/// The host runs 1,024 deliveries at once, of which one tenant may hold four fifths.
const MAX_TENANT_DELIVERIES: usize = 819;

async fn send_with_webhook(client: &Client, url: &str) -> Value {
    let configuration = json!({ "taskPushNotificationConfig": { "url": url } });
    let params = json!({ "message": build_text_message("hi"), "configuration": configuration });
    client.call_method("SendMessage", params).await.unwrap()["task"].take()
}

/// Starts a webhook that never responds. Returns its URL, and the peak number of concurrent requests.
async fn start_unresponsive_webhook() -> (String, Arc<AtomicUsize>) {
    let peak_count = Arc::new(AtomicUsize::new(0));
    let handler_peak_count = peak_count.clone();
    let request_token = Arc::new(Arc::new(()));
    let hold_request = async move || {
        let token = Arc::clone(&*request_token);
        handler_peak_count.fetch_max(Arc::strong_count(&token) - 1, Ordering::SeqCst);
        std::future::pending::<()>().await;
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(hold_request))).into_future());
    (url, peak_count)
}

async fn assert_deliveries_are_shared(store_config: &str) {
    let config = format!("[server]\nallow_webhooks = ['http://127.0.0.1:*']\n{store_config}");
    let host = Setup::new(&["noisy/echo", "quiet/echo"]).config(&config).start().await;
    let (unresponsive_url, peak_count) = start_unresponsive_webhook().await;
    let noisy_client = host.create_client("/tenants/noisy");
    let send_noisy_message = async |_| drop(send_with_webhook(&noisy_client, &unresponsive_url).await);
    futures::stream::iter(0..1100).for_each_concurrent(32, send_noisy_message).await;
    host.wait_for_log("webhook_deliveries").await;

    let mut webhook = Webhook::start();
    let task = send_with_webhook(&host.create_client("/tenants/quiet"), &webhook.url).await;
    webhook.collect_until_state(&task, "completed").await;
    // The webhook notices late that the host has closed a request at its timeout.
    let peak_count = peak_count.load(Ordering::SeqCst);
    assert!(peak_count <= MAX_TENANT_DELIVERIES + 128, "{peak_count} concurrent deliveries");
}

#[tokio::test]
async fn unresponsive_webhooks_leave_deliveries_for_another_tenant() {
    assert_deliveries_are_shared("").await;
}

#[tokio::test]
async fn unresponsive_webhooks_leave_deliveries_for_another_tenant_on_postgres() {
    let database = Server::shared().create_database().await;
    assert_deliveries_are_shared(&format!("store = '{}'", database.get_url())).await;
}
