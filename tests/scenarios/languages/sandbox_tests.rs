//! `warren test`: a project's own tests, with their turns in the real sandbox.

use std::{fs, io::ErrorKind, net::TcpListener};

use tokio::process::Command;
use warren_tests::{get_plugin_path, get_workspace_root};

use super::project::{Project, assert_failure_with, assert_success};

/// Copies each of `names` from `directory`, which is relative to the checkout, to `target_directory` in the project.
fn copy_files(project: &Project, directory: &str, names: &[&str], target_directory: &str) {
    for name in names {
        fs::copy(get_workspace_root().join(directory).join(name), project.directory.join(target_directory).join(name))
            .unwrap();
    }
}

fn create_test_command(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.create_warren_command(&["test"]);
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), get_workspace_root().join("target/venv/bin").display());
    command.args(arguments).env("PATH", path).env("WARREN_CACHE", get_workspace_root().join("target/test-cache"));
    command
}

fn create_plugin_test_command(project: &Project, plugin_name: &str, arguments: &[&str]) -> Command {
    let mut command = create_test_command(project, &["--plugin"]);
    command.arg(get_plugin_path(plugin_name)).args(arguments);
    command
}

async fn assert_success_with(command: &mut Command, expected: &str) {
    let output = assert_success(command).await;
    assert!(output.contains(expected), "expected {expected:?} in:\n{output}");
}

const GUEST_DIRECTORY: &str = "tests/guests/sandbox-tests";

#[tokio::test]
async fn a_python_test_that_passes_natively_fails_in_the_sandbox() {
    let project = Project::new("python").await;
    project.write_guide_files("testing.md");
    copy_files(&project, GUEST_DIRECTORY, &["agent.py", "test_native_only.py"], "");
    let run_natively = |file| project.create_command(get_workspace_root().join("target/venv/bin/pytest"), &[file]);
    assert_success_with(&mut run_natively("test_native_only.py"), "1 passed").await;
    assert_failure_with(&mut run_natively("test_agent.py"), &["run this test with `warren test`"]).await;

    let mut command = create_test_command(&project, &["--", "test_agent.py", "test_native_only.py"]);
    let expected = ["1 failed, 1 passed", "FAILED test_native_only.py", r#"File "agent.py", line"#, "in run_process"];
    assert_failure_with(&mut command, &expected).await;
}

#[tokio::test]
async fn native_python_tests_run_unchanged() {
    let project = Project::new("python").await;
    copy_files(&project, "tests/guests/probe-py", &["agent.py", "test_agent.py", "test_fixtures.py"], "");
    copy_files(&project, GUEST_DIRECTORY, &["test_probe.py"], "");
    // Those tests define their own agents, which are not in the plugin.
    let mut command = create_plugin_test_command(&project, "probe-py", &["--", "-k", "not test_native_"]);
    assert_success_with(&mut command, "turns in the sandbox").await;
}

#[tokio::test]
async fn a_javascript_test_that_passes_natively_fails_in_the_sandbox() {
    let project = Project::new("js").await;
    copy_files(&project, GUEST_DIRECTORY, &["agent.js", "agent.test.js"], "");
    let config = "[tenants.default.agents.weather]\nenv = { SERVICE_URL = \"https://service.example.com\" }";
    project.write_file("warren.toml", config);
    assert_failure_with(&mut create_test_command(&project, &[]), &["pass 4", "fail 1", "'turn 1'"]).await;
    let mut native_run = project.create_command("node", &["--test", "--test-name-pattern=native:", "agent.test.js"]);
    assert_success_with(&mut native_run, "pass 1").await;
}

#[tokio::test]
async fn native_javascript_tests_run_unchanged() {
    let project = Project::new("js").await;
    copy_files(&project, "tests/guests/probe-js", &["agent.js", "agent.test.js", "fixtures.test.js"], "");
    assert_success(&mut project.create_command("npm", &["install", "--no-audit", "--no-fund"])).await;
    for plugin_name in ["probe-js", "probe-starlingmonkey"] {
        assert_success_with(&mut create_plugin_test_command(&project, plugin_name, &[]), "turns in the sandbox").await;
    }
}

/// Cargo identifies a workspace's root package by its name, and other tests share the target directory.
async fn create_rust_project(package_name: &str) -> Project {
    let project = Project::new("rust").await;
    project.write_file("Cargo.toml", &project.read_file("Cargo.toml").replace("agent-weather", package_name));
    project
}

#[tokio::test]
async fn rust_tests_get_the_limits_of_warren_toml_but_not_its_network_or_secrets() {
    let project = create_rust_project("agent-sandbox-limits").await;
    copy_files(&project, GUEST_DIRECTORY, &["lib.rs"], "src");
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", upstream.local_addr().unwrap());
    let config = format!(
        r#"
        [tenants.default.agents.weather]
        limits = {{ memory = "16MiB" }}
        allow_hosts = ["{url}"]
        secrets.key = {{ env = "UNSET_SECRET", host = "127.0.0.1" }}
        "#
    );
    project.write_file("warren.toml", &config);
    assert_success_with(project.create_command("cargo", &["test"]).env("UPSTREAM_URL", &url), "4 passed").await;

    let expected = ["2 passed; 2 failed", "failed to spawn thread", "memory limit of 16"];
    assert_failure_with(create_test_command(&project, &[]).env("UPSTREAM_URL", &url), &expected).await;
    upstream.set_nonblocking(true).unwrap();
    assert_eq!(upstream.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn native_rust_tests_run_unchanged() {
    let project = create_rust_project("agent-sandbox-assistant").await;
    let serde = "[dependencies]\nserde = { version = \"1.0\", features = [\"derive\"] }";
    project.write_file("Cargo.toml", &project.read_file("Cargo.toml").replace("[dependencies]", serde));
    copy_files(&project, "plugins/assistant/src", &["lib.rs", "history.rs", "tests.rs", "tool_registry.rs"], "src");
    assert_success_with(&mut create_plugin_test_command(&project, "assistant", &[]), "turns in the sandbox").await;
}

#[tokio::test]
async fn a_c_plugin_is_tested_from_python() {
    let project = Project::new("python").await;
    project.write_guide_files("testing.md");
    let mut command = create_plugin_test_command(&project, "c-agent", &["--", "test_c_agent.py"]);
    assert_success_with(&mut command, "Ran 1 turn in the sandbox").await;
}

#[tokio::test]
async fn a_run_that_tests_nothing_fails() {
    let project = Project::new("python").await;
    let create_command = |arguments: &[&str]| create_plugin_test_command(&project, "echo", arguments);
    // The template's test passes natively, as it does when the runner hides the socket from it.
    let runner = ["--runner", "env -u WARREN_TEST_SOCKET pytest", "--", "-k", "reverses or other"];
    assert_failure_with(&mut create_command(&runner), &["1 passed", "no test ran a turn in the sandbox"]).await;
    assert_failure_with(
        create_command(&[]).env("PATH", &project.directory),
        &["`pytest` is not on the PATH", "--runner"],
    )
    .await;
    assert_failure_with(
        &mut create_test_command(&project, &["--plugin", "agent.py"]),
        &["not a WebAssembly component"],
    )
    .await;
}
