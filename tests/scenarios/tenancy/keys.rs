//! API keys and scopes.

use serde_json::json;
use warren_tests::{
    Binding, Setup, address_to_task, build_ops_message, build_text_message, client::create_http_client, compute_sha256,
    get_op_results, get_state, run_op, wait_until,
};

use super::{create_waiting_task, format_hashed_key};

#[tokio::test]
async fn key_is_accepted_in_either_header_and_only_its_name_reaches_the_turn() {
    let setup = Setup::new(&["probe"]).env("ALICE_KEY", "alice-secret");
    let file = setup.temp_directory().join("bob.key");
    std::fs::write(&file, "\u{feff}bob-secret\r\n").unwrap();
    let config = format!(
        "[tenants.default.keys]\nalice = {{ env = \"ALICE_KEY\" }}\nbob = {{ file = {file:?} }}\ncarol = {{ sha256 = \"{}\" }}",
        compute_sha256("carol-secret").to_uppercase()
    );
    let host = setup.config(&config).start().await;
    for binding in Binding::ALL {
        let client = host.create_client("").with_binding(binding);
        for (name, header, value) in [
            ("alice", "authorization", "Bearer alice-secret"),
            ("bob", "authorization", "bearer  bob-secret"),
            ("carol", "x-api-key", "carol-secret"),
        ] {
            let message = build_ops_message(
                json!([{ "op": "task" }, { "op": "message" }, { "op": "env" }, { "op": "settings" }]),
            );
            let task = client.clone().header(header, value).send_message(message).await;
            assert_eq!(get_op_results(&task)[0]["ok"]["caller"], name);
            assert!(!task.to_string().contains("-secret"), "{task}");
        }
        for invalid_key in ["alice-secre", "alice-secret2", "alice", "", &compute_sha256("carol-secret")] {
            let failure =
                client.clone().bearer(invalid_key).try_send_message(build_text_message("hello")).await.unwrap_err();
            assert_eq!(failure.reason, "UNAUTHENTICATED", "{invalid_key:?}");
        }
    }
    let response = create_http_client().post(&host.url).body("{}").send().await.unwrap();
    assert_eq!(response.status(), 401);
    assert!(response.headers()["www-authenticate"].to_str().unwrap().starts_with("Bearer"));
    assert!(!host.read_log().contains("-secret"));
}

#[tokio::test]
async fn key_rotation_applies_immediately_and_keeps_the_callers_tasks() {
    let build_config = |key: &str| format!("tenants.default.keys.alice = {}", format_hashed_key(key));
    let host = Setup::new(&["probe"]).config(&build_config("old")).start().await;
    let old_client = host.create_client("").bearer("old");
    let new_client = host.create_client("").bearer("new");
    let task = old_client.send_message(build_text_message("hello")).await;
    host.write_file("warren.toml", build_config("new"));
    wait_until("the new key can read the task", async || new_client.try_get_task(&task).await.ok()).await;
    assert_eq!(old_client.try_get_task(&task).await.unwrap_err().reason, "UNAUTHENTICATED");
}

#[tokio::test]
async fn a_skill_needs_its_scopes_on_every_turn() {
    let build_config = |scopes: &str| {
        format!(
            r#"[tenants.default]
            keys.alice = {{ sha256 = "{}", scopes = {scopes} }}
            keys.bob = {{ sha256 = "{}", scopes = ["read"] }}
            agents.probe.card.skills = [{{ id = "probe", scopes = ["read", "write"] }}]"#,
            compute_sha256("a"),
            compute_sha256("b"),
        )
    };
    let host = Setup::new(&["probe"]).config(&build_config(r#"["read", "write"]"#)).start().await;
    let alice = host.create_client("").bearer("a");
    let bob = host.create_client("").bearer("b");
    assert_eq!(run_op(&alice, json!({ "op": "task" })).await["scopes"], json!(["read", "write"]));
    for binding in Binding::ALL {
        assert_eq!(
            bob.with_binding(binding).try_send_message(build_text_message("hello")).await.unwrap_err().reason,
            "PERMISSION_DENIED"
        );
    }

    let task = create_waiting_task(&alice).await;
    host.write_file("warren.toml", build_config("[]"));
    wait_until("alice's scopes are revoked", async || alice.try_send_message(build_text_message("hello")).await.err())
        .await;
    assert_eq!(
        alice.try_send_message(address_to_task(&task, build_text_message("this one"))).await.unwrap_err().reason,
        "PERMISSION_DENIED"
    );
    assert_eq!(get_state(&alice.get_task(&task).await), "input-required");
}
