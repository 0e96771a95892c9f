//! The granted tools and agents, offered to the model as functions.

use serde::{Deserialize, Serialize};
use warren_sdk::agents::{self, Peer, Request, TaskState, Update};
use warren_sdk::{Content, HostError, Outcome, Part, Reply, Result, Task, Value, json, log, models, serde_json, tools};

use crate::history::{PendingCall, format_parts, truncate_text};

/// The longest function name that OpenAI-compatible servers take.
const MAX_NAME_BYTES: usize = 64;
/// About 16,000 tokens: a whole web page fits, and one result cannot fill the model's window.
const MAX_RESULT_BYTES: usize = 64 * 1024;

/// A peer's task that waits for the user.
#[derive(Serialize, Deserialize)]
pub struct InterruptedPeerTask {
    pub address: String,
    pub task_id: String,
    context_id: String,
}

pub enum CallOutcome {
    /// The result, for the model.
    Completed(String),
    /// The turn must end this way, so that the user can answer.
    Interrupted(InterruptedPeerTask, Outcome),
}

enum Target {
    Tool { server: String, name: String },
    Peer { address: String },
}

#[derive(Default)]
pub struct ToolRegistry {
    functions: Vec<(models::Tool, Target)>,
    /// Why the tools could not be listed.
    pub listing_error: Option<HostError>,
}

impl ToolRegistry {
    pub fn from_grants() -> Result<Self> {
        let mut registry = Self::default();
        let tools = match tools::granted() {
            Err(error) if !is_fatal(&error) => {
                log::warn(format!("continuing without tools: {error}"));
                registry.listing_error = Some(error);
                Vec::new()
            }
            result => result?,
        };
        for tools::Tool { server, name, description, input_schema } in tools {
            registry.add_function(&name.clone(), description, input_schema, Target::Tool { server, name });
        }
        for peer in agents::granted()? {
            let (description, schema) = build_peer_definition(&peer);
            let name = if peer.address.contains("://") { &peer.name } else { &peer.address };
            registry.add_function(
                &format!("ask_{name}"),
                description,
                schema.to_string(),
                Target::Peer { address: peer.address },
            );
        }
        Ok(registry)
    }

    fn add_function(&mut self, preferred_name: &str, description: String, input_schema: String, target: Target) {
        let sanitized_name = preferred_name
            .chars()
            .map(|character| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' });
        let sanitized_name: String = sanitized_name.take(MAX_NAME_BYTES).collect();
        let mut name = sanitized_name.clone();
        for suffix in 2.. {
            if self.find_target(&name).is_none() {
                break;
            }
            name = format!("{sanitized_name:.width$}_{suffix}", width = MAX_NAME_BYTES - 8);
        }
        self.functions.push((models::Tool { name, description, input_schema }, target));
    }

    fn find_target(&self, name: &str) -> Option<&Target> {
        self.functions.iter().find(|(tool, _)| tool.name == name).map(|(_, target)| target)
    }

    pub fn list_definitions(&self) -> Vec<models::Tool> {
        self.functions.iter().map(|(tool, _)| tool.clone()).collect()
    }

    /// Runs one of the model's calls. An invalid call or a tool's failure is returned to the model as the result.
    pub fn run_call(&self, task: &Task, call: &PendingCall) -> Result<CallOutcome> {
        let Some(target) = self.find_target(&call.name) else {
            return Ok(build_error_result(format!("there is no tool named {}", call.name)));
        };
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let Ok(arguments @ Value::Object(_)) = serde_json::from_str(arguments) else {
            return Ok(build_error_result("the arguments must be a JSON object"));
        };
        task.progress(format!("Calling {}", call.name))?;
        convert_nonfatal_error(match target {
            Target::Tool { server, name } => tools::call(server, name, &arguments).map(|output| {
                let text = format_tool_output(&output.parts);
                if output.is_error { build_error_result(text) } else { build_result(&text) }
            }),
            Target::Peer { address } => {
                let Some(message) = arguments["message"].as_str() else {
                    return Ok(build_error_result("`message` must be a string"));
                };
                let skill = arguments["skill"].as_str().map(Into::into);
                delegate_task(task, address, &Request { skill, ..Request::new(message) })
            }
        })
    }
}

/// Omits a data part that the text parts repeat: MCP servers send `structuredContent` as text too, for older clients.
fn format_tool_output(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) => Some(text.as_str()),
        _ => None,
    });
    let texts = Vec::from_iter(texts);
    let is_duplicate = |part: &Part| match &part.content {
        Content::Data(json) => serde_json::from_str(json).is_ok_and(|data| is_repeated_in(&data, &texts)),
        _ => false,
    };
    format_parts(&Vec::from_iter(parts.iter().filter(|part| !is_duplicate(part)).cloned()))
}

