//! How `warren build` resolves and compiles a Python project's packages, and what it reports.

use std::{fs, os::unix::fs::symlink};

use tokio::process::Command;
use warren_tests::{Host, Setup, build_text_message, get_status_text, get_workspace_root};

use super::project::{Project, assert_failure_with, assert_success};

/// An agent whose handler returns `expression`, which is also evaluated before the snapshot.
fn write_agent(project: &Project, module: &str, expression: &str) {
    let handler = format!("agent.skill('evaluate')(lambda task, message: {expression})");
    let source = format!("import {module}\nimport warren\n{expression}\nagent = warren.Agent('Test')\n{handler}\n");
    project.write_file("agent.py", &source);
}

async fn serve_plugin(project: &Project) -> Host {
    let setup = Setup::new(&[]);
    setup.write_file("weather.wasm", fs::read(project.directory.join("weather.wasm")).unwrap());
    setup.start().await
}

#[tokio::test]
async fn a_failed_build_names_its_cause() {
    let project = Project::new("python").await;
    let template = project.read_file("agent.py");
    project.write_file("pyproject.toml", "[project]\ndependencies = ['idna==3.10', 'idna==3.9']\n");
    assert_failure_with(&mut project.create_warren_command(&["build"]), &["idna==3.9", "unsatisfiable"]).await;

    // As Windows saves them: UTF-8 and UTF-16 with a byte order mark, and CRLF.
    project.write_file("pyproject.toml", "\u{feff}[project]\r\ndependencies = ['IDNA == 3.10']\r\n");
    let requirements = "\u{feff}six\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    fs::write(project.directory.join("requirements.txt"), Vec::from_iter(requirements)).unwrap();
    project.write_file("agent.py", "import idna, six\nprint('output ' * 5000, idna.encode('ø'))\nimport unlisted\n");
    let expected = ["output  b'xn--pda'", r#"File "agent.py", line 3"#, "'unlisted'", "listed under `dependencies`"];
    assert_failure_with(&mut project.create_warren_command(&["build"]), &expected).await;

    project.write_file("agent.py", "import os\nos.environ['REGION']\n");
    assert_failure_with(&mut project.create_warren_command(&["build"]), &["KeyError: 'REGION'", "`env` of this agent"])
        .await;

    project.write_file("agent.py", &template);
    project.write_file("warren.toml", "server.max_plugin_size = '1MiB'");
    assert_failure_with(
        &mut project.create_warren_command(&["build"]),
        &["the plugin takes", "server.max_plugin_size"],
    )
    .await;
    assert!(!project.directory.join("weather.wasm").exists());
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_a_snapshot_that_is_too_large_is_explained() {
    let project = Project::new("python").await;
    project.write_file("agent.py", &format!("DATA = b'x' * (400 << 20)\n{}", project.read_file("agent.py")));
    assert_failure_with(&mut project.create_warren_command(&["build"]), &["Caused by", "too large for a snapshot"])
        .await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_rust_generators_differ_in_each_sandbox() {
    let project = Project::new("python").await;
    assert_success(
        Command::new("cp")
            .arg("-R")
            .arg(get_workspace_root().join("tests/guests/native-random"))
            .arg(&project.directory),
    )
    .await;
    project.write_file("requirements.txt", "./native-random\n");
    write_agent(&project, "native_random", "' '.join(native_random.draw_numbers())");
    assert_success(&mut project.create_warren_command(&["build"])).await;

    let host = serve_plugin(&project).await;
    let first = get_status_text(&host.create_client("").send_message(build_text_message("draw")).await);
    let second = get_status_text(&host.create_client("").send_message(build_text_message("draw")).await);
    let differences = first.split(' ').zip(second.split(' ')).filter(|(left, right)| left != right);
    assert_eq!(differences.count(), 2, "{first}; {second}");
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_a_prebuilt_wheel_needs_no_compiler() {
    let project = Project::new("python").await;
    project.write_file("requirements.txt", "uuid-utils==1.3.0\n");
    write_agent(&project, "uuid_utils", "str(uuid_utils.uuid5(uuid_utils.NAMESPACE_DNS, 'python.org'))");
    assert_success(&mut project.create_warren_command(&["build"])).await;

    let bin_directory = project.directory.join(".programs");
    let python =
        assert_success(Command::new("python3").args(["-c", "import sys; print(sys.executable, end='')"])).await;
    fs::create_dir(&bin_directory).unwrap();
    symlink(python, bin_directory.join("python3")).unwrap();
    let build_without_compilers = || {
        let mut command = project.create_warren_command(&["build", "--toolchains", "../fresh"]);
        command.env("PATH", &bin_directory);
        command
    };
    assert_failure_with(&mut build_without_compilers(), &["uuid-utils 1.3.0 cannot be built", "is not on the PATH"])
        .await;
    let wheels = get_workspace_root().join("target/toolchains/python-3.15-wasi-1/wheels");
    let output = assert_success(build_without_compilers().env("PIP_FIND_LINKS", wheels)).await;
    assert!(!output.contains("for WASI") && !output.contains("cannot be built"), "{output}");

    let host = serve_plugin(&project).await;
    assert_eq!(
        get_status_text(&host.create_client("").send_message(build_text_message("hash")).await),
        "886313e1-3b8a-5372-9b90-0c9aee199e5d"
    );
}
