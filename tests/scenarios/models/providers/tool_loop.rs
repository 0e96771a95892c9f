//! `assistant` runs a three-step tool loop on every provider.

use serde_json::{Value, json};
use warren_tests::{Host, address_to_task, build_text_message, get_state, get_texts};

use super::{
    fixture::{build_assistant_config, find_mock, get_answer, start_assistants, start_mocks},
    mock::{PLACEHOLDER_SIGNATURE, ProviderMock},
};

const ANSWER: &str = "Results: one, two, three, four";

/// A fallback would also complete the loop, so this checks that the state of all three steps was sent back.
fn assert_state_was_returned(mock: &ProviderMock) {
    let name = mock.provider.name;
    let body = mock.get_last_body().to_string();
    let expected_count = match name {
        "openai-chat" => 0,
        "openrouter" => 6,
        _ => 3,
    };
    assert!(body.matches("signed-").count() >= expected_count, "{name}: {body}");
    assert!(!body.contains(PLACEHOLDER_SIGNATURE), "{name}: {body}");
    // Mistral rejects `stream_options`, once for each process.
    let rejections = mock.get_rejections();
    assert!(
        rejections.iter().all(|message| name == "mistral" && message.contains("stream_options")),
        "{name}: {rejections:?}"
    );
}

async fn start_interrupted_task(host: &Host, agent: &str) -> Value {
    let task = host.create_agent_client(agent).send_message(build_text_message("Go")).await;
    assert_eq!(get_state(&task), "input-required", "{agent}: {task}");
    task
}

async fn resume_task(host: &Host, agent: &str, task: &Value) {
    let message = address_to_task(task, build_text_message("a3ce929d0e0e4736"));
    let answer = get_answer(&host.create_agent_client(agent).send_message(message).await);
    assert!(answer.starts_with("Results: one, two, ") && answer.ends_with(", four"), "{agent}: {answer}");
}

#[tokio::test]
async fn streamed_tool_loop_and_follow_up_complete_on_every_provider() {
    let mocks = start_mocks().await;
    let host = start_assistants(&mocks, &["reverse"]).await;
    for mock in &mocks {
        let name = mock.provider.name;
        let client = host.create_agent_client(name);
        let events = client.stream_message(build_text_message("Go")).await.collect_remaining().await;
        assert_eq!(get_state(&events.last().unwrap()["statusUpdate"]), "completed", "{name}: {events:?}");
        let chunks = Vec::from_iter(events.iter().flat_map(|event| get_texts(&event["artifactUpdate"]["artifact"])));
        assert!(chunks.iter().any(|chunk| chunk.starts_with("Results:") && *chunk != ANSWER), "{name}: {chunks:?}");
        assert!(chunks.iter().all(|chunk| !chunk.contains("think") && !chunk.contains("signed")), "{name}: {chunks:?}");
        let task = client.get_task(&events[0]["task"]).await;
        assert_eq!(get_answer(&task), ANSWER, "{name}");
        assert_state_was_returned(mock);

        // The assistant's history omits the tool steps, which changes the prefix of the previous answer.
        let mut follow_up = build_text_message("Again");
        follow_up["contextId"] = task["contextId"].clone();
        assert_eq!(get_answer(&client.send_message(follow_up).await), ANSWER, "{name}");
        assert_state_was_returned(mock);
        assert_eq!(mock.get_requests().len(), 8 + usize::from(name == "mistral"), "{name}");
    }
    let body = find_mock(&mocks, "openai-responses").get_last_body();
    assert_eq!((&body["store"], &body["input"][3]["phase"]), (&json!(false), &json!("final_answer")));
}

#[tokio::test]
async fn reasoning_state_survives_input_required_and_a_crash() {
    let mocks = start_mocks().await;
    let peers = ["reverse", "incidents"];
    let mut host = start_assistants(&mocks, &peers).await;
    let mut tasks = Vec::new();
    for mock in &mocks {
        tasks.push(start_interrupted_task(&host, mock.provider.name).await);
    }
    let switched_providers = ["openai-responses", "anthropic", "gemini", "gemini-compatible", "deepseek", "mistral"];
    let mut switched_tasks = Vec::new();
    for _ in switched_providers {
        switched_tasks.push(start_interrupted_task(&host, "ollama").await);
    }
    host.restart().await;
    for (mock, task) in mocks.iter().zip(&tasks) {
        resume_task(&host, mock.provider.name, task).await;
        assert_state_was_returned(mock);
    }

    // Each other provider continues a loop that Ollama began, without Ollama's state.
    for (name, task) in switched_providers.into_iter().zip(&switched_tasks) {
        host.kill().await;
        host.write_file(
            "warren.toml",
            build_assistant_config(&mocks, &peers).replace("[\"ollama\"]", &format!("[\"{name}\"]")),
        );
        host.restart().await;
        resume_task(&host, "ollama", task).await;
        let body = find_mock(&mocks, name).get_last_body().to_string();
        assert_eq!(body.matches("signed-").count(), 1, "{name} gets only the state of its own step: {body}");
    }
}
