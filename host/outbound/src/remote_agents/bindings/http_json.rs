//! The HTTP+JSON binding.

use bytes::Bytes;
use futures::{StreamExt as _, TryStreamExt as _};
use http::{Method, Request, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use warren_host_a2a::{Version, client::ClientRequest};

use super::reply::{Reply, ReplyStream, classify_status, read_json_messages};
use crate::{
    egress::body::ResponseBody,
    error::{Code, Result},
    json_api,
    redact::Redactor,
    remote_agents::interface::AgentInterface,
};

const SEGMENT_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// As in the official clients, a tenant may span several path segments.
const TENANT_ESCAPES: &AsciiSet = &SEGMENT_ESCAPES.remove(b'/');

pub fn build_request(
    interface: &AgentInterface,
    request: ClientRequest<'_>,
    params: Box<RawValue>,
) -> Result<Request<Bytes>> {
    let (method, resource) = match request {
        ClientRequest::SendMessage(_) => (Method::POST, "message:send".to_owned()),
        ClientRequest::SendStreamingMessage(_) => (Method::POST, "message:stream".to_owned()),
        ClientRequest::GetTask { task_id } => (Method::GET, format_task_path(task_id)?),
        ClientRequest::CancelTask { task_id } => (Method::POST, format_task_path(task_id)? + ":cancel"),
    };
    let prefix = match (&interface.tenant, interface.dialect.version()) {
        (_, Version::V03) => "/v1".to_owned(),
        (Some(tenant), Version::V1) => format!("/{}", utf8_percent_encode(tenant, TENANT_ESCAPES)),
        (None, Version::V1) => String::new(),
    };
    let mut url = interface.url.clone();
    url.set_path(&format!("{}{prefix}/{resource}", interface.url.path().trim_end_matches('/')));
    let body = if method == Method::GET { String::new() } else { Box::<str>::from(params).into() };
    json_api::build_request(method, url.as_str(), None, body)
}

fn format_task_path(task_id: &str) -> Result<String> {
    // URL parsers resolve these segments even if they are percent-encoded.
    if ["", ".", ".."].contains(&task_id) {
        return Err(Code::Invalid.with_message(format_args!("the task id {task_id:?} is not a valid path segment")));
    }
    Ok(format!("tasks/{}", utf8_percent_encode(task_id, SEGMENT_ESCAPES)))
}

pub fn read_replies(response: Response<ResponseBody>, redactor: Redactor) -> ReplyStream {
    read_json_messages(response).map_ok(move |message| parse_reply(message, &redactor)).boxed()
}

/// An error after the start of a stream is an event with an `error` member.
fn parse_reply(message: String, redactor: &Redactor) -> Reply {
    #[derive(Deserialize)]
    struct ErrorEvent {
        error: Value,
    }
    match serde_json::from_str(&message) {
        Ok(ErrorEvent { error }) if error.as_object().is_some_and(|members| !members.is_empty()) => {
            let code = classify_status(error["status"].as_str().unwrap_or_default());
            Reply::Error(code.with_message(json_api::extract_error_message(&error, redactor)))
        }
        _ => Reply::Result(message),
    }
}
