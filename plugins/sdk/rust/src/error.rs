use std::fmt;

/// What a handler returns. Any error converts with `?`, and so does a string with `.into()`.
pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Why a call to the host failed.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HostError {
    /// `denied`, `invalid`, `not-found`, `limit`, `timeout` or `unavailable`. Later releases may add codes.
    pub code: String,
    /// A human-readable cause. A `denied` error names the setting that would grant the call.
    pub message: String,
}

impl HostError {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for HostError {}
