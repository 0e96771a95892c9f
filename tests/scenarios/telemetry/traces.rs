use rustix::process::Signal;
use serde_json::json;
use warren_tests::{
    Host, Setup, build_data_message, build_message, build_text_message, client::create_http_client, get_state,
    get_workspace_root,
};

use super::{
    CALLER_SPAN_ID, TRACE_ID, build_traceparent,
    collector::{Collector, Span},
};
use crate::services::stub::{Stub, build_text_completion};

/// Shuts down `host`, which flushes its exporter, and returns all collected spans.
pub async fn shut_down_and_collect_spans(mut host: Host, collector: &Collector) -> Vec<Span> {
    host.send_signal(Signal::TERM);
    assert!(host.wait_for_exit().await.success());
    collector.get_spans()
}

pub fn filter_request_spans(spans: &[Span]) -> Vec<&Span> {
    spans.iter().filter(|span| span.name == "request").collect()
}

#[tokio::test]
async fn trace_context_propagates_without_an_exporter() {
    let server = Stub::start(|_| "a page").await;
    let get_sent_header = |name| server.get_requests().last().unwrap().get_header(name).to_owned();
    let config = format!("tenants.default.agents.probe.allow_hosts = [\"{}\"]", server.url);
    let host = Setup::new(&["probe"]).config(&config).env("WARREN_LOG", "off").start().await;
    let fetch_message = build_data_message(json!({ "op": "http", "url": format!("{}/page", server.url) }));

    for flags in ["01", "00"] {
        let long_tracestate = format!("a=1, b=2,c={0},d={0},e={0}", "x".repeat(250));
        host.create_client("")
            .header("traceparent", &build_traceparent(flags))
            .header("tracestate", &long_tracestate)
            .send_message(fetch_message.clone())
            .await;
        assert_eq!(get_sent_header("traceparent"), build_traceparent(flags));
        assert_eq!(get_sent_header("tracestate"), format!("a=1,b=2,c={}", "x".repeat(250)));
    }
    for client in [host.create_client(""), host.create_client("").header("traceparent", "00-not-a-trace")] {
        assert_eq!(get_state(&client.send_message(fetch_message.clone()).await), "completed");
        assert_eq!(get_sent_header("traceparent"), "");
    }
}

#[tokio::test]
async fn requests_start_traces_but_probes_do_not() {
    let collector = Collector::start().await;
    let config = format!(
        "[telemetry]\nservice_name = \"agents\"\notlp = {{ url = \"{}\", key = {{ env = \"KEY\" }}, header = \"x-team\" }}",
        collector.url
    );
    let host = Setup::new(&["reverse"]).config(&config).env("KEY", "s3cret").start().await;
    host.create_agent_client("reverse").send_message(build_text_message("abc")).await;
    host.create_client("").try_get_task(&json!({ "id": "none" })).await.unwrap_err();
    create_http_client().get(format!("{}/healthz", host.url)).send().await.unwrap();

    let spans = shut_down_and_collect_spans(host, &collector).await;
    let mut actual: Vec<_> = filter_request_spans(&spans)
        .iter()
        .map(|span| (span.get_attribute("url.path"), span.get_attribute("error.type"), span.has_failed()))
        .collect();
    actual.sort_unstable();
    assert_eq!(actual, [("/", "TASK_NOT_FOUND", false), ("/agents/reverse", "", false)]);
    assert!(
        filter_request_spans(&spans)
            .iter()
            .all(|span| span.get_parent_id().is_empty() && span.get_attribute("service.name") == "agents")
    );
    assert_eq!(collector.get_headers()["x-team"], "s3cret");
}

#[tokio::test]
async fn caller_sampling_decision_overrides_the_hosts() {
    let collector = Collector::start().await;
    let config = format!("[telemetry]\nsample = 0\notlp.url = \"{}/v1/traces\"", collector.url);
    let host = Setup::new(&["reverse"]).config(&config).start().await;
    host.create_client("").send_message(build_text_message("no trace")).await;
    host.create_client("")
        .header("traceparent", &build_traceparent("00"))
        .send_message(build_text_message("not sampled"))
        .await;
    let sampled_task = host
        .create_client("")
        .header("traceparent", &build_traceparent("01"))
        .send_message(build_text_message("sampled"))
        .await;

    let spans = shut_down_and_collect_spans(host, &collector).await;
    let [turn, request] = &spans[..] else { panic!("{spans:?}") };
    assert_eq!((request.get_trace_id().as_str(), request.get_parent_id().as_str()), (TRACE_ID, CALLER_SPAN_ID));
    assert_eq!(
        (turn.get_parent_id(), turn.get_attribute("task")),
        (request.get_span_id(), sampled_task["id"].as_str().unwrap())
    );
}

