//! What counts toward `quota.memory`, and what it must not block.

use futures::future::join_all;
use reqwest::Method;
use serde_json::Value;
use warren_tests::{Client, Host, Setup, build_text_message, get_state, get_status_text, read_plugin, wait_until};

use super::{AdminClient, assert_exhausted};
use crate::hosting::components::add_module;

/// Recurses 40,000 calls deep at instantiation, and returns. A frame takes at least 16 bytes.
const RECURSING_MODULE: &str = "(func (param i32) local.get 0 if local.get 0 i32.const 1 i32.sub call 0 end)
    (func i32.const 40000 call 0) (start 1)";
const MIN_RECURSION_BYTES: u64 = 40_000 * 16;

async fn start_sleeping_task(client: &Client) -> Value {
    client.wait_for_state(&client.start_task(build_text_message("sleep")).await, "working").await
}

async fn get_memory_usage(host: &Host, tenant: &str) -> u64 {
    let overview = AdminClient::from_host(host).get_json(&format!("/tenants?tenant={tenant}")).await;
    overview["tenants"][0]["load"]["memory"].as_u64().unwrap()
}

#[tokio::test]
async fn a_tenant_at_its_memory_quota_can_deploy() {
    let config = "tenants.acme.quota = { memory = '8MiB', queued = 0 }";
    let host = Setup::new(&["acme/misbehave"]).config(config).start().await;
    let client = host.create_client("/tenants/acme/agents/misbehave");
    while client.try_start_task(build_text_message("sleep")).await.is_ok() {}
    assert_exhausted(client.try_start_task(build_text_message("sleep")).await, "queue is full");

    let admin = AdminClient::from_host(&host);
    admin.expect_success(Method::PUT, "/tenants/acme/plugins/uploaded", read_plugin("probe")).await;
    host.install_plugin("acme/copied", "echo");
    host.wait_for_log("agent=copied").await;
    assert!(!host.read_log().contains("cannot load"));
}

#[tokio::test]
async fn canceling_the_first_queued_task_starts_those_behind_it() {
    let setup = Setup::new(&["misbehave"]).config("tenants.default.quota.memory = '21MiB'");
    setup.write_file("large.wasm", add_module("reverse", "(memory 300)"));
    let host = setup.start().await;
    let client = host.create_agent_client("misbehave");
    for _ in 0..2 {
        start_sleeping_task(&client).await;
    }
    let large_task = host.create_agent_client("large").start_task(build_text_message("ab")).await;
    let small_task = client.start_task(build_text_message("compute 1")).await;
    assert_eq!(get_state(&client.get_task(&small_task).await), "submitted");

    host.create_client("").cancel_task(&large_task).await.unwrap();
    client.wait_for_state(&small_task, "completed").await;
}

#[tokio::test]
async fn the_native_stack_counts_toward_the_memory_quota_and_is_released() {
    const TASK_COUNT: u64 = 100;
    let setup = Setup::new(&["shallow/misbehave"]).config("tenants.limited.quota.memory = '1600KiB'");
    setup.install_plugin("limited/shallow", "misbehave");
    for path in ["deep/misbehave.wasm", "limited/deep.wasm"] {
        setup.write_file(path, add_module("misbehave", RECURSING_MODULE));
    }
    let host = setup.start().await;
    let send_to_limited_agent = async |agent: &str| {
        host.create_client(&format!("/tenants/limited/agents/{agent}"))
            .send_message(build_text_message("sleep 1"))
            .await
    };
    assert!(get_status_text(&send_to_limited_agent("deep").await).contains("quota.memory"));
    assert_eq!(get_state(&send_to_limited_agent("shallow").await), "completed");

    start_sleeping_task(&host.create_client("/tenants/shallow")).await;
    let shallow_bytes = get_memory_usage(&host, "shallow").await;
    let client = host.create_client("/tenants/deep");
    let tasks = join_all((0..TASK_COUNT).map(|_| start_sleeping_task(&client))).await;
    let expected_bytes = TASK_COUNT * (shallow_bytes + MIN_RECURSION_BYTES * 3 / 4);
    wait_until("the stacks are counted", async || {
        (get_memory_usage(&host, "deep").await >= expected_bytes).then_some(())
    })
    .await;

    let max_resident_bytes = host.read_memory_usage("RssAnon") - TASK_COUNT * MIN_RECURSION_BYTES / 2;
    for task in &tasks {
        client.cancel_task(task).await.unwrap();
    }
    wait_until("the stacks are released", async || {
        (host.read_memory_usage("RssAnon") < max_resident_bytes).then_some(())
    })
    .await;
}
