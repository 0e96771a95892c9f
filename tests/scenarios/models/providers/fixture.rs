//! Hosts that use every provider mock.

use futures::future::join_all;
use serde_json::Value;
use warren_tests::{Host, Setup, get_state, get_texts};

use super::{
    anthropic_mock::ANTHROPIC,
    chat_mocks::{DEEPSEEK, GEMINI_COMPATIBLE, MISTRAL, OLLAMA, OPENAI_CHAT, OPENROUTER},
    gemini_mock::GEMINI,
    mock::{KEY, ProviderMock},
    responses_mock::OPENAI_RESPONSES,
};

pub async fn start_mocks() -> Vec<ProviderMock> {
    let providers =
        [OPENAI_CHAT, OPENAI_RESPONSES, ANTHROPIC, GEMINI, GEMINI_COMPATIBLE, DEEPSEEK, MISTRAL, OPENROUTER, OLLAMA];
    join_all(providers.map(ProviderMock::start)).await
}

pub fn find_mock<'a>(mocks: &'a [ProviderMock], name: &str) -> &'a ProviderMock {
    mocks.iter().find(|mock| mock.provider.name == name).unwrap()
}

/// Configures, for each mock, a model and an assistant that are named after the provider.
pub fn build_assistant_config(mocks: &[ProviderMock], peers: &[&str]) -> String {
    let tables = mocks.iter().map(|mock| {
        let name = mock.provider.name;
        let agent = format!(
            "[tenants.default.agents.{name}]\nmodels = [\"{name}\"]\nagents = {peers:?}\n\
             settings.instruction = \"Be brief.\"\n"
        );
        mock.build_model_config() + &agent
    });
    tables.collect()
}

pub async fn start_assistants(mocks: &[ProviderMock], peers: &[&str]) -> Host {
    let setup = Setup::new(peers).config(&build_assistant_config(mocks, peers)).env("KEY", KEY);
    mocks.iter().for_each(|mock| setup.install_plugin(mock.provider.name, "assistant"));
    setup.start().await
}

/// Starts `probe` with a grant for each mock's model. `model_lines` are added to each model's table.
pub async fn start_probe(mocks: &[ProviderMock], model_lines: &str) -> Host {
    let names = Vec::from_iter(mocks.iter().map(|mock| mock.provider.name));
    let tables = String::from_iter(mocks.iter().map(|mock| format!("{}{model_lines}\n", mock.build_model_config())));
    Setup::new(&["probe"])
        .config(&format!("{tables}[tenants.default.agents.probe]\nmodels = {names:?}"))
        .env("KEY", KEY)
        .start()
        .await
}

/// Returns the answer of an assistant's task, which must have completed.
pub fn get_answer(task: &Value) -> String {
    assert_eq!(get_state(task), "completed", "{task}");
    get_texts(&task["artifacts"][0]).concat()
}
