//! The owner of a session, and the opaque ids that tell owners apart at an HTTP server.

use aws_lc_rs::digest::{Context, SHA256};
use http::{HeaderMap, HeaderName, HeaderValue};
use warren_host_a2a::Id;

const CALLER_ID_HEADER: HeaderName = HeaderName::from_static("warren-caller-id");
const SESSION_ID_HEADER: HeaderName = HeaderName::from_static("warren-session-id");
const ID_BYTES: usize = 16;

/// The key of a session.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionOwner {
    pub tenant: Id,
    pub agent: Id,
    /// `None` for an anonymous caller.
    pub caller: Option<Id>,
    pub context_id: Id,
}

impl SessionOwner {
    /// The ids are digests, so they are the same after a restart and on every host of a cluster. They depend on
    /// `server_name`, so that two servers see different ids for one caller.
    pub(super) fn build_id_headers(&self, server_name: &str) -> HeaderMap {
        let compute_id = |header: &HeaderName, context_id: &str| {
            let caller = self.caller.as_deref().unwrap_or_default();
            let mut digest = Context::new(&SHA256);
            for field in [header.as_str(), server_name, &self.tenant, &self.agent, caller, context_id] {
                digest.update(&(field.len() as u64).to_be_bytes());
                digest.update(field.as_bytes());
            }
            HeaderValue::try_from(hex::encode(&digest.finish().as_ref()[..ID_BYTES])).ok()
        };
        // Only the context distinguishes anonymous callers.
        let caller_context_id = if self.caller.is_some() { "" } else { &self.context_id };
        let ids = [(CALLER_ID_HEADER, caller_context_id), (SESSION_ID_HEADER, &*self.context_id)];
        ids.into_iter()
            .filter_map(|(header, context_id)| compute_id(&header, context_id).map(|id| (header, id)))
            .collect()
    }
}
