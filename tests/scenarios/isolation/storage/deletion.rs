//! `warren state` and `warren erase`.

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{Host, build_ops_message, client::create_http_client, get_plugin_path, try_run_ops, wait_until};

use super::{Backend, build_state_write, call_admin_api, create_client, list_state_keys, test_each_backend};

test_each_backend!(state_command_lists_and_deletes_entries, erase_deletes_one_caller_and_then_the_tenant);

/// Returns the standard output, or the standard error if the command fails.
async fn run_command(host: &Host, line: &str) -> Result<String, String> {
    let mut command = host.build_command();
    command.env("WARREN_URL", &host.url).env("WARREN_DATA", host.get_data_directory());
    let output = command.env_remove("WARREN_TOKEN").args(line.split(' ')).output().await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stderr) }
}

async fn run_json_command(host: &Host, line: &str) -> Value {
    serde_json::from_str(&run_command(host, &format!("{line} --json")).await.unwrap()).unwrap()
}

/// In both tenants, each caller runs one task, which writes the shared key and a context key with the caller's name.
async fn start_populated_host(backend: &Backend, tenant_settings: &str) -> Host {
    let host = backend.start_host("", tenant_settings).await;
    for (tenant, caller) in [("a", "alice"), ("a", "bob"), ("b", "alice"), ("b", "bob")] {
        let ops = [build_state_write("agent", "shared", "12345"), build_state_write("context", caller, "123")];
        try_run_ops(&create_client(&host, tenant, caller), Some("chat"), &ops).await;
    }
    host
}

async fn state_command_lists_and_deletes_entries(backend: Backend) {
    let host =
        start_populated_host(&backend, &format!("deploy_key.sha256 = '{}'", warren_tests::compute_sha256("deploy")))
            .await;
    let page = run_json_command(&host, "state --tenant a --limit 2").await;
    let expected_entries = json!([
        { "agent": "probe", "caller": "", "contextId": "", "key": "shared", "bytes": 5 },
        { "agent": "probe", "caller": "alice", "contextId": "chat", "key": "alice", "bytes": 3 },
    ]);
    assert_eq!(page["entries"], expected_entries);
    let table = run_command(&host, &format!("state --tenant a --page {}", page["nextPageToken"].as_str().unwrap()))
        .await
        .unwrap();
    assert!(table.contains("bob") && !table.contains("alice") && !table.contains("--page"), "{table}");

    let error = run_command(&host, "state --tenant a --caller bob --delete").await.unwrap_err();
    assert!(error.contains("caller \"bob\"") && error.contains("--yes"), "{error}");
    for (method, path, expected_status) in [
        (Method::GET, "/tenants/a/state?pageToken=x", 400),
        (Method::GET, "/tenants/a%20b/state", 400),
        (Method::DELETE, "/tenants/a/state?limit=1", 400),
        (Method::DELETE, "/tenants/a/state?prefix=", 400),
        (Method::DELETE, "/tenants/a/state?calller=bob", 400),
        (Method::DELETE, "/tenants/a/data?calller=bob", 400),
        // An empty filter is a value that matches nothing here, and does not select everything.
        (Method::DELETE, "/tenants/a/state?agent=", 200),
        (Method::DELETE, "/tenants/a/state?caller=", 200),
    ] {
        assert_eq!(call_admin_api(&host, method, path).await.0, expected_status, "{path}");
    }
    for route in ["state", "data"] {
        let request =
            create_http_client().delete(format!("{}/admin/tenants/a/{route}", host.url)).bearer_auth("deploy");
        assert_eq!(request.send().await.unwrap().status(), 403);
    }
    assert_eq!(list_state_keys(&host, "a").await, ["shared", "alice", "bob"]);

    for filter in ["--caller bob", "--shared"] {
        let result = run_json_command(&host, &format!("state --tenant a {filter} --delete --yes")).await;
        assert_eq!(result, json!({ "stateEntries": 1 }));
    }
    assert_eq!(list_state_keys(&host, "a").await, ["alice"]);
    assert_eq!(list_state_keys(&host, "b").await, ["shared", "alice", "bob"]);
}

async fn erase_deletes_one_caller_and_then_the_tenant(backend: Backend) {
    let mut host = start_populated_host(&backend, "").await;
    run_command(&host, &format!("deploy {} --tenant a", get_plugin_path("echo").display())).await.unwrap();
    let client = create_client(&host, "a", "alice");
    let running_task =
        client.start_task(build_ops_message(json!([{ "op": "working" }, { "op": "sleep", "ms": 800_000 }]))).await;
    client.wait_for_state(&running_task, "working").await;
    let count_tasks = async |host: &Host, query: &str| {
        call_admin_api(host, Method::GET, &format!("/tasks?{query}")).await.1["total"].clone()
    };

    assert!(run_command(&host, "erase --tenant a --caller alice").await.unwrap_err().contains("--yes"));
    let report = run_json_command(&host, "erase --tenant a --caller alice --yes").await;
    let expected_report = json!({
        "canceledTasks": 1, "tasks": 2, "stateEntries": 1, "plugins": 0, "usageRows": 0, "retainedPlugins": [],
        "complete": true,
    });
    assert_eq!(report, expected_report);
    assert!(client.try_get_task(&running_task).await.is_err());
    assert_eq!(count_tasks(&host, "tenant=a").await, 1);
    assert_eq!(list_state_keys(&host, "a").await, ["shared", "bob"]);
    wait_until("the sandbox is released", async || {
        let (_, overview) = call_admin_api(&host, Method::GET, "/tenants?tenant=a").await;
        (overview["tenants"][0]["load"]["running"] == 0).then_some(())
    })
    .await;

    let output = run_command(&host, "erase --tenant a --yes").await.unwrap();
    assert!(output.contains("still stored: probe."), "{output}");
    for is_restarted in [false, true] {
        if is_restarted {
            host.restart().await;
        }
        let (_, overview) = call_admin_api(&host, Method::GET, "/tenants?tenant=a").await;
        assert_eq!(overview["tenants"][0]["agents"], json!([]), "restarted: {is_restarted}");
        assert_eq!(call_admin_api(&host, Method::GET, "/tenants/a/plugins/echo").await.0, 404);
        assert_eq!(call_admin_api(&host, Method::GET, "/usage?tenant=a").await.1["totals"], json!([]));
        assert_eq!([count_tasks(&host, "tenant=a").await, count_tasks(&host, "tenant=b").await], [0, 2]);
        assert!(list_state_keys(&host, "a").await.is_empty());
    }
    assert_eq!(list_state_keys(&host, "b").await, ["shared", "alice", "bob"]);
    try_run_ops(&create_client(&host, "b", "bob"), None, &[json!({ "op": "counter" })]).await;
}
