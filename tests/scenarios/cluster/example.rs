//! `examples/cluster`, as its README runs it.

use serde_json::{Value, json};
use warren_tests::{
    Host, Setup, build_text_message, get_plugin_path, get_texts, get_workspace_root, postgres::Server, wait_until,
};

const APP_KEY: &str = "2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae";
const ADMIN_TOKEN: &str = "fcde2b2edba56bf408601fb721fe9b5c338d10ee429ea04fae5511b68fbf8fb9";

async fn run_admin_command(host: &Host, arguments: &[&str]) -> Value {
    let output =
        host.build_command().args(arguments).args(["--json", "--url", &host.url, "--token", ADMIN_TOKEN]).output();
    let output = output.await.unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn a_deploy_or_rollback_through_one_host_serves_on_both() {
    let database = Server::shared().create_database().await;
    let config = std::fs::read_to_string(get_workspace_root().join("examples/cluster/warren.toml")).unwrap();
    let start_host = || {
        let setup = Setup::new(&[]).config(&config).env("WARREN_STORE", &database.get_url());
        setup.env("WARREN_ADMIN_TOKEN", ADMIN_TOKEN).env("WARREN_APP_KEY", APP_KEY).start()
    };
    let (first_host, second_host) = tokio::join!(start_host(), start_host());
    let wait_for_reply = async |host: &Host, expected_reply: &str| {
        let agent = host.create_agent_client("words").bearer(APP_KEY);
        let poll_reply = async || {
            agent
                .try_send_message(build_text_message("abc"))
                .await
                .ok()
                .filter(|task| get_texts(&task["artifacts"][0]) == [expected_reply])
        };
        wait_until("the host serves that version", poll_reply).await
    };

    run_admin_command(&first_host, &["deploy", get_plugin_path("reverse").to_str().unwrap(), "--name", "words"]).await;
    let task = wait_for_reply(&second_host, "cba").await;
    assert_eq!(first_host.create_agent_client("words").bearer(APP_KEY).get_task(&task).await, task);
    assert_eq!(
        second_host.create_client("").call_method("ListTasks", json!({})).await.unwrap_err().reason,
        "UNAUTHENTICATED"
    );

    run_admin_command(&second_host, &["deploy", get_plugin_path("echo").to_str().unwrap(), "--name", "words"]).await;
    wait_for_reply(&first_host, "abc").await;
    run_admin_command(&first_host, &["rollback", "words"]).await;
    wait_for_reply(&second_host, "cba").await;
    wait_for_reply(&start_host().await, "cba").await;
}
