//! The error of an outbound call. Its codes are those of the WIT `error` type.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Denied,
    Invalid,
    NotFound,
    Limit,
    Timeout,
    /// A transient failure: a retry may succeed.
    Unavailable,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Invalid => "invalid",
            Self::NotFound => "not-found",
            Self::Limit => "limit",
            Self::Timeout => "timeout",
            Self::Unavailable => "unavailable",
        }
    }

    pub fn with_message(self, message: impl fmt::Display) -> Error {
        Error { code: self, message: message.to_string() }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    /// Prefixes the message with `context`.
    pub fn with_context(self, context: impl fmt::Display) -> Self {
        self.code.with_message(format_args!("{context}: {}", self.message))
    }

    /// Returns the first [`Error`] in the source chain, or else the root cause, which has the most specific message.
    pub(crate) fn from_source_chain(mut error: &(dyn std::error::Error + 'static)) -> Self {
        loop {
            match (error.downcast_ref::<Self>(), error.source()) {
                (Some(outbound_error), _) => return outbound_error.clone(),
                (None, Some(source)) => error = source,
                (None, None) => return Code::Unavailable.with_message(error),
            }
        }
    }
}
