//! Validation of request fields.

use warren_host_a2a::{self as a2a, Error, ErrorKind, Message, SendMessageRequest};
use warren_host_store::TaskRecord;

use crate::{registry::catalog::Agent, request_context::RequestContext};

/// Client-supplied ids are indexed, and repeated in every event.
const MAX_ID_BYTES: usize = 256;

pub(crate) fn validate_id(field: &str, id: &str) -> a2a::Result<()> {
    if id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        let description = format_args!("must be at most {MAX_ID_BYTES} bytes long, without control characters");
        return Err(Error::invalid_field(field, description));
    }
    Ok(())
}

pub(crate) fn parse_non_negative(field: &str, value: Option<i32>) -> a2a::Result<Option<u32>> {
    let parse_value = |value: i32| {
        u32::try_from(value).map_err(|_| Error::invalid_field(field, format_args!("cannot be negative, got {value}")))
    };
    value.map(parse_value).transpose()
}

pub(super) fn parse_history_limit(request: &SendMessageRequest) -> a2a::Result<Option<u32>> {
    parse_non_negative("configuration.historyLength", request.configuration.history_length)
}

pub(super) fn validate_message(message: &Message) -> a2a::Result<()> {
    if message.message_id.is_empty() {
        return Err(Error::invalid_field("message.messageId", "cannot be empty"));
    }
    if message.parts.is_empty() {
        return Err(Error::invalid_field("message.parts", "must contain at least one part"));
    }
    message.context_id.as_ref().map_or(Ok(()), |context_id| validate_id("message.contextId", context_id))
}

pub(super) fn check_not_terminal(record: &TaskRecord) -> a2a::Result<()> {
    if record.state.is_terminal() {
        return Err(ErrorKind::UnsupportedOperation.with_message(format_args!(
            "the task is {} and accepts no more messages; start a new task and list this one in referenceTaskIds",
            record.state.as_label()
        )));
    }
    Ok(())
}

/// Returns the URIs of the agent's extensions that the client requested. Fails if a required one is missing.
pub(super) fn negotiate_extensions(
    context: &RequestContext,
    agent: &Agent,
    message: &Message,
) -> a2a::Result<Vec<String>> {
    let mut active_uris = Vec::new();
    for extension in &agent.card.extensions {
        let uri = &extension.uri;
        if context.extensions.contains(uri) || message.extensions.contains(uri) {
            active_uris.push(uri.clone());
        } else if extension.required {
            return Err(
                ErrorKind::ExtensionRequired.with_message(format_args!("list {uri} in the A2A-Extensions header"))
            );
        }
    }
    Ok(active_uris)
}
