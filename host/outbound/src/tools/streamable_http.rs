//! MCP's Streamable HTTP transport, implemented on the egress client.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt as _, TryStreamExt as _, stream::BoxStream};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use rmcp::{
    ErrorData,
    model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage},
    transport::{
        DynamicTransportError,
        streamable_http_client::{SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse},
    },
};
use sse_stream::Sse;

use super::http_endpoint::HttpEndpoint;
use crate::{
    egress::body::ResponseBody,
    error::{Code, Error},
    json_api::{self, MAX_MESSAGE_BYTES, build_invalid_response_error},
};

const SESSION_ID_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const LAST_EVENT_ID_HEADER: HeaderName = HeaderName::from_static("last-event-id");

type Headers = HashMap<HeaderName, HeaderValue>;
type TransportResult<T> = Result<T, StreamableHttpError<Error>>;

impl From<Error> for StreamableHttpError<Error> {
    fn from(error: Error) -> Self {
        Self::Client(error)
    }
}

/// Extracts the outbound error that rmcp wrapped, if there is one.
pub(super) fn convert_transport_error(error: &DynamicTransportError) -> Error {
    match (error.error.downcast_ref(), error.error.downcast_ref()) {
        (Some(StreamableHttpError::<Error>::Client(error)), _) | (_, Some(error)) => error.clone(),
        _ => Code::Unavailable.with_message(&error.error),
    }
}

#[derive(Clone)]
pub(super) struct StreamableHttp(HttpEndpoint);

impl From<HttpEndpoint> for StreamableHttp {
    fn from(endpoint: HttpEndpoint) -> Self {
        Self(endpoint)
    }
}

impl StreamableHttp {
    async fn send_request(
        &self,
        mut request: Request<Bytes>,
        session_id: Option<&str>,
        headers: Headers,
    ) -> TransportResult<Response<ResponseBody>> {
        request.headers_mut().extend(headers);
        if let Some(session_id) = session_id {
            request
                .headers_mut()
                .insert(SESSION_ID_HEADER, session_id.try_into().map_err(build_invalid_response_error)?);
        }
        let response = self.0.send_request(request).await?;
        // The specification requires 404 for an unknown session, but the official example servers return 400.
        if session_id.is_some() && [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST].contains(&response.status()) {
            return Err(StreamableHttpError::SessionExpired);
        }
        Ok(response)
    }

    async fn read_error_response<T>(&self, response: Response<ResponseBody>) -> TransportResult<T> {
        Err(self.0.read_error_response(response).await.into())
    }
}

fn into_event_stream(response: Response<ResponseBody>) -> BoxStream<'static, Result<Sse, SseError>> {
    response.into_body().into_event_stream(MAX_MESSAGE_BYTES).map_err(|error| SseError::Body(error.into())).boxed()
}

impl StreamableHttpClient for StreamableHttp {
    type Error = Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session_id: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> TransportResult<StreamableHttpPostResponse> {
        let response =
            self.send_request(self.0.build_post_request(&uri, &message)?, session_id.as_deref(), headers).await?;
        let status = response.status();
        let session_id = response.headers().get(SESSION_ID_HEADER).and_then(|id| id.to_str().ok()).map(str::to_owned);
        let request = match message {
            ClientJsonRpcMessage::Request(request) => request,
            _ if status.is_success() => return Ok(StreamableHttpPostResponse::Accepted),
            _ => return self.read_error_response(response).await,
        };
        // Since revision 2026-07-28, a 400 carries JSON-RPC errors that the client acts on, such as an unsupported
        // version. A 400 for `initialize` must remain an HTTP error, which selects the HTTP+SSE transport.
        if status == StatusCode::BAD_REQUEST && !matches!(request.request, ClientRequest::InitializeRequest(_)) {
            let error = match serde_json::from_slice(&response.into_body().read_to_end(MAX_MESSAGE_BYTES).await?) {
                Ok(ServerJsonRpcMessage::Error(server_message)) => server_message.error,
                _ => ErrorData::invalid_request(format!("HTTP {status}"), None),
            };
            return Ok(StreamableHttpPostResponse::Json(ServerJsonRpcMessage::error(error, Some(request.id)), None));
        }
        match status {
            StatusCode::ACCEPTED => Ok(StreamableHttpPostResponse::Accepted),
            _ if !status.is_success() => self.read_error_response(response).await,
            _ if json_api::is_event_stream(&response) => {
                Ok(StreamableHttpPostResponse::Sse(into_event_stream(response), session_id))
            }
            _ => {
                let server_message =
                    serde_json::from_slice(&response.into_body().read_to_end(MAX_MESSAGE_BYTES).await?)
                        .map_err(build_invalid_response_error)?;
                Ok(StreamableHttpPostResponse::Json(server_message, session_id))
            }
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session_id: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> TransportResult<()> {
        // Best effort: the client discards the session regardless of the response.
        let _ = self.send_request(self.0.build_request(Method::DELETE, &uri)?, Some(&session_id), headers).await;
        Ok(())
    }

    /// Only resumes an interrupted response. The host needs no server notifications, so it opens no standalone stream.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session_id: Option<Arc<str>>,
        last_event_id: Option<String>,
        _: Option<String>,
        mut headers: Headers,
    ) -> TransportResult<BoxStream<'static, Result<Sse, SseError>>> {
        let last_event_id = last_event_id.ok_or(StreamableHttpError::ServerDoesNotSupportSse)?;
        headers.insert(LAST_EVENT_ID_HEADER, last_event_id.try_into().map_err(build_invalid_response_error)?);
        let response =
            self.send_request(self.0.build_request(Method::GET, &uri)?, session_id.as_deref(), headers).await?;
        if response.status().is_success() {
            Ok(into_event_stream(response))
        } else {
            self.read_error_response(response).await
        }
    }
}
