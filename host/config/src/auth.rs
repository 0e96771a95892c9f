//! API keys and tokens.

use std::{
    fmt,
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
};

use aws_lc_rs::{
    constant_time,
    digest::{SHA256, digest},
};
use serde::Deserialize;
use url::{Host, Url};

use crate::secret::{Secret, SecretSource};

/// The admin token's file in the data directory, used unless `server.admin_token` is set.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";

/// Generates a key with 256 bits of entropy, so a fast hash is safe for storing it. Secret scanners match the prefix.
pub fn generate_key() -> String {
    format!("warren_{}", hex::encode(rand::random::<[u8; 32]>()))
}

/// Reads a key from `path`, trimming surrounding whitespace.
pub fn read_key(path: &Path) -> anyhow::Result<Secret> {
    load_key(SecretSource { env: None, file: Some(std::path::absolute(path)?) }).map_err(anyhow::Error::msg)
}

/// Rejects a key that is invalid in an HTTP header, such as the entire output of `warren key` saved to a file.
pub(crate) fn load_key(source: SecretSource) -> Result<Secret, String> {
    let key = Secret::try_from(source)?;
    if key.expose().bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
        Ok(key)
    } else {
        Err("a key or token must be one line of ASCII, with nothing else in its file or variable".into())
    }
}

/// The SHA-256 of a key or token. Comparison is constant-time.
#[derive(Clone, Copy, Debug, Eq)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    pub fn from_key(key: &str) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(digest(&SHA256, key.as_bytes()).as_ref());
        Self(hash)
    }
}

impl PartialEq for KeyHash {
    fn eq(&self, other: &Self) -> bool {
        constant_time::verify_slices_are_equal(&self.0, &other.0).is_ok()
    }
}

impl Hash for KeyHash {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

impl fmt::Display for KeyHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// An API key. Only its hash is retained.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "KeyTable")]
pub struct ApiKey {
    pub sha256: KeyHash,
    pub scopes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ env = \"NAME\" }, { file = \"/path\" } or { sha256 = \"…\" }")]
struct KeyTable {
    env: Option<String>,
    file: Option<PathBuf>,
    sha256: Option<String>,
    #[serde(default)]
    scopes: Vec<String>,
}

impl TryFrom<KeyTable> for ApiKey {
    type Error = String;

    fn try_from(KeyTable { env, file, sha256, scopes }: KeyTable) -> Result<Self, String> {
        let sha256 = match (sha256, env.is_some() || file.is_some()) {
            (None, true) => KeyHash::from_key(load_key(SecretSource { env, file })?.expose()),
            (Some(hash), false) => hex::FromHex::from_hex(hash.trim())
                .map(KeyHash)
                .map_err(|_| "`sha256` must be 64 hex digits, as `warren key` prints them".to_owned())?,
            _ => return Err("give exactly one of `env`, `file` and `sha256`".into()),
        };
        // Scopes are space-separated, as in an OAuth `scope` claim.
        Ok(Self { sha256, scopes: scopes.iter().flat_map(|list| list.split_whitespace()).map(Into::into).collect() })
    }
}

/// Whether the URL's host is `localhost` or a loopback address.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
