//! Trace context and `Retry-After` headers.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, header};
use opentelemetry::trace::TraceContextExt as _;
use tracing_opentelemetry::OpenTelemetrySpanExt as _;

/// Returns the W3C Trace Context headers of the current span, or nothing if it is not traced.
pub fn get_trace_headers() -> impl Iterator<Item = (&'static str, String)> {
    let span_context = tracing::Span::current().context().span().span_context().clone();
    let format_traceparent =
        || format!("00-{}-{}-{:02x}", span_context.trace_id(), span_context.span_id(), span_context.trace_flags());
    let trace_headers = span_context
        .is_valid()
        .then(|| [("traceparent", format_traceparent()), ("tracestate", span_context.trace_state().header())]);
    trace_headers.into_iter().flatten().filter(|(_, value)| !value.is_empty())
}

/// Parses `Retry-After`, given in seconds or as an HTTP date, into a delay.
pub fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}
