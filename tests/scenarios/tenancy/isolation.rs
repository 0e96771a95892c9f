//! Isolation between callers, and between sandboxes.

use std::collections::HashSet;

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{
    Binding, Client, ClientError, Host, Setup, address_to_task, build_ops_message, build_text_message, get_op_results,
    get_state, run_op,
};

use super::{create_waiting_task, format_hashed_key, get_column, issuer::Issuer, start_running_task};

/// Calls every operation that takes a task id, and returns each method with its result.
async fn call_every_operation(
    client: &Client,
    task: &Value,
    webhook_url: &str,
) -> Vec<(&'static str, Result<(), ClientError>)> {
    let id = &task["id"];
    let send_params = json!({ "message": address_to_task(task, build_text_message("intruding")) });
    let mut wrong_context_params = send_params.clone();
    wrong_context_params["message"]["contextId"] = "another".into();
    let mut webhook_params = send_params.clone();
    webhook_params["configuration"] = json!({ "taskPushNotificationConfig": { "url": webhook_url } });
    let mut outcomes = Vec::new();
    for (method, params) in [
        ("GetTask", json!({ "id": id })),
        ("SendMessage", send_params.clone()),
        ("SendMessage", wrong_context_params),
        ("SendMessage", webhook_params),
        ("CreateTaskPushNotificationConfig", json!({ "taskId": id, "id": "planted", "url": webhook_url })),
        ("GetTaskPushNotificationConfig", json!({ "taskId": id, "id": "own" })),
        ("ListTaskPushNotificationConfigs", json!({ "taskId": id })),
        ("DeleteTaskPushNotificationConfig", json!({ "taskId": id, "id": "own" })),
        ("CancelTask", json!({ "id": id })),
    ] {
        outcomes.push((method, client.call_method(method, params).await.map(drop)));
    }
    for (method, params) in [("SendStreamingMessage", send_params), ("SubscribeToTask", json!({ "id": id }))] {
        // A2A 0.3 reports the error inside the stream.
        let first_event =
            async { client.open_stream(method, params).await?.try_next().await.expect("an event or an error") };
        outcomes.push((method, first_event.await.map(drop)));
    }
    outcomes
}

