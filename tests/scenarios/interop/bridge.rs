//! An official client in a child process. It reads JSON lines of `{method, params}` and responds to each with a line
//! of `{result}` or `{error}`.

use std::ffi::OsStr;

use serde_json::{Value, json};
use tokio::process::Command;
use warren_tests::{ChildProcess, get_workspace_root};

use super::sdk_client::SdkClient;

pub struct Bridge(ChildProcess);

fn build_command(interpreter: impl AsRef<OsStr>, script: &str) -> Command {
    let mut command = Command::new(interpreter);
    command.arg(get_workspace_root().join("tests/interop").join(script)).kill_on_drop(true);
    command.env("no_proxy", "127.0.0.1").env("PYTHONUTF8", "1");
    command
}

pub fn build_python_command(environment: &str, script: &str) -> Command {
    build_command(get_workspace_root().join(format!("target/interop/{environment}/bin/python")), script)
}

impl Bridge {
    pub fn start_python(environment: &str) -> Self {
        Self(ChildProcess::start(&mut build_python_command(environment, "bridge.py")))
    }

    pub fn start_javascript() -> Self {
        Self(ChildProcess::start(&mut build_command("node", "bridge.js")))
    }
}

impl SdkClient for Bridge {
    async fn try_call_method(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.0.write_line(json!({ "method": method, "params": params })).await;
        let mut response = self.0.read_json_line().await;
        match response["error"].as_str() {
            Some(error) => Err(error.into()),
            None => Ok(response["result"].take()),
        }
    }
}
