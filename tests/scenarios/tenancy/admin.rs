//! The admin API: authentication and responses.

use std::os::unix::fs::PermissionsExt as _;

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{
    Host, Setup, build_ops_message, build_text_message, client::create_http_client, compute_sha256, get_state,
    read_plugin, run_op, wait_until,
};

use super::{AdminClient, create_waiting_task, format_hashed_key, get_column, start_running_task};

#[tokio::test]
async fn every_route_requires_the_token_and_a_deploy_key_is_scoped_to_its_plugins() {
    let config = format!(
        "[tenants.acme]\nkeys.alice = {}\ndeploy_key = {}",
        format_hashed_key("alice"),
        format_hashed_key("deployer")
    );
    let host = Setup::new(&["echo", "acme/echo"]).config(&config).start().await;
    let task = host.create_client("/tenants/acme").bearer("alice").send_message(build_text_message("hi")).await;
    let task = format!("/tasks/{}", task["id"].as_str().unwrap());
    let mut routes = ["/tasks", &task, &format!("{task}/timeline"), "/logs", "/usage?tenant=acme", "/unknown"]
        .map(|path| (Method::GET, path.to_owned()))
        .to_vec();
    routes.extend(
        [&format!("{task}/cancel"), "/route/tenants/acme", "/playground/tenants/acme"]
            .map(|path| (Method::POST, path.into())),
    );
    for tenant in ["default", "absent"] {
        let plugin = format!("/tenants/{tenant}/plugins/echo");
        routes.extend([Method::GET, Method::PUT, Method::DELETE].map(|method| (method, plugin.clone())));
        routes
            .extend([(Method::POST, format!("{plugin}/rollback")), (Method::GET, format!("/tenants?tenant={tenant}"))]);
    }
    let mut error_messages = std::collections::HashSet::new();
    for (method, path) in routes {
        let anonymous_response =
            create_http_client().request(method.clone(), format!("{}/admin{path}", host.url)).send().await.unwrap();
        assert_eq!(anonymous_response.status(), 401, "{path}");
        for token in ["", "wrong", "alice"] {
            AdminClient::with_token(&host, token).expect_error(401, method.clone(), &path, "").await;
        }
        error_messages.insert(AdminClient::with_token(&host, "deployer").expect_error(403, method, &path, "").await);
    }
    assert_eq!(error_messages.len(), 1, "the error messages differ: {error_messages:?}");
    for token in ["deployer", &AdminClient::from_host(&host).token] {
        let result = host.create_client("/tenants/acme").bearer(token).try_send_message(build_text_message("hi")).await;
        assert_eq!(result.unwrap_err().reason, "UNAUTHENTICATED");
    }
}

