//! Grants to delegate to other agents.

use std::fmt;

use serde::{Deserialize, Deserializer, de::Error as _};

use crate::{endpoint::Endpoint, name::Name, secret::Secret};

/// An entry of an agent's `agents`: a local agent's name, a remote agent's URL, or `{ url, key, header }`.
#[derive(Clone, Debug, PartialEq)]
pub enum PeerGrant {
    Local(Name),
    Remote(Box<Endpoint>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an agent's name, a URL or { url = \"…\", key = { env = \"NAME\" } }")]
struct PeerTable {
    url: String,
    key: Option<Secret>,
    header: Option<String>,
}

impl PeerGrant {
    /// Returns the name or URL by which a plugin addresses the peer.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Local(name) => name.as_str(),
            Self::Remote(endpoint) => endpoint.as_str(),
        }
    }
}

impl std::str::FromStr for PeerGrant {
    type Err = String;

    fn from_str(address: &str) -> Result<Self, String> {
        if address.contains([':', '.']) {
            Endpoint::new(address, None, None).map(|peer| Self::Remote(peer.into()))
        } else {
            address.to_owned().try_into().map(Self::Local)
        }
    }
}

impl<'de> Deserialize<'de> for PeerGrant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let PeerTable { url, key, header } = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(address) => return address.parse().map_err(D::Error::custom),
            table => table.try_into().map_err(|error| D::Error::custom(error.message()))?,
        };
        Endpoint::new(&url, key, header.as_deref()).map(|peer| Self::Remote(peer.into())).map_err(D::Error::custom)
    }
}

impl fmt::Display for PeerGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
