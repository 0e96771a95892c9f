//! Exports spans with OTLP, through the egress client.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response};
use opentelemetry::KeyValue;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig as _, WithHttpConfig as _};
use opentelemetry_sdk::{
    Resource,
    resource::EnvResourceDetector,
    trace::{Sampler, SdkTracerProvider},
};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use warren_host_config::{Collector, TelemetryConfig};
use warren_host_outbound::{EgressClient, EgressPolicy};

use super::otlp_grpc;

/// Telemetry starts before the host's services, so its client is replaced once theirs exists.
pub(super) type SharedEgressClient = Arc<Mutex<EgressClient>>;

/// A collector's response contains at most a count of rejected spans.
const MAX_RESPONSE_BYTES: usize = 64 << 10;

/// The SDK's exporter thread reads spans from a bounded queue. Spans are dropped when the queue is full.
pub(super) fn build_tracer_provider(
    config: &TelemetryConfig,
    collector: &Collector,
    egress: SharedEgressClient,
) -> anyhow::Result<SdkTracerProvider> {
    let timeout = config.get_export_timeout();
    let client = ExportClient {
        egress,
        runtime: Handle::current(),
        collector: collector.clone(),
        timeout,
        is_failing: AtomicBool::new(false),
    };
    let exporter = SpanExporter::builder()
        .with_http()
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(collector.endpoint.url.as_str())
        .with_timeout(timeout)
        .with_http_client(client)
        .build()?;
    let detected_resource = Resource::builder_empty().with_detector(Box::new(EnvResourceDetector::new())).build();
    let service_name = match config.get_service_name() {
        Some(name) => name.to_owned().into(),
        None => detected_resource.get(&"service.name".into()).unwrap_or_else(|| "warren".into()),
    };
    let resource = Resource::builder()
        .with_service_name(service_name)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    Ok(SdkTracerProvider::builder()
        // The server samples before it creates a span, so that unsampled requests cost nothing.
        .with_sampler(Sampler::ParentBased(Box::new(Sampler::AlwaysOn)))
        .with_resource(resource.build())
        .with_batch_exporter(exporter)
        .build())
}

struct ExportClient {
    egress: SharedEgressClient,
    runtime: Handle,
    collector: Collector,
    timeout: Duration,
    /// An outage is logged once, not for every batch.
    is_failing: AtomicBool,
}

impl fmt::Debug for ExportClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("egress")
    }
}

#[async_trait::async_trait]
impl HttpClient for ExportClient {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let key = self.collector.endpoint.key.as_ref();
        request.headers_mut().extend(key.map(|key| (key.header.clone(), key.value.clone())));
        let egress = self.egress.lock().clone();
        let (timeout, uses_grpc) = (self.timeout, self.collector.uses_grpc);
        let request_task = self.runtime.spawn(async move {
            if uses_grpc {
                return otlp_grpc::send_export_request(&egress, request, timeout).await;
            }
            let (parts, body) = egress.send(EgressPolicy::Unrestricted, request, timeout).await?.into_parts();
            Ok(Response::from_parts(parts, Bytes::from(body.read_to_end(MAX_RESPONSE_BYTES).await?)))
        });
        let result: warren_host_outbound::Result<_> = request_task.await?;
        let failure = match &result {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("the collector returned HTTP {}", response.status())),
            Err(error) => Some(error.to_string()),
        };
        match (self.is_failing.swap(failure.is_some(), Ordering::Relaxed), failure) {
            (false, Some(failure)) => tracing::warn!("cannot export spans to telemetry.otlp: {failure}"),
            (true, None) => tracing::info!("exporting spans again"),
            _ => {}
        }
        Ok(result?)
    }
}
