//! The JSON-RPC binding.

use bytes::Bytes;
use futures::StreamExt as _;
use http::{Method, Request, Response};
use serde_json::{Value, value::RawValue};
use warren_host_a2a::{
    ErrorKind, Operation,
    jsonrpc::{self, RawResponse, RequestId},
};

use super::reply::{Reply, ReplyStream, read_json_messages};
use crate::{
    egress::body::ResponseBody,
    error::{Code, Result},
    json_api::{self, build_invalid_response_error},
    redact::Redactor,
    remote_agents::interface::AgentInterface,
};

pub fn build_request(interface: &AgentInterface, operation: Operation, params: &RawValue) -> Result<Request<Bytes>> {
    let version = interface.dialect.version();
    let method = operation.get_method_name(version).ok_or_else(|| {
        Code::Invalid.with_message(format_args!("A2A {} has no operation {operation:?}", version.as_str()))
    })?;
    let body = json_api::encode_json(&jsonrpc::Request::new(&RequestId::from(1), method, params))?;
    json_api::build_request(Method::POST, interface.url.as_str(), None, body)
}

pub fn read_replies(response: Response<ResponseBody>, redactor: Redactor) -> ReplyStream {
    read_json_messages(response).map(move |message| parse_reply(&message?, &redactor)).boxed()
}

fn parse_reply(message: &str, redactor: &Redactor) -> Result<Reply> {
    match serde_json::from_str(message).map_err(build_invalid_response_error)? {
        // Some serializers write an empty `error` beside the result.
        RawResponse { result: Some(result), error } if error.as_ref().is_none_or(|error| !has_error_code(error)) => {
            Ok(Reply::Result(result.get().to_owned()))
        }
        RawResponse { error: Some(error), .. } => {
            Ok(Reply::Error(classify_error(&error).with_message(json_api::extract_error_message(&error, redactor))))
        }
        // The decoder accepts an event without an envelope, and skips any other object, such as a heartbeat.
        _ => Ok(Reply::Result(message.to_owned())),
    }
}

fn has_error_code(error: &Value) -> bool {
    error["code"].as_i64().is_some_and(|code| code != 0)
}

fn classify_error(error: &Value) -> Code {
    let has_code = |kind: ErrorKind| error["code"] == kind.json_rpc_code();
    if has_code(ErrorKind::TaskNotFound) {
        Code::NotFound
    } else if has_code(ErrorKind::Internal) || has_code(ErrorKind::InvalidAgentResponse) {
        Code::Unavailable
    } else {
        Code::Invalid
    }
}