#[tokio::test]
async fn export_failure_is_logged_and_does_not_affect_requests() {
    let collector = Collector::start().await;
    let config = format!("telemetry.otlp.url = \"{}/refusing\"", collector.url);
    let host = Setup::new(&["reverse"]).config(&config).env("OTEL_BSP_SCHEDULE_DELAY", "50").start().await;
    host.create_client("").send_message(build_text_message("abc")).await;
    host.wait_for_log("cannot export spans to telemetry.otlp: the collector returned HTTP 403").await;
    assert_eq!(get_state(&host.create_client("").send_message(build_text_message("abc")).await), "completed");
}

#[tokio::test]
async fn a_trace_holds_the_turn_and_its_model_call_tool_call_and_delegations() {
    let collector = Collector::start().await;
    let exporter_config = format!("telemetry.otlp.url = \"{}\"", collector.url);
    let model = Stub::start(|_| build_text_completion(&["hi"])).await;
    let remote = Setup::new(&["echo"]).config(&exporter_config).start().await;
    let config = format!(
        r#"{exporter_config}
        models.default = {{ url = "{model}", model = "small" }}
        tools.adder.command = ["python3", {adder:?}]
        tenants.default.agents.probe = {{ models = ["default"], tools = ["adder"], agents = ["reverse", "{remote}"] }}"#,
        model = model.url,
        adder = get_workspace_root().join("tests/scenarios/languages/tool_server.py"),
        remote = remote.url,
    );
    // The log filter does not affect tracing.
    let host = Setup::new(&["probe", "reverse"]).config(&config).env("WARREN_LOG", "off").start().await;
    let ops = json!([
        { "data": { "op": "chat", "text": "hello" } },
        { "data": { "op": "tool", "server": "adder", "name": "add", "arguments": { "numbers": [] } } },
        { "data": { "op": "send", "address": "reverse", "text": "abc" } },
        { "data": { "op": "send", "address": remote.url, "text": "abc" } },
    ]);
    let task = host
        .create_agent_client("probe")
        .header("traceparent", &build_traceparent("01"))
        .send_message(build_message(ops))
        .await;
    let results = task["artifacts"].as_array().unwrap();
    assert!(results.len() == 4 && results.iter().all(|result| result["parts"][0]["data"]["error"].is_null()), "{task}");

    shut_down_and_collect_spans(remote, &collector).await;
    let spans = shut_down_and_collect_spans(host, &collector).await;
    assert!(spans.iter().all(|span| span.get_trace_id() == TRACE_ID), "{spans:?}");
    let mut paths: Vec<_> = spans.iter().map(|span| format_span_path(span, &spans)).collect();
    paths.sort_unstable();
    paths.dedup();
    let expected = [
        "request",
        "request > turn probe",
        "request > turn probe > chat default",
        "request > turn probe > delegate",
        "request > turn probe > delegate > request",
        "request > turn probe > delegate > request > turn echo",
        "request > turn probe > delegate > turn reverse",
        "request > turn probe > tool add",
    ];
    assert_eq!(paths, expected);
    let build_span_traceparent =
        |name| format!("00-{TRACE_ID}-{}-01", spans.iter().find(|span| span.name == name).unwrap().get_span_id());
    assert_eq!(model.get_requests()[0].get_header("traceparent"), build_span_traceparent("chat"));
    assert_eq!(results[1]["parts"][0]["data"]["ok"]["parts"][1]["text"], build_span_traceparent("tool"));
}

/// Joins the span names from the caller's span down to `span`.
fn format_span_path(span: &Span, spans: &[Span]) -> String {
    let label = format!(
        "{} {}{}{}",
        span.name,
        span.get_attribute("agent"),
        span.get_attribute("model"),
        span.get_attribute("tool")
    );
    if span.get_parent_id() == CALLER_SPAN_ID {
        return label.trim().into();
    }
    let parent = spans.iter().find(|parent| parent.get_span_id() == span.get_parent_id()).expect("an exported parent");
    format!("{} > {}", format_span_path(parent, spans), label.trim())
}
