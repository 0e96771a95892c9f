//! Calls any import on request. The Python and JavaScript probes do the same, but for the ops marked *Rust*.
//!
//! Each data part `{"op": NAME, ...}` of a message is run in order, and adds one artifact named `result` whose only part
//! is the data `{"ok": VALUE}` or, if the host returned an error, `{"error": {"code", "message"}}`. Then the task completes. The
//! ops marked *ends* add no result. A message without ops is treated as `{"op": "message"}`. *Rust*: an op with
//! `"silent": true` adds no result, so that a bare reply can follow it.
//!
//! Below, `?` marks an optional argument, and MESSAGE stands for `{id, role, text, parts, metadata, extensions,
//! referenceTaskIds}`, ARTIFACT for `{id, name, description, parts, metadata, extensions}`, and a part is `{text | bytes
//! (a list of numbers) | url | data, mediaType, filename, metadata}`.
//!
//! | Op | Arguments | Value |
//! |---|---|---|
//! | `task` | | `{id, contextId, skill, tenant, caller, scopes, requestMetadata, acceptedOutputModes, activeExtensions, restarts, saved}` |
//! | `message` | | this turn's MESSAGE |
//! | `echo` | | null, after emitting the message's other parts as the artifact `echo` |
//! | `history` | `limit?` | a list of MESSAGE |
//! | `artifacts` | | a list of ARTIFACT |
//! | `receive` | `waitMs?` | MESSAGE or null |
//! | `working` | `text?, noParts?` | null; `noParts` sends a message with no parts |
//! | `emit` | `text, id?, name?, description?, metadata?, extensions?, append?, last?, checkpoint?` | the artifact's id |
//! | `stream` | `chunks` (texts) | the artifact's id |
//! | `checkpoint` | `state` (text) | null |
//! | `flush` | | null |
//! | `sleep` | `ms` | null |
//! | `end` (*ends*) | `state, text?, metadata?, extensions?, noParts?` | `state` is `completed`, `input-required`, `auth-required`, `rejected`, `failed` or `reply` |
//! | `throw` (*ends*) | `text` | the handler returns an error, or raises |
//! | `log` | `text, level?` | null; `level` may also be `stdout` or `stderr` |
//! | `settings` | | the table |
//! | `counter` | | how often this op has run in this sandbox |
//! | `random` | | `{system, language}`: hex from `system.random`, and a number from the language's own generator |
//! | `clock` | | milliseconds since 1970 |
//! | `env` (*Rust*) | | `{vars, args}` |
//! | `read-file`, `list-files`, `write-file` (*Rust*) | `path` | the text, the sorted names, null; errors have the code `io` |
//! | `state-get` | `key, scope?` | text or null; `scope` is `agent` (the default) or `context` |
//! | `state-set` | `key, value?, scope?` | null; no value deletes |
//! | `state-swap` | `key, expected?, value?, scope?` | whether it swapped |
//! | `state-keys` | `prefix?, scope?` | all the keys |
//! | `state-page` (*Rust*) | `prefix?, after?, scope?` | one call's keys |
//! | `state-increment` | `key, scope?` | the new count, by compare-and-swap |
//! | `http` | `url, method?, headers?` (an object)`, body?, timeoutMs?, then?` | `{status, headers, body}` |
//! | `wasi-http` (*Rust*) | the same | the same; errors have the code `wasi` |
//! | `models` | | the granted names |
//! | `chat` | `text, model?, system?, tools?` (`[{name, description, inputSchema}]`)`, outputSchema?, options?` | `{pieces, text, toolCalls: [{id, name, arguments}], finishReason, inputTokens, outputTokens}` |
//! | `tools` | | `[{server, name, description, inputSchema}]` |
//! | `tool` | `server, name, arguments?` | `{parts, isError}` |
//! | `agents` | | `[{address, name, description, skills: [ID], card}]` |
//! | `send` | `address, text?, data?` (a list, one part each)`, skill?, taskId?, contextId?, then?` | `{updates, taskId, contextId, state, message, artifacts, text}` |
//! | `send-all` | `calls`, each as for `send` | `{order, reports}`: all run at once, and `order` lists their indexes as they ended |
//! | `cancel-task` | `address, taskId` | null |
//!
//! `send` follows the peer to the end of its turn; each update is `{state, text}` or `{artifact, append, last}`. With
//! `"then": "wait"` it reads no updates, with `"cancel"` it cancels after the first, and with `"leave"` it returns null
//! after the first and leaves the peer running. With `"then": "drop"`, `send` drops the call once it has ended and
//! `http` drops the response unread, and both return null. With `"wait-cancel"`, `send` cancels the call after the
//! peer's turn has ended.
//!
//! The `cancel` export stores the saved state (or an empty text) under the agent-scoped key `canceled/TASK_ID`. A
//! saved state that is an op is run, and its value or `CODE: MESSAGE` is stored instead.
//! The agent is resumable. Its skills are `probe`, which runs ops, and `probe-other`, which completes with `other skill`.

