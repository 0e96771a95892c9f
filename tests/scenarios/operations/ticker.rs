//! Helpers for the `ticker` agent, whose numbered chunks reveal lost or duplicated events.

use serde_json::{Value, json};
use warren_tests::{Client, ClientError, EventStream, build_data_message, get_texts};

/// More chunks than any test waits for.
pub const UNBOUNDED_CHUNK_COUNT: usize = 1_000_000;

pub fn build_ticker_message(chunk_count: usize) -> Value {
    build_data_message(json!({ "chunks": chunk_count, "delayMs": 30 }))
}

/// Reads events up to and including the next chunk, which shows that the ticker is running.
pub async fn read_until_next_chunk(stream: &mut EventStream) -> Vec<Value> {
    let mut events = Vec::<Value>::new();
    while events.last().is_none_or(|event| event.get("artifactUpdate").is_none()) {
        events.push(
            stream.try_next().await.unwrap_or_else(|| panic!("the stream ended before a chunk: {events:?}")).unwrap(),
        );
    }
    events
}

/// Asserts that the stream's snapshot and chunks together contain 1 to `last_chunk`, in order.
#[track_caller]
pub fn assert_chunk_sequence(events: &[Value], last_chunk: usize) {
    let artifacts =
        events.iter().flat_map(|event| [&event["task"]["artifacts"][0], &event["artifactUpdate"]["artifact"]]);
    let numbers: Vec<usize> = artifacts.flat_map(get_texts).map(|text| text.parse().unwrap()).collect();
    assert_eq!(numbers, (1..=last_chunk).collect::<Vec<_>>());
}

/// Asserts that `ticker_task` is running, cancels it, and checks its stored chunks. Returns the last chunk number.
pub async fn assert_ticker_continues(agent: &Client, ticker_task: &Value) -> usize {
    read_until_next_chunk(&mut agent.subscribe_to_task(ticker_task).await.unwrap()).await;
    let task = agent.cancel_task(ticker_task).await.unwrap();
    let last_chunk = get_texts(&task["artifacts"][0]).len();
    assert_chunk_sequence(&[json!({ "task": task })], last_chunk);
    last_chunk
}

/// Reads `stream` until it yields an error.
pub async fn read_stream_error(mut stream: EventStream) -> ClientError {
    loop {
        if let Err(failure) = stream.try_next().await.expect("an error before the end") {
            return failure;
        }
    }
}