#[tokio::test]
async fn generated_token_is_private_persistent_and_overridden_by_config() {
    let mut host = Setup::new(&[]).env("ADMIN", "configured").start().await;
    let token = AdminClient::from_host(&host).token;
    assert_eq!(
        std::fs::metadata(host.get_data_directory().join("admin-token")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(token.len() > 64 && !host.read_log().contains(&token));
    host.restart().await;
    AdminClient::with_token(&host, &token).get_json("/tenants").await;

    host.write_file("warren.toml", "server.admin_token = { env = \"ADMIN\" }");
    let configured_admin = AdminClient::with_token(&host, "configured");
    wait_until("the config is reloaded", async || {
        (configured_admin.send_request(Method::GET, "/tenants", "").await.0 == 200).then_some(())
    })
    .await;
    AdminClient::with_token(&host, &token).expect_error(401, Method::GET, "/tenants", "").await;
}

#[tokio::test]
async fn the_overview_names_grants_and_problems_but_no_values() {
    let config = format!(
        r#"[tenants.acme]
        keys.alice = {}
        quota = {{ running = 7, storage = "1GiB" }}
        [tenants.acme.agents.planner]
        plugin = "assistant.wasm"
        limits.memory = "64MiB"
        settings.tone = "hidden-setting"
        allow_hosts = ["https://*.example.org"]
        secrets.maps = {{ env = "MAPS", host = "maps.example.org" }}"#,
        format_hashed_key("a")
    );
    let setup = Setup::new(&["acme/assistant"]).config(&config).env("MAPS", "hidden-secret");
    setup.write_file("acme/broken.wasm", "not wasm");
    let host = setup.start().await;
    let overview = AdminClient::from_host(&host).get_json("/tenants").await;
    assert!(
        !overview.to_string().contains("hidden") && !overview.to_string().contains(&compute_sha256("a")),
        "{overview}"
    );
    assert_eq!(get_column(&overview["problems"], "subject"), ["acme/broken.wasm"]);
    let acme = &overview["tenants"][0];
    assert_eq!(
        [&acme["keys"], &acme["quota"]["running"], &acme["quota"]["storage"]],
        [&json!(["alice"]), &json!(7), &json!(1 << 30)]
    );
    let planner = &acme["agents"][1];
    assert_eq!([&planner["path"], &planner["plugin"]], ["/tenants/acme/agents/planner", "assistant"]);
    assert_eq!(
        (&planner["version"], &planner["limits"]["memory"]),
        (&json!(compute_sha256(read_plugin("assistant"))), &json!(64 << 20))
    );
    assert_eq!([&planner["grants"]["secrets"][0], &planner["grants"]["hosts"][0]], ["maps", "https://*.example.org"]);
    assert_eq!(get_column(&planner["ungranted"], "line"), ["models = [\"default\"]", "settings.instruction = \"…\""]);
}

#[tokio::test]
async fn tasks_of_all_callers_are_filtered_paged_and_canceled() {
    let config = format!(
        "tenants.default.public = true\ntenants.acme.keys = {{ alice = {}, bob = {} }}",
        format_hashed_key("a"),
        format_hashed_key("b")
    );
    let host = Setup::new(&["echo", "acme/probe"]).config(&config).start().await;
    let admin = AdminClient::from_host(&host);
    let acme = host.create_client("/tenants/acme");
    let running_task = start_running_task(&acme.clone().bearer("a")).await;
    let waiting_task = create_waiting_task(&acme.clone().bearer("b")).await;
    let mut task_ids = vec![running_task["id"].clone(), waiting_task["id"].clone()];
    for _ in 0..5 {
        task_ids.push(host.create_client("").send_message(build_text_message("hi")).await["id"].clone());
    }
    let context = format!("context={}", waiting_task["contextId"].as_str().unwrap());
    for (filter, expected_ids) in [
        ("tenant=acme", &task_ids[..2]),
        ("caller=alice", &task_ids[..1]),
        ("agent=echo&state=", &task_ids[2..]),
        ("state=INPUT_REQUIRED", &task_ids[1..2]),
        (&context, &task_ids[1..2]),
        ("since=1h", &task_ids),
        ("since=2999-01-01T00:00:00Z", &[]),
    ] {
        let mut listed_ids = Vec::new();
        let mut token = Some(String::new());
        while let Some(page_token) = token {
            let page = admin.get_json(&format!("/tasks?{filter}&limit=2&pageToken={page_token}")).await;
            assert_eq!(page["total"], expected_ids.len(), "{filter}");
            listed_ids.extend(get_column(&page["tasks"], "id").into_iter().map(Value::to_string));
            token = page["nextPageToken"].as_str().map(Into::into);
        }
        let mut expected: Vec<_> = expected_ids.iter().map(Value::to_string).collect();
        expected.sort();
        listed_ids.sort();
        assert_eq!(listed_ids, expected, "{filter}");
    }

    let cancel_path = format!("/tasks/{}/cancel", running_task["id"].as_str().unwrap());
    assert_eq!(admin.expect_success(Method::POST, &cancel_path, "").await["state"], "canceled");
    assert_eq!(get_state(&acme.bearer("a").get_task(&running_task).await), "canceled");
    assert!(admin.expect_error(400, Method::POST, &cancel_path, "").await.contains("already canceled"));
    admin.expect_error(404, Method::GET, "/tasks/absent", "").await;
}

#[tokio::test]
async fn invalid_parameter_is_named_in_the_error() {
    let host = Host::start_with_plugins(&[]).await;
    for (path, fragment) in [
        ("/tasks?tennant=acme", "tennant"),
        ("/tasks?state=done", "completed"),
        ("/tasks?limit=0", "limit"),
        ("/tasks?since=yesterday", "since"),
        ("/tasks?pageToken=x", "pageToken"),
        ("/tasks?caller=%00", "caller"),
        ("/logs?after=3", "after"),
        ("/logs?level=loud", "level"),
        ("/usage?step=90s", "whole minutes"),
        ("/usage?step=1us", "whole minutes"),
        ("/usage?since=10years&step=1m", "intervals"),
        ("/tenants/a.b/plugins/echo", "tenant"),
        ("/tenants/acme/plugins/a%2Fb", "name"),
    ] {
        assert!(
            AdminClient::from_host(&host).expect_error(400, Method::GET, path, "").await.contains(fragment),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_task_shows_its_whole_timeline_and_its_children() {
    let config = "tenants.default.agents.probe.agents = [\"echo\"]";
    let host = Setup::new(&["probe", "echo"]).config(config).start().await;
    let mut op_list = vec![json!({ "op": "send", "address": "echo", "text": "hi" })];
    op_list.extend(vec![json!({ "op": "flush" }); 80]);
    let task = host.create_agent_client("probe").send_message(build_ops_message(op_list.into())).await;
    let admin = AdminClient::from_host(&host);
    let path = format!("/tasks/{}", task["id"].as_str().unwrap());
    let detail = admin.get_json(&path).await;
    assert_eq!(detail["task"], task);
    assert_eq!(
        [get_column(&detail["children"], "agent"), get_column(&detail["children"], "parent")],
        [[&json!("echo")], [&task["id"]]]
    );

    let mut page = detail["timeline"].clone();
    let mut entries = Vec::new();
    assert_eq!(page["hasMore"], true);
    loop {
        entries.extend(page["entries"].as_array().unwrap().clone());
        if page["hasMore"] == false {
            break;
        }
        page = admin.get_json(&format!("{path}/timeline?after={}", page["next"])).await;
    }
    assert!(entries.iter().zip(1..).all(|(entry, seq)| entry["seq"] == seq));
    assert_eq!(entries[0]["received"]["message"]["role"], "ROLE_USER");
    assert_eq!(entries.iter().filter(|entry| entry["artifact"].is_object()).count(), 81);
    assert_eq!(get_state(entries.last().unwrap()), "completed");
}

#[tokio::test]
async fn logs_are_filtered_and_followed_without_a_gap() {
    let mut host = Host::start_with_plugins(&["probe", "acme/probe"]).await;
    let build_log_op = |level: &str, text: &str| json!({ "op": "log", "level": level, "text": text });
    let admin = AdminClient::from_host(&host);
    let start_cursor = admin.get_json("/logs").await["cursor"].clone();
    host.create_client("")
        .send_message(build_ops_message(json!([
            build_log_op("debug", "1"),
            build_log_op("info", "2"),
            build_log_op("error", "3")
        ])))
        .await;
    let task =
        host.create_client("/tenants/acme").send_message(build_ops_message(json!([build_log_op("warn", "4")]))).await;
    let task_filter = format!("task={}", task["id"].as_str().unwrap());
    for (filter, texts) in [
        ("limit=2", vec!["3", "4"]),
        ("level=warn&tenant=default", vec!["3"]),
        (&task_filter, vec!["4"]),
        ("agent=other", vec![]),
    ] {
        assert_eq!(get_column(&admin.get_json(&format!("/logs?{filter}")).await["lines"], "text"), texts, "{filter}");
    }
    let mut cursor = start_cursor;
    for texts in [vec!["1", "2", "3"], vec!["4"], vec![], vec![]] {
        let page = admin.get_json(&format!("/logs?limit=3&after={}", cursor.as_str().unwrap())).await;
        assert_eq!(get_column(&page["lines"], "text"), texts);
        cursor = page["cursor"].clone();
    }
    host.restart().await;
    run_op(&host.create_client(""), build_log_op("info", "5")).await;
    let page = AdminClient::from_host(&host).get_json(&format!("/logs?after={}", cursor.as_str().unwrap())).await;
    assert_eq!(get_column(&page["lines"], "text"), ["5"]);
}

#[tokio::test]
async fn playground_has_a_separate_caller_identity_in_each_tenant() {
    let config = format!(
        "[tenants.acme]\nkeys.operator = {}\nquota.rate = \"2/day\"\nagents.probe.card.skills = [{{ id = \"probe\", scopes = [\"staff\"] }}]",
        format_hashed_key("key")
    );
    let host = Setup::new(&["acme/probe", "acme/reverse"]).config(&config).start().await;
    let admin = AdminClient::from_host(&host);
    let create_playground_client =
        |base: &str| host.create_client(&format!("/admin/playground/tenants/acme{base}")).bearer(&admin.token);
    let task_info = run_op(&create_playground_client("/agents/probe"), json!({ "op": "task" })).await;
    assert_eq!([&task_info["caller"], &task_info["tenant"], &task_info["scopes"][0]], ["@operator", "acme", "staff"]);
    let events = create_playground_client("")
        .stream_message(build_text_message("reverse this text"))
        .await
        .collect_remaining()
        .await;
    assert_eq!(get_state(&events.last().unwrap()["statusUpdate"]), "completed");

    let params = json!({ "message": build_text_message("reverse this text") }).to_string();
    let explanation = admin.expect_success(Method::POST, "/route/tenants/acme", params.clone()).await;
    assert_eq!(explanation["route"], json!({ "agent": "reverse", "skill": "reverse-text", "rule": "ranked" }));
    admin.expect_error(404, Method::POST, "/route/tenants/absent", params).await;
    assert_eq!(admin.get_json("/tasks").await["total"], 2, "explaining a route creates no task");

    let key_client = host.create_client("/tenants/acme/agents/reverse").bearer("key");
    let caller_task = key_client.send_message(build_text_message("hi")).await;
    assert_eq!(create_playground_client("").try_get_task(&caller_task).await.unwrap_err().reason, "TASK_NOT_FOUND");
    assert_eq!(key_client.try_get_task(&events[0]["task"]).await.unwrap_err().reason, "TASK_NOT_FOUND");
}
