//! Runs the cases of `tests/fixtures` on the real host. The README there defines the format and the services.

#[path = "../../fixtures/cases.rs"]
mod cases;

use serde_json::{Value, json};
use warren_tests::{
    Client, Host, address_to_task, build_ops_message, build_text_message, get_op_results, get_state, get_texts,
    get_workspace_root, run_op, wait_until,
};

use cases::{TurnResult, check_cancel_record, check_turn, get_array, list_inputs, load_cases};

/// `host` serves one probe twice: as `probe` with the fixtures' services, and as `peer` with no grants.
pub async fn check_fixtures(host: &Host, server_url: &str, language: &str) {
    let directory = get_workspace_root().join("tests/fixtures");
    for case in load_cases(&directory, server_url.trim_start_matches("http://"), language) {
        let client = host.create_agent_client(if case["granted"] == false { "peer" } else { "probe" });
        let mut task = None;
        for turn in get_array(&case, "turns") {
            let earlier_count = task.as_ref().map_or(0, |task| list_results(task).len());
            let response = run_turn(&client, task.as_ref(), turn, earlier_count).await;
            let results = list_results(&response["task"]).split_off(earlier_count);
            check_turn(&case, turn, &TurnResult { outcome: get_outcome(&response), results });
            task = response.get("task").cloned();
        }
        if case["cancelRecord"].is_string() {
            check_cancel_record(&case, &cancel_and_read_record(&client, &task.unwrap()).await);
        }
    }
}

fn list_results(task: &Value) -> Vec<Value> {
    if task["artifacts"].is_array() { get_op_results(task) } else { Vec::new() }
}

/// Returns the result of `SendMessage`, which holds a task or a bare message.
async fn run_turn(client: &Client, task: Option<&Value>, turn: &Value, earlier_count: usize) -> Value {
    let inputs = list_inputs(turn);
    let receive_index = inputs.iter().position(|input| input["op"] == "receive");
    let mut message = build_ops_message(inputs.into());
    message["metadata"] = json!({"skill": "probe"});
    if let Some(task) = task {
        message = address_to_task(task, message);
    }
    let inbox = get_array(turn, "inbox");
    if inbox.is_empty() {
        return client.call_method("SendMessage", json!({"message": message})).await.unwrap();
    }

    let task = client.start_task(message).await;
    let result_count = earlier_count + receive_index.expect("a turn with an inbox has a `receive` step");
    let has_reached_receive =
        async || (list_results(&client.get_task(&task).await).len() == result_count).then_some(());
    wait_until("the turn waits in `receive`", has_reached_receive).await;
    for text in inbox {
        client.start_task(address_to_task(&task, build_text_message(text.as_str().unwrap()))).await;
    }
    let get_ended_task = async || Some(client.get_task(&task).await).filter(|task| get_state(task) != "working");
    json!({"task": wait_until("the turn has ended", get_ended_task).await})
}

fn get_outcome(response: &Value) -> Value {
    let (state, message) = match response.get("task") {
        Some(task) => (get_state(task), &task["status"]["message"]),
        None => ("reply".into(), &response["message"]),
    };
    json!({"state": state, "text": get_texts(message).join("\n"), "metadata": message["metadata"]})
}

async fn cancel_and_read_record(client: &Client, task: &Value) -> String {
    client.cancel_task(task).await.unwrap();
    let op = json!({"op": "state-get", "key": format!("canceled/{}", task["id"].as_str().unwrap())});
    wait_until("the cancel handler has run", async || run_op(client, op.clone()).await.as_str().map(String::from)).await
}
