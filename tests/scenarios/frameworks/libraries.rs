//! Python libraries that have no template or adapter, which must work through the same mechanisms.

use warren_tests::build_text_message;

use super::{
    examples::assert_streamed_answer,
    fixture::{AGENT_NAME, ModelServer, Project},
};

async fn check_tool_loop(guest: &str, edit_config: fn(String) -> String) {
    let project = Project::create("python-openai").await;
    project.use_guest(guest);
    project.write_file("pyproject.toml", "");
    project.copy_guest_file(&format!("{guest}/requirements.txt"), "requirements.txt");
    project.write_file("warren.toml", &edit_config(project.read_file("warren.toml")));
    project.build_plugin().await;
    let model_server = ModelServer::start().await;
    let host = project.serve_with_model(&model_server).await;
    assert_streamed_answer(
        &host.create_agent_client(AGENT_NAME),
        build_text_message("Weather in Oslo?"),
        "Turn 1: It is sunny in Oslo.",
    )
    .await;
    model_server.assert_tokens_metered(&host).await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_openai_agents() {
    check_tool_loop("openai-agents-py", |config| config).await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_strands() {
    check_tool_loop("strands-py", |config| config).await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_anthropic_over_aiohttp() {
    check_tool_loop("anthropic-py", |config| config.replace("url = ", "api = 'anthropic'\nurl = ")).await;
}