/// Makes a blocking and a streaming MCP call on `task`, and returns each status and body.
async fn call_mcp_tool(client: &Client, task: &Value) -> Vec<(u16, String)> {
    let tool = if client.get_url().ends_with("/echo") { "echo" } else { "probe" };
    let params = json!({ "name": tool, "arguments": { "message": "intruding", "task_id": task["id"] } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let mut responses = Vec::new();
    for accept in ["application/json", "application/json, text/event-stream"] {
        let response =
            client.build_request(Method::POST, "/mcp").header("accept", accept).json(&request).send().await.unwrap();
        responses.push((response.status().as_u16(), response.text().await.unwrap()));
    }
    responses
}

#[tokio::test]
async fn no_operation_on_any_binding_reveals_another_callers_task() {
    let issuer = Issuer::start().await;
    let webhook_url = format!("{}/hook", issuer.url);
    let config = format!(
        r#"server.allow_webhooks = ["{url}"]
        server.trusted_proxies = ["127.0.0.1"]
        [tenants.acme]
        keys = {{ alice = {}, bob = {} }}
        oidc = {{ issuer = "{url}", audience = "warren" }}
        [tenants.globex]
        public = true
        keys.alice = {}"#,
        format_hashed_key("acme-alice"),
        format_hashed_key("acme-bob"),
        format_hashed_key("globex-alice"),
        url = issuer.url,
    );
    let host = Setup::new(&["acme/probe", "acme/echo", "globex/probe"]).config(&config).start().await;
    let acme = host.create_client("/tenants/acme/agents/probe");
    let globex = host.create_client("/tenants/globex/agents/probe");
    let owner = acme.clone().bearer("acme-alice");
    let tasks = [
        start_running_task(&owner).await,
        create_waiting_task(&owner).await,
        owner.send_message(build_text_message("done")).await,
    ];
    assert_eq!(tasks.each_ref().map(get_state), ["working", "input-required", "completed"]);
    let take_snapshot = async || {
        let mut entries = Vec::new();
        for task in &tasks {
            let push_configs =
                owner.call_method("ListTaskPushNotificationConfigs", json!({ "taskId": task["id"] })).await.unwrap();
            entries.push((owner.get_task(task).await, push_configs));
        }
        entries
    };
    for task in &tasks {
        let config = json!({ "taskId": task["id"], "id": "own", "url": webhook_url });
        owner.call_method("CreateTaskPushNotificationConfig", config).await.unwrap();
    }
    let initial_snapshot = take_snapshot().await;

    let same_subject_token = issuer.issue_token(json!({ "sub": "alice" }));
    let unauthorized_clients = [
        ("another caller", acme.clone().bearer("acme-bob"), "TASK_NOT_FOUND"),
        (
            "another caller at the tenant base path",
            host.create_client("/tenants/acme").bearer("acme-bob"),
            "TASK_NOT_FOUND",
        ),
        ("a token whose subject is the key's name", acme.clone().bearer(&same_subject_token), "TASK_NOT_FOUND"),
        (
            "the owner at another agent",
            host.create_client("/tenants/acme/agents/echo").bearer("acme-alice"),
            "TASK_NOT_FOUND",
        ),
        ("a caller of the same name in another tenant", globex.clone().bearer("globex-alice"), "TASK_NOT_FOUND"),
        ("an anonymous caller in another tenant", globex, "TASK_NOT_FOUND"),
        ("another tenant's key", acme.clone().bearer("globex-alice"), "UNAUTHENTICATED"),
        ("no credentials", acme, "UNAUTHENTICATED"),
    ];
    let missing_task = json!({ "id": "01900000-0000-7000-8000-000000000000" });
    for (description, client, reason) in &unauthorized_clients {
        for (index, binding) in Binding::ALL.into_iter().enumerate() {
            // An address for each binding keeps the invalid key under the rate limit on failed attempts.
            let client = client.with_binding(binding).header("x-forwarded-for", &format!("192.0.2.{index}"));
            if *reason == "UNAUTHENTICATED" {
                assert_eq!(client.call_method("GetExtendedAgentCard", json!({})).await.unwrap_err().reason, *reason);
            }
            let missing_task_outcomes = call_every_operation(&client, &missing_task, &webhook_url).await;
            for (method, outcome) in &missing_task_outcomes {
                let actual = outcome.as_ref().map_err(|failure| &*failure.reason);
                assert_eq!(actual, Err(*reason), "{method} by {description} on {binding:?}: {outcome:?}");
            }
            for task in &tasks {
                let outcomes = call_every_operation(&client, task, &webhook_url).await;
                assert_eq!(
                    outcomes,
                    missing_task_outcomes,
                    "{description} on {binding:?}, on a task that is {}",
                    get_state(task)
                );
            }
        }
        let missing_task_outcomes = call_mcp_tool(client, &missing_task).await;
        let fragment = if *reason == "TASK_NOT_FOUND" { "Task not found" } else { reason };
        assert!(
            missing_task_outcomes.iter().all(|(_, body)| body.contains(fragment)),
            "{description} over MCP: {missing_task_outcomes:?}"
        );
        for task in &tasks {
            assert_eq!(
                call_mcp_tool(client, task).await,
                missing_task_outcomes,
                "{description} over MCP, when {}",
                get_state(task)
            );
        }
        for binding in Binding::V1 {
            for filter in [json!({}), json!({ "contextId": tasks[0]["contextId"] })] {
                match client.with_binding(binding).call_method("ListTasks", filter).await {
                    Ok(page) => {
                        assert_eq!(get_column(&page["tasks"], "id").len(), 0, "{description} on {binding:?}");
                        assert_eq!(page["totalSize"].as_f64().unwrap_or(0.0), 0.0, "{description} on {binding:?}");
                    }
                    Err(failure) if *description == "an anonymous caller in another tenant" => {
                        assert_eq!(failure.reason, "INVALID_PARAMS")
                    }
                    Err(failure) => assert_eq!((&*failure.reason, *reason), ("UNAUTHENTICATED", "UNAUTHENTICATED")),
                }
            }
        }
    }
    assert_eq!(take_snapshot().await, initial_snapshot);

    // Control case: the same requests find the task when its owner makes them.
    assert!(call_mcp_tool(&owner, &tasks[2]).await.iter().all(|(_, body)| body.contains("accepts no more messages")));
    for binding in Binding::ALL {
        let outcomes = call_every_operation(&owner.with_binding(binding), &tasks[2], &webhook_url).await;
        let is_not_found = |outcome: &Result<(), ClientError>| {
            outcome.as_ref().is_err_and(|failure| failure.reason == "TASK_NOT_FOUND")
        };
        assert!(!outcomes.iter().any(|(_, outcome)| is_not_found(outcome)), "{binding:?}: {outcomes:?}");
        let config = json!({ "taskId": tasks[2]["id"], "id": "own", "url": webhook_url });
        owner.call_method("CreateTaskPushNotificationConfig", config).await.unwrap();
    }
}

#[tokio::test]
async fn referencing_another_callers_context_or_task_leaks_no_data() {
    let config =
        format!("[tenants.default.keys]\nalice = {}\nbob = {}", format_hashed_key("a"), format_hashed_key("b"));
    let host = Setup::new(&["probe"]).config(&config).start().await;
    let alice = host.create_client("").bearer("a");
    let bob = host.create_client("").bearer("b");
    let set_op = json!({ "op": "state-set", "scope": "context", "key": "note", "value": "private" });
    let alice_task = alice.send_message(build_ops_message(json!([set_op]))).await;

    let mut message =
        build_ops_message(json!([{ "op": "state-get", "scope": "context", "key": "note" }, { "op": "history" }]));
    message["contextId"] = alice_task["contextId"].clone();
    message["referenceTaskIds"] = json!([alice_task["id"]]);
    let bob_task = bob.send_message(message).await;
    assert_eq!(get_op_results(&bob_task)[0], json!({ "ok": null }));
    assert!(!bob_task.to_string().contains("private"), "{bob_task}");
    for (client, own_task) in [(alice, &alice_task), (bob, &bob_task)] {
        let page = client.call_method("ListTasks", json!({ "contextId": alice_task["contextId"] })).await.unwrap();
        assert_eq!(get_column(&page["tasks"], "id"), [&own_task["id"]]);
    }
}

#[tokio::test]
async fn sandboxes_of_one_plugin_share_no_memory_and_no_random_numbers() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let client = host.create_client("");
    let build_probe_message = || {
        build_ops_message(
            json!([{ "op": "counter" }, { "op": "sleep", "ms": 20 }, { "op": "counter" }, { "op": "random" }]),
        )
    };
    let mut tasks = futures::future::join_all((0..8).map(|_| client.send_message(build_probe_message()))).await;
    // These reuse the memory slots that the first tasks released.
    for _ in 0..8 {
        tasks.push(client.send_message(build_probe_message()).await);
    }
    let mut random_values = HashSet::new();
    for results in tasks.iter().map(get_op_results) {
        assert_eq!([&results[0]["ok"], &results[2]["ok"]], [1, 2]);
        random_values.extend(["system", "language"].map(|source| results[3]["ok"][source].to_string()));
    }
    assert_eq!(random_values.len(), 2 * tasks.len());

    let waiting_task = client
        .send_message(build_ops_message(json!([{ "op": "counter" }, { "op": "end", "state": "input-required" }])))
        .await;
    let final_task =
        client.send_message(address_to_task(&waiting_task, build_ops_message(json!([{ "op": "counter" }])))).await;
    assert_eq!(
        get_op_results(&final_task),
        [json!({ "ok": 1 }), json!({ "ok": 1 })],
        "turns of one task share no memory"
    );
    assert_eq!(run_op(&client, json!({ "op": "env" })).await, json!({ "vars": {}, "args": [] }));
}
