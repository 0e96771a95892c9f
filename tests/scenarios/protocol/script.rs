//! Messages that control the `probe` guest.

use serde_json::{Value, json};

/// Builds a message that makes the guest run `ops`.
pub fn build_script(ops: &[Value]) -> Value {
    warren_tests::build_ops_message(ops.into())
}

pub fn build_end_op(state: &str, text: &str) -> Value {
    json!({ "op": "end", "state": state, "text": text })
}

/// Builds the op that emits chunk `number` of the artifact `count`. Numbers start at 1.
pub fn build_chunk_op(number: u32) -> Value {
    json!({ "op": "emit", "id": "count", "text": number.to_string(), "append": number > 1 })
}

/// Builds the op that blocks the turn until the task receives another message.
pub fn build_receive_op() -> Value {
    json!({ "op": "receive", "waitMs": 600_000 })
}

pub fn build_input_required_message() -> Value {
    build_script(&[build_end_op("input-required", "Which city?")])
}

pub fn build_completing_message() -> Value {
    build_script(&[build_end_op("completed", "Booked")])
}

/// Returns the value of the guest's first op.
pub fn get_first_op_result(task: &Value) -> &Value {
    &task["artifacts"][0]["parts"][0]["data"]["ok"]
}
