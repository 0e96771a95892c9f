//! The tools of the MCP servers that the operator granted.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{HostError, Result};
pub use crate::host::tools::granted;
pub use crate::types::tools::{Output, Tool};
use crate::{content, host};

/// Calls a tool. `arguments` is a JSON object.
pub fn call(server: &str, name: &str, arguments: &Value) -> Result<Output, HostError> {
    host::tools::call(server, name, &arguments.to_string())
}

impl Output {
    /// The text parts, joined by line breaks.
    pub fn text(&self) -> String {
        content::iterate_texts(&self.parts).collect::<Vec<_>>().join("\n")
    }

    /// The structured content, if there is any.
    pub fn data<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        content::parse_first_data(&self.parts)
    }
}
