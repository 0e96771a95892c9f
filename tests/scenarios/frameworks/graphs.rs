//! The LangGraph checkpointers, with an agent that runs the graph named in each message's metadata.

use serde_json::{Value, json};
use warren_tests::{Client, address_to_task, build_data_message, build_text_message, get_state, get_status_text};

use super::fixture::{Project, create_caller};

/// One graph in one context, which is named after it.
struct Conversation<'a> {
    client: &'a Client,
    graph: &'a str,
}

impl Conversation<'_> {
    fn address_message(&self, mut message: Value) -> Value {
        message["contextId"] = self.graph.into();
        message["metadata"]["graph"] = self.graph.into();
        message
    }

    async fn start_task(&self, input: &str) -> Value {
        self.client.send_message(self.address_message(build_text_message(input))).await
    }

    async fn answer_task(&self, task: &Value, answer: Value) -> Value {
        assert_eq!(get_state(task), "input-required", "{task}");
        self.client.send_message(self.address_message(address_to_task(task, answer))).await
    }
}

fn get_result(task: &Value) -> &Value {
    assert_eq!(get_state(task), "completed", "{task}");
    &task["status"]["message"]["parts"][0]["data"]
}

fn assert_failure(task: &Value, expected: &str) {
    assert!(get_state(task) == "failed" && get_status_text(task).contains(expected), "{task}");
}

async fn check_retention(client: &Client, graph: &str) {
    let conversation = Conversation { client, graph };
    let mut sizes = Vec::new();
    for task_count in 1..=12 {
        let task = conversation.start_task("a").await;
        assert_eq!(get_result(&task)["log"], json!(vec!["a"; task_count]), "{graph}");
        sizes.push(get_result(&task)["storedSize"].as_u64().unwrap());
    }
    // The delta channel stores a snapshot every four tasks. A retained checkpoint would add over 400 bytes.
    assert!(sizes[11] < sizes[3] + 200, "{graph}: {sizes:?}");
}

async fn check_interrupts(client: &Client) {
    let conversation = Conversation { client, graph: "questions" };
    let task = conversation.start_task("start").await;
    assert_eq!(get_status_text(&task), "First?");
    let task = conversation.answer_task(&task, build_text_message("one")).await;
    assert_eq!(task["status"]["message"]["parts"], json!([{ "data": { "question": 2 } }]));
    let task = conversation.answer_task(&task, build_data_message(json!(false))).await;
    assert_eq!(get_result(&task)["log"], json!(["one", false]));

    let superseded = conversation.start_task("first").await;
    let latest = conversation.start_task("second").await;
    assert_failure(&conversation.answer_task(&superseded, build_text_message("yes")).await, "the question has expired");
    assert_eq!(get_state(&conversation.answer_task(&latest, build_text_message("yes")).await), "input-required");

    let conversation = Conversation { client, graph: "parallel" };
    let mut task = conversation.start_task("start").await;
    for _ in 0..2 {
        task = conversation.answer_task(&task, build_text_message(&get_status_text(&task))).await;
    }
    assert_eq!(get_result(&task)["log"], json!(["left=Left?", "right=Right?"]));

    let conversation = Conversation { client, graph: "breakpoint" };
    let task = conversation.start_task("start").await;
    assert_eq!(get_status_text(&task), "Paused before paused.");
    assert_eq!(
        get_result(&conversation.answer_task(&task, build_text_message("continue")).await)["log"],
        json!(["start"])
    );
}

async fn check_state_over_value_limit(client: &Client) {
    let conversation = Conversation { client, graph: "large" };
    let task = conversation.answer_task(&conversation.start_task("start").await, build_text_message("continue")).await;
    assert_eq!((&get_result(&task)["log"], &get_result(&task)["keyCount"]), (&json!([true]), &json!(1)));
}

async fn check_conflicts(client: &Client) {
    let conversation = Conversation { client, graph: "append" };
    let mut message = conversation.address_message(build_text_message("a"));
    message["metadata"]["configurable"] = json!({ "checkpoint_id": "1f000000-0000-6000-8000-000000000000" });
    assert_failure(&client.send_message(message).await, "only its latest is retained");

    let conversation = Conversation { client, graph: "blocking" };
    let mut tasks = Vec::new();
    for _ in 0..2 {
        let mut events = client.stream_message(conversation.address_message(build_text_message("start"))).await;
        tasks.push(events.next().await["task"].take());
        while get_status_text(&events.next().await["statusUpdate"]) != "Waiting" {}
    }
    let second = client
        .send_message(conversation.address_message(address_to_task(&tasks[1], build_text_message("second"))))
        .await;
    assert_eq!(get_result(&second)["log"], json!(["second"]));
    let first = client
        .send_message(conversation.address_message(address_to_task(&tasks[0], build_text_message("first"))))
        .await;
    assert_failure(&first, "concurrently");
}

async fn check_checkpointer(template: &str, guest: &str) {
    let project = Project::create(template).await;
    project.use_guest(guest);
    // The large graph holds several copies of a 5 MB state.
    let host = project.build_and_serve("limits = { memory = '512MiB', cpu = '2m' }").await;
    let (alice, bob) = (create_caller(&host, "alice"), create_caller(&host, "bob"));
    check_retention(&alice, "append").await;
    check_retention(&alice, "delta").await;
    let task = Conversation { client: &bob, graph: "append" }.start_task("b").await;
    assert_eq!(get_result(&task)["log"], json!(["b"]), "another caller must not share a thread with the same id");
    check_interrupts(&alice).await;
    check_state_over_value_limit(&alice).await;
    check_conflicts(&alice).await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_python() {
    check_checkpointer("python-langgraph", "graph-py").await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_js() {
    check_checkpointer("ts-langgraph", "graph-js").await;
}
