//! A model with tools and delegation, configured only by `settings`.

mod history;
#[cfg(test)]
mod tests;
mod tool_registry;

use serde::{Deserialize, Serialize};
use warren_sdk::models::{self, Answer, ChatMessage, ChatRequest, Completion};
use warren_sdk::{Agent, Message, Outcome, Result, Skill, Task, Value, Wants, agents, settings};

use history::{Entry, PendingCall};
use tool_registry::{CallOutcome, InterruptedPeerTask, ToolRegistry};

const ASSIST: Skill = Skill::new("assist", run_assistant)
    .name("Assistant")
    .description("Answers with a language model, using tools and other agents as needed")
    .tags(&["assistant", "chat", "question"]);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    instruction: String,
    /// The default is the first granted model.
    model: Option<String>,
    /// The maximum number of model calls in one turn.
    #[serde(default = "default_max_steps")]
    max_steps: u32,
    /// The maximum size of the conversation history that a context retains.
    #[serde(default = "default_memory_bytes")]
    memory_bytes: usize,
    /// Sampling options, passed to the model.
    options: Option<Value>,
}

fn default_max_steps() -> u32 {
    10
}

/// About 8,000 tokens, which leaves room for tools and an answer in most models.
fn default_memory_bytes() -> usize {
    32 * 1024
}

/// The state that a task saves while the user answers a peer's question.
#[derive(Default, Serialize, Deserialize)]
struct Checkpoint {
    entries: Vec<Entry>,
    /// The model's calls that have no result yet.
    calls: Vec<PendingCall>,
    /// Asked by the peer of the first of `calls`.
    question: Option<InterruptedPeerTask>,
}

fn run_assistant(task: &Task, message: Message) -> Result<Outcome> {
    let settings: Settings = settings::get()?;
    let model = settings.model.clone().or_else(|| models::granted().into_iter().next());
    let model = model.ok_or(r#"the agent has no model: add `models = ["NAME"]` to its table in warren.toml"#)?;
    task.working()?;

    let registry = ToolRegistry::from_grants()?;
    // Otherwise the model would answer as if it had called the tools.
    let instruction = match &registry.listing_error {
        Some(error) => format!("{}\n\nSome of your tools are out of order: {error}", settings.instruction),
        None => settings.instruction.clone(),
    };
    let mut checkpoint: Checkpoint = task.load()?.unwrap_or_default();
    let mut pending_answer = checkpoint.question.take().map(|question| (question, message.parts.clone()));
    if pending_answer.is_none() {
        checkpoint.entries.push(Entry::User(history::format_parts(&message.parts)));
    }
    // Images go to the model in the turn that brought them, and are stored by name only.
    let attachments = pending_answer.is_none().then_some(&message.parts);
    let earlier_entries = history::load_history()?;

    for step_count in 0.. {
        while let Some(call) = checkpoint.calls.first() {
            let step = match pending_answer.take() {
                Some((question, answer)) => tool_registry::forward_answer(task, &question, answer)?,
                None => registry.run_call(task, call)?,
            };
            match step {
                CallOutcome::Completed(text) => {
                    checkpoint.entries.push(Entry::Tool { id: checkpoint.calls.remove(0).id, text })
                }
                CallOutcome::Interrupted(question, outcome) => {
                    checkpoint.question = Some(question);
                    task.save(&checkpoint)?;
                    return Ok(outcome);
                }
            }
        }

        let mut messages = vec![ChatMessage::system(&instruction)];
        messages.extend(earlier_entries.iter().chain(&checkpoint.entries).map(Entry::to_chat_message));
        if let Some(parts) = attachments {
            messages[1 + earlier_entries.len()] = ChatMessage::User(parts.clone());
        }
        let options = settings.options.as_ref().map(Value::to_string);
        let request = ChatRequest { options, ..ChatRequest::new(messages).tools(registry.list_definitions()) };
        let completion = stream_answer(task, &model, &request)?;
        // The tool calls of such a completion may be truncated too, so they do not run.
        if let Some(cause) = get_truncation_cause(&completion) {
            return Ok(Outcome::failed(format!("the answer is incomplete: {cause}")));
        }
        let Answer { text, tool_calls } = completion.answer;

        checkpoint.calls = tool_calls.into_iter().map(PendingCall::from).collect();
        checkpoint.entries.push(Entry::Assistant { text: text.clone(), calls: checkpoint.calls.clone() });
        if checkpoint.calls.is_empty() {
            if text.trim().is_empty() {
                return Ok(Outcome::failed("the model gave no answer"));
            }
            history::append_history(&checkpoint.entries, settings.memory_bytes)?;
            // Clients concatenate artifacts and the status message, so a message would repeat the answer.
            return Ok(Outcome::DONE);
        }
        if step_count + 1 >= settings.max_steps {
            break;
        }
    }
    Ok(Outcome::failed(format!(
        "the model was still calling tools after {} steps; `max_steps` in the agent's settings raises the limit",
        settings.max_steps
    )))
}

/// Streams the model's text as a draft of the artifact `answer`. Each step replaces the draft of the previous one, so that
/// the artifact ends as the final answer alone.
fn stream_answer(task: &Task, model: &str, request: &ChatRequest) -> Result<Completion> {
    let mut stream = task.stream_text().id("answer").name("answer");
    let chat = models::start(model, request)?;
    while let Some(delta) = chat.next()? {
        stream.write(&delta)?;
    }
    let completion = chat.finish()?;
    let is_last_step = completion.answer.tool_calls.is_empty() || get_truncation_cause(&completion).is_some();
    if is_last_step && !completion.answer.text.trim().is_empty() {
        stream.finish()?;
    }
    Ok(completion)
}

fn get_truncation_cause(completion: &Completion) -> Option<&'static str> {
    match completion.finish_reason.as_str() {
        "length" => Some("the model reached its output or context token limit (finish reason `length`)"),
        "content_filter" => Some("the provider's content filter stopped the model (finish reason `content_filter`)"),
        _ => None,
    }
}

/// A peer that waits for the user's answer would otherwise wait forever.
fn cancel_waiting_peer(task: &Task) -> Result<()> {
    let Some(question) = task.load::<Checkpoint>()?.and_then(|checkpoint| checkpoint.question) else { return Ok(()) };
    match agents::cancel_task(&question.address, &question.task_id) {
        // It has ended already: the host itself cancels a local peer.
        Err(error) if error.code == "invalid" => Ok(()),
        result => Ok(result?),
    }
}

warren_sdk::export!(
    Agent::new("Assistant", &[ASSIST])
        .description("A language model with tools")
        .input_modes(&["text/*", "application/json", "image/*"])
        .wants(Wants::new().models(&["default"]).settings(&["instruction"]))
        .on_cancel(cancel_waiting_peer)
);
