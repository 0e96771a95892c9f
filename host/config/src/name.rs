//! Validated names.

use std::{fmt, sync::Arc};

use serde::Deserialize;

/// The name of a tenant, agent or key: safe in a URL path, a file name, a TOML key and a metric label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn validate_as_tenant(&self) -> Result<(), String> {
        if ["tasks", "v1"].contains(&self.as_str()) {
            return Err(format!("a tenant cannot be called {self}: the name is part of A2A's routes"));
        }
        Ok(())
    }

    pub fn to_arc(&self) -> Arc<str> {
        self.0.clone()
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let has_valid_characters = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if has_valid_characters && (1..=64).contains(&name.len()) {
            Ok(Self(name.into()))
        } else {
            Err(format!("{name:?} is not a valid name: use 1 to 64 letters, digits, - and _"))
        }
    }
}

impl std::borrow::Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
