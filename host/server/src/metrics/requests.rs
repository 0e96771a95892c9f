//! Request counts and latency.

use std::time::Duration;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};
use warren_host_a2a::ErrorKind;

use crate::{response::Response, surface::Surface};

/// Upper bounds in seconds, from a small task to one that waits for a model.
const DURATION_BUCKETS: [f64; 17] =
    [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];

/// In the declaration order of [`Outcome`].
const OUTCOME_LABELS: [&str; 7] = ["ok", "invalid", "denied", "not_found", "limited", "unavailable", "internal"];

enum Outcome {
    Ok,
    Invalid,
    Denied,
    NotFound,
    Limited,
    Unavailable,
    Internal,
}

impl Outcome {
    /// JSON-RPC and gRPC send most errors with status 200, so the attached error kind takes precedence.
    fn from_response(response: &Response) -> Self {
        let status = response.extensions().get::<ErrorKind>().map_or(response.status(), |kind| kind.http_status());
        match status.as_u16() {
            ..=399 => Self::Ok,
            401 | 403 => Self::Denied,
            404 => Self::NotFound,
            429 => Self::Limited,
            503 => Self::Unavailable,
            500..=599 => Self::Internal,
            _ => Self::Invalid,
        }
    }
}

/// Handles to one surface's series, which avoid a label lookup for each request.
struct SurfaceMetrics {
    request_counts: [Counter; OUTCOME_LABELS.len()],
    duration: Histogram,
}

pub(crate) struct RequestMetrics([SurfaceMetrics; Surface::ALL.len()]);

impl RequestMetrics {
    /// Registers every series in `registry`, so that each is exported before its first request.
    pub fn new(registry: &mut Registry) -> Self {
        let request_counts = Family::<_, Counter>::default();
        let durations = Family::<_, Histogram>::new_with_constructor(|| Histogram::new(DURATION_BUCKETS));
        let surfaces = Surface::ALL.map(Surface::as_label).map(|surface| SurfaceMetrics {
            request_counts: OUTCOME_LABELS
                .map(|outcome| request_counts.get_or_create_owned(&[("surface", surface), ("outcome", outcome)])),
            duration: durations.get_or_create_owned(&[("surface", surface)]),
        });
        registry.register("warren_requests", "Requests handled", request_counts);
        registry.register("warren_request_duration_seconds", "Time until the response headers were ready", durations);
        Self(surfaces)
    }

    pub fn record_response(&self, surface: Surface, response: &Response, duration: Duration) {
        let metrics = &self.0[surface as usize];
        metrics.request_counts[Outcome::from_response(response) as usize].inc();
        metrics.duration.observe(duration.as_secs_f64());
    }
}
