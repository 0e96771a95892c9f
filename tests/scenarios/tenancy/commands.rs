//! The CLI's admin commands.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt as _, BufReader},
    process::Command,
    time::timeout,
};
use warren_tests::{
    Host, Setup, TIMEOUT, build_ops_message, build_text_message, compute_sha256, get_plugin_path, get_state,
    read_plugin, run_op, wait_until,
};

use super::{AdminClient, format_hashed_key, get_column, start_running_task};

const CONTROL_CHARACTER_TEXT: &str = "red\u{1b}[31m\u{9b}2J\u{202e}\rforged\nsecond line";

pub fn build_local_command(setup: &Setup, line: &str) -> Command {
    let mut command = setup.build_command();
    for name in ["WARREN_URL", "WARREN_TOKEN", "WARREN_DATA", "WARREN_TENANT"] {
        command.env_remove(name);
    }
    command.current_dir(setup.temp_directory()).args(line.split(' '));
    command
}

pub fn build_host_command(host: &Host, line: &str) -> Command {
    let mut command = build_local_command(host, line);
    command.env("WARREN_URL", &host.url).env("WARREN_DATA", host.get_data_directory());
    command
}

pub async fn run_for_stdout(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn run_for_stderr(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert_eq!(output.status.code(), Some(1), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}

pub async fn run_for_json(command: &mut Command) -> Value {
    serde_json::from_str(&run_for_stdout(command.arg("--json")).await).unwrap()
}

#[track_caller]
fn assert_output_contains(output: &str, expected: &[&str]) {
    assert!(expected.iter().all(|text| output.contains(text)), "{expected:?} in:\n{output}");
    assert!(
        !output.contains(|character: char| character.is_control() && character != '\n' || character == '\u{202e}'),
        "{output:?}"
    );
}

#[tokio::test]
async fn key_prints_a_key_and_the_settings_that_accept_it() {
    let setup = Setup::new(&["acme/probe"]);
    let key_output =
        run_for_json(&mut build_local_command(&setup, "key alice --tenant acme --scope read --scope write")).await;
    let key = key_output["key"].as_str().unwrap();
    let toml = key_output["toml"].as_str().unwrap();
    assert!(key_output["sha256"] == compute_sha256(key) && !toml.contains(key));
    let deploy_output = run_for_stdout(&mut build_local_command(&setup, "key --deploy --tenant globex")).await;
    let deploy_key = deploy_output.lines().find(|line| line.starts_with("warren_")).unwrap();
    assert_ne!(key, deploy_key);

    let host =
        setup.config(&format!("{toml}\n{}", &deploy_output[deploy_output.find("[tenants").unwrap()..])).start().await;
    let task_info = run_op(&host.create_client("/tenants/acme").bearer(key), json!({ "op": "task" })).await;
    assert_eq!([&task_info["caller"], &task_info["scopes"]], [&json!("alice"), &json!(["read", "write"])]);
    assert_eq!(
        get_column(&AdminClient::with_token(&host, deploy_key).get_json("/tenants").await["tenants"], "name"),
        ["globex"]
    );
}

#[tokio::test]
async fn deploy_agents_versions_rollback_and_remove() {
    let setup = Setup::new(&[]).config(&format!("tenants.acme.deploy_key = {}", format_hashed_key("acme-key")));
    setup.write_file("broken.wasm", "not wasm");
    let host = setup.start().await;
    let get_short_digest = |name: &str| compute_sha256(read_plugin(name))[..12].to_owned();
    let echo = get_short_digest("echo");
    let assistant = get_short_digest("assistant");
    let run_command = async |line: &str| run_for_stdout(&mut build_host_command(&host, line)).await;

    assert_output_contains(
        &run_for_stdout(build_host_command(&host, "deploy").arg(get_plugin_path("echo"))).await,
        &["default/echo now serves", &echo],
    );
    let replace_output =
        run_for_stdout(build_host_command(&host, "deploy --name echo").arg(get_plugin_path("assistant"))).await;
    assert_output_contains(
        &replace_output,
        &[&assistant, "in place of", "[tenants.default.agents.echo]", "models = [\"default\"]"],
    );
    assert_output_contains(
        &run_command("agents").await,
        &["echo", &assistant, "instruction", "broken.wasm", "not a WebAssembly component"],
    );
    assert_output_contains(
        &run_command("agents echo").await,
        &["/agents/echo", "warren:agent/task", "memory 128.0 MiB"],
    );
    assert_output_contains(&run_command("versions echo").await, &[&echo, &assistant, "serving"]);
    assert_output_contains(&run_command("rollback echo").await, &[&format!("now serves {echo}")]);
    assert_eq!(get_state(&host.create_agent_client("echo").send_message(build_text_message("hi")).await), "completed");
    assert_output_contains(
        &run_command(&format!("rollback echo --to {assistant}")).await,
        &[&format!("now serves {assistant}")],
    );
    assert_output_contains(&run_command("remove echo").await, &["default/echo is removed"]);
    assert_eq!(
        run_for_json(&mut build_host_command(&host, "agents --tenant default")).await["tenants"][0]["agents"],
        json!([])
    );

    // A deploy key implies its tenant, and concurrent uploads are serialized.
    let mut uploads = ["reverse", "probe"].map(|name| {
        let mut command = build_host_command(&host, "deploy --token acme-key");
        command.arg(get_plugin_path(name));
        command
    });
    for deployment in futures::future::join_all(uploads.iter_mut().map(run_for_json)).await {
        assert_eq!(deployment["tenant"], "acme");
    }
    for (line, fragment) in [
        ("deploy agents/broken.wasm", "not a WebAssembly component"),
        ("deploy absent.wasm", "cannot read absent.wasm"),
        ("rollback absent", "no plugin absent"),
        ("agents absent", "no agent \"absent\""),
        ("tasks --token acme-key", "needs the admin token"),
        ("tasks --token wrong", "neither the admin token"),
        ("tasks --state done", "input-required"),
    ] {
        assert_output_contains(&run_for_stderr(&mut build_host_command(&host, line)).await, &[fragment]);
    }
}

#[tokio::test]
async fn tasks_logs_and_usage_escape_guest_text() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let client = host.create_client("");
    let run_command = async |line: &str| run_for_stdout(&mut build_host_command(&host, line)).await;
    let op_list = json!([{ "op": "log", "text": CONTROL_CHARACTER_TEXT }, { "op": "end", "state": "failed", "text": CONTROL_CHARACTER_TEXT }]);
    let failed_task = client.send_message(build_ops_message(op_list)).await;
    let running_task = start_running_task(&client).await;
    let failed_task = failed_task["id"].as_str().unwrap();
    let running_task = running_task["id"].as_str().unwrap();

    assert_output_contains(&run_command("tasks").await, &[failed_task, running_task, "failed", "working"]);
    assert_eq!(
        get_column(&run_for_json(&mut build_host_command(&host, "tasks --state failed")).await["tasks"], "id"),
        [failed_task]
    );
    let first_page = run_command("tasks --limit 1").await;
    assert_output_contains(
        &run_command(&format!("tasks {}", first_page[first_page.find("--page").unwrap()..].trim())).await,
        &[failed_task],
    );
    let escaped = [r"red\u{1b}[31m", "\n    | second line"];
    assert_output_contains(&run_command(&format!("tasks {failed_task}")).await, &escaped);
    assert_output_contains(&run_command("logs").await, &escaped);
    for (line, pointer) in
        [(format!("tasks {failed_task} --json"), "/task/status/message/parts/0/text"), ("logs --json".into(), "/text")]
    {
        let json = run_command(&line).await;
        assert_output_contains(&json, &[failed_task]);
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap().pointer(pointer).unwrap(), CONTROL_CHARACTER_TEXT);
    }
    assert_output_contains(&run_command(&format!("tasks {running_task} --cancel")).await, &["is canceled"]);

    let poll_usage =
        async || (run_for_json(&mut build_host_command(&host, "usage")).await["totals"][0]["tasks"] == 2).then_some(());
    wait_until("both tasks are counted", poll_usage).await;
    assert_output_contains(&run_command("usage --since 7d --step 1d").await, &["default  probe", "STORED"]);
}

