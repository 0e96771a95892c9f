//! `[telemetry]`, over the standard OpenTelemetry environment variables.

mod collector;
mod environment;

use std::{sync::LazyLock, time::Duration};

use serde::Deserialize;

pub use self::collector::Collector;
use self::environment::Environment;

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| Environment::read(|name| std::env::var(name).ok()));

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelemetryConfig {
    pub log_format: LogFormat,
    otlp: Option<Collector>,
    /// The fraction of requests without a trace context that start a trace.
    pub(crate) sample: Option<SampleRate>,
    service_name: Option<String>,
}

impl TelemetryConfig {
    /// Returns `None` if spans are not exported.
    pub fn get_collector(&self) -> Option<&Collector> {
        self.otlp.as_ref().or(ENVIRONMENT.collector.as_ref()).filter(|_| !ENVIRONMENT.is_export_disabled)
    }

    pub fn get_service_name(&self) -> Option<&str> {
        self.service_name.as_deref().or(ENVIRONMENT.service_name.as_deref())
    }

    pub fn get_export_timeout(&self) -> Duration {
        ENVIRONMENT.export_timeout.unwrap_or(Duration::from_secs(10))
    }

    /// Returns one message for each environment variable that is ignored because its value is invalid.
    pub fn get_environment_warnings(&self) -> &[String] {
        &ENVIRONMENT.warnings
    }

    /// Whether a request without a trace context starts a trace.
    pub fn should_start_trace(&self) -> bool {
        self.get_collector().is_some() && rand::random_bool(self.sample.map_or(ENVIRONMENT.sample_rate, |rate| rate.0))
    }

    /// Returns the sampling decision for a caller's trace, or `None` if the caller's sampled flag decides.
    pub fn decide_sampling(&self, trace_id: [u8; 16]) -> Option<bool> {
        let ignores_parent = ENVIRONMENT.ignores_parent && self.sample.is_none() && self.get_collector().is_some();
        // The same function of the id as in the OpenTelemetry SDK, so that all services keep the same traces.
        let random_bits = u128::from_be_bytes(trace_id) as u64 >> 1;
        ignores_parent.then(|| random_bits < (ENVIRONMENT.sample_rate * (1_u64 << 63) as f64) as u64)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct SampleRate(f64);

impl TryFrom<f64> for SampleRate {
    type Error = String;

    fn try_from(rate: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&rate) {
            Ok(Self(rate))
        } else {
            Err(format!("{rate} is not a sample rate from 0 to 1, such as 0.05 for one request in twenty"))
        }
    }
}
