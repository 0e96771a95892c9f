//! Accepted and rejected formats of keys, tokens, units and arguments.

use serde_json::json;
use warren_tests::{Host, Setup, build_text_message, run_op};

use super::{
    AdminClient,
    commands::{build_host_command, build_local_command, run_for_json, run_for_stdout},
    get_column,
};

#[tokio::test]
async fn ambiguous_value_is_rejected_with_the_expected_format() {
    let key_output = run_for_stdout(&mut build_local_command(&Setup::new(&[]), "key")).await;
    for (toml, hint) in [
        ("limits.memory = 128", "a unit, such as \"128MiB\""),
        ("limits.memory = '128'", "a unit, such as \"128MiB\""),
        ("limits.memory = '1,5GiB'", "such as \"128MiB\""),
        ("limits.cpu = 30", "such as \"30s\""),
        ("tenants.a.quota.rate = 500", "such as \"500/s\""),
        ("tenants.a.keys.k = 'written-out'", "{ env = \"NAME\" }"),
        ("tenants.a.keys.k = { env = 'PRINTED' }", "one line of ASCII"),
        ("tenants.a.deploy_key = { env = 'QUOTED' }", "one line of ASCII"),
        ("server.admin_token = { env = 'PRINTED' }", "one line of ASCII"),
    ] {
        let setup = Setup::new(&[]).config(toml).env("PRINTED", &key_output).env("QUOTED", "“warren_0”");
        let log = setup.try_start().await.err().unwrap_or_else(|| panic!("{toml} was accepted"));
        assert!(log.contains("line 1") && log.contains(hint) && !log.contains("warren_"), "{toml} gave {log}");
    }
}

#[tokio::test]
async fn multiline_setting_normalizes_crlf() {
    let config = "[tenants.default.agents.probe.settings]\r\ntext = \"\"\"\r\none\r\ntwo\\r\\n\"\"\"\r\n";
    let host = Setup::new(&["probe"]).config(config).start().await;
    assert_eq!(run_op(&host.create_client(""), json!({ "op": "settings" })).await["text"], "one\ntwo\r\n");
}

#[tokio::test]
async fn scopes_may_be_listed_with_commas_or_spaces() {
    let setup = Setup::new(&["probe"]);
    let key_output = run_for_json(build_local_command(&setup, "key alice --scope").arg("read, write admin")).await;
    let config = format!(
        "{}\nkeys.bob = {{ env = 'BOB', scopes = ['read write admin'] }}",
        key_output["toml"].as_str().unwrap()
    );
    let host = setup.config(&config).env("BOB", "bob's key").start().await;
    for key in [key_output["key"].as_str().unwrap(), "bob's key"] {
        let task_info = run_op(&host.create_client("").bearer(key), json!({ "op": "task" })).await;
        assert_eq!(task_info["scopes"], json!(["read", "write", "admin"]));
    }
}

#[tokio::test]
async fn url_token_state_and_date_arguments_are_normalized() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let task = host.create_client("").send_message(build_text_message("hi")).await;
    let token = AdminClient::from_host(&host).token;
    for (option, value) in [
        ("--url", format!("{}/console/#/tasks", host.url)),
        ("--url", format!(" {}/admin/\r", host.get_address())),
        ("--token", format!("\u{feff}{token}\r\n")),
        ("--token", format!("Bearer {token}")),
        ("--state", "TASK_STATE_COMPLETED".into()),
        ("--since", "2020-01-02".into()),
        ("--since", "2020-01-02 03:04:05+01:00".into()),
        ("--since", "2 Days".into()),
    ] {
        let page = run_for_json(build_host_command(&host, "tasks").args([option, &value])).await;
        assert_eq!(get_column(&page["tasks"], "id"), [&task["id"]], "{option} {value:?}");
    }
}
