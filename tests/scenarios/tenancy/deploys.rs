//! Uploads, rollbacks and removals.

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};
use warren_tests::{
    Client, Host, Setup, address_to_task, build_text_message, compute_sha256, get_state, read_plugin, run_op,
    try_run_op, wait_until,
};

use super::{AdminClient, create_waiting_task, format_hashed_key, get_column};

const PLUGIN_PATH: &str = "/tenants/acme/plugins/helper";

/// Returns the name of the built plugin that serves `client`.
async fn get_serving_plugin(client: &Client) -> &'static str {
    let version = client.send_message(build_text_message("hi")).await["metadata"]["warren"]["version"].clone();
    ["echo", "reverse", "probe"].into_iter().find(|name| version == compute_sha256(read_plugin(name))).unwrap()
}

fn create_helper_client(host: &Host) -> Client {
    host.create_client("/tenants/acme/agents/helper")
}

#[tokio::test]
async fn upload_serves_immediately_persists_and_can_be_rolled_back() {
    let mut host = Host::start_with_plugins(&[]).await;
    let admin = AdminClient::from_host(&host);
    admin.expect_success(Method::PUT, PLUGIN_PATH, read_plugin("probe")).await;
    let waiting_task = create_waiting_task(&create_helper_client(&host)).await;
    for _ in 0..2 {
        let deployment = admin.expect_success(Method::PUT, PLUGIN_PATH, read_plugin("echo")).await;
        assert_eq!(
            (&deployment["version"], get_column(&deployment["agents"], "name")),
            (&json!(compute_sha256(read_plugin("echo"))), vec![&json!("helper")])
        );
    }
    assert_eq!(get_serving_plugin(&create_helper_client(&host)).await, "echo");

    host.restart().await;
    let admin = AdminClient::from_host(&host);
    let client = create_helper_client(&host);
    let rollback_path = format!("{PLUGIN_PATH}/rollback");
    assert_eq!(get_serving_plugin(&client).await, "echo");
    let final_task = client.send_message(address_to_task(&waiting_task, build_text_message("that one"))).await;
    assert_eq!((&*get_state(&final_task), &final_task["artifacts"][0]["name"]), ("completed", &json!("result")));

    admin.expect_success(Method::PUT, PLUGIN_PATH, read_plugin("reverse")).await;
    admin.expect_success(Method::POST, &rollback_path, "").await;
    assert_eq!(get_serving_plugin(&client).await, "echo");
    admin
        .expect_success(
            Method::POST,
            &format!("{rollback_path}?version={}", compute_sha256(read_plugin("probe"))[..8].to_uppercase()),
            "",
        )
        .await;
    assert_eq!(get_serving_plugin(&client).await, "probe");
    admin.expect_success(Method::DELETE, PLUGIN_PATH, "").await;
    assert_eq!(client.try_send_message(build_text_message("hi")).await.unwrap_err().reason, "NOT_FOUND");
    assert_eq!(get_state(&host.create_client("/tenants/acme").get_task(&final_task).await), "completed");
    admin.expect_success(Method::POST, &rollback_path, "").await;
    assert_eq!(get_serving_plugin(&client).await, "probe");

    let newest_first = ["probe", "", "probe", "echo", "reverse", "echo", "probe"];
    let digests =
        newest_first.map(|name| if name.is_empty() { json!(null) } else { json!(compute_sha256(read_plugin(name))) });
    assert_eq!(get_column(&admin.get_json(PLUGIN_PATH).await["deployments"], "version"), digests.each_ref());
}

#[tokio::test]
async fn no_request_fails_while_versions_switch() {
    let host = Host::start_with_plugins(&[]).await;
    let admin = AdminClient::from_host(&host);
    let client = create_helper_client(&host);
    for name in ["echo", "reverse"] {
        admin.expect_success(Method::PUT, PLUGIN_PATH, read_plugin(name)).await;
    }
    let switch_versions = async {
        for _ in 0..20 {
            admin.expect_success(Method::POST, &format!("{PLUGIN_PATH}/rollback"), "").await;
            client.send_message(build_text_message("hi")).await;
        }
    };
    let send_requests = async {
        loop {
            assert_eq!(get_state(&client.send_message(build_text_message("hi")).await), "completed");
        }
    };
    tokio::select! { () = switch_versions => {}, () = send_requests => {} }
}

