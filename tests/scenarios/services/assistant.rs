//! The `assistant` plugin over models and tools.

use serde_json::{Value, json};
use warren_tests::{
    Binding, Client, Host, Setup, address_to_task, build_text_message, get_state, get_status_text, get_texts,
    get_workspace_root,
};

use super::{
    stub::{Stub, build_completion, build_text_completion, build_tool_call_completion},
    tools::build_stdio_config,
};

async fn start_assistant(grants: &str, tables: &str, peers: &[&str]) -> Host {
    let agent = "[tenants.default.agents.assistant]\nmodels = [\"default\"]\nsettings.instruction = \"Be brief.\"";
    Setup::new(&[&["assistant"], peers].concat()).config(&format!("{agent}\n{grants}\n{tables}")).start().await
}

fn get_answer(task: &Value) -> String {
    get_texts(&task["artifacts"][0]).concat()
}

#[tokio::test]
async fn a_truncated_answer_fails_the_task_and_runs_no_tool() {
    for finish_reason in ["length", "content_filter"] {
        let tool_call = json!({ "index": 0, "id": "a", "function": { "name": "ask_reverse", "arguments": "{\"mess" } });
        let deltas =
            [json!({ "content": "The first " }), json!({ "content": "half" }), json!({ "tool_calls": [tool_call] })];
        let model = Stub::start(move |_| build_completion(&deltas, finish_reason)).await;
        let host = start_assistant("", &model.build_model_config(), &[]).await;
        let task = host.create_agent_client("assistant").send_message(build_text_message("Go")).await;
        let status_text = get_status_text(&task);
        assert!(status_text.starts_with("the answer is incomplete") && status_text.contains(finish_reason), "{task}");
        assert_eq!((&*get_state(&task), get_texts(&task["artifacts"][0])), ("failed", vec!["The first half"]));
        assert_eq!(model.get_requests().len(), 1);
    }
}

#[tokio::test]
async fn clients_that_concatenate_chunks_get_no_drafts() {
    let model = Stub::start(|_| build_text_completion(&["War", "ren"])).await;
    let host = start_assistant("", &model.build_model_config(), &[]).await;
    for (binding, user_agent, drafts_header, has_drafts) in [
        (Binding::JsonRpc, "python-httpx/0.29.0", "", true),
        (Binding::JsonRpc, "agent-framework-python/1.29.0", "", false),
        (Binding::JsonRpc, "node", "false", false),
        (Binding::JsonRpc03, "node", "", true),
        (Binding::JsonRpc03, "litellm/1.117.1", "", false),
        (Binding::JsonRpc03, "python-httpx/0.29.0", "", false),
        (Binding::JsonRpc03, "python-httpx/0.29.0", "true", true),
    ] {
        let expected = if has_drafts { &["War", "ren", "Warren"][..] } else { &["Warren"] };
        let client = Client::new(binding, &host.url, "").header("user-agent", user_agent);
        let client = client.header("warren-drafts", drafts_header);
        let events = client.stream_message(build_text_message("Go")).await.collect_remaining().await;
        let chunks = events.iter().flat_map(|event| get_texts(&event["artifactUpdate"]["artifact"]));
        assert_eq!(Vec::from_iter(chunks), expected, "{binding:?} {user_agent} {drafts_header}");
    }
}

#[tokio::test]
async fn a_tool_loop_ends_in_a_streamed_answer() {
    let model = Stub::start(|request| match request.parse_json()["messages"][3]["content"].as_str() {
        None => build_tool_call_completion("get-sum", json!({"a": 2, "b": 3})),
        Some(result) => build_text_completion(&["I checked. ", result]),
    })
    .await;
    let host =
        start_assistant("tools = [\"everything/get-sum\"]", &(model.build_model_config() + &build_stdio_config()), &[])
            .await;
    let events = host
        .create_agent_client("assistant")
        .stream_message(build_text_message("Add 2 and 3"))
        .await
        .collect_remaining()
        .await;
    let chunks = events.iter().flat_map(|event| get_texts(&event["artifactUpdate"]["artifact"]));
    let answer = "I checked. The sum of 2 and 3 is 5.";
    assert_eq!(Vec::from_iter(chunks), ["I checked. ", "The sum of 2 and 3 is 5.", answer]);
    let [.., last_chunk, last_status] = events.as_slice() else { panic!("{events:?}") };
    let [last_chunk, last_status] = [&last_chunk["artifactUpdate"], &last_status["statusUpdate"]];
    assert!(last_chunk["lastChunk"] == true && last_chunk["append"] != true, "{last_chunk}");
    assert_eq!([get_state(last_status), get_status_text(last_status)], ["completed", ""]);
    let task = host.create_agent_client("assistant").get_task(&events[0]["task"]).await;
    assert_eq!(task["artifacts"], json!([{ "artifactId": "answer", "name": "answer", "parts": [{ "text": answer }] }]));
    let second_request = model.get_requests()[1].parse_json();
    assert_eq!(second_request["tools"][0]["function"]["name"], "get-sum");
    assert_eq!(second_request["messages"][2]["tool_calls"][0]["id"], second_request["messages"][3]["tool_call_id"]);
}

#[tokio::test]
async fn crashed_tool_server_does_not_fail_the_turn() {
    let model = Stub::start(|_| build_text_completion(&["From memory."])).await;
    let tables = model.build_model_config() + "[tools.dead]\ncommand = [\"false\"]";
    let host = start_assistant("tools = [\"dead\"]\nagents = [\"reverse\"]", &tables, &["reverse"]).await;
    let task = host.create_agent_client("assistant").send_message(build_text_message("Go")).await;
    assert_eq!((get_state(&task), get_answer(&task)), ("completed".into(), "From memory.".into()));
    assert_eq!(model.get_requests()[0].parse_json()["tools"][0]["function"]["name"], "ask_reverse");
    host.wait_for_log("tool server dead").await;
}

