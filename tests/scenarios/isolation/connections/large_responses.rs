use serde_json::{Value, json};
use warren_tests::{
    Binding, Client, Host, address_to_task, build_ops_message, build_text_message, get_texts, postgres::Server,
    wait_until,
};

use super::support::{
    TENANT_A, TENANT_B, assert_other_tenant_is_served, assert_retryable, create_setup, open_request, read_metric,
    read_status,
};

const FLOOD_AGENT: &str = "/tenants/a/agents/misbehave";
const LIMITS: &str = "[tenants.a.limits]\noutput = '12MiB'";
const CHUNK_BYTES: usize = 64 << 10;

/// Creates a task of about 12 MiB. Returns its id.
async fn create_large_task(host: &Host) -> String {
    let client = host.create_client(FLOOD_AGENT);
    let task = client.start_task(build_text_message(&format!("flood-chunks {CHUNK_BYTES}"))).await;
    let filter = json!({ "status": "TASK_STATE_FAILED", "historyLength": 0 });
    let poll_listing =
        async || (client.call_method("ListTasks", filter.clone()).await.unwrap()["totalSize"] == 1).then_some(());
    wait_until("the task reaches its output limit", poll_listing).await;
    task["id"].as_str().unwrap().into()
}

async fn assert_slow_readers_hold_only_buffers(host: Host) {
    let task_id = create_large_task(&host).await;
    let routes = [format!("/tasks/{task_id}"), "/tasks?includeArtifacts=true".into()];
    let initial_memory = host.read_memory_usage("RssAnon");
    let mut readers = Vec::new();
    for index in 0..100 {
        readers.push(open_request(&host, &format!("GET {FLOOD_AGENT}{}", routes[index % 2]), 0).await);
    }
    for reader in &mut readers {
        assert_eq!(read_status(reader).await, 200);
    }
    assert_other_tenant_is_served(&host).await;
    // A copy for each reader would take 1,200 MiB.
    let memory_growth = host.read_memory_usage("RssAnon").saturating_sub(initial_memory);
    assert!(memory_growth < 250 << 20, "{} MiB", memory_growth >> 20);

    drop(readers);
    for resource in ["response_body_bytes", "log_page_bytes", "open_requests"] {
        let series = format!("warren_budget_used{{resource=\"{resource}\"}}");
        wait_until(&format!("{series} is 0"), async || (read_metric(&host, &series).await == 0).then_some(())).await;
    }
    let task = host.create_client(FLOOD_AGENT).get_task(&json!({ "id": task_id })).await;
    let texts = get_texts(&task["artifacts"][0]);
    assert!(texts.len() > 180 && texts.iter().all(|text| text.len() == CHUNK_BYTES), "{} parts", texts.len());
}

#[tokio::test]
async fn slow_readers_of_a_large_task_hold_only_buffers_on_sqlite() {
    assert_slow_readers_hold_only_buffers(create_setup(LIMITS).start().await).await;
}

#[tokio::test]
async fn slow_readers_of_a_large_task_hold_only_buffers_on_postgres() {
    let database = Server::shared().create_database().await;
    let setup = create_setup(&format!("store = {{ env = 'WARREN_STORE' }}\n{LIMITS}"));
    assert_slow_readers_hold_only_buffers(setup.env("WARREN_STORE", &database.get_url()).start().await).await;
}

#[tokio::test]
async fn slow_readers_beyond_the_fair_share_are_refused_and_another_tenant_is_not() {
    let host = create_setup(&format!("memory = '512MiB'\n{LIMITS}")).start().await;
    let task_id = create_large_task(&host).await;
    let mut readers = Vec::new();
    for _ in 0..40 {
        readers.push(open_request(&host, &format!("GET {FLOOD_AGENT}/tasks/{task_id}"), 0).await);
    }
    let mut statuses = Vec::new();
    for reader in &mut readers {
        statuses.push(read_status(reader).await);
    }
    statuses.sort_unstable();
    statuses.dedup();
    assert_eq!(statuses, [200, 429]);

    let task = json!({ "id": task_id });
    let clients = Binding::ALL.map(|binding| Client::new(binding, &host.url, FLOOD_AGENT));
    for result in futures::future::join_all(clients.iter().map(|client| client.try_get_task(&task))).await {
        assert_retryable(result.map(drop), "response body bytes");
    }
    let text = "x".repeat(400_000);
    let task_of_b = host.create_client(TENANT_B).send_message(build_text_message(&text)).await;
    assert!(get_texts(&task_of_b["artifacts"][0]) == [text]);
}

