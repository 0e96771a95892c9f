//! The isolation, bounds and deletion of stored reasoning state.

use axum::{http::StatusCode, response::IntoResponse as _};
use serde_json::json;
use warren_tests::{Client, Host, Setup, build_text_message, try_run_ops, wait_until};

use super::fixture::get_answer;
use crate::services::stub::{Stub, build_completion};

const CONTEXT: &str = "shared-context";

/// Always answers "Noted.". If the last message starts with "Think", the reasoning is that message.
async fn start_model() -> Stub {
    Stub::start(|request| {
        let body = request.parse_json();
        let prompt = body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        if prompt == "Reject the state" && request.body.contains("reasoning_content") {
            return (StatusCode::BAD_REQUEST, "Invalid `signature` in `thinking` block").into_response();
        }
        let reasoning = if prompt.starts_with("Think") { prompt } else { "" };
        build_completion(&[json!({"reasoning_content": reasoning}), json!({"content": "Noted."})], "stop")
    })
    .await
}

async fn send_text(client: &Client, text: &str) {
    let mut message = build_text_message(text);
    message["contextId"] = CONTEXT.into();
    assert_eq!(get_answer(&client.send_message(message).await), "Noted.");
}

/// Returns the `reasoning_content` of each assistant message in the last request.
fn get_returned_reasoning(model: &Stub) -> Vec<String> {
    let body = model.get_requests().last().unwrap().parse_json();
    let answers = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant");
    answers.map(|message| message["reasoning_content"].as_str().unwrap_or_default().into()).collect()
}

fn query_stored_state(host: &Host) -> String {
    let database = rusqlite::Connection::open(host.get_data_directory().join("warren.db")).unwrap();
    database
        .query_row("SELECT coalesce(group_concat(CAST(value AS TEXT)), '') FROM state", [], |row| row.get(0))
        .unwrap()
}

#[tokio::test]
async fn reasoning_state_is_private_to_its_tenant_and_caller() {
    let model = start_model().await;
    let build_tenant_config = |tenant: &str| {
        format!(
            "[tenants.{tenant}]\nkeys.alice = {{ env = \"ALICE_{tenant}\" }}\nkeys.bob = {{ env = \"BOB_{tenant}\" }}\n\
             [tenants.{tenant}.agents.assistant]\nmodels = [\"default\"]\nagents = [\"reverse\"]\n\
             settings.instruction = \"Be brief.\"\n"
        )
    };
    let mut setup = Setup::new(&[])
        .config(&(model.build_model_config() + &build_tenant_config("acme") + &build_tenant_config("globex")));
    for tenant in ["acme", "globex"] {
        for plugin in ["assistant", "reverse"] {
            setup.install_plugin(&format!("{tenant}/{plugin}"), plugin);
        }
        for caller in ["ALICE", "BOB"] {
            setup = setup.env(&format!("{caller}_{tenant}"), &format!("{caller}-{tenant}-0123456789abcdef0123456789"));
        }
    }
    let host = setup.start().await;
    let create_client = |tenant: &str, caller: &str| {
        host.create_client(&format!("/tenants/{tenant}/agents/assistant"))
            .bearer(&format!("{caller}-{tenant}-0123456789abcdef0123456789"))
    };
    let owner = create_client("acme", "ALICE");
    send_text(&owner, "Think first").await;
    for other_client in [create_client("acme", "BOB"), create_client("globex", "ALICE")] {
        send_text(&other_client, "Hello").await;
        send_text(&other_client, "Hello again").await;
        assert_eq!(get_returned_reasoning(&model), [""]);
    }
    send_text(&owner, "Think second").await;
    send_text(&owner, "Hello").await;
    assert_eq!(get_returned_reasoning(&model), ["Think first", "Think second"], "equal answers keep their own state");

    send_text(&owner, "Reject the state").await;
    assert_eq!(get_returned_reasoning(&model), ["", "", ""], "the request is repeated without the rejected state");
}

#[tokio::test]
async fn reasoning_state_is_hidden_from_the_guest_bounded_and_deleted_with_the_context() {
    let model = start_model().await;
    let config = model.build_model_config() + "[tenants.default.agents.probe]\nmodels = [\"default\"]\n";
    let host = Setup::new(&["probe"]).config(&config).start().await;
    let client = host.create_agent_client("probe");
    let tools = json!([{"name": "f", "description": "Does it", "inputSchema": {"type": "object"}}]);

    try_run_ops(&client, Some(CONTEXT), &[json!({"op": "chat", "text": "Think without tools"})]).await;
    assert_eq!(query_stored_state(&host), "");

    let padding = "x".repeat(400 << 10);
    let chats = ["first", "second", "third"]
        .map(|name| json!({"op": "chat", "text": format!("Think {name} {padding}"), "tools": tools}));
    try_run_ops(&client, Some(CONTEXT), &chats).await;
    let state_ops = [
        json!({"op": "state-keys", "scope": "context"}),
        json!({"op": "state-keys", "scope": "agent"}),
        json!({"op": "state-get", "scope": "context", "key": "log"}),
        json!({"op": "state-set", "scope": "context", "key": "log"}),
    ];
    let results = try_run_ops(&client, Some(CONTEXT), &state_ops).await;
    assert_eq!(results, [json!({"ok": []}), json!({"ok": []}), json!({"ok": null}), json!({"ok": null})]);
    let stored_state = query_stored_state(&host);
    assert!(stored_state.len() <= 1 << 20, "{} bytes", stored_state.len());
    assert_eq!(["first", "second", "third"].map(|name| stored_state.contains(name)), [false, true, true]);

    host.write_file("warren.toml", config + "[tenants.default]\nretention = \"1s\"");
    wait_until("retention has deleted the state", async || query_stored_state(&host).is_empty().then_some(())).await;
}