fn is_repeated_in(data: &Value, texts: &[&str]) -> bool {
    let is_serialized = |value: &Value| texts.iter().any(|text| is_serialization(text, value));
    // `structuredContent` is an object, so servers wrap any other value, as in `{"result": 5}`. The Python SDK sends each
    // element of a list as its own text.
    let wrapped_value =
        data.as_object().filter(|members| members.len() == 1).and_then(|members| members.values().next());
    let has_text_per_element = |elements: &Vec<Value>| {
        let mut pairs = elements.iter().zip(texts);
        !texts.is_empty()
            && elements.len() == texts.len()
            && pairs.all(|(element, text)| is_serialization(text, element))
    };
    is_serialized(data)
        || wrapped_value.is_some_and(|value| is_serialized(value) || value.as_array().is_some_and(has_text_per_element))
}

fn is_serialization(text: &str, value: &Value) -> bool {
    value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
}

/// Passes the user's answer to the peer that asked.
pub fn forward_answer(task: &Task, question: &InterruptedPeerTask, answer: Vec<Part>) -> Result<CallOutcome> {
    let request = Request::new(answer).task_id(&question.task_id).context_id(&question.context_id);
    convert_nonfatal_error(delegate_task(task, &question.address, &request))
}

fn build_peer_definition(peer: &Peer) -> (String, Value) {
    let skills = peer.skills.iter().map(|skill| format!("\n- {}: {}", skill.id, skill.description));
    let description =
        format!("Asks the agent {}. {}\nSkills:{}", peer.name, peer.description, skills.collect::<String>());
    let mut properties =
        json!({"message": {"type": "string", "description": "The request, with all the facts it needs"}});
    if peer.skills.len() > 1 {
        properties["skill"] =
            json!({"type": "string", "enum": Value::from_iter(peer.skills.iter().map(|skill| &*skill.id))});
    }
    (description, json!({"type": "object", "properties": properties, "required": ["message"]}))
}

fn delegate_task(task: &Task, address: &str, request: &Request) -> Result<CallOutcome, HostError> {
    let call = request.send(address)?;
    while let Some(update) = call.next()? {
        if let Update::Status(agents::Status { state: TaskState::Working, message: Some(progress) }) = update {
            task.progress(progress.parts)?;
        }
    }
    let report = call.wait()?;
    let status_parts = report.status.message.map(|message| message.parts).unwrap_or_default();
    Ok(match (report.status.state, report.task_id) {
        (state @ (TaskState::InputRequired | TaskState::AuthRequired), Some(task_id)) => {
            let prompt = if status_parts.is_empty() {
                Reply::from(format!("{address} needs more from you"))
            } else {
                status_parts.into()
            };
            let build_outcome =
                if state == TaskState::InputRequired { Outcome::InputRequired } else { Outcome::AuthRequired };
            CallOutcome::Interrupted(
                InterruptedPeerTask { address: address.into(), task_id, context_id: report.context_id },
                build_outcome(Some(prompt)),
            )
        }
        (TaskState::Completed, _) => {
            // Streamed text comes as many parts that belong together.
            let is_text = |part: &Part| matches!(part.content, Content::Text(_));
            let artifacts = report.artifacts.iter().map(|artifact| match &artifact.parts {
                parts if parts.iter().all(is_text) => artifact.text(),
                parts => format_parts(parts),
            });
            let mut texts: Vec<String> = artifacts.filter(|text| !text.is_empty()).collect();
            // Many agents repeat an artifact in the final status message.
            let status_text = format_parts(&status_parts);
            if !status_text.is_empty() && !texts.iter().any(|text| text.trim() == status_text.trim()) {
                texts.push(status_text);
            }
            build_result(&texts.join("\n"))
        }
        (state, _) => {
            build_error_result(format!("the agent's task ended as {}: {}", state.name(), format_parts(&status_parts)))
        }
    })
}

/// A `limit` error, such as a token quota or the delegation depth, fails the task: a retry cannot succeed.
fn is_fatal(error: &HostError) -> bool {
    error.code == "limit"
}

fn convert_nonfatal_error(result: Result<CallOutcome, HostError>) -> Result<CallOutcome> {
    match result {
        Err(error) if is_fatal(&error) => Err(error.into()),
        result => Ok(result.unwrap_or_else(build_error_result)),
    }
}

fn build_result(result: &str) -> CallOutcome {
    CallOutcome::Completed(truncate_text(result, MAX_RESULT_BYTES))
}

fn build_error_result(cause: impl std::fmt::Display) -> CallOutcome {
    build_result(&format!("Error: {cause}"))
}
