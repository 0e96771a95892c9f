//! The data types of the `tools` service.

use super::content::Part;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Tool {
    pub server: String,
    pub name: String,
    pub description: String,
    /// A JSON Schema for its arguments.
    pub input_schema: String,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Output {
    pub parts: Vec<Part>,
    /// The tool ran and reported a failure, which the parts describe.
    pub is_error: bool,
}
