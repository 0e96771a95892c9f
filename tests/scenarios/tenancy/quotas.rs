//! Quotas, retention and metering.

mod memory;
mod storage;

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{
    Binding, Client, ClientError, Setup, address_to_task, build_ops_message, build_text_message, get_op_results,
    get_state, get_status_text, run_op, try_run_op, wait_until,
};

use super::{
    AdminClient, build_long_running_message, create_waiting_task, format_hashed_key, get_column, start_running_task,
};

fn assert_exhausted<T: std::fmt::Debug>(outcome: Result<T, ClientError>, fragment: &str) {
    let failure = outcome.unwrap_err();
    assert!(
        failure.reason == "RESOURCE_EXHAUSTED" && failure.has_retry_hint && failure.message.contains(fragment),
        "{failure:?}"
    );
}

async fn assert_completes(client: &Client, message: Value) {
    let task = client.send_message(message).await;
    assert_eq!(get_state(&task), "completed", "{task}");
}

#[tokio::test]
async fn the_request_rate_counts_only_the_tenants_own_callers() {
    let build_config = |rate: &str, extra_config: &str| {
        format!(
            "tenants.default.public = true\n[tenants.acme]\npublic = true\nquota.rate = \"{rate}\"\nkeys.alice = {}\nkeys.bob = {}\n{extra_config}",
            format_hashed_key("a"),
            format_hashed_key("b")
        )
    };
    let host = Setup::new(&["echo", "acme/echo"]).config(&build_config("4/day", "")).start().await;
    let acme = host.create_client("/tenants/acme");
    let alice = acme.clone().bearer("a");
    let bob = acme.clone().bearer("b");
    for _ in 0..4 {
        assert_eq!(
            acme.clone().bearer("wrong").try_send_message(build_text_message("hi")).await.unwrap_err().reason,
            "UNAUTHENTICATED"
        );
        assert_completes(&acme, build_text_message("hi")).await;
    }
    assert_exhausted(acme.try_send_message(build_text_message("hi")).await, "quota.rate");

    for binding in Binding::ALL {
        assert_completes(&alice.with_binding(binding), build_text_message("hi")).await;
    }
    for binding in Binding::ALL {
        assert_exhausted(bob.with_binding(binding).try_send_message(build_text_message("hi")).await, "quota.rate");
    }
    let response = alice.build_request(Method::POST, "").body("{}").send().await.unwrap();
    assert_eq!(response.status(), 429);
    let retry_after_seconds: u64 = response.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!(
        (20_000..=21_600).contains(&retry_after_seconds),
        "expected Retry-After near 6 h, got {retry_after_seconds} s"
    );
    assert_completes(&host.create_client(""), build_text_message("hi")).await;

    host.write_file("warren.toml", build_config("4/day", &format!("keys.carol = {}", format_hashed_key("c"))));
    let carol = acme.clone().bearer("c");
    let poll_authenticated = async || {
        Some(carol.try_send_message(build_text_message("hi")).await)
            .filter(|result| !matches!(result, Err(failure) if failure.reason == "UNAUTHENTICATED"))
    };
    assert_exhausted(
        wait_until("the config is reloaded without resetting the rate limiter", poll_authenticated).await,
        "quota.rate",
    );
    host.write_file("warren.toml", build_config("1000/s", ""));
    wait_until("the new rate applies", async || alice.try_send_message(build_text_message("hi")).await.ok()).await;
}

#[tokio::test]
async fn tasks_over_the_running_quota_are_queued_and_rejected_when_the_queue_is_full() {
    let config = "tenants.acme.quota = { running = 2, queued = 1 }";
    let host = Setup::new(&["probe", "acme/probe"]).config(config).start().await;
    let acme = host.create_client("/tenants/acme");
    // A task in input-required does not count toward the running quota.
    let waiting_task = create_waiting_task(&acme).await;
    let first_task = start_running_task(&acme).await;
    let _second_task = start_running_task(&acme).await;
    let queued_task = acme.start_task(build_text_message("hi")).await;
    for binding in Binding::ALL {
        assert_exhausted(acme.with_binding(binding).try_start_task(build_text_message("hi")).await, "queue is full");
    }
    assert_exhausted(
        acme.try_send_message(address_to_task(&waiting_task, build_text_message("hi"))).await,
        "queue is full",
    );
    assert_eq!(
        [get_state(&acme.get_task(&queued_task).await), get_state(&acme.get_task(&waiting_task).await)],
        ["submitted", "input-required"]
    );
    assert_completes(&host.create_client(""), build_text_message("hi")).await;
    let load = &AdminClient::from_host(&host).get_json("/tenants?tenant=acme").await["tenants"][0]["load"];
    assert_eq!([&load["running"], &load["queued"]], [2, 1]);

    acme.cancel_task(&first_task).await.unwrap();
    acme.wait_for_state(&queued_task, "completed").await;
    let final_task = wait_until("the queue has a free slot", async || {
        acme.try_send_message(address_to_task(&waiting_task, build_text_message("hi"))).await.ok()
    })
    .await;
    assert_eq!(get_state(&final_task), "completed");
}

