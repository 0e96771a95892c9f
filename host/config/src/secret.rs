//! Secrets, read from an environment variable or a file.

use std::{fmt, path::PathBuf, sync::Arc};

use serde::Deserialize;

/// A value that `warren.toml` references but does not contain. Its `Debug` output is redacted.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "SecretSource")]
pub struct Secret(Arc<str>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ env = \"NAME\" } or { file = \"/path\" }")]
pub(crate) struct SecretSource {
    pub env: Option<String>,
    pub file: Option<PathBuf>,
}

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(value: String) -> Self {
        Self(value.into())
    }
}

impl TryFrom<SecretSource> for Secret {
    type Error = String;

    fn try_from(source: SecretSource) -> Result<Self, String> {
        let (value, origin) = match (source.env, source.file) {
            (Some(name), None) => (std::env::var(&name).map_err(|_| "is not set".into()), format!("${name}")),
            (None, Some(path)) if path.is_absolute() => (
                std::fs::read_to_string(&path).map_err(|error| format!("cannot be read: {error}")),
                path.display().to_string(),
            ),
            (None, Some(path)) => return Err(format!("{} must be an absolute path", path.display())),
            _ => return Err("give exactly one of `env` and `file`".into()),
        };
        match value.as_deref().map(|value| value.trim_start_matches('\u{feff}').trim()) {
            Ok("") => Err(format!("{origin} is empty")),
            Ok(value) => Ok(Self(value.into())),
            Err(reason) => Err(format!("{origin} {reason}")),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}
