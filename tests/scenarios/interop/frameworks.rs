//! The A2A clients of agent frameworks against a default host. `make client-frameworks` installs them.

use std::collections::BTreeMap;

use serde_json::json;
use tokio::process::Command;
use warren_tests::{Setup, get_workspace_root};

use crate::{
    frameworks::fixture::{self, ModelServer},
    languages::project::{Project, assert_success},
    services::stub::{Stub, build_text_completion, build_tool_call_completion},
};

const FRAMEWORKS: [&str; 5] = ["adk", "agent-framework", "crewai", "litellm", "strands"];

/// Turns off each framework's telemetry and downloads. The harness fails on any connection that leaves loopback.
const OFFLINE_ENVIRONMENT: [(&str, &str); 10] = [
    ("OTEL_SDK_DISABLED", "true"),
    ("CREWAI_DISABLE_TELEMETRY", "true"),
    ("CREWAI_DISABLE_TRACKING", "true"),
    ("CREWAI_DISABLE_VERSION_CHECK", "true"),
    ("CREWAI_TRACING_ENABLED", "false"),
    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True"),
    ("LITELLM_LOCAL_AUTOROUTER_PRESETS", "True"),
    ("LITELLM_LOCAL_BLOG_POSTS", "True"),
    ("LITELLM_LOCAL_POLICY_TEMPLATES", "True"),
];

/// Asserts that every framework, in each way of calling it, returns exactly `expected` from every endpoint, after
/// `ignored_text` is removed.
async fn assert_frameworks_show_answer(urls: &[String], prompt: &str, expected: &str, ignored_text: &str) {
    let root = get_workspace_root();
    let home_directory = tempfile::tempdir().unwrap();
    let mut mismatches = Vec::new();
    for framework in FRAMEWORKS {
        let mut command = Command::new(root.join(format!("target/client-frameworks/{framework}/bin/python")));
        command.arg(root.join("tests/interop/frameworks/harness.py")).args([framework, prompt]).args(urls);
        command.env_clear().envs(OFFLINE_ENVIRONMENT).env("HOME", home_directory.path()).env("PYTHONUTF8", "1");
        let output = assert_success(command.current_dir(&home_directory).kill_on_drop(true)).await;
        let results = output.lines().find_map(|line| serde_json::from_str::<Vec<BTreeMap<String, String>>>(line).ok());
        let results = results.unwrap_or_else(|| panic!("{framework} printed no results:\n{output}"));
        assert!(results.len() == urls.len() && results.iter().all(|texts| texts.len() >= 2), "{output}");
        for (url, texts) in urls.iter().zip(results) {
            let texts = texts.into_iter().filter(|(_, text)| text.replacen(ignored_text, "", 1).trim() != expected);
            mismatches.extend(texts.map(|(mode, text)| format!("{framework}, {mode}, {url}: {text:?}")));
        }
    }
    assert!(mismatches.is_empty(), "expected {expected:?}:\n{}", mismatches.join("\n"));
}

#[tokio::test]
#[ignore = "slow: imports five frameworks"]
async fn slow_frameworks_show_the_answer_of_assistant_once() {
    let model = Stub::start(|request| {
        let request = request.parse_json();
        if request["tools"][0].is_object() && request["messages"][2].is_null() {
            build_tool_call_completion("ask_reverse", json!({ "message": "abc" }))
        } else {
            build_text_completion(&["It is sun", "ny in Trom", "sø."])
        }
    })
    .await;
    let agents = r#"
        [tenants.default.agents.assistant]
        models = ["default"]
        settings.instruction = "Be brief."

        [tenants.acme.agents.assistant]
        models = ["default"]
        agents = ["reverse"]
        settings.instruction = "Be brief."
    "#;
    let setup = Setup::new(&["assistant", "acme/assistant", "acme/reverse"]);
    let host = setup.config(&(model.build_model_config() + agents)).start().await;
    let urls = [host.url.clone(), format!("{}/tenants/acme/agents/assistant", host.url)];
    // CrewAI and LiteLLM put progress messages before the answer.
    assert_frameworks_show_answer(&urls, "Weather?", "It is sunny in Tromsø.", "Calling ask_reverse").await;
}

#[tokio::test]
#[ignore = "slow: builds every template"]
async fn slow_frameworks_show_the_answer_of_each_template_once() {
    let languages = ["rust", "python", "js", "ts"];
    let setup = Setup::new(&[]);
    for language in languages {
        Project::new(language).await.build_and_install(&setup, language).await;
    }
    let host = setup.start().await;
    let urls = languages.map(|language| format!("{}/agents/{language}", host.url));
    // LiteLLM prefixes the prompt with `user: `, which the templates reverse too.
    assert_frameworks_show_answer(&urls, "Hello, A2A!", "!A2A ,olleH", " :resu").await;
}

/// One template for each SDK's text stream.
#[tokio::test]
#[ignore = "slow: builds two framework templates"]
async fn slow_frameworks_show_the_streamed_answer_of_model_templates_once() {
    let model_server = ModelServer::start().await;
    let mut hosts = Vec::new();
    for template in ["ts-openai", "python-openai"] {
        let project = fixture::Project::create(template).await;
        project.build_plugin().await;
        hosts.push(project.serve_with_model(&model_server).await);
    }
    let urls = Vec::from_iter(hosts.iter().map(|host| host.url.clone()));
    assert_frameworks_show_answer(&urls, "Weather in Tromsø?", "Turn 1: It is sunny in Tromsø.", "").await;
}