#[tokio::test]
async fn canceling_a_queued_task_frees_its_queue_slot() {
    let host = Setup::new(&["probe"]).config("tenants.default.quota = { running = 1, queued = 1 }").start().await;
    let client = host.create_client("");
    let _running_task = start_running_task(&client).await;
    // Each cancel enqueues a cancel handler.
    for _ in 0..4 {
        let queued_task =
            wait_until("a task can queue", async || client.try_start_task(build_long_running_message()).await.ok())
                .await;
        assert_eq!(get_state(&client.cancel_task(&queued_task).await.unwrap()), "canceled");
    }
}

#[tokio::test]
async fn raising_the_running_quota_starts_queued_tasks() {
    let build_config = |running: u32| format!("tenants.default.quota.running = {running}");
    let host = Setup::new(&["probe"]).config(&build_config(1)).start().await;
    let client = host.create_client("");
    let _running_task = start_running_task(&client).await;
    let queued_task = client.start_task(build_text_message("hi")).await;
    host.write_file("warren.toml", build_config(5));
    client.wait_for_state(&queued_task, "completed").await;
}

#[tokio::test]
async fn a_tenants_sandboxes_share_its_memory_quota() {
    let config = "tenants.acme.quota.memory = \"24MiB\"\ntenants.acme.quota.queued = 0";
    let host = Setup::new(&["misbehave", "acme/misbehave"]).config(config).start().await;
    let acme = host.create_client("/tenants/acme");
    let failed_task = acme.send_message(build_text_message("hog 32")).await;
    assert!(
        get_state(&failed_task) == "failed" && get_status_text(&failed_task).contains("quota.memory"),
        "{failed_task}"
    );
    assert_completes(&host.create_client(""), build_text_message("hog 32")).await;
    assert_completes(&acme, build_text_message("hog 12")).await;

    let mut sleeping_tasks = Vec::new();
    while let Ok(task) = acme.try_start_task(build_text_message("sleep")).await {
        sleeping_tasks.push(task);
        assert!(sleeping_tasks.len() <= 24, "each sandbox uses at least 1 MiB");
    }
    assert_exhausted(acme.try_start_task(build_text_message("sleep")).await, "queue is full");
    let admin = AdminClient::from_host(&host);
    let get_memory_usage =
        async || admin.get_json("/tenants?tenant=acme").await["tenants"][0]["load"]["memory"].as_u64().unwrap();
    assert!((20 << 20..=24 << 20).contains(&get_memory_usage().await));
    for task in &sleeping_tasks {
        acme.cancel_task(task).await.unwrap();
    }
    wait_until("the memory is released", async || (get_memory_usage().await == 0).then_some(())).await;
    assert_completes(&acme, build_text_message("hog 12")).await;
}

#[tokio::test]
async fn exhausted_storage_quota_rejects_tasks_until_retention_frees_space() {
    let build_config = |extra_config: &str| format!("[tenants.acme]\nquota.storage = \"1MiB\"\n{extra_config}");
    let mut host = Setup::new(&["echo", "acme/echo"]).config(&build_config("")).start().await;
    let acme = host.create_client("/tenants/acme");
    let build_large_message = || build_text_message(&"x".repeat(100_000));
    let first_task = acme.send_message(build_large_message()).await;
    let mut accepted_count = 1;
    while acme.try_send_message(build_large_message()).await.is_ok() {
        accepted_count += 1;
        assert!(accepted_count <= 8, "each task stores 200 kB");
    }
    let poll_quota_error =
        async |client: &Client| client.try_send_message(build_text_message("hi")).await.err().map(Err::<(), _>);
    assert_exhausted(
        wait_until("the storage quota is exhausted", async || poll_quota_error(&acme).await).await,
        "quota.storage",
    );
    assert_eq!(get_state(&acme.get_task(&first_task).await), "completed");
    assert_completes(&host.create_client(""), build_large_message()).await;

    host.restart().await;
    let acme = host.create_client("/tenants/acme");
    assert_exhausted(acme.try_send_message(build_text_message("hi")).await, "quota.storage");
    host.write_file("warren.toml", build_config("retention = \"1s\""));
    wait_until("retention has freed storage", async || acme.try_send_message(build_text_message("hi")).await.ok())
        .await;
}

