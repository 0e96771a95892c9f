//! Runs a guest's HTTP request as a model call.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header, request::Parts};
use http_body_util::BodyExt as _;
use serde_json::json;
use tracing::{Instrument as _, Span, field::Empty};
use warren_host_outbound::{Code, EgressClient, Error, ModelRequest, ModelTarget, RedactedBody, ResponseBody, Result};

use super::{
    limits::DEFAULT_TIMEOUT,
    metered_body::MeteredBody,
    permits::{BufferPermit, RequestPermits},
};
use crate::{
    agent_config::ResolvedAgentConfig,
    token_meter::{TokenMeter, TokenReservation},
};

/// A larger body is filtered on a blocking thread, since that takes over a millisecond.
const MAX_INLINE_FILTER_BYTES: usize = 128 << 10;

/// A call that the filter and the quota have admitted.
pub struct ModelCall {
    request: ModelRequest,
    reservation: TokenReservation,
    /// Covers the request's body, and then the response's.
    buffer_permit: BufferPermit,
}

impl ModelCall {
    pub async fn admit_request(
        target: ModelTarget,
        head: Parts,
        body: impl http_body::Body<Data = Bytes, Error: std::error::Error>,
        agent_config: &ResolvedAgentConfig,
        token_meter: &TokenMeter,
        permits: &RequestPermits,
    ) -> Result<Self> {
        let mut buffer_permit = BufferPermit::new(permits.clone());
        let max_body = agent_config.config.server.max_body;
        let mut body = pin!(body);
        let mut buffer = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|error| Code::Invalid.with_message(format_args!("cannot read the body: {error}")))?;
            buffer.extend_from_slice(&frame.into_data().unwrap_or_default());
            if buffer.len() > max_body.as_usize() {
                return Err(Code::Invalid.with_message(format_args!(
                    "the body of a model call is larger than {max_body} (server.max_body)"
                )));
            }
            buffer_permit.grow_to(buffer.len())?;
        }

        let is_small = buffer.len() <= MAX_INLINE_FILTER_BYTES;
        let tenant = agent_config.tenant.clone();
        // The permit moves with the buffer, since a blocking task outlives a canceled request.
        let filter_request = move || (ModelRequest::new(&target, &tenant, &head, &buffer), buffer_permit);
        let (request, buffer_permit) = if is_small {
            filter_request()
        } else {
            tokio::task::spawn_blocking(filter_request).await.map_err(|error| Code::Unavailable.with_message(error))?
        };
        let request = request?;
        let reservation = token_meter.reserve_tokens(agent_config, request.estimated_input_tokens()).await?;
        Ok(Self { request, reservation, buffer_permit })
    }

    pub async fn send(self, egress: &EgressClient, timeout: Option<Duration>) -> Result<Response<MeteredBody>> {
        let Self { request, mut reservation, buffer_permit } = self;
        let model_name = request.model_name().to_owned();
        let span = if Span::current().is_none() {
            Span::none()
        } else {
            tracing::info_span!("chat", model = model_name, tokens = Empty)
        };
        reservation.record_in_span(span.clone());
        match request.send(egress, timeout).instrument(span).await {
            Ok(response) => Ok(response.map(|body| MeteredBody::new(body, reservation, buffer_permit))),
            Err(error) => {
                reservation.settle_after_error(&error);
                Err(error.with_context(format_args!("model {model_name}")))
            }
        }
    }
}

/// Formats `error` so that the libraries of OpenAI, Anthropic and Google all report its message.
pub fn build_refusal_response(error: &Error) -> Response<RedactedBody> {
    let (status, error_type) = match error.code {
        Code::Denied => (StatusCode::FORBIDDEN, "permission_error"),
        Code::Invalid | Code::NotFound => (StatusCode::BAD_REQUEST, "invalid_request_error"),
        Code::Limit => (StatusCode::TOO_MANY_REQUESTS, "rate_limit_error"),
        Code::Timeout | Code::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "api_error"),
    };
    let mut error_object = json!({
        "message": error.message, "type": error_type, "code": status.as_u16(), "status": error.code.as_str(),
    });
    // Anthropic's tool runner stores its conversation as a thread by default. This code turns that off.
    if is_thread_refusal(error) {
        error_object["details"] = json!({ "error_code": "thread_unsupported_request" });
    }
    let body = Bytes::from(json!({ "type": "error", "error": error_object }).to_string());
    let mut response =
        Response::new(ResponseBody::from_stream(futures::stream::iter([Ok(body)]), DEFAULT_TIMEOUT).into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if status.is_client_error() {
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    }
    response
}

/// Whether `error` refuses Anthropic's `thread` field. Its library recovers from that only if it is an HTTP response.
pub fn is_thread_refusal(error: &Error) -> bool {
    error.message.starts_with("`thread` ")
}
