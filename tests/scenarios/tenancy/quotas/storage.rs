//! Exact accounting for `quota.storage` and the usage counters.

use futures::future::join_all;
use reqwest::Method;
use tar::EntryType;
use warren_tests::{Setup, address_to_task, build_text_message, get_status_text, postgres::Server, wait_until};

use super::{AdminClient, assert_completes, assert_exhausted, create_waiting_task, start_running_task};
use crate::hosting::components::{add_archives, create_archive};

const MIB: u64 = 1 << 20;

/// Queues 12 turns that each emit up to `limits.output`, and then lets `running_count` of them run at once.
async fn assert_storage_stays_at_the_quota(store_config: &str, running_count: usize) {
    let config = format!("{store_config}\ntenants.acme.quota = {{ storage = '10MiB', running = {running_count} }}");
    let host = Setup::new(&["acme/misbehave", "echo"]).config(&config).start().await;
    let client = host.create_client("/tenants/acme");
    let start_tasks =
        |case, count| join_all((0..count).map(|_| client.start_task(build_text_message(case))).collect::<Vec<_>>());
    let blocking_tasks = start_tasks("sleep", running_count).await;
    let flooding_tasks = start_tasks("flood", 12).await;
    let silent_task = client.start_task(build_text_message("sleep")).await;
    join_all(blocking_tasks.iter().map(|task| client.cancel_task(task))).await;

    // The silent task writes nothing, so only the check at its start can stop it.
    for task in flooding_tasks.iter().chain([&silent_task]) {
        let status_text = get_status_text(&client.wait_for_state(task, "failed").await);
        assert!(status_text.contains("quota.storage"), "{status_text}");
    }
    let usage = AdminClient::from_host(&host).get_json("/usage?tenant=acme").await;
    let stored_bytes = usage["storage"][0]["bytes"].as_u64().unwrap();
    assert!((6 * MIB..11 * MIB).contains(&stored_bytes), "{stored_bytes}");
    assert_completes(&host.create_client(""), build_text_message("hi")).await;
}

#[tokio::test]
async fn queued_and_concurrent_turns_stop_at_the_storage_quota() {
    for running_count in [1, 6] {
        assert_storage_stays_at_the_quota("", running_count).await;
    }
}

#[tokio::test]
async fn queued_and_concurrent_turns_stop_at_the_storage_quota_on_postgres() {
    for running_count in [1, 6] {
        let database = Server::shared().create_database().await;
        assert_storage_stays_at_the_quota(&format!("server.store = '{}'", database.get_url()), running_count).await;
    }
}

#[tokio::test]
async fn a_refused_request_is_not_billed_and_uses_no_storage() {
    let config = "tenants.default.quota = { running = 1, queued = 0, storage = '1MiB' }";
    let host = Setup::new(&["probe"]).config(config).start().await;
    let client = host.create_client("");
    let waiting_task = create_waiting_task(&client).await;
    let running_task = start_running_task(&client).await;
    let large_message = build_text_message(&"x".repeat(600_000));
    for message in [&large_message, &address_to_task(&waiting_task, large_message.clone())].repeat(3) {
        assert_exhausted(client.try_send_message(message.clone()).await, "queue is full");
    }

    // Once this later task has been saved, so has any usage of the refused requests.
    client.cancel_task(&running_task).await.unwrap();
    wait_until("a task runs", async || client.try_send_message(build_text_message("hi")).await.ok()).await;
    let admin = AdminClient::from_host(&host);
    let poll_totals =
        async || Some(admin.get_json("/usage").await["totals"][0].clone()).filter(|totals| totals["turns"] == 3);
    let totals = wait_until("the usage is saved", poll_totals).await;
    assert!(totals["tasks"] == 3 && totals["bytesIn"].as_u64().unwrap() < 10_000, "{totals}");
}

#[tokio::test]
async fn unpacked_files_count_toward_the_storage_quota() {
    let build_plugin = |mebibytes: usize| {
        add_archives("echo", &[create_archive(&[("data/zeros", EntryType::Regular, &vec![0; mebibytes << 20])])])
    };
    let host = Setup::new(&[]).config("tenants.acme.quota.storage = '10MiB'").start().await;
    let admin = AdminClient::from_host(&host);
    let (first_path, second_path) = ("/tenants/acme/plugins/first", "/tenants/acme/plugins/second");
    assert!(admin.expect_error(429, Method::PUT, first_path, build_plugin(11)).await.contains("quota.storage"));
    // A version's files stop counting once it is replaced.
    for mebibytes in [7, 8, 1] {
        admin.expect_success(Method::PUT, first_path, build_plugin(mebibytes)).await;
    }
    assert!(admin.expect_error(429, Method::PUT, second_path, build_plugin(9)).await.contains("quota.storage"));
    admin.expect_success(Method::PUT, second_path, build_plugin(8)).await;
    let rollback_error = admin.expect_error(429, Method::POST, &format!("{first_path}/rollback"), "").await;
    assert!(rollback_error.contains("quota.storage"));

    let client = host.create_client("/tenants/acme/agents/first");
    let _ = client.try_send_message(build_text_message(&"x".repeat(1 << 20))).await;
    assert_exhausted(client.try_send_message(build_text_message("hi")).await, "quota.storage");
}