#[tokio::test]
async fn rejected_upload_reports_the_cause_and_changes_nothing() {
    let setup = Setup::new(&[]);
    setup.install_plugin("acme/helper", "echo");
    let host = setup.start().await;
    let admin = AdminClient::from_host(&host);
    let initial_state = (admin.get_json(PLUGIN_PATH).await, admin.get_json("/usage").await["storage"].clone());
    for (bytes, fragment) in [
        (Vec::new(), "the file is empty"),
        (b"<html>".to_vec(), "not a WebAssembly component"),
        (wat::parse_str("(module)").unwrap(), "core module"),
        (wat::parse_str("(component)").unwrap(), "another world"),
        (read_plugin("reverse")[..5000].to_vec(), "rejected"),
    ] {
        let message = admin.expect_error(400, Method::PUT, PLUGIN_PATH, bytes).await;
        assert!(message.contains(fragment), "{message}");
    }
    assert!(
        admin
            .expect_error(404, Method::POST, &format!("{PLUGIN_PATH}/rollback"), "")
            .await
            .contains("no earlier version")
    );
    admin.expect_error(404, Method::DELETE, "/tenants/acme/plugins/absent", "").await;
    assert_eq!((admin.get_json(PLUGIN_PATH).await, admin.get_json("/usage").await["storage"].clone()), initial_state);
    assert_eq!(get_serving_plugin(&create_helper_client(&host)).await, "echo");
}

/// Sends the headers of a `length`-byte upload, without the body. Returns the open connection and the status line.
async fn begin_upload(host: &Host, length: usize) -> (impl Sized + use<>, String) {
    let mut connection = BufReader::new(tokio::net::TcpStream::connect(host.get_address()).await.unwrap());
    let head = format!(
        "PUT /admin{PLUGIN_PATH} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\nexpect: 100-continue\r\ncontent-length: {length}\r\n\r\n",
        AdminClient::from_host(host).token
    );
    connection.write_all(head.as_bytes()).await.unwrap();
    let mut line = String::new();
    connection.read_line(&mut line).await.unwrap();
    (connection, line)
}

#[tokio::test]
async fn uploads_are_bounded_in_size_number_and_storage() {
    let storage_quota = read_plugin("echo").len() + read_plugin("reverse").len() / 2;
    let config = format!("server.read_timeout = \"10m\"\ntenants.acme.quota.storage = \"{storage_quota}B\"");
    let host = Setup::new(&[]).config(&config).start().await;
    let admin = AdminClient::from_host(&host);
    assert!(begin_upload(&host, (256 << 20) + 1).await.1.contains("413"));

    let (stalled_connection, line) = begin_upload(&host, 1000).await;
    assert!(line.contains("100"), "{line}");
    assert!(admin.expect_error(429, Method::PUT, PLUGIN_PATH, read_plugin("echo")).await.contains("another upload"));
    admin.expect_success(Method::PUT, "/tenants/globex/plugins/helper", read_plugin("probe")).await;
    drop(stalled_connection);
    wait_until("the tenant may upload", async || {
        (admin.send_request(Method::PUT, PLUGIN_PATH, read_plugin("echo")).await.0 == 200).then_some(())
    })
    .await;

    assert!(admin.expect_error(429, Method::PUT, PLUGIN_PATH, read_plugin("reverse")).await.contains("quota.storage"));
    assert_eq!(get_serving_plugin(&create_helper_client(&host)).await, "echo");
}

#[tokio::test]
async fn a_deploy_key_changes_only_its_tenants_code_and_sees_no_other_tenant() {
    let config = format!(
        r#"[tenants.default]
        deploy_key = {}
        [tenants.acme]
        deploy_key = {}
        agents.granted = {{ plugin = "echo.wasm", settings.tone = "dry" }}
        [tenants.globex.agents.borrowed]
        plugin = "echo.wasm""#,
        format_hashed_key("default-key"),
        format_hashed_key("acme-key")
    );
    let setup = Setup::new(&["echo", "globex/reverse"]).config(&config);
    setup.write_file("globex/broken.wasm", "not wasm");
    let host = setup.start().await;
    let acme = AdminClient::with_token(&host, "acme-key");
    acme.expect_success(Method::PUT, PLUGIN_PATH, read_plugin("probe")).await;

    // A new name has no grants, whatever the tenant's other agents have.
    assert_eq!(run_op(&create_helper_client(&host), json!({ "op": "settings" })).await, json!({}));
    let http_result =
        try_run_op(&create_helper_client(&host), json!({ "op": "http", "url": format!("{}/healthz", host.url) })).await;
    assert_eq!(http_result["error"]["code"], "denied");

    let get_rollback_error = async |digest: String| {
        let path = format!("{PLUGIN_PATH}/rollback?version={digest}");
        acme.expect_error(404, Method::POST, &path, "").await.replace(&digest, "DIGEST")
    };
    assert_eq!(
        get_rollback_error(compute_sha256(read_plugin("reverse"))).await,
        get_rollback_error(compute_sha256("nothing")).await
    );

    // Other tenants use the plugin directory's echo.wasm, which the default tenant's key must not replace for them.
    AdminClient::with_token(&host, "default-key")
        .expect_success(Method::PUT, "/tenants/default/plugins/echo", read_plugin("probe"))
        .await;
    assert_eq!(get_serving_plugin(&host.create_agent_client("echo")).await, "probe");
    assert_eq!(get_serving_plugin(&host.create_client("/tenants/globex/agents/borrowed")).await, "echo");

    host.write_file("warren.toml", "[tenants.globex");
    host.wait_for_log("is not valid").await;
    let overview = acme.get_json("/tenants").await;
    assert_eq!(get_column(&overview["tenants"], "name"), ["acme"]);
    assert_eq!([&overview["problems"], &overview["host"]], [&json!([]), &json!(null)]);
    assert!(!overview.to_string().contains("globex"), "{overview}");
}