#![cfg(any(target_family = "wasm", test))]

mod op;
mod render;
mod services;
#[cfg(test)]
mod tests;
#[cfg(target_family = "wasm")]
mod wasi_http;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::UNIX_EPOCH;

use warren_sdk::state::Scope;
use warren_sdk::{
    Agent, Artifact, Chunk, Content, Extension, HostError, Message, Outcome, Reply, Result, Skill, Task, Value, json,
    log, settings, system,
};

use crate::op::Op;

const PROBE: Skill =
    Skill::new("probe", run_ops).name("Probe").description("Runs the ops in the message's data parts").tags(&["probe"]);

const OTHER: Skill = Skill::new("probe-other", |_, _| Ok(Outcome::completed("other skill")))
    .name("Other")
    .description("Shows that skills reach their own handlers")
    .tags(&["other"])
    .input_modes(&["text/x-probe-other"]);

static COUNTER: AtomicU32 = AtomicU32::new(0);

fn run_ops(task: &Task, message: Message) -> Result<Outcome> {
    let mut ops: Vec<_> = message.parts.iter().filter_map(Op::parse).collect();
    if ops.is_empty() {
        ops.push(Op(json!({"op": "message"})));
    }
    for op in &ops {
        let result = match op.get_text("op") {
            "end" => return build_outcome(op),
            "throw" => return Err(op.get_text("text").into()),
            _ => match run_op(task, &message, op) {
                Ok(value) => json!({"ok": value}),
                Err(error) if error.is::<std::io::Error>() => json!({"error": HostError::new("io", error.to_string())}),
                Err(error) => json!({"error": error.downcast::<HostError>()?}),
            },
        };
        if op.0["silent"] != true {
            task.artifact(Artifact::from(result).name("result"))?;
        }
    }
    Ok(Outcome::DONE)
}

fn build_reply(op: &Op) -> Option<Reply> {
    if op.0["noParts"] == true {
        return Some(Vec::new().into());
    }
    op.get_optional_text("text").map(|text| Reply {
        metadata: op.get_json("metadata"),
        extensions: op.get_texts("extensions"),
        ..text.into()
    })
}

fn build_outcome(op: &Op) -> Result<Outcome> {
    let reply = build_reply(op);
    Ok(match op.get_text("state") {
        "completed" => Outcome::Completed(reply),
        "input-required" => Outcome::InputRequired(reply),
        "auth-required" => Outcome::AuthRequired(reply),
        "rejected" => Outcome::Rejected(reply),
        "failed" => Outcome::Failed(reply),
        "reply" => Outcome::Reply(reply.ok_or("a bare reply needs `text`")?),
        state => return Err(format!("unknown state `{state}`").into()),
    })
}

