//! The tracing span of a request.

use std::collections::HashMap;

use http::{HeaderName, Method};
use opentelemetry::{
    Context,
    propagation::TextMapPropagator as _,
    trace::{SpanContext, TraceContextExt as _},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::{Span, field::Empty};
use tracing_opentelemetry::OpenTelemetrySpanExt as _;
use warren_host_a2a::ErrorKind;
use warren_host_config::TelemetryConfig;

use crate::{request::Request, response::Response, surface::Surface};

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");

/// The minimum that W3C Trace Context asks a service to propagate. The client controls the value, and every span and
/// outbound call copies it.
const MAX_TRACESTATE_BYTES: usize = 512;

const MAX_PATH_BYTES: usize = 256;

/// Returns a disabled span unless the request is traced. Lower layers create spans only inside an enabled one.
pub(crate) fn create_request_span(request: &Request) -> Span {
    let config = &request.catalog.config.telemetry;
    let parent = match extract_parent_context(request) {
        Some(context) => apply_sampler(context, config),
        None if config.should_start_trace() && !is_polling_request(request) => Context::new(),
        None => return Span::none(),
    };
    let path = request.path();
    let span = tracing::info_span!(
        parent: None,
        "request",
        otel.kind = "server",
        otel.status_code = Empty,
        http.request.method = normalize_method(&request.head.method),
        url.path = &path[..path.floor_char_boundary(MAX_PATH_BYTES)],
        client.address = %request.peer.ip(),
        surface = Empty,
        http.response.status_code = Empty,
        "error.type" = Empty,
    );
    if span.set_parent(parent).is_ok() { span } else { Span::none() }
}

fn extract_parent_context(request: &Request) -> Option<Context> {
    let parent = request.get_header(TRACEPARENT)?;
    let states = request.head.headers.get_all(TRACESTATE).iter().filter_map(|value| value.to_str().ok());
    let members = states.flat_map(|state| state.split(',')).map(str::trim).filter(|member| !member.is_empty());
    let mut length = 0;
    let retained_members = members.take_while(|member| {
        length += member.len() + 1;
        length <= MAX_TRACESTATE_BYTES + 1
    });
    let state = retained_members.collect::<Vec<_>>().join(",");
    let headers = HashMap::from([(TRACEPARENT.to_string(), parent.to_owned()), (TRACESTATE.to_string(), state)]);
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    let is_valid = context.span().span_context().is_valid();
    is_valid.then_some(context)
}

/// Replaces the caller's sampled flag, if the sampler is not parent-based.
fn apply_sampler(parent: Context, config: &TelemetryConfig) -> Context {
    let caller = parent.span().span_context().clone();
    let Some(is_sampled) = config.decide_sampling(caller.trace_id().to_bytes()) else { return parent };
    let flags = caller.trace_flags().with_sampled(is_sampled);
    let state = caller.trace_state().clone();
    parent.with_remote_span_context(SpanContext::new(caller.trace_id(), caller.span_id(), flags, true, state))
}

/// Probes, scrapes and console polling would outnumber the useful traces.
fn is_polling_request(request: &Request) -> bool {
    request.head.method.is_safe() && request.is_operations_path()
}

/// HTTP allows custom methods of any length, which OpenTelemetry records as `_OTHER`.
fn normalize_method(method: &Method) -> &str {
    let name = method.as_str();
    if ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"].contains(&name) { name } else { "_OTHER" }
}

pub(crate) fn record_response(span: &Span, surface: Surface, response: &Response) {
    if span.is_none() {
        return;
    }
    span.record("surface", surface.as_label());
    span.record("http.response.status_code", i64::from(response.status().as_u16()));
    if let Some(kind) = response.extensions().get::<ErrorKind>() {
        span.record("error.type", kind.reason());
        // A client error does not mark the server span as failed.
        if kind.http_status().is_server_error() {
            span.record("otel.status_code", "ERROR");
        }
    }
}
