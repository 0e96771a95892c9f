use serde_json::{Value, json};
use warren_tests::{Host, Setup, build_text_message, get_state, get_status_text, get_workspace_root};

fn get_route(task: &Value) -> (&str, &str) {
    let metadata = &task["metadata"]["warren"];
    (metadata["agent"].as_str().unwrap(), metadata["skill"].as_str().unwrap())
}

#[tokio::test]
async fn stock_config_routes_a_greeting_to_reverse() {
    let stock_config = std::fs::read_to_string(get_workspace_root().join("examples/stock/warren.toml")).unwrap();
    let host = Setup::new(&["reverse", "echo", "ticker"]).config(&stock_config).start().await;
    assert_eq!(
        get_status_text(&host.create_client("").send_message(build_text_message("Hello, A2A!")).await),
        "!A2A ,olleH"
    );
    assert_eq!(
        get_route(&host.create_client("").send_message(build_text_message("echo this back please")).await),
        ("echo", "echo")
    );
}

#[tokio::test]
async fn low_score_falls_back_to_the_contexts_last_agent_or_is_rejected() {
    let host = Host::start_with_plugins(&["reverse", "echo"]).await;
    let build_context_message = |input: &str| {
        let mut message = build_text_message(input);
        message["contextId"] = "conversation".into();
        message
    };
    let rejected_task = host.create_client("").send_message(build_context_message("and again")).await;
    assert_eq!(get_state(&rejected_task), "rejected");
    assert!(get_status_text(&rejected_task).contains(r#"send "metadata": {"skill":"#), "{rejected_task}");
    assert_eq!(host.create_client("").get_task(&rejected_task).await, rejected_task);

    for (input, agent) in [("reverse this sentence", "reverse"), ("echo this back", "echo")] {
        assert_eq!(get_route(&host.create_client("").send_message(build_context_message(input)).await).0, agent);
        assert_eq!(get_route(&host.create_client("").send_message(build_context_message("and again")).await).0, agent);
    }
}

#[tokio::test]
async fn card_override_replaces_the_plugin_skills() {
    let toml = r#"
        [tenants.default.agents.planner]
        plugin = "echo.wasm"
        card.skills = [{ id = "plan", name = "Plan a trip", description = "Flights and hotels", tags = ["travel"] }]
    "#;
    let host = Setup::new(&["reverse", "echo"]).config(toml).start().await;
    let task = host.create_client("").send_message(build_text_message("plan a trip with flights")).await;
    assert_eq!((get_route(&task), get_state(&task).as_str()), (("planner", "plan"), "completed"));

    let build_params = |skill| json!({ "message": build_text_message("plan a trip"), "metadata": { "skill": skill } });
    assert_eq!(
        get_route(
            &host.create_client("").call_method("SendMessage", build_params("reverse-text")).await.unwrap()["task"]
        )
        .0,
        "reverse"
    );
    assert_eq!(
        host.create_client("").call_method("SendMessage", build_params("unknown")).await.unwrap_err().reason,
        "INVALID_PARAMS"
    );
}
