//! Logs, traces and metrics.

mod collector;
mod environment;
mod logs;
mod metrics;
mod traces;

const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER_SPAN_ID: &str = "00f067aa0ba902b7";

fn build_traceparent(flags: &str) -> String {
    format!("00-{TRACE_ID}-{CALLER_SPAN_ID}-{flags}")
}
