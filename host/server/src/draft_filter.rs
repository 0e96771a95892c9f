//! Omits draft artifact chunks from the streams of clients that would show their text twice.

use http::{HeaderName, header};
use warren_host_a2a::{JsonObject, TaskEvent, TaskEventRef, Version};

use crate::request::Request;

/// The request header whose value, `true` or `false`, overrides the detection by `User-Agent`.
const DRAFTS_HEADER: HeaderName = HeaderName::from_static("warren-drafts");

/// False for clients that concatenate every chunk, whatever its `append` flag: LiteLLM, CrewAI, and applications that
/// print each update of Microsoft Agent Framework. CrewAI is recognizable only as httpx on A2A 0.3.
pub(crate) fn accepts_drafts(request: &Request, version: Version) -> bool {
    if let Some(is_requested) = request.get_header(DRAFTS_HEADER).and_then(|value| value.parse().ok()) {
        return is_requested;
    }
    let user_agent = request.get_header(header::USER_AGENT).unwrap_or_default();
    let is_httpx_v03 = version == Version::V03 && user_agent.starts_with("python-httpx");
    !(is_httpx_v03 || user_agent.starts_with("litellm/") || user_agent.contains("agent-framework-"))
}

/// Whether `event` is a chunk with `metadata.warren.draft`, which the agent later replaces with the whole artifact.
pub(crate) fn is_draft(event: &TaskEventRef<'_>) -> bool {
    let TaskEvent::ArtifactUpdate { chunk, .. } = event else { return false };
    let member = chunk.artifact.metadata.as_ref().and_then(|metadata| metadata.get_member("warren"));
    let object = member.and_then(|text| JsonObject::parse(text.into()).ok());
    object.is_some_and(|object| object.get_member("draft") == Some("true"))
}