#[tokio::test]
async fn task_size_is_bounded() {
    let host = Setup::new(&["probe"]).config("server.max_task = \"250kB\"").start().await;
    let client = host.create_client("");
    let task = start_running_task(&client).await;
    let build_large_message = || address_to_task(&task, build_text_message(&"x".repeat(100_000)));
    for _ in 0..3 {
        client.start_task(build_large_message()).await;
    }
    assert!(client.try_start_task(build_large_message()).await.unwrap_err().message.contains("server.max_task"));
    assert_eq!(get_state(&client.cancel_task(&task).await.unwrap()), "canceled");
}

#[tokio::test]
async fn state_counts_toward_the_storage_quota() {
    let host = Setup::new(&["misbehave"]).config("tenants.default.quota.storage = \"2MiB\"").start().await;
    let task = host.create_client("").send_message(build_text_message("flood-state")).await;
    assert!(get_state(&task) == "failed" && get_status_text(&task).contains("quota.storage"), "{task}");
    let stored_bytes = AdminClient::from_host(&host).get_json("/usage").await["storage"][0]["bytes"].as_u64().unwrap();
    assert!((1 << 20..3 << 20).contains(&stored_bytes), "{stored_bytes}");
}

#[tokio::test]
async fn retention_deletes_only_the_tenants_idle_tasks_and_their_contexts_state() {
    let host = Setup::new(&["probe", "acme/probe"]).start().await;
    let default_client = host.create_client("");
    let acme = host.create_client("/tenants/acme");
    let default_task = default_client.send_message(build_text_message("hi")).await;
    let running_task = start_running_task(&acme).await;
    let idle_task = create_waiting_task(&acme).await;
    let build_set_op = |scope: &str| json!({ "op": "state-set", "scope": scope, "key": "k", "value": "v" });
    let completed_task =
        acme.send_message(build_ops_message(json!([build_set_op("agent"), build_set_op("context")]))).await;

    host.write_file("warren.toml", "tenants.acme.retention = \"1s\"");
    for task in [&completed_task, &idle_task] {
        assert_eq!(
            wait_until("the task is deleted", async || acme.try_get_task(task).await.err()).await.reason,
            "TASK_NOT_FOUND"
        );
    }
    assert_eq!(
        [get_state(&acme.get_task(&running_task).await), get_state(&default_client.get_task(&default_task).await)],
        ["working", "completed"]
    );
    assert_eq!(run_op(&acme, json!({ "op": "state-get", "key": "k" })).await, "v");
    let mut read_message = build_ops_message(json!([{ "op": "state-get", "scope": "context", "key": "k" }]));
    read_message["contextId"] = completed_task["contextId"].clone();
    assert_eq!(get_op_results(&acme.send_message(read_message).await), [json!({ "ok": null })]);
    assert!(try_run_op(&acme, json!({ "op": "clock" })).await["ok"].is_number(), "retention keeps the plugin");
}

#[tokio::test]
async fn usage_is_metered_by_tenant_and_agent_and_survives_a_restart() {
    let mut host = Setup::new(&["echo", "acme/misbehave"]).config("tenants.acme.limits.cpu = '500ms'").start().await;
    for _ in 0..3 {
        assert_completes(&host.create_client(""), build_text_message(&"x".repeat(10_000))).await;
    }
    let acme = host.create_client("/tenants/acme");
    assert_completes(&acme, build_text_message("compute 1")).await;
    assert_eq!(get_state(&acme.send_message(build_text_message("spin")).await), "failed");

    let admin = AdminClient::from_host(&host);
    let poll_usage =
        async || Some(admin.get_json("/usage").await).filter(|usage| get_column(&usage["totals"], "turns") == [2, 3]);
    let usage = wait_until("the usage is persisted", poll_usage).await;
    let totals = &usage["totals"];
    assert_eq!(get_column(totals, "agent"), ["misbehave", "echo"]);
    assert_eq!([get_column(totals, "tasks"), get_column(totals, "failures")], [[2, 3], [1, 0]]);
    assert!(totals[0]["cpuMicros"].as_u64().unwrap() >= 500_000, "{totals}");
    for field in ["bytesIn", "bytesOut"] {
        assert!((30_000..33_000).contains(&totals[1][field].as_u64().unwrap()), "{totals}");
    }

    host.restart().await;
    let admin = AdminClient::from_host(&host);
    let restored_usage = admin.get_json("/usage?tenant=acme&since=1h&step=1m").await;
    assert_eq!(
        (get_column(&restored_usage["totals"], "tasks"), &restored_usage["stepSeconds"]),
        (vec![&json!(2)], &json!(60))
    );
    assert_eq!(get_column(&restored_usage["storage"], "tenant"), ["acme"]);
    assert_eq!(
        get_column(&restored_usage["series"], "tasks").iter().filter_map(|tasks| tasks.as_u64()).sum::<u64>(),
        2
    );
}
