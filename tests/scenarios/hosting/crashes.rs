use futures::{StreamExt as _, stream};
use serde_json::json;
use warren_tests::{
    Host, Setup, address_to_task, build_data_message, build_message, build_text_message, get_state, get_status_text,
    get_texts, wait_until,
};

use crate::operations::{LoadGenerator, assert_persisted};

#[tokio::test]
async fn after_kill_9_under_load_nothing_acknowledged_is_lost_and_no_task_hangs() {
    let mut host = Host::start_with_plugins(&["reverse", "probe", "ticker", "misbehave"]).await;
    let parts = json!([{ "data": { "op": "checkpoint", "state": "kept" } }, { "data": { "op": "end", "state": "input-required" } }]);
    let waiting_task = host.create_agent_client("probe").send_message(build_message(parts)).await;
    let sleeping_task = host.create_agent_client("misbehave").start_task(build_text_message("sleep")).await;
    let load = LoadGenerator::start_unpaced(host.create_agent_client("reverse"), 16);
    load.wait_for_tasks(200).await;
    let mut tick_stream = host
        .create_agent_client("ticker")
        .stream_message(build_data_message(json!({ "chunks": 300, "delayMs": 10 })))
        .await;
    let ticker_task = tick_stream.next().await["task"].take();
    while tick_stream.next().await.get("artifactUpdate").is_none() {}
    host.kill().await;
    let acknowledged = load.stop().await;
    host.restart().await;

    let client = host.create_client("");
    assert_persisted(&client, &acknowledged).await;
    let failed_task = client.wait_for_state(&sleeping_task, "failed").await;
    assert!(get_status_text(&failed_task).contains("not resumable"), "{failed_task}");
    let completed_task = client.wait_for_state(&ticker_task, "completed").await;
    assert_eq!(
        get_texts(&completed_task["artifacts"][0]),
        (1..=300).map(|index| index.to_string()).collect::<Vec<_>>()
    );

    assert_eq!(client.get_task(&waiting_task).await, waiting_task);
    let resumed_task =
        client.send_message(address_to_task(&waiting_task, build_data_message(json!({ "op": "task" })))).await;
    assert_eq!(resumed_task["artifacts"][1]["parts"][0]["data"]["ok"]["saved"], "kept");
    for active_state in ["TASK_STATE_SUBMITTED", "TASK_STATE_WORKING"] {
        let count_tasks = async || {
            client.call_method("ListTasks", json!({ "status": active_state })).await.unwrap()["totalSize"].take()
        };
        wait_until("no task is active", async || (count_tasks().await == 0).then_some(())).await;
    }
}

#[tokio::test]
async fn a_resumable_task_is_restarted_three_times_and_then_fails() {
    let mut host = Host::start_with_plugins(&["probe"]).await;
    let ops = json!([{ "data": { "op": "task" } }, { "data": { "op": "sleep", "ms": 600_000 } }]);
    let task = host.create_client("").start_task(build_message(ops)).await;
    for restarts in 0..=3 {
        let poll_restart_count = async || {
            host.create_client("").get_task(&task).await["artifacts"][restarts]["parts"][0]["data"]["ok"]["restarts"]
                .as_u64()
        };
        assert_eq!(wait_until("the turn runs", poll_restart_count).await, restarts as u64);
        host.restart().await;
    }
    assert!(
        get_status_text(&host.create_client("").wait_for_state(&task, "failed").await).contains("restarted 3 times")
    );
}

#[tokio::test]
async fn store_failure_fails_fast_stops_the_agent_and_recovers() {
    let host = Host::start_with_plugins(&["reverse", "misbehave", "ticker"]).await;
    let mut tick_stream = host
        .create_agent_client("ticker")
        .stream_message(build_data_message(json!({ "chunks": 100, "delayMs": 20 })))
        .await;
    let ticker_task = tick_stream.next().await["task"].take();
    let database = rusqlite::Connection::open(host.get_data_directory().join("warren.db")).unwrap();
    database.busy_timeout(warren_tests::TIMEOUT).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();

    for (agent, input) in [("reverse", "hello"), ("misbehave", "spin")] {
        let send_error = host.create_agent_client(agent).try_send_message(build_text_message(input)).await.unwrap_err();
        assert_eq!((send_error.reason.as_str(), send_error.has_retry_hint), ("UNAVAILABLE", true));
    }
    let stream_error = loop {
        if let Err(error) = tick_stream.try_next().await.expect("an error before the end") {
            break error;
        }
    };
    assert_eq!(stream_error.reason, "UNAVAILABLE");

    database.execute_batch("ROLLBACK").unwrap();
    let completed_task = host.create_client("").wait_for_state(&ticker_task, "completed").await;
    assert_eq!(get_texts(&completed_task["artifacts"][0]).len(), 100);
    assert_eq!(
        get_status_text(&host.create_agent_client("reverse").send_message(build_text_message("ab")).await),
        "ba"
    );
}

#[tokio::test]
async fn stored_tasks_do_not_stay_in_memory() {
    const TASK_COUNT: usize = 400;
    let host = Setup::new(&["probe"]).start().await;
    let client = host.create_client("");
    let padding = "x".repeat(256 << 10);
    let create_tasks = async |count| {
        let create_task = async |index: usize| {
            let final_state = if index.is_multiple_of(2) { "completed" } else { "input-required" };
            let parts = json!([{ "data": { "op": "end", "state": final_state } }, { "text": padding }]);
            let params = json!({ "message": build_message(parts), "configuration": { "historyLength": 0 } });
            assert_eq!(get_state(&client.call_method("SendMessage", params).await.unwrap()["task"]), final_state);
        };
        stream::iter(0..count).for_each_concurrent(4, create_task).await;
    };
    create_tasks(50).await;
    let initial_memory = host.read_memory_usage("RssAnon");
    create_tasks(TASK_COUNT).await;
    let growth = host.read_memory_usage("RssAnon").saturating_sub(initial_memory);
    assert!(growth < (TASK_COUNT * padding.len() / 3) as u64, "memory grew by {growth} bytes");
}