#[tokio::test]
async fn logs_follow_prints_each_line_once() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let emit_log = async |text: &str| run_op(&host.create_client(""), json!({ "op": "log", "text": text })).await;
    emit_log("before").await;
    let mut follower = build_host_command(&host, "logs --follow").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for (expected_text, next_text) in [("before", "first"), ("first", "second"), ("second", "third")] {
        let line = timeout(TIMEOUT, lines.next_line()).await.unwrap().unwrap().unwrap();
        assert!(line.ends_with(expected_text) && line.contains("default/probe"), "{line}");
        emit_log(next_text).await;
    }
    // The command exits successfully on a broken pipe.
    drop(lines);
    emit_log("unread").await;
    assert!(timeout(TIMEOUT, follower.wait()).await.unwrap().unwrap().success());
}

#[tokio::test]
async fn local_token_is_discovered_and_sent_only_to_loopback() {
    let host = Setup::new(&["echo"]).config("tenants.default.public = true").listen("0.0.0.0:0").start().await;
    let build_agents_command = |url: &str| build_local_command(&host, &format!("agents --url {url}"));
    let plugin_directory = host.get_plugin_directory();
    std::os::unix::fs::symlink(host.get_data_directory(), plugin_directory.join(".warren")).unwrap();
    std::fs::create_dir(plugin_directory.join("below")).unwrap();
    for directory in [host.temp_directory(), &plugin_directory, &plugin_directory.join("below")] {
        assert_output_contains(
            &run_for_stdout(build_agents_command(host.get_address()).current_dir(directory)).await,
            &["echo"],
        );
    }
    // The same host, through a non-loopback address.
    let non_loopback_url = host.url.replace("127.0.0.1", "0.0.0.0");
    assert_output_contains(
        &run_for_stderr(&mut build_agents_command(&non_loopback_url)).await,
        &["needs a token", "WARREN_TOKEN"],
    );
    assert_output_contains(
        &run_for_stdout(build_agents_command(&non_loopback_url).args(["--data", "agents"])).await,
        &["echo"],
    );
    std::fs::create_dir_all(host.temp_directory().join("other/.warren")).unwrap();
    assert_output_contains(&run_for_stderr(&mut build_agents_command(&host.url)).await, &["choose with --data"]);
}

