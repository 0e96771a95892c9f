//! The CLI's client commands.

mod route;
mod send;

use std::process::Stdio;

use tokio::io::AsyncWriteExt as _;
use warren_tests::Setup;

/// Returns whether the command succeeded, its stdout and its stderr.
pub async fn run_warren(setup: &Setup, arguments: &[&str], input: &str) -> (bool, String, String) {
    let mut command = setup.build_command();
    command
        .args(arguments)
        .current_dir(setup.temp_directory())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    let output = child.wait_with_output().await.unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}
