//! Each example of `examples/frameworks`: its starter test, then a conversation on a real host.

use serde_json::Value;
use warren_tests::{Client, Host, address_to_task, build_text_message, get_state, get_status_text};

use super::fixture::{AGENT_NAME, ModelServer, Project, address_to_context, get_last_artifact_text, get_text_chunks};

async fn serve_example(template: &str) -> (Host, ModelServer) {
    let project = Project::create(template).await;
    let model_server = ModelServer::start().await;
    project.run_starter_test().await;
    (project.serve_with_model(&model_server).await, model_server)
}

/// Asserts that the answer arrives in several chunks and completes the task, which it returns.
pub async fn assert_streamed_answer(client: &Client, message: Value, expected: &str) -> Value {
    let events = client.stream_message(message).await.collect_remaining().await;
    let task = client.get_task(&events[0]["task"]).await;
    assert_eq!(get_state(&task), "completed", "{task}");
    assert_eq!(get_last_artifact_text(&task), expected);
    let chunks = get_text_chunks(&events);
    assert!(chunks[0].len() < expected.len() && chunks.concat().starts_with(expected), "{chunks:?}");
    task
}

async fn check_tool_loop(template: &str) {
    let (host, model_server) = serve_example(template).await;
    let client = host.create_agent_client(AGENT_NAME);
    assert_streamed_answer(&client, build_text_message("Weather in Tromsø?"), "Turn 1: It is sunny in Tromsø.").await;
    model_server.assert_tokens_metered(&host).await;

    drop(model_server);
    let task = client.send_message(build_text_message("Weather in Paris?")).await;
    assert_eq!(get_state(&task), "failed", "{task}");
}

async fn check_interrupt(template: &str) {
    let (mut host, model_server) = serve_example(template).await;
    let task = host.create_agent_client(AGENT_NAME).send_message(build_text_message("A hotel in Paris")).await;
    assert_eq!((get_state(&task), get_status_text(&task)), ("input-required".into(), "Book a hotel in Paris?".into()));
    model_server.assert_tokens_metered(&host).await;

    host.restart().await;
    let client = host.create_agent_client(AGENT_NAME);
    assert_streamed_answer(
        &client,
        address_to_task(&task, build_text_message("yes")),
        "Turn 1: Booked a hotel in Paris.",
    )
    .await;

    let second_task = client.send_message(address_to_context(&task, build_text_message("And in Rome"))).await;
    assert_eq!(get_status_text(&second_task), "Book a hotel in Rome?");
    assert_streamed_answer(
        &client,
        address_to_task(&second_task, build_text_message("no")),
        "Turn 2: The user declined.",
    )
    .await;
}

async fn check_executor(template: &str) {
    let (host, _model_server) = serve_example(template).await;
    let client = host.create_agent_client(AGENT_NAME);
    assert_streamed_answer(&client, build_text_message("reverse Hello, A2A! 🐇"), "🐇 !A2A ,olleH").await;

    let task = client.send_message(build_text_message("reverse")).await;
    assert_eq!(
        (get_state(&task), get_status_text(&task)),
        ("input-required".into(), "Which text should I reverse?".into())
    );
    assert_streamed_answer(&client, address_to_task(&task, build_text_message("ab cd")), "dc ba").await;

    let task = client.send_message(build_text_message("reverse")).await;
    assert_eq!(get_state(&client.cancel_task(&task).await.unwrap()), "canceled");
    host.wait_for_log(&format!("Canceled task {}", task["id"].as_str().unwrap())).await;
}

#[tokio::test]
async fn python_openai() {
    check_tool_loop("python-openai").await;
}

#[tokio::test]
async fn python_executor() {
    check_executor("python-executor").await;
}

#[tokio::test]
async fn ts_ai_sdk() {
    check_tool_loop("ts-ai-sdk").await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_python_pydantic_ai() {
    check_tool_loop("python-pydantic-ai").await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_python_langgraph() {
    check_interrupt("python-langgraph").await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_python_adk() {
    let (mut host, model_server) = serve_example("python-adk").await;
    let client = host.create_agent_client(AGENT_NAME);
    let task =
        assert_streamed_answer(&client, build_text_message("Weather in Paris?"), "Turn 1: It is sunny in Paris.").await;
    model_server.assert_tokens_metered(&host).await;

    host.restart().await;
    let follow_up = address_to_context(&task, build_text_message("And in Rome?"));
    assert_streamed_answer(&host.create_agent_client(AGENT_NAME), follow_up, "Turn 2: It is sunny in Rome.").await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_ts_openai() {
    check_tool_loop("ts-openai").await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_ts_langgraph() {
    check_interrupt("ts-langgraph").await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_ts_executor() {
    check_executor("ts-executor").await;
}