#[tokio::test]
async fn inspect_shows_plugin_metadata_and_required_grants() {
    let setup = Setup::new(&["assistant", "probe"]);
    let stdout = run_for_stdout(&mut build_local_command(&setup, "inspect agents/assistant.wasm")).await;
    let lines = ["[tenants.default.agents.assistant]", "models = [\"default\"]", "settings.instruction = "];
    assert_output_contains(
        &stdout,
        &[&compute_sha256(read_plugin("assistant")), "warren:agent/models", lines[0], lines[1], lines[2]],
    );

    setup.write_file("own.toml", "[tenants.acme.agents.planner]\nplugin = \"assistant.wasm\"\nsettings.instruction = \"Plan\"\ncard.name = \"P\\u001b\"");
    let line = "inspect agents/assistant.wasm --config agents/own.toml --tenant acme --agent planner";
    assert_eq!(
        get_column(&run_for_json(&mut build_local_command(&setup, line)).await["agent"]["ungranted"], "kind"),
        ["models"]
    );
    assert_output_contains(&run_for_stdout(&mut build_local_command(&setup, line)).await, &[r"P\u{1b}"]);

    setup.write_file("core.wasm", wat::parse_str("(module)").unwrap());
    setup.install_plugin("two.dots", "probe");
    for (file, fragment) in [("core", "core module"), ("two.dots", "not a valid name"), ("absent", "cannot read")] {
        assert_output_contains(
            &run_for_stderr(&mut build_local_command(&setup, &format!("inspect agents/{file}.wasm"))).await,
            &[fragment],
        );
    }
}

#[tokio::test]
async fn a_backup_of_a_running_host_restores_its_tasks_and_uploads() {
    let host = Host::start_with_plugins(&[]).await;
    run_for_stdout(build_host_command(&host, "deploy").arg(get_plugin_path("echo"))).await;
    let task = host.create_client("").send_message(build_text_message("kept")).await;
    let restored = Setup::new(&[]);
    std::fs::create_dir(restored.get_data_directory()).unwrap();
    let file = restored.get_data_directory().join("warren.db");
    assert!(run_for_json(build_host_command(&host, "backup").arg(&file)).await["bytes"].as_u64().unwrap() > 0);
    assert_output_contains(&run_for_stderr(build_host_command(&host, "backup").arg(&file)).await, &["exists"]);

    let restored = restored.start().await;
    assert_eq!(restored.create_client("").get_task(&task).await, task);
    assert_eq!(get_state(&restored.create_client("").send_message(build_text_message("again")).await), "completed");
}
