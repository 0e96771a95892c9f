//! The input and output of the operator's queries on agents' state.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use warren_host_a2a::Id;

/// Selects state entries of one tenant. An unset field matches every entry.
#[derive(Clone, Debug, Default)]
pub struct StateFilter {
    pub tenant: Id,
    pub agent: Option<Id>,
    /// Matches only state in a context, so an empty (anonymous) caller does not select shared state.
    pub caller: Option<Id>,
    /// Empty for the state that all of an agent's tasks share.
    pub context_id: Option<Id>,
    pub key: Option<String>,
    pub prefix: String,
}

#[derive(Clone, Debug)]
pub struct StateEntry {
    pub agent: Id,
    /// PostgreSQL stores only the digest of a caller or context id over 128 bytes, which is reported as `sha256:HEX`.
    pub caller: Id,
    pub context_id: Id,
    pub key: String,
    pub value_bytes: u64,
    pub cursor: StateCursor,
}

/// The caller, context, agent and key of an entry, as its backend stores them.
#[derive(Clone, Debug, Default)]
pub struct StateCursor(pub(crate) [Vec<u8>; 4]);

impl StateCursor {
    pub fn encode_token(&self) -> String {
        self.0.each_ref().map(|column| URL_SAFE_NO_PAD.encode(column)).join(".")
    }

    pub fn decode_token(token: &str) -> Option<Self> {
        let columns: Option<Vec<_>> = token.split('.').map(|column| URL_SAFE_NO_PAD.decode(column).ok()).collect();
        columns?.try_into().ok().map(Self)
    }

    /// Returns a cursor that precedes every entry of the stored `caller`, or of the tenant if that is `None`.
    pub(crate) fn before_caller(caller: Option<&[u8]>) -> Self {
        Self([caller.unwrap_or_default().to_vec(), Vec::new(), Vec::new(), Vec::new()])
    }
}
