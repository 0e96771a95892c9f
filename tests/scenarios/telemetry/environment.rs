//! The standard OpenTelemetry environment variables, and reloading `telemetry.sample`.

use warren_tests::{Setup, build_text_message, wait_until};

use super::{
    TRACE_ID, build_traceparent,
    collector::{Collector, Span},
    traces::{filter_request_spans, shut_down_and_collect_spans},
};

type Variables<'a> = &'a [(&'a str, &'a str)];

const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "COLLECTOR");

/// Sends one request for each of `traceparent_flags`, and returns the exported request spans and the host's log.
/// `COLLECTOR` in `config` and in the values of `variables` stands for the collector's URL.
async fn collect_request_spans(
    config: &str,
    variables: Variables<'_>,
    traceparent_flags: &[Option<&str>],
) -> (Vec<Span>, String) {
    let collector = Collector::start().await;
    let insert_url = |text: &str| text.replace("COLLECTOR", &collector.url);
    let setup = Setup::new(&["reverse"]).config(&insert_url(config));
    let host = variables.iter().fold(setup, |setup, (name, value)| setup.env(name, &insert_url(value))).start().await;
    for flags in traceparent_flags {
        let client = host.create_client("");
        let client = flags.iter().fold(client, |client, flags| client.header("traceparent", &build_traceparent(flags)));
        client.send_message(build_text_message("abc")).await;
    }
    let log = host.read_log();
    let spans = shut_down_and_collect_spans(host, &collector).await;
    (filter_request_spans(&spans).into_iter().cloned().collect(), log)
}

#[tokio::test]
async fn variables_select_the_collector_and_the_service_name_unless_the_config_does() {
    let config = "[telemetry]\notlp.url = \"COLLECTOR\"\nservice_name = \"from-config\"";
    let wrong_endpoint = (ENDPOINT.0, "COLLECTOR/wrong");
    let service_name = ("OTEL_SERVICE_NAME", "from-variable");
    let attributes = ("OTEL_RESOURCE_ATTRIBUTES", "service.name=from-attributes");
    let cases: [(&str, Variables, &[&str]); 7] = [
        ("", &[ENDPOINT, ("OTEL_SDK_DISABLED", ""), ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")], &["warren"]),
        ("", &[ENDPOINT, ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), attributes], &["from-attributes"]),
        (
            "",
            &[wrong_endpoint, ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "COLLECTOR/v1/traces"), service_name, attributes],
            &["from-variable"],
        ),
        (config, &[wrong_endpoint, service_name], &["from-config"]),
        (config, &[("OTEL_SDK_DISABLED", "TRUE")], &[]),
        ("", &[ENDPOINT, ("OTEL_TRACES_EXPORTER", "none")], &[]),
        ("", &[(ENDPOINT.0, "not a URL")], &[]),
    ];
    for (config, variables, expected) in cases {
        let (spans, _) = collect_request_spans(config, variables, &[None]).await;
        let service_names = Vec::from_iter(spans.iter().map(|span| span.get_attribute("service.name")));
        assert_eq!(service_names, expected, "{variables:?}");
    }
}

#[tokio::test]
async fn sampler_variables_apply_unless_the_config_sets_sample() {
    // The counts of new traces, and of requests in the caller's trace, whose id is kept at ratios above 0.64.
    for (config, sampler, argument, expected_counts) in [
        ("", "always_on", "", (Some(1), 2)),
        ("", "always_off", "", (Some(0), 0)),
        ("", "traceidratio", "0.63", (None, 0)),
        ("", "traceidratio", "0.65", (None, 2)),
        ("", "parentbased_traceidratio", "0", (Some(0), 1)),
        ("", "parentbased_traceidratio", "half", (Some(1), 1)),
        ("telemetry.sample = 1", "always_off", "", (Some(1), 1)),
    ] {
        let variables = [ENDPOINT, ("OTEL_TRACES_SAMPLER", sampler), ("OTEL_TRACES_SAMPLER_ARG", argument)];
        let (spans, log) = collect_request_spans(config, &variables, &[None, Some("00"), Some("01")]).await;
        let child_count = spans.iter().filter(|span| span.get_trace_id() == TRACE_ID).count();
        let root_count = expected_counts.0.map(|_| spans.len() - child_count);
        assert_eq!((root_count, child_count), expected_counts, "{sampler} {argument}");
        assert!(argument == "half" || !log.contains("is ignored"), "{log}");
    }
}

#[tokio::test]
async fn edit_to_sample_applies_without_a_restart() {
    let collector = Collector::start().await;
    let build_config = |rate: u8| format!("[telemetry]\nsample = {rate}\notlp.url = \"{}\"", collector.url);
    let setup = Setup::new(&["reverse"]).config(&build_config(0)).env("OTEL_BSP_SCHEDULE_DELAY", "50");
    let host = setup.env("OTEL_TRACES_SAMPLER", "unknown").start().await;
    host.wait_for_log("OTEL_TRACES_SAMPLER is ignored: expected one of always_on").await;
    host.write_file("warren.toml", build_config(1));
    wait_until("a span is exported", async || {
        host.create_client("").send_message(build_text_message("abc")).await;
        collector.get_spans().pop()
    })
    .await;
    assert!(!host.read_log().contains("at the next start"));
}
