//! The standard OpenTelemetry environment variables. As their specification requires, an empty value is the same as
//! none, and an invalid value is ignored with a warning.

use std::time::Duration;

use super::collector::Collector;
use crate::endpoint::Endpoint;

const GRPC_EXPORT_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

pub(super) struct Environment {
    pub is_export_disabled: bool,
    pub collector: Option<Collector>,
    pub export_timeout: Option<Duration>,
    pub service_name: Option<String>,
    pub sample_rate: f64,
    /// Whether the sampler also decides for a request that has a trace context.
    pub ignores_parent: bool,
    pub warnings: Vec<String>,
}

impl Environment {
    pub fn read(get_variable: impl Fn(&str) -> Option<String>) -> Self {
        let mut reader = VariableReader { get_variable, warnings: Vec::new() };
        let is_sdk_disabled = reader.parse_keyword("OTEL_SDK_DISABLED", &["true", "false"]) == Some("true");
        let has_no_exporter = reader.parse_keyword("OTEL_TRACES_EXPORTER", &["otlp", "none"]) == Some("none");
        let (sample_rate, ignores_parent) = reader.read_sampler();
        Self {
            is_export_disabled: is_sdk_disabled || has_no_exporter,
            collector: reader.read_collector(),
            export_timeout: reader.read_export_timeout(),
            service_name: reader.get_value("OTEL_SERVICE_NAME"),
            sample_rate,
            ignores_parent,
            warnings: reader.warnings,
        }
    }
}

struct VariableReader<F> {
    get_variable: F,
    warnings: Vec<String>,
}

impl<F: Fn(&str) -> Option<String>> VariableReader<F> {
    fn get_value(&self, name: &str) -> Option<String> {
        Some((self.get_variable)(name)?.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The warning omits the value, since a URL may contain a credential.
    fn parse_value<T>(&mut self, name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let parsed = parse(&self.get_value(name)?);
        if parsed.is_none() {
            self.warnings.push(format!("{name} is ignored: expected {expected}"));
        }
        parsed
    }

    fn parse_keyword(&mut self, name: &str, keywords: &[&'static str]) -> Option<&'static str> {
        let find_keyword = |value: &str| keywords.iter().copied().find(|keyword| keyword.eq_ignore_ascii_case(value));
        self.parse_value(name, &format!("one of {}", keywords.join(", ")), find_keyword)
    }

    fn read_collector(&mut self) -> Option<Collector> {
        let protocol = ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"]
            .into_iter()
            .find_map(|name| self.parse_keyword(name, &["http/protobuf", "grpc"]));
        let uses_grpc = protocol == Some("grpc");
        let mut parse_endpoint = |name| {
            let expected = "an http:// or https:// URL without credentials";
            self.parse_value(name, expected, |url| Endpoint::new(url, None, None).ok())
        };
        // The variable for traces is the full URL, and the general one is a base URL.
        let mut endpoint = parse_endpoint("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(|| {
            let base = parse_endpoint("OTEL_EXPORTER_OTLP_ENDPOINT")?;
            Some(Endpoint { url: base.join_path("v1/traces"), ..base })
        })?;
        if uses_grpc {
            endpoint.url.set_path(GRPC_EXPORT_PATH);
        }
        Some(Collector { endpoint, uses_grpc })
    }

    fn read_export_timeout(&mut self) -> Option<Duration> {
        let parse_timeout = |text: &str| text.parse().ok().filter(|millis| *millis > 0).map(Duration::from_millis);
        ["OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "OTEL_EXPORTER_OTLP_TIMEOUT"]
            .into_iter()
            .find_map(|name| self.parse_value(name, "a positive number of milliseconds", parse_timeout))
    }

    /// Returns the sample rate, and whether the sampler ignores the parent's decision.
    fn read_sampler(&mut self) -> (f64, bool) {
        const SAMPLERS: [&str; 6] = [
            "always_on",
            "always_off",
            "traceidratio",
            "parentbased_always_on",
            "parentbased_always_off",
            "parentbased_traceidratio",
        ];
        let sampler = self.parse_keyword("OTEL_TRACES_SAMPLER", &SAMPLERS).unwrap_or("parentbased_always_on");
        let parse_rate = |text: &str| text.parse().ok().filter(|rate| (0.0..=1.0).contains(rate));
        let rate = match sampler.trim_start_matches("parentbased_") {
            "always_off" => 0.0,
            "traceidratio" => {
                self.parse_value("OTEL_TRACES_SAMPLER_ARG", "a number from 0 to 1", parse_rate).unwrap_or(1.0)
            }
            _ => 1.0,
        };
        (rate, !sampler.starts_with("parentbased_"))
    }
}
