//! `telemetry.otlp`.

use serde::Deserialize;

use crate::{endpoint::Endpoint, secret::Secret};

/// The OTLP endpoint to which spans are exported.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "CollectorTable")]
pub struct Collector {
    pub endpoint: Endpoint,
    pub uses_grpc: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ url = \"http://collector:4318\" }")]
struct CollectorTable {
    url: String,
    key: Option<Secret>,
    header: Option<String>,
}

impl TryFrom<CollectorTable> for Collector {
    type Error = String;

    fn try_from(table: CollectorTable) -> Result<Self, String> {
        let mut endpoint = Endpoint::new(table.url.trim(), table.key, table.header.as_deref())?;
        // Vendors document either the base URL or the full traces URL.
        if !endpoint.url.path().ends_with("/v1/traces") {
            endpoint.url = endpoint.join_path("v1/traces");
        }
        Ok(Self { endpoint, uses_grpc: false })
    }
}
