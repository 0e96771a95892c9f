//! The data types of the `log` service.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}
