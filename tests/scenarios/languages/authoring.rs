//! `warren new`, `build` and `dev`, the templates, and the code in the guides.

use std::fs;

use tokio::process::Command;
use warren_tests::{
    Setup, address_to_task, build_text_message, find_binary, get_state, get_status_text, get_texts, get_workspace_root,
};

use super::{
    project::{Project, assert_failure_with, assert_success},
    upstream,
};

/// Tests, builds and runs the template, then the guide's agent in its place.
async fn check_template_and_guide(
    project: &Project,
    guide: &str,
    create_test_command: impl Fn() -> Command,
    expected_summary: &str,
) {
    let setup = Setup::new(&[]);
    let upstream = upstream::start_server().await;
    project.build_and_install(&setup, "template").await;
    assert!(assert_success(&mut create_test_command()).await.contains(expected_summary));
    project.write_guide_files(guide);
    project.build_and_install(&setup, "weather").await;
    assert!(assert_success(&mut create_test_command()).await.contains(expected_summary));

    let host = setup.config(&project.read_file("warren.toml").replace("https://weather.example.com", &upstream.url));
    let host = host.start().await;
    let reversed = host.create_agent_client("template").send_message(build_text_message("Hello, A2A! 🐇")).await;
    assert_eq!((get_texts(&reversed["artifacts"][0]), &*get_status_text(&reversed)), (vec!["🐇 !A2A ,olleH"], ""));

    let weather = host.create_agent_client("weather");
    let task = weather.send_message(build_text_message("Tromsø & co")).await;
    assert_eq!(get_status_text(&task), "For how many days?");
    assert_eq!(
        get_state(&weather.send_message(address_to_task(&task, build_text_message("a few"))).await),
        "input-required"
    );
    let task = weather.send_message(address_to_task(&task, build_text_message("2"))).await;
    assert_eq!(get_status_text(&task), "That was forecast 1.");
    assert_eq!(get_texts(&task["artifacts"][0]).concat(), "Tromsø & co 1\nTromsø & co 2\n");
}

/// Adds the language's probe and the tests that drive it through `TestHost`.
pub fn add_probe(project: &Project, guest: &str, file_names: [&str; 3]) {
    for name in file_names {
        fs::copy(get_workspace_root().join("tests/guests").join(guest).join(name), project.directory.join(name))
            .unwrap();
    }
}

#[tokio::test]
async fn rust_from_template_and_guide() {
    let project = Project::new("rust").await;
    check_template_and_guide(&project, "rust.md", || project.create_command("cargo", &["test"]), "1 passed").await;
}

#[tokio::test]
async fn python_from_template_and_guide() {
    let project = Project::new("python").await;
    assert!(project.read_file("agent.py").lines().count() <= 15);
    let create_pytest_command = || project.create_command(get_workspace_root().join("target/venv/bin/pytest"), &[]);
    check_template_and_guide(&project, "python.md", create_pytest_command, "1 passed").await;

    add_probe(&project, "probe-py", ["agent.py", "test_agent.py", "test_fixtures.py"]);
    assert_success(&mut create_pytest_command()).await;
}

#[tokio::test]
async fn typescript_from_template_and_guide() {
    let project = Project::new("ts").await;
    check_template_and_guide(&project, "javascript.md", || project.create_command("npm", &["test"]), "pass 1").await;
}

#[tokio::test]
async fn packaged_crate_contains_every_embedded_asset() {
    let run_program = async |program: &str, arguments: &[&str]| {
        assert_success(Command::new(program).args(arguments).current_dir(get_workspace_root().join("host"))).await
    };
    let packaged_files = run_program("cargo", &["package", "--list", "--allow-dirty", "--offline"]).await;
    let embedded_files = run_program("find", &["-L", "assets", "-type", "f", "-not", "-name", "*.pyc"]).await;
    assert!(embedded_files.contains("assets/wit/world.wit"), "{embedded_files}");
    let missing_files = embedded_files.lines().filter(|file| !packaged_files.lines().any(|line| line == *file));
    assert_eq!(Vec::from_iter(missing_files), [""; 0]);
}

#[tokio::test]
async fn bash_completes_a_command() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(warren bui) COMP_CWORD=1; _warren warren bui warren; echo $COMPREPLY"#;
    assert_eq!(assert_success(Command::new("bash").args(["-c", script]).arg(find_binary())).await, "build\n");
}

#[tokio::test]
async fn invalid_arguments_report_their_cause() {
    let project = Project::new("Py").await;
    assert_failure_with(&mut project.create_warren_command(&["new", ".", "--lang", "js"]), &["already exists"]).await;
    assert_failure_with(&mut project.create_warren_command(&["new", "other"]), &["--lang <rust|python|js|ts>"]).await;
    assert_failure_with(
        &mut project.create_warren_command(&["new", "my agent", "--lang", "js"]),
        &["directory name", "my agent"],
    )
    .await;
    assert!(!project.directory.join("my agent").exists());
    assert_failure_with(&mut project.create_warren_command(&["build", ".."]), &["is not a project", "agent.py"]).await;
    let mut without_python = project.create_warren_command(&["build", "--toolchains", "fresh"]);
    assert_failure_with(
        without_python.env("PATH", &project.directory),
        &["`python3` is not on the PATH; install Python"],
    )
    .await;
}
