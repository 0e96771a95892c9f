//! The agent that the official test kits (a2aproject/a2a-tck, 1.0 and 0.3) expect. The prefix of each message's
//! id selects the handler.

use std::time::Duration;

use warren_sdk::{Agent, Message, Outcome, Part, Result, Skill, Task, json, system};

const CONFORMANCE: Skill = Skill::new("conformance", dispatch_message)
    .name("Conformance")
    .description("Behaves as the start of the message's id asks")
    .tags(&["conformance", "tck"]);

type TestCaseHandler = fn(&Task) -> Result<Outcome>;

/// The longest matching prefix wins.
const HANDLERS: &[(&str, TestCaseHandler)] = &[
    ("tck-", |_| Ok(Outcome::completed("Hello from TCK"))),
    ("tck-input-required", |_| Ok(Outcome::input_required("More input is needed"))),
    ("tck-auth-required", |_| Ok(Outcome::auth_required("A credential is needed"))),
    ("tck-reject-task", |_| Ok(Outcome::rejected("rejected"))),
    ("tck-message-response", |_| Ok(Outcome::reply("Direct message response"))),
    ("tck-artifact-text", |task| emit_artifact(task, "Generated text content")),
    ("tck-artifact-file", |task| emit_artifact(task, set_file_attributes(Part::bytes("tck")))),
    ("tck-artifact-file-url", |task| {
        emit_artifact(task, set_file_attributes(Part::url("https://example.com/output.txt")))
    }),
    ("tck-artifact-data", |task| emit_artifact(task, json!({"key": "value", "count": 42}))),
    ("tck-stream-001", |task| report_working_and_emit(task, "Stream hello from TCK")),
    ("tck-stream-002", |_| Ok(Outcome::DONE)),
    ("tck-stream-003", |task| report_working_and_emit(task, "Stream task lifecycle")),
    ("tck-stream-ordering-001", |task| report_working_and_emit(task, "Ordered output")),
    ("tck-stream-artifact-text", |task| report_working_and_emit(task, "Streamed text content")),
    ("tck-stream-artifact-file", |task| report_working_and_emit(task, set_file_attributes(Part::bytes("tck")))),
    ("tck-stream-artifact-chunked", emit_two_chunks),
    ("tck-delayed-complete", |task| complete_after_delay(task, Duration::from_secs(2))),
    // At least twice the kit's streaming timeout of 2 s.
    ("test-resubscribe-message-id", |task| complete_after_delay(task, Duration::from_millis(4500))),
];

fn dispatch_message(task: &Task, message: Message) -> Result<Outcome> {
    let matching = HANDLERS.iter().filter(|(prefix, _)| message.id.starts_with(prefix));
    match matching.max_by_key(|(prefix, _)| prefix.len()) {
        Some((_, handler)) => handler(task),
        // The 0.3 kit cancels its tasks or follows them up, so they must not end.
        None => {
            task.working()?;
            Ok(Outcome::input_required("Waiting for more"))
        }
    }
}

fn set_file_attributes(part: Part) -> Part {
    part.filename("output.txt").media_type("text/plain")
}

fn emit_artifact(task: &Task, part: impl Into<Part>) -> Result<Outcome> {
    task.artifact(part)?;
    Ok(Outcome::DONE)
}

fn report_working_and_emit(task: &Task, part: impl Into<Part>) -> Result<Outcome> {
    task.working()?;
    emit_artifact(task, part)
}

fn emit_two_chunks(task: &Task) -> Result<Outcome> {
    task.working()?;
    let mut stream = task.stream();
    stream.write("chunk-1 ")?;
    stream.finish("chunk-2")?;
    Ok(Outcome::DONE)
}

fn complete_after_delay(task: &Task, duration: Duration) -> Result<Outcome> {
    task.working()?;
    system::sleep(duration);
    Ok(Outcome::completed("Done"))
}

warren_sdk::export!(
    Agent::new("Conformance", &[CONFORMANCE])
        .description("The agent that the A2A test kits expect")
        .input_modes(&["text/*", "image/*", "application/json", "application/pdf", "application/octet-stream"])
        .output_modes(&["text/plain", "application/json"])
);