fn run_op(task: &Task, message: &Message, op: &Op) -> Result<Value> {
    Ok(match op.get_text("op") {
        "task" => json!({
            "id": task.id(),
            "contextId": task.context_id(),
            "skill": task.skill(),
            "tenant": task.tenant(),
            "caller": task.caller(),
            "scopes": task.scopes(),
            "requestMetadata": task.request_metadata::<Value>()?,
            "acceptedOutputModes": task.accepted_output_modes(),
            "activeExtensions": task.active_extensions(),
            "restarts": task.restarts(),
            "saved": task.saved().map(render::decode_text),
        }),
        "message" => render::render_message(message),
        "echo" => {
            let parts: Vec<_> = message.parts.iter().filter(|part| Op::parse(part).is_none()).cloned().collect();
            task.artifact(Artifact::from(parts).name("echo")).map(|_| Value::Null)?
        }
        "history" => task.history(op.get_number("limit"))?.iter().map(render::render_message).collect(),
        "artifacts" => task.artifacts()?.iter().map(render::render_artifact).collect(),
        "receive" => task.receive(op.get_duration("waitMs"))?.as_ref().map(render::render_message).into(),
        "working" => build_reply(op).map_or_else(|| task.working(), |progress| task.progress(progress))?.into(),
        "emit" => emit_artifact(task, op)?.into(),
        "stream" => {
            let chunks = op.get_texts("chunks");
            let (last, earlier_chunks) = chunks.split_last().ok_or("`chunks` is empty")?;
            let mut stream = task.stream();
            earlier_chunks.iter().try_for_each(|chunk| stream.write(chunk))?;
            stream.finish(last)?.into()
        }
        "checkpoint" => task.checkpoint(op.get_text("state").as_bytes())?.into(),
        "flush" => task.flush()?.into(),
        "sleep" => {
            system::sleep(op.get_duration("ms"));
            Value::Null
        }
        "log" => {
            write_log(op.get_text("level"), op.get_text("text"));
            Value::Null
        }
        "settings" => settings::get()?,
        "counter" => (COUNTER.fetch_add(1, Ordering::Relaxed) + 1).into(),
        "random" => json!({
            "system": system::random(16).iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
            "language": RandomState::new().hash_one(0) >> 11,
        }),
        "clock" => (UNIX_EPOCH.elapsed()?.as_millis() as u64).into(),
        "env" => json!({"vars": Value::from_iter(std::env::vars()), "args": Value::from_iter(std::env::args())}),
        _ => services::run_service_op(op)?,
    })
}

fn emit_artifact(task: &Task, op: &Op) -> Result<String, HostError> {
    let artifact = Artifact {
        id: op.get_text("id").into(),
        name: op.get_owned_text("name"),
        description: op.get_owned_text("description"),
        parts: vec![op.get_text("text").into()],
        metadata: op.get_json("metadata"),
        extensions: op.get_texts("extensions"),
    };
    let checkpoint = op.get_optional_text("checkpoint").map(str::as_bytes);
    task.emit(artifact, Chunk { append: op.0["append"] == true, last: op.0["last"] == true, checkpoint })
}

fn write_log(level: &str, text: &str) {
    match level {
        "stdout" => println!("{text}"),
        "stderr" => eprintln!("{text}"),
        "debug" => log::debug(text),
        "warn" => log::warn(text),
        "error" => log::error(text),
        _ => log::info(text),
    }
}

fn record_cancel(task: &Task) -> Result<()> {
    let mut record = task.saved().unwrap_or_default();
    if let Some(op) = Op::parse(&Content::Data(String::from_utf8_lossy(&record).into()).into()) {
        record = match run_op(task, &"".into(), &op) {
            Ok(value) => value.to_string().into(),
            Err(error) => {
                error.downcast::<HostError>().map(|error| format!("{}: {}", error.code, error.message))?.into()
            }
        };
    }
    Ok(Scope::Agent.set(&format!("canceled/{}", task.id()), record)?)
}

warren_sdk::export!(
    Agent::new("Probe", &[PROBE, OTHER])
        .description("Calls any import on request")
        .version("1.2.3")
        .provider(("Warren", "https://example.com/warren"))
        .input_modes(&["*/*"])
        .output_modes(&["*/*"])
        .extensions(&[Extension::new("urn:warren:test:probe").description("Marks nothing").params(r#"{"level":1}"#)])
        .resumable(true)
        .on_cancel(record_cancel)
);
