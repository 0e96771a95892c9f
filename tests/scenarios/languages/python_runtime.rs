//! What ordinary Python code and libraries can rely on in a sandbox. The checks are in the `runtime-py` guest.

use serde_json::Value;
use tokio::process::Command;
use warren_tests::{
    ChildProcess, Client, Host, Setup, build_text_message, get_state, get_status_text, get_workspace_root,
};

use super::project::{Project, assert_success};
use crate::services::stub::ConnectionDetector;

async fn get_data(client: &Client, name: &str) -> Value {
    let task = client.send_message(build_text_message(name)).await;
    assert_eq!(get_state(&task), "completed", "{name}: {task}");
    task["status"]["message"]["parts"][0]["data"].clone()
}

async fn build_guest() -> Vec<u8> {
    let project = Project::new("python").await;
    assert_success(
        Command::new("cp")
            .arg("-R")
            .arg(get_workspace_root().join("tests/guests/runtime-py/."))
            .arg(&project.directory),
    )
    .await;
    for name in [".env", ".hidden", "ignored.json", "generated.txt"] {
        project.write_file(name, name.trim_end_matches(".txt"));
    }
    project.write_file(".gitignore", "ignored.json\r\ngenerated.txt\r\ncheck_threads.py\r\n");
    project.write_file(".warrenignore", "!generated.txt\n");
    project.write_file("warren.toml", "tenants.default.agents.weather.env = { BUILD_ONLY = 1, REGION = 'build' }");
    let output = assert_success(&mut project.create_warren_command(&["build"])).await;
    let expected = "needs-machine cannot be built for WebAssembly (the project -> optional-feature -> needs-machine)";
    assert!(output.contains(expected) && output.contains("undefined symbol: fork"), "{output}");
    std::fs::read(project.directory.join("weather.wasm")).unwrap()
}

async fn check_random_values_differ(client: &Client) {
    let first = get_data(client, "draw_random_values").await;
    let second = get_data(client, "draw_random_values").await;
    assert_eq!(first.as_object().unwrap().len(), 6);
    for (name, value) in first.as_object().unwrap() {
        assert_ne!(value, &second[name], "{name} repeats across sandboxes");
    }
}

async fn check_top_level_environment(host: &Host) {
    for (agent, expected) in [("runtime", "build"), ("peer", "operator"), ("bare", "unset")] {
        assert_eq!(
            get_status_text(&host.create_agent_client(agent).send_message(build_text_message("get_region")).await),
            expected
        );
    }
}

async fn check_failures(client: &Client) {
    for (name, expected) in [("fill_temporary_directory", "limits.memory"), ("raise_unprintable_error", "Unprintable")]
    {
        let task = client.send_message(build_text_message(name)).await;
        assert!(get_state(&task) == "failed" && get_status_text(&task).contains(expected), "{task}");
    }
}

#[tokio::test]
async fn libraries_work_unchanged() {
    let script = get_workspace_root().join("tests/scenarios/languages/web_server.py");
    let mut server = ChildProcess::start(Command::new("python3").arg(&script));
    let url = server.read_line().await;
    let denied_server = ConnectionDetector::new();
    let denied_port = denied_server.get_port();
    let setup = Setup::new(&[]).config(&format!(
        r#"
        models.default = {{ url = "{url}/v1", model = "scripted" }}
        tools.barrier.command = ["python3", {script:?}, "mcp"]
        [tenants.default.agents]
        bare.plugin = "runtime.wasm"
        peer = {{ plugin = "runtime.wasm", env.REGION = "operator", settings.url = "{url}", allow_hosts = ["{url}"] }}
        [tenants.default.agents.runtime]
        env = {{ OVERRIDDEN = "operator", REGION = "build" }}
        settings = {{ url = "{url}", denied_url = "http://127.0.0.1:{denied_port}/" }}
        allow_hosts = ["{url}"]
        models = ["default"]
        tools = ["barrier"]
        agents = ["peer"]
        "#
    ));
    setup.write_file("runtime.wasm", build_guest().await);
    let host = setup.start().await;
    let client = host.create_agent_client("runtime");

    let names = get_data(&client, "list").await["names"].take();
    assert_eq!(names.as_array().unwrap().len(), 22);
    // The second run of the last check shows that `/tmp` is private.
    for name in names.as_array().unwrap().iter().filter_map(Value::as_str).chain(["check_temporary_files"]) {
        get_data(&client, name).await;
    }
    assert!(!denied_server.has_connection());
    check_random_values_differ(&client).await;
    check_top_level_environment(&host).await;
    check_failures(&client).await;
}
