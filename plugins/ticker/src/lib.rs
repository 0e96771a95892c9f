use std::time::Duration;

use warren_sdk::{Agent, Artifact, Chunk, Message, Outcome, Result, Skill, Task, serde_json, system};

const TICK: Skill = Skill::new("tick", emit_ticks)
    .name("Ticker")
    .description(r#"Counts from 1 to N in chunks of one artifact, given the data {"chunks": N, "delayMs": M}"#)
    .tags(&["ticker", "count", "stream"])
    .examples(&["Count for me", r#"{"chunks": 10, "delayMs": 200}"#]);

#[derive(serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TickRequest {
    // Floats, because clients built on protobuf write 3 as 3.0.
    chunks: f64,
    delay_ms: f64,
}

impl Default for TickRequest {
    fn default() -> Self {
        Self { chunks: 5.0, delay_ms: 0.0 }
    }
}

fn emit_ticks(task: &Task, message: Message) -> Result<Outcome> {
    // A text part may hold the JSON too. Any other text selects the default.
    let request: TickRequest =
        message.data()?.or_else(|| serde_json::from_str(&message.text()).ok()).unwrap_or_default();
    if request.chunks < 0.0 || request.chunks.fract() != 0.0 || request.delay_ms < 0.0 {
        return Ok(Outcome::rejected("`chunks` must be a whole number, and neither it nor `delayMs` may be negative"));
    }
    let chunk_count = request.chunks as u64;
    let delay = Duration::from_millis(request.delay_ms as u64);
    let sent_count: u64 = task.load()?.unwrap_or(0);

    task.working()?;
    for number in sent_count + 1..=chunk_count {
        if !delay.is_zero() {
            system::sleep(delay);
        }
        let text = number.to_string();
        let chunk = Chunk { append: number > 1, last: number == chunk_count, checkpoint: Some(text.as_bytes()) };
        task.emit(Artifact::from(&text).id("ticks"), chunk)?;
    }
    Ok(Outcome::DONE)
}

warren_sdk::export!(
    Agent::new("Ticker", &[TICK])
        .description("Streams numbered chunks, and carries on after a crash")
        .input_modes(&["application/json", "text/plain"])
        .resumable(true)
);