#[tokio::test]
async fn uploads_and_rollbacks_add_no_agent_past_the_quota() {
    let host = Setup::new(&[]).config("tenants.acme.quota.agents = 1").start().await;
    let admin = AdminClient::from_host(&host);
    let other_path = "/tenants/acme/plugins/other";
    admin.expect_success(Method::PUT, PLUGIN_PATH, read_plugin("echo")).await;
    assert!(admin.expect_error(429, Method::PUT, other_path, read_plugin("echo")).await.contains("quota.agents"));
    admin.expect_success(Method::PUT, PLUGIN_PATH, read_plugin("reverse")).await;
    admin.expect_success(Method::DELETE, PLUGIN_PATH, "").await;
    admin.expect_success(Method::PUT, other_path, read_plugin("echo")).await;
    assert!(
        admin.expect_error(429, Method::POST, &format!("{PLUGIN_PATH}/rollback"), "").await.contains("quota.agents")
    );
}

/// Waits until the host has processed all earlier changes to its plugin directory, including deletions.
async fn wait_for_directory_scan(host: &Host) {
    let marker = host.create_client("/tenants/marker/agents/echo");
    host.install_plugin("marker/echo", "echo");
    wait_until("the marker agent is served", async || marker.try_send_message(build_text_message("hi")).await.ok())
        .await;
    std::fs::remove_file(host.get_plugin_directory().join("marker/echo.wasm")).unwrap();
    wait_until("the marker agent is removed", async || marker.try_send_message(build_text_message("hi")).await.err())
        .await;
}

#[tokio::test]
async fn deleted_file_is_removed_for_other_tenants_even_if_an_upload_replaced_it() {
    let host = Setup::new(&["echo"]).config("tenants.acme.agents.helper.plugin = 'echo.wasm'").start().await;
    AdminClient::from_host(&host)
        .expect_success(Method::PUT, "/tenants/default/plugins/echo", read_plugin("reverse"))
        .await;
    std::fs::remove_file(host.get_plugin_directory().join("echo.wasm")).unwrap();
    wait_until("the file's agent is removed", async || {
        create_helper_client(&host).try_send_message(build_text_message("hi")).await.err()
    })
    .await;
    assert_eq!(get_serving_plugin(&host.create_agent_client("echo")).await, "reverse");
}

#[tokio::test]
async fn touching_a_file_does_not_undo_a_removal() {
    let host = Host::start_with_plugins(&["echo"]).await;
    AdminClient::from_host(&host).expect_success(Method::DELETE, "/tenants/default/plugins/echo", "").await;
    host.install_plugin("echo", "echo");
    wait_for_directory_scan(&host).await;
    assert_eq!(
        host.create_agent_client("echo").try_send_message(build_text_message("hi")).await.unwrap_err().reason,
        "NOT_FOUND"
    );
}

#[tokio::test]
async fn file_moved_to_an_equivalent_path_keeps_serving() {
    let host = Host::start_with_plugins(&["echo"]).await;
    std::fs::create_dir(host.get_plugin_directory().join("default")).unwrap();
    std::fs::rename(
        host.get_plugin_directory().join("echo.wasm"),
        host.get_plugin_directory().join("default/echo.WASM"),
    )
    .unwrap();
    wait_for_directory_scan(&host).await;
    assert_eq!(get_serving_plugin(&host.create_agent_client("echo")).await, "echo");
    std::fs::remove_file(host.get_plugin_directory().join("default/echo.WASM")).unwrap();
    wait_until("the agent is removed", async || {
        host.create_agent_client("echo").try_send_message(build_text_message("hi")).await.err()
    })
    .await;
}