#[tokio::test]
async fn the_guide_serves_no_agent_without_a_model() {
    let model = Stub::start(|_| build_text_completion(&["Go north."])).await;
    let guide = std::fs::read_to_string(get_workspace_root().join("docs/guides/assistant.md")).unwrap();
    let config = guide.split("```").find_map(|block| block.strip_prefix("toml")).unwrap();
    let setup = Setup::new(&[]).config(&config.replace("http://127.0.0.1:11434", &model.url));
    for copy_command in guide.lines().filter_map(|line| line.strip_prefix("cp target/plugins/")) {
        let (source, destination) = copy_command.split_once(".wasm target/agents/").unwrap();
        setup.install_plugin(destination.trim_end_matches(".wasm"), source);
    }
    let host = setup.start().await;
    for agent in ["planner", "packer"] {
        assert_eq!(
            get_answer(&host.create_agent_client(agent).send_message(build_text_message("Where to?")).await),
            "Go north."
        );
    }
    assert_eq!(
        host.create_agent_client("assistant").try_send_message(build_text_message("Hi")).await.unwrap_err().reason,
        "NOT_FOUND"
    );
}

#[tokio::test]
async fn a_runaway_tool_loop_is_ended_by_its_step_limit_or_by_the_budget() {
    for (quota, cause, request_count) in
        [("", "`max_steps`", 10), ("quota.tokens = \"150/50years\"", "quota.tokens", 3)]
    {
        let model = Stub::start(|_| build_tool_call_completion("again", json!({}))).await;
        let host = start_assistant("", &format!("{}[tenants.default]\n{quota}", model.build_model_config()), &[]).await;
        let task = host.create_agent_client("assistant").send_message(build_text_message("Go")).await;
        assert!(get_state(&task) == "failed" && get_status_text(&task).contains(cause), "{task}");
        assert_eq!(model.get_requests().len(), request_count);
    }
}

#[tokio::test]
async fn peer_input_request_is_relayed_and_the_context_keeps_the_history() {
    let model = Stub::start(|request| match request.index {
        0 => build_tool_call_completion("ask_incidents", json!({"message": "Why?", "skill": "diagnose_incident"})),
        1 => build_text_completion(&["The search service."]),
        _ => build_text_completion(&["You are welcome."]),
    })
    .await;
    let host = start_assistant("agents = [\"incidents\"]", &model.build_model_config(), &["incidents"]).await;
    let client = host.create_agent_client("assistant");
    let question_task = client.send_message(build_text_message("What went wrong?")).await;
    assert!(
        get_state(&question_task) == "input-required" && get_status_text(&question_task).starts_with("Which trace?"),
        "{question_task}"
    );
    let answered_task =
        client.send_message(address_to_task(&question_task, build_text_message("a3ce929d0e0e4736"))).await;
    assert_eq!(get_answer(&answered_task), "The search service.");
    assert!(model.get_requests()[1].parse_json()["messages"][3]["content"].as_str().unwrap().contains("Cause: search"));

    let mut follow_up = build_text_message("Thanks");
    follow_up["contextId"] = question_task["contextId"].clone();
    client.send_message(follow_up).await;
    let messages = model.get_requests()[2].parse_json()["messages"].take();
    let contents = Vec::from_iter(messages.as_array().unwrap().iter().map(|message| &message["content"]));
    assert_eq!(contents, ["Be brief.", "What went wrong?", "The search service.", "Thanks"]);
}

#[tokio::test]
async fn recursive_self_delegation_fails_and_names_the_limit() {
    let model = Stub::start(|_| build_tool_call_completion("ask_assistant", json!({"message": "You do it"}))).await;
    let grants = "agents = [\"assistant\"]\nlimits = { depth = 2, delegations = 6 }";
    let host = start_assistant(grants, &model.build_model_config(), &[]).await;
    let task = host.create_agent_client("assistant").send_message(build_text_message("Go")).await;
    assert!(get_state(&task) == "failed" && get_status_text(&task).contains("limits.delegations"), "{task}");
    assert!(
        model
            .get_requests()
            .iter()
            .any(|request| request.body.contains("a delegation cycle exceeded the depth limit of 2"))
    );
}

#[tokio::test]
#[ignore = "needs a real model: see docs/models.md"]
async fn a_real_model_streams_a_chat() {
    let [url, name] = ["WARREN_TEST_MODEL_URL", "WARREN_TEST_MODEL"].map(|name| std::env::var(name).expect(name));
    let model =
        format!("[models.default]\nurl = {url:?}\nmodel = {name:?}\noptions = {{ temperature = 0, max_tokens = 400 }}");
    let host = start_assistant("", &model, &[]).await;
    let events = host
        .create_agent_client("assistant")
        .stream_message(build_text_message("What is the capital of France?"))
        .await
        .collect_remaining()
        .await;
    let chunks = Vec::from_iter(events.iter().flat_map(|event| get_texts(&event["artifactUpdate"]["artifact"])));
    println!("{chunks:?}");
    assert!(chunks.len() > 2 && chunks.concat().contains("Paris"), "{events:?}");
    assert_eq!(get_state(&events.last().unwrap()["statusUpdate"]), "completed");
}