/// Removes generated ids and timestamps, and every occurrence of `padding`.
fn normalize_value(value: &mut Value, padding: &str) {
    match value {
        Value::String(text) => *text = text.replace(padding, ""),
        Value::Array(items) => items.iter_mut().for_each(|item| normalize_value(item, padding)),
        Value::Object(members) => {
            let is_generated_artifact = members.get("name").is_some_and(|name| name == "result");
            for (name, member) in members {
                if ["id", "taskId", "contextId", "messageId", "timestamp"].contains(&name.as_str())
                    || name == "artifactId" && is_generated_artifact
                {
                    *member = member.is_string().into();
                }
                normalize_value(member, padding);
            }
        }
        _ => {}
    }
}

/// Runs two turns whose texts contain `padding`, and returns every form in which a client can get the task.
async fn collect_snapshots(client: &Client, padding: &str) -> Vec<Value> {
    let emit = |id: &str, text: &str, append: bool, metadata: Value| json!({ "op": "emit", "id": id, "text": text, "append": append, "metadata": metadata });
    let padded = |text: &str| format!("{text}\n\"é{padding}");
    let first_turn = build_ops_message(json!([
        emit("merged", &padded("1"), false, json!({ "kept": 1, "replaced": 1 })),
        emit("replaced", "draft", false, json!({ "draft": true })),
        { "op": "working", "text": "progress" },
        { "op": "flush" },
        emit("interleaved", "a", false, json!({ "parts": [] })),
        emit("merged", "2", true, json!({ "replaced": 2 })),
        emit("interleaved", "b", true, json!({})),
        { "op": "end", "state": "input-required", "text": padded("question") },
    ]));
    let task = client.send_message(first_turn).await;
    let mut snapshots = vec![task.clone(), client.subscribe_to_task(&task).await.unwrap().next().await];

    let second_turn = build_ops_message(json!([
        emit("replaced", &padded("final"), false, json!({})),
        emit("merged", "3", true, json!({})),
        { "op": "end", "state": "input-required", "text": "another question" },
    ]));
    snapshots.extend(client.stream_message(address_to_task(&task, second_turn)).await.collect_remaining().await);
    for history_length in [Value::Null, 0.into(), 1.into(), 3.into()] {
        let params = json!({ "id": task["id"], "historyLength": history_length });
        snapshots.push(client.call_method("GetTask", params).await.unwrap());
    }
    snapshots.push(client.cancel_task(&task).await.unwrap());
    if client.binding != Binding::JsonRpc03 {
        let mut small_message = build_ops_message(json!([{ "op": "end", "state": "completed", "text": "small" }]));
        small_message["contextId"] = task["contextId"].clone();
        client.send_message(small_message).await;
        for include_artifacts in [true, false] {
            let params =
                json!({ "contextId": task["contextId"], "includeArtifacts": include_artifacts, "historyLength": 2 });
            snapshots.push(client.call_method("ListTasks", params).await.unwrap());
        }
    }
    snapshots.iter_mut().for_each(|snapshot| normalize_value(snapshot, padding));
    snapshots
}

#[tokio::test]
async fn large_task_is_encoded_like_a_small_one_in_every_operation_and_binding() {
    let host = create_setup("").start().await;
    let compare_snapshots = async |client: Client| {
        let expected = collect_snapshots(&client, "~").await;
        let actual = collect_snapshots(&client, &"~".repeat(300_000)).await;
        assert_eq!(actual.len(), expected.len());
        for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            assert_eq!(actual, expected, "snapshot {index}");
        }
    };
    host.create_client(TENANT_A).for_each_binding(compare_snapshots).await;
}
