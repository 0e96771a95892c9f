//! Sends a guest's HTTP request: as a model call if it addresses a granted model, and otherwise under `allow_hosts`.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;
use warren_host_outbound::{Code, EgressClient, Error, GuestHttpClient, ModelTarget, RedactedBody, Result};

use super::{
    body::GuestResponseBody,
    limits::DEFAULT_TIMEOUT,
    model_call::{ModelCall, build_refusal_response, is_thread_refusal},
    permits::RequestPermits,
};
use crate::{
    agent_config::ResolvedAgentConfig, import_services::ImportServices, log_level::LogLevel, stdio::GuestLog,
    token_meter::TokenMeter,
};

#[derive(Clone)]
pub struct OutboundClient {
    /// `None` in `describe`.
    clients: Option<Arc<NetworkClients>>,
    agent_config: Arc<ResolvedAgentConfig>,
    request_permits: RequestPermits,
}

struct NetworkClients {
    http: GuestHttpClient,
    egress: EgressClient,
    token_meter: TokenMeter,
}

/// The timeouts that the guest set. The default is the model's `timeout` for a model call.
#[derive(Clone, Copy)]
pub struct RequestTimeouts {
    pub first_byte: Option<Duration>,
    pub between_bytes: Option<Duration>,
}

/// How the guest learns that the host refused a model call.
#[derive(Clone, Copy)]
pub enum RefusalFormat<'a> {
    Error,
    /// An HTTP error response and a line in this log. Libraries report a WASI error code as "connection error".
    Response(&'a GuestLog),
}

impl OutboundClient {
    /// If `services` is `None`, every request is denied.
    pub fn new(services: Option<&Arc<ImportServices>>, agent_config: Arc<ResolvedAgentConfig>) -> Self {
        let clients = services.map(|services| {
            let egress = services.egress.for_tenant(&agent_config.tenant);
            let http = GuestHttpClient::new(egress.clone(), agent_config.grants.clone());
            Arc::new(NetworkClients { http, egress, token_meter: services.create_token_meter() })
        });
        Self { clients, agent_config, request_permits: RequestPermits::new() }
    }

    /// Reserves capacity for one request that buffers `bytes`, until the permit is dropped.
    pub fn acquire_permit(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        self.request_permits.acquire(1 + (bytes >> 20))
    }

    pub async fn send_request(
        &self,
        request: http::Request<
            impl http_body::Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
        >,
        timeouts: RequestTimeouts,
        refusal_format: RefusalFormat<'_>,
    ) -> Result<http::Response<GuestResponseBody>> {
        let agent_config = &*self.agent_config;
        let http_timeout = timeouts.first_byte.unwrap_or(DEFAULT_TIMEOUT);
        let wrap_http_body = |body: RedactedBody| {
            GuestResponseBody::Http(body.with_timeout(timeouts.between_bytes.unwrap_or(DEFAULT_TIMEOUT)))
        };
        if let Some(mocks) = &agent_config.mocks {
            return Ok(mocks.send_http_request(request, http_timeout).await?.map(wrap_http_body));
        }
        let clients =
            self.clients.as_ref().ok_or_else(|| Code::Denied.with_message("`describe` has no network access"))?;
        let (head, body) = request.into_parts();
        let format_hint = |line: &str| agent_config.format_grant_hint(line);
        let admission = match ModelTarget::resolve(&agent_config.config, &agent_config.grants, &head, format_hint) {
            Ok(None) => {
                let request = http::Request::from_parts(head, body);
                let response = clients.http.send(request, http_timeout, |line| format_hint(&line)).await?;
                return Ok(response.map(wrap_http_body));
            }
            Ok(Some(target)) => {
                let permits = &self.request_permits;
                ModelCall::admit_request(target, head, body, agent_config, &clients.token_meter, permits).await
            }
            Err(error) => Err(error),
        };
        match admission {
            Ok(call) => {
                // The egress client has one timeout for the response headers and for each read.
                let timeout = timeouts.first_byte.zip(timeouts.between_bytes).map(|(left, right)| left.max(right));
                Ok(call.send(&clients.egress, timeout).await?.map(GuestResponseBody::Model))
            }
            Err(error) => refusal_format.convert_error(error),
        }
    }
}

impl RefusalFormat<'_> {
    fn convert_error(self, error: Error) -> Result<http::Response<GuestResponseBody>> {
        if let Self::Response(log) = self {
            let _ = log.write_line(LogLevel::Warn, &format!("wasi:http: {error}"));
        } else if !is_thread_refusal(&error) {
            return Err(error);
        }
        Ok(build_refusal_response(&error).map(GuestResponseBody::Http))
    }
}
