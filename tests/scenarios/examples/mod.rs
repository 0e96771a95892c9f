//! The examples, run as their READMEs say.

mod browser;
mod incidents;
mod multi_tenant;
mod trip_planner;

use std::process::Stdio;

use tokio::{io::AsyncWriteExt as _, process::Command, time::timeout};
use warren_tests::{TIMEOUT, find_binary, get_workspace_root};

fn create_script_command(example: &str) -> Command {
    let mut script = Command::new(get_workspace_root().join("examples").join(example).join("run.sh"));
    script
        .env("WARREN", find_binary())
        .env("WARREN_CACHE", get_workspace_root().join("target/test-cache"))
        .env_remove("SERVE");
    script
}

/// Writes `input` to the script, and returns its standard output (the result) and standard error (the progress).
async fn run_script(script: &mut Command, input: &str) -> (String, String) {
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = timeout(4 * TIMEOUT, child.wait_with_output()).await.expect("the script ends").unwrap();
    let [result, progress] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{result}\n{progress}");
    (result, progress)
}

#[track_caller]
fn assert_in_order(output: &str, expected: &[&str]) {
    let mut remaining = output;
    for text in expected {
        remaining =
            remaining.split_once(text).unwrap_or_else(|| panic!("no {text:?} in the expected order in:\n{output}")).1;
    }
}
