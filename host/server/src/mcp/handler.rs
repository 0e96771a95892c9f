//! Revision negotiation and method dispatch.

use std::sync::Arc;

use http::{HeaderValue, Method, StatusCode, header};
use serde_json::{Value, json};
use warren_host_a2a::{
    self as a2a, ErrorKind, generate_id,
    jsonrpc::{ErrorObject, MAX_ID_BYTES},
};
use warren_host_core::{RequestContext, TaskService};

use super::{
    call::ToolCalls,
    messages::{McpRequest, Params, ResponseEncoder, SESSION_HEADER},
    resource_metadata::encode_authentication_error,
    tools,
};
use crate::{
    admission::admit_caller,
    base::Base,
    body::RequestBody,
    request::Request,
    response::{self, EmptyObject, Response},
};

/// This revision has no handshake: each request declares it.
const STATELESS_REVISION: &str = "2026-07-28";
/// Newest first.
const REVISIONS: [&str; 4] = [STATELESS_REVISION, "2025-11-25", "2025-06-18", "2025-03-26"];

const HEADER_MISMATCH_CODE: i32 = -32020;
const UNSUPPORTED_REVISION_CODE: i32 = -32022;

pub(crate) struct McpHandler {
    calls: Arc<ToolCalls>,
}

impl McpHandler {
    pub fn new(tasks: Arc<TaskService>) -> Self {
        Self { calls: ToolCalls::new(tasks) }
    }

    pub async fn handle_request(&self, request: &Request, base: Base<'_>, body: RequestBody) -> a2a::Result<Response> {
        let context = match admit_caller(request, base).await {
            Ok(context) => context,
            Err(error) => return Ok(encode_authentication_error(request, base, &error)),
        };
        if request.head.method != Method::POST {
            // There is no standalone event stream to GET, and no session state to DELETE.
            let mut response = response::from_status(StatusCode::METHOD_NOT_ALLOWED);
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("POST"));
            return Ok(response);
        }
        request.check_json_content_type()?;
        let McpRequest { id, method, params } = match McpRequest::parse(&body.read_bytes().await?) {
            Ok(message) => message,
            Err(error) => return Ok(ResponseEncoder::default().encode_error(StatusCode::BAD_REQUEST, &error)),
        };
        let (Some(method), Some(_)) = (method.as_deref(), &id) else {
            if let (Some("notifications/cancelled"), Some(id)) = (method.as_deref(), &params.request_id) {
                self.calls.cancel_call(request, &context, id);
            }
            return Ok(response::from_status(StatusCode::ACCEPTED));
        };
        let revision = request.get_header("mcp-protocol-version").or(params.meta.revision.as_deref());
        let revision = revision.filter(|_| method != "initialize");
        let encoder = ResponseEncoder { id, is_stateless_revision: revision == Some(STATELESS_REVISION) };
        if let Err(error) = check_headers(request, revision, method, &params) {
            return Ok(encoder.encode_error_object(StatusCode::BAD_REQUEST, error));
        }
        Ok(match method {
            "initialize" => initialize_session(&encoder, &context, params.protocol_version.as_deref()),
            "server/discover" => encoder.encode_listing(json!({
                "supportedVersions": REVISIONS,
                "capabilities": { "tools": {} },
                "_meta": { "io.modelcontextprotocol/serverInfo": build_server_info(&context) },
            })),
            "ping" => encoder.encode_result(EmptyObject {}),
            "tools/list" => encoder.encode_listing(json!({ "tools": tools::list_tools(&context) })),
            "tools/call" => self.calls.call_tool(request, context, params, encoder).await,
            _ => {
                // In earlier revisions, 404 means that the session has expired.
                let status = if encoder.is_stateless_revision { StatusCode::NOT_FOUND } else { StatusCode::OK };
                encoder.encode_error(status, &ErrorKind::MethodNotFound.with_message(method))
            }
        })
    }
}

/// Gateways route and authorize by these headers, so they must match the body.
fn check_headers(request: &Request, revision: Option<&str>, method: &str, params: &Params) -> Result<(), ErrorObject> {
    if let Some(unsupported) = revision.filter(|revision| !REVISIONS.contains(revision)) {
        let requested = &unsupported[..unsupported.floor_char_boundary(MAX_ID_BYTES)];
        return Err(ErrorObject {
            code: UNSUPPORTED_REVISION_CODE,
            message: "Unsupported protocol version".into(),
            data: Some(json!({ "requested": requested, "supported": REVISIONS })),
        });
    }
    let mirrored_headers = [
        ("MCP-Protocol-Version", params.meta.revision.as_deref()),
        ("Mcp-Method", Some(method)),
        ("Mcp-Name", params.name.as_deref().filter(|_| method == "tools/call")),
    ];
    for (name, body_value) in mirrored_headers.into_iter().filter(|(_, body_value)| body_value.is_some()) {
        let header_value = request.get_header(name);
        if header_value != body_value && (header_value.is_some() || revision == Some(STATELESS_REVISION)) {
            let message = format!("the header {name} must match the request body");
            return Err(ErrorObject { code: HEADER_MISMATCH_CODE, message, data: None });
        }
    }
    Ok(())
}

fn initialize_session(encoder: &ResponseEncoder, context: &RequestContext, requested: Option<&str>) -> Response {
    let handshake_revisions = &REVISIONS[1..];
    let revision =
        requested.filter(|revision| handshake_revisions.contains(revision)).unwrap_or(handshake_revisions[0]);
    let mut response = encoder.encode_result(json!({
        "protocolVersion": revision,
        "capabilities": { "tools": {} },
        "serverInfo": build_server_info(context),
    }));
    // The session has no state. Its id only scopes request ids to one client, for cancellation.
    if let Ok(session_id) = HeaderValue::from_str(&generate_id()) {
        response.headers_mut().insert(SESSION_HEADER, session_id);
    }
    response
}

fn build_server_info(context: &RequestContext) -> Value {
    match &context.agent {
        Some(agent) => json!({ "name": agent.name(), "title": agent.card.name, "version": agent.card.version }),
        None => json!({ "name": "warren", "version": env!("CARGO_PKG_VERSION") }),
    }
}
