//! A project made from a template, and a host that serves it.

use std::{fs, path::PathBuf};

use serde_json::Value;
use tokio::process::Command;
use warren_tests::{ChildProcess, Client, Host, Setup, get_texts, get_workspace_root};

use crate::models::usage::wait_for_tokens;

pub const AGENT_NAME: &str = "my-agent";
const API_KEY: &str = "key-known-only-to-the-host";
const PROVIDER_HOSTS: [&str; 2] = ["api.openai.com", "generativelanguage.googleapis.com"];

/// A tenant with the callers `alice` and `bob`, whose keys are [`get_caller_key`].
const CALLER_CONFIG: &str = r#"
[tenants.default]
keys.alice = { env = "ALICE_KEY" }
keys.bob = { env = "BOB_KEY" }
"#;

pub struct Project {
    pub directory: PathBuf,
    setup: Setup,
}

impl Project {
    pub async fn create(template: &str) -> Self {
        let setup =
            Setup::new(&[]).env("WARREN_TOOLCHAINS", get_workspace_root().join("target/toolchains").to_str().unwrap());
        let project = Self { directory: setup.temp_directory().join(AGENT_NAME), setup };
        run_command(project.setup.build_command().arg("new").arg(&project.directory).args(["--template", template]))
            .await;
        project
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.directory.join(name)).unwrap()
    }

    pub fn write_file(&self, name: &str, content: &str) {
        fs::write(self.directory.join(name), content).unwrap();
    }

    /// `source` is relative to `tests/frameworks/guests`.
    pub fn copy_guest_file(&self, source: &str, name: &str) {
        fs::copy(get_workspace_root().join("tests/frameworks/guests").join(source), self.directory.join(name)).unwrap();
    }

    /// Replaces the template's agent with that of a test guest.
    pub fn use_guest(&self, guest: &str) {
        let name = if guest.ends_with("-py") { "agent.py" } else { "agent.js" };
        if name == "agent.js" {
            fs::remove_file(self.directory.join("agent.ts")).unwrap();
        }
        self.copy_guest_file(&format!("{guest}/{name}"), name);
    }

    pub async fn build_plugin(&self) {
        run_command(self.setup.build_command().arg("build").arg(&self.directory)).await;
    }

    /// Builds the plugin, and runs the template's own test against it.
    pub async fn run_starter_test(&self) {
        let mut command = self.setup.build_command();
        command.arg("test").arg(&self.directory);
        if self.directory.join("agent.py").exists() {
            command.arg("--runner").arg(format!("'{}'", get_workspace_root().join("target/venv/bin/pytest").display()));
        }
        run_command(&mut command).await;
    }

    /// Serves the built plugin under the template's own `warren.toml`, redirected to `model_server`.
    pub async fn serve_with_model(self, model_server: &ModelServer) -> Host {
        let replace_host = |config: String, host| config.replace(&format!("https://{host}"), &model_server.url);
        let config = PROVIDER_HOSTS.into_iter().fold(self.read_file("warren.toml"), replace_host);
        assert!(!config.contains("https://"), "the host could connect beyond loopback: {config}");
        self.serve(&config, [("OPENAI_API_KEY", API_KEY), ("GOOGLE_API_KEY", API_KEY)]).await
    }

    /// Builds the plugin, and serves it to the callers of [`create_caller`] with `agent_config` and no grants.
    pub async fn build_and_serve(self, agent_config: &str) -> Host {
        self.build_plugin().await;
        let config = format!("{CALLER_CONFIG}\n[tenants.default.agents.{AGENT_NAME}]\n{agent_config}");
        self.serve(&config, [("ALICE_KEY", &get_caller_key("alice")), ("BOB_KEY", &get_caller_key("bob"))]).await
    }

    async fn serve(self, config: &str, variables: [(&str, &str); 2]) -> Host {
        let plugin = format!("{AGENT_NAME}.wasm");
        fs::rename(self.directory.join(&plugin), self.setup.get_plugin_directory().join(plugin)).unwrap();
        let setup = variables.into_iter().fold(self.setup, |setup, (name, value)| setup.env(name, value));
        setup.config(config).start().await
    }
}

fn get_caller_key(caller: &str) -> String {
    format!("key-of-the-test-caller-{caller}")
}

pub fn create_caller(host: &Host, caller: &str) -> Client {
    host.create_agent_client(AGENT_NAME).bearer(&get_caller_key(caller))
}

/// Rejects a request that lacks the key of the host's `[models.default]`.
pub struct ModelServer {
    url: String,
    _program: ChildProcess,
}

impl ModelServer {
    pub async fn start() -> Self {
        let script = get_workspace_root().join("tests/frameworks/model-server.mjs");
        let mut program =
            ChildProcess::start(Command::new("node").arg(script).args(["--key", API_KEY, "--delay", "50"]));
        let url = program.read_line().await.strip_prefix("Listening on ").expect("the server's URL").to_owned();
        Self { url, _program: program }
    }

    /// Asserts that `warren usage` shows the sum of the token counts that this server has reported.
    pub async fn assert_tokens_metered(&self, host: &Host) {
        let response = reqwest::get(format!("{}/usage", self.url)).await.unwrap();
        let reported_tokens = response.text().await.unwrap().parse().unwrap();
        assert!(reported_tokens > 0);
        assert_eq!(wait_for_tokens(host, AGENT_NAME, reported_tokens).await, reported_tokens);
    }
}

pub async fn run_command(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let output_text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{output_text}");
    output_text
}

/// `message`, addressed to a new task in the context of `task`.
pub fn address_to_context(task: &Value, mut message: Value) -> Value {
    message["contextId"] = task["contextId"].clone();
    message
}

/// The text of each artifact chunk in `events` that has any.
pub fn get_text_chunks(events: &[Value]) -> Vec<String> {
    let chunks = events.iter().map(|event| get_texts(&event["artifactUpdate"]["artifact"]).concat());
    chunks.filter(|chunk| !chunk.is_empty()).collect()
}

pub fn get_last_artifact_text(task: &Value) -> String {
    let artifact = task["artifacts"].as_array().and_then(|artifacts| artifacts.last());
    get_texts(artifact.unwrap_or_else(|| panic!("no artifact in {task}"))).concat()
}
