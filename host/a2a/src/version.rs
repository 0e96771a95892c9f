//! A2A protocol versions.

/// An A2A protocol version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Version {
    #[serde(rename = "1.0")]
    V1,
    #[serde(rename = "0.3")]
    V03,
}

impl Version {
    /// Parses an `A2A-Version` header value. An empty value means 0.3, and a patch number is ignored.
    pub fn parse(value: &str) -> Option<Self> {
        let mut components = value.trim().split('.');
        match (components.next(), components.next()) {
            (Some("1"), Some("0")) => Some(Self::V1),
            (Some("0"), Some("3")) | (Some(""), None) => Some(Self::V03),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1 => "1.0",
            Self::V03 => "0.3",
        }
    }
}
