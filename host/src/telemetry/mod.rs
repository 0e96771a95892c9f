//! Logging and tracing setup. The log layer receives only events and the trace layer only spans, so their filters are
//! independent.

mod otlp;
mod otlp_grpc;
mod stderr;
mod text_format;

use std::io::IsTerminal as _;

use anyhow::Context as _;
use opentelemetry::{
    global::BoxedTracer,
    trace::{TracerProvider as _, noop::NoopTracer},
};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Metadata};
use tracing_subscriber::{
    EnvFilter, Layer as _,
    filter::{FilterExt as _, filter_fn},
    layer::SubscriberExt as _,
    util::SubscriberInitExt as _,
};
use warren_host_config::{Config, LogFormat};
use warren_host_outbound::EgressClient;

use self::stderr::{FlushGuard, StderrWriter};

const DEFAULT_FILTER: &str = "warn,warren_host=info,guest=info";

pub struct Telemetry {
    provider: Option<SdkTracerProvider>,
    egress: otlp::SharedEgressClient,
    _log_flush_guard: FlushGuard,
}

pub fn init_telemetry(config: &Config) -> anyhow::Result<Telemetry> {
    let telemetry_config = &config.telemetry;
    let (stderr, flush_guard) = StderrWriter::open(telemetry_config.log_format)?;
    let log_layer = tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(stderr);
    let log_layer = match telemetry_config.log_format {
        LogFormat::Text => log_layer.fmt_fields(text_format::MultilineFields).with_ansi(is_color_enabled()).boxed(),
        LogFormat::Json => log_layer.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
    };

    let egress = otlp::SharedEgressClient::new(EgressClient::new()?.into());
    egress.lock().apply_config(config);
    let provider = telemetry_config
        .get_collector()
        .map(|collector| otlp::build_tracer_provider(telemetry_config, collector, egress.clone()))
        .transpose()?;
    let tracer = match &provider {
        Some(provider) => BoxedTracer::new(Box::new(provider.tracer("warren"))),
        // Propagates the caller's trace context unchanged, so that no downstream span has an unexported parent.
        None => BoxedTracer::new(Box::new(NoopTracer::new())),
    };
    let trace_layer = tracing_opentelemetry::layer()
        .with_tracer(tracer)
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false);
    // A library's span would make an untraced request look traced to the layers below.
    let host_span_filter =
        filter_fn(|metadata| metadata.is_span() && metadata.target().starts_with(env!("CARGO_CRATE_NAME")));

    tracing_subscriber::registry()
        .with(
            log_layer.with_filter(
                build_log_filter()?
                    .and(filter_fn(|metadata: &Metadata<'_>| !metadata.is_span()).with_max_level_hint(Level::TRACE)),
            ),
        )
        .with(trace_layer.with_filter(host_span_filter.with_max_level_hint(Level::INFO)))
        .try_init()?;
    for warning in telemetry_config.get_environment_warnings() {
        tracing::warn!("{warning}");
    }
    Ok(Telemetry { provider, egress, _log_flush_guard: flush_guard })
}

fn build_log_filter() -> anyhow::Result<EnvFilter> {
    let variable = std::env::var("WARREN_LOG").unwrap_or_default();
    let directives: Vec<_> = variable.split(',').map(str::trim).filter(|directive| !directive.is_empty()).collect();
    let filter = if directives.is_empty() { DEFAULT_FILTER.into() } else { directives.join(",") };
    EnvFilter::try_new(filter)
        .with_context(|| format!("WARREN_LOG is {variable:?}, not a filter like \"info,guest=debug\""))
}

fn is_color_enabled() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

impl Telemetry {
    /// Spans are exported through `egress`, so that they follow edits to `server.outbound_proxy`.
    pub fn set_egress_client(&self, egress: EgressClient) {
        *self.egress.lock() = egress;
    }

    /// Exports the buffered spans.
    pub async fn flush(self) {
        if let Some(provider) = self.provider
            && let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await
        {
            tracing::warn!("cannot export buffered spans at shutdown: {error}");
        }
    }
}
