//! An open connection to an MCP server.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientConfig, ContentBlock, ErrorCode, ProtocolVersion, ResourceContents,
    },
    service::RunningService,
};
use serde_json::Value;
use warren_host_a2a::{Content, Json, JsonObject, Part};
use warren_host_config::ConfigDuration;

use super::{process::ServerProcess, streamable_http::convert_transport_error};
use crate::{
    egress::headers::get_trace_headers,
    error::{Code, Error, Result},
    json_api::build_invalid_response_error,
    redact::Redactor,
};

const MAX_TOOL_LIST_PAGES: usize = 32;

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: String,
}

#[derive(Clone, Debug)]
pub struct ToolOutput {
    pub parts: Vec<Part>,
    pub is_error: bool,
}

/// Dropping it ends the MCP session and stops the child process, if there is one.
pub(super) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    redactor: Redactor,
    timeout: ConfigDuration,
    was_called: AtomicBool,
    has_failed: AtomicBool,
    /// The transport copies `x-mcp-header` arguments into headers only for tools that were listed on it.
    needs_tool_list: AtomicBool,
    _process: Option<ServerProcess>,
}

impl Connection {
    /// `process` is `None` for an HTTP server.
    pub fn new(
        service: RunningService<RoleClient, ClientConfig>,
        redactor: Redactor,
        timeout: ConfigDuration,
        process: Option<ServerProcess>,
    ) -> Self {
        let has_parameter_headers = process.is_none()
            && service.peer_info().is_some_and(|info| info.protocol_version >= ProtocolVersion::STANDARD_HEADERS);
        Self {
            service,
            redactor,
            timeout,
            was_called: false.into(),
            has_failed: false.into(),
            needs_tool_list: has_parameter_headers.into(),
            _process: process,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.has_failed.load(SeqCst) || self.service.is_transport_closed()
    }

    /// Whether no tool has been called on this connection.
    pub fn is_unused(&self) -> bool {
        !self.was_called.load(SeqCst)
    }

    pub async fn list_tools(&self) -> Result<Arc<[Tool]>> {
        let tools = self.send_request(self.service.list_all_tools_with_max_pages(MAX_TOOL_LIST_PAGES)).await?;
        self.needs_tool_list.store(false, SeqCst);
        let tools = tools.items.into_iter().map(|tool| Tool {
            name: self.redactor.redact_text(tool.name.into()),
            description: self.redactor.redact_text(tool.description.map(Into::into).or(tool.title).unwrap_or_default()),
            input_schema: self.redactor.redact_json(Value::Object(Arc::unwrap_or_clone(tool.input_schema))).to_string(),
        });
        Ok(tools.collect())
    }

    pub async fn call_tool(&self, tool_name: &str, arguments: &JsonObject) -> Result<ToolOutput> {
        let mut request = CallToolRequestParams::new(tool_name.to_owned());
        request.arguments =
            Some(serde_json::from_str(arguments.as_str()).map_err(|error| Code::Invalid.with_message(error))?);
        for (name, value) in get_trace_headers() {
            request.meta.get_or_insert_default().insert(name.into(), value.into());
        }
        self.was_called.store(true, SeqCst);
        let result = self.send_request(self.send_tool_call(request)).await?;
        let mut parts = result
            .content
            .into_iter()
            .filter_map(|block| self.convert_content_block(block).transpose())
            .collect::<Result<Vec<_>>>()?;
        if let Some(data) = result.structured_content {
            parts.push(Part::new(Content::Data(
                Json::encode(&self.redactor.redact_json(data)).map_err(build_invalid_response_error)?,
            )));
        }
        Ok(ToolOutput { parts, is_error: result.is_error == Some(true) })
    }

    async fn send_tool_call(&self, request: CallToolRequestParams) -> Result<CallToolResult, ServiceError> {
        if self.needs_tool_list.load(SeqCst) {
            self.refresh_tool_schemas().await;
        }
        match self.service.call_tool(request.clone()).await {
            // The tool's schema has changed. The server rejected the call before it ran, so a retry repeats nothing.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::HEADER_MISMATCH => {
                self.refresh_tool_schemas().await;
                self.service.call_tool(request).await
            }
            result => result,
        }
    }

    /// A failure is ignored: the call may need no header, and otherwise it reports the error.
    async fn refresh_tool_schemas(&self) {
        self.service.clear_response_cache().await;
        if self.service.list_all_tools_with_max_pages(MAX_TOOL_LIST_PAGES).await.is_ok() {
            self.needs_tool_list.store(false, SeqCst);
        }
    }

    /// A timeout drops `request`, which sends a cancellation notification to the server.
    async fn send_request<T>(&self, request: impl Future<Output = Result<T, ServiceError>>) -> Result<T> {
        let result = run_with_timeout(self.timeout, request).await?;
        if matches!(result, Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) {
            self.has_failed.store(true, SeqCst);
        }
        result.map_err(|error| self.redactor.redact_error(convert_service_error(error)))
    }

    /// Returns `None` for a content type that this release does not know.
    fn convert_content_block(&self, block: ContentBlock) -> Result<Option<Part>> {
        let redact_text = |text| self.redactor.redact_text(text);
        let decode_bytes = |base64: String| {
            let mut bytes = STANDARD.decode(base64).map_err(build_invalid_response_error)?;
            self.redactor.redact_bytes(&mut bytes);
            Ok::<_, Error>(Content::Bytes(bytes))
        };
        let (content, media_type, filename) = match block {
            ContentBlock::Text(text) => (Content::Text(redact_text(text.text)), None, None),
            ContentBlock::Image(image) => (decode_bytes(image.data)?, Some(image.mime_type), None),
            ContentBlock::Audio(audio) => (decode_bytes(audio.data)?, Some(audio.mime_type), None),
            ContentBlock::ResourceLink(link) => (Content::Url(redact_text(link.uri)), link.mime_type, Some(link.name)),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { text, mime_type, .. } => {
                    (Content::Text(redact_text(text)), mime_type, None)
                }
                ResourceContents::BlobResourceContents { blob, mime_type, .. } => {
                    (decode_bytes(blob)?, mime_type, None)
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Part {
            content,
            media_type: media_type.map(redact_text),
            filename: filename.map(redact_text),
            metadata: None,
        }))
    }
}

pub(super) async fn run_with_timeout<T>(timeout: ConfigDuration, future: impl Future<Output = T>) -> Result<T> {
    let build_timeout_error =
        |_| Code::Timeout.with_message(format_args!("no response within its `timeout` of {timeout}"));
    // Box the future: rmcp's are large, and would otherwise enlarge the future of every turn.
    tokio::time::timeout(timeout.0, Box::pin(future)).await.map_err(build_timeout_error)
}

fn convert_service_error(error: ServiceError) -> Error {
    match error {
        ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS => {
            Code::Invalid.with_message(error.message)
        }
        ServiceError::McpError(error) if error.code == ErrorCode::METHOD_NOT_FOUND => {
            Code::NotFound.with_message(error.message)
        }
        ServiceError::McpError(error) => Code::Unavailable.with_message(error.message),
        ServiceError::TransportSend(error) => convert_transport_error(&error),
        ServiceError::TransportClosed => {
            Code::Unavailable.with_message("the connection closed; the next call reconnects")
        }
        ServiceError::ResponseTooLarge { .. } => Code::Limit.with_message("the result is too large"),
        other => Code::Unavailable.with_message(other),
    }
}
