//! One operation of a message, and its arguments.

use std::time::Duration;

use warren_sdk::{Content, Part, Value, serde_json};

pub struct Op(pub Value);

impl Op {
    pub fn parse(part: &Part) -> Option<Self> {
        let Content::Data(json) = &part.content else { return None };
        serde_json::from_str::<Value>(json).ok().filter(|data| data["op"].is_string()).map(Self)
    }

    pub fn get_optional_text(&self, key: &str) -> Option<&str> {
        self.0[key].as_str()
    }

    pub fn get_text(&self, key: &str) -> &str {
        self.get_optional_text(key).unwrap_or_default()
    }

    pub fn get_owned_text(&self, key: &str) -> Option<String> {
        self.get_optional_text(key).map(Into::into)
    }

    pub fn get_json(&self, key: &str) -> Option<String> {
        self.0.get(key).map(Value::to_string)
    }

    /// Reads a float, because gRPC encodes every number as one.
    pub fn get_number(&self, key: &str) -> Option<u32> {
        self.0[key].as_f64().map(|number| number as u32)
    }

    pub fn get_duration(&self, key: &str) -> Duration {
        Duration::from_millis(self.get_number(key).unwrap_or(0).into())
    }

    pub fn get_array(&self, key: &str) -> &[Value] {
        self.0[key].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn get_texts(&self, key: &str) -> Vec<String> {
        self.get_array(key).iter().filter_map(Value::as_str).map(Into::into).collect()
    }
}
