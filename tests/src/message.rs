//! Builds and reads A2A 1.0 messages and tasks as JSON.

use serde_json::{Value, json};

/// Builds an A2A 1.0 user message with `parts`.
pub fn build_message(parts: Value) -> Value {
    json!({ "messageId": format!("m-{:x}", rand::random::<u64>()), "role": "ROLE_USER", "parts": parts })
}

pub fn build_text_message(text: &str) -> Value {
    build_message(json!([{ "text": text }]))
}

pub fn build_data_message(data: Value) -> Value {
    build_message(json!([{ "data": data }]))
}

/// Sets the `taskId` of `message` to the id of `task`.
pub fn address_to_task(task: &Value, mut message: Value) -> Value {
    message["taskId"] = task["id"].clone();
    message
}

/// Returns the state of a task or status update in kebab case, such as `input-required`.
pub fn get_state(task: &Value) -> String {
    let name = task["status"]["state"].as_str().unwrap_or_else(|| panic!("no state in {task}"));
    name.trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-")
}

/// Returns the text parts of a message or artifact.
pub fn get_texts(container: &Value) -> Vec<&str> {
    container["parts"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str()).collect()
}

pub fn get_status_text(task: &Value) -> String {
    get_texts(&task["status"]["message"]).concat()
}
