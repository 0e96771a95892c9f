//! Finds the handshake and the transport that an MCP server supports, and opens connections with them.

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt as _, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use warren_host_config::{ConfigDuration, Endpoint, StdioCommand, ToolServerConfig, ToolTransport};

use super::{
    connection::{Connection, run_with_timeout},
    http_endpoint::HttpEndpoint,
    http_sse::HttpSseTransport,
    owner::SessionOwner,
    process::ServerProcess,
    streamable_http::{StreamableHttp, convert_transport_error},
};
use crate::{
    egress::client::EgressClient,
    error::{Code, Error, Result},
    redact::Redactor,
};

/// Each is tried on a new connection or process, since a failed one can leave the server in any state.
#[derive(Clone, Copy, PartialEq)]
enum Handshake {
    /// Revision 2026-07-28 and later.
    Discover,
    Initialize,
    /// `initialize` over the transport of revision 2024-11-05.
    HttpSse,
}

impl Handshake {
    fn as_str(self) -> &'static str {
        match self {
            Self::Discover => "server/discover",
            Self::Initialize => "initialize",
            Self::HttpSse => "HTTP+SSE",
        }
    }
}

pub(super) struct Connector {
    server_name: String,
    config: Arc<ToolServerConfig>,
    /// The base of a relative working directory.
    config_directory: PathBuf,
    egress: EgressClient,
    redactor: Redactor,
    /// The handshake that last succeeded, which is tried first.
    known_handshake: Mutex<Option<Handshake>>,
}

impl Connector {
    pub fn new(
        server_name: &str,
        config: Arc<ToolServerConfig>,
        config_directory: PathBuf,
        egress: EgressClient,
    ) -> Self {
        let redactor = match &config.transport {
            ToolTransport::Stdio(command) => Redactor::new(command.iter_secrets()),
            ToolTransport::Http(endpoint) => Redactor::from_endpoint(endpoint),
        };
        let server_name = server_name.to_owned();
        Self { server_name, config, config_directory, egress, redactor, known_handshake: Mutex::default() }
    }

    pub fn server_name(&self) -> &str {
        &self.server_name
    }

    pub fn config(&self) -> &Arc<ToolServerConfig> {
        &self.config
    }

    pub async fn connect(&self, owner: &SessionOwner) -> Result<Connection> {
        let known_handshake = *self.known_handshake.lock();
        let mut handshakes = [Handshake::Discover, Handshake::Initialize, Handshake::HttpSse];
        handshakes.sort_by_key(|handshake| Some(*handshake) != known_handshake);
        let mut failures = Vec::new();
        for handshake in handshakes {
            let is_probe = handshake == Handshake::Discover && known_handshake != Some(handshake);
            if handshake == Handshake::HttpSse
                && known_handshake != Some(handshake)
                && !self.may_use_http_sse(&failures)
            {
                continue;
            }
            // An older server may never respond to the probe.
            let timeout = if is_probe { ConfigDuration(self.config.timeout.0 / 2) } else { self.config.timeout };
            let attempt = async {
                match &self.config.transport {
                    ToolTransport::Stdio(command) => self.connect_over_stdio(command, handshake).await,
                    ToolTransport::Http(endpoint) => self.connect_over_http(endpoint, handshake, owner).await,
                }
            };
            let error = match run_with_timeout(timeout, attempt).await.flatten() {
                Ok(connection) => {
                    *self.known_handshake.lock() = Some(handshake);
                    return Ok(connection);
                }
                Err(error) => error,
            };
            match (error.code, is_probe) {
                (Code::Timeout, true) => {}
                (Code::Timeout, false) => {
                    // The next connection probes again, in case the server was replaced.
                    *self.known_handshake.lock() = None;
                    failures.push((handshake, error));
                    break;
                }
                _ => failures.push((handshake, error)),
            }
        }
        Err(self.redactor.redact_error(merge_failures(failures)))
    }

    /// An HTTP+SSE server rejects a POST to its stream's URL with 400, 404 or 405.
    fn may_use_http_sse(&self, failures: &[(Handshake, Error)]) -> bool {
        matches!(self.config.transport, ToolTransport::Http(_))
            && failures.iter().any(|(handshake, error)| {
                *handshake == Handshake::Initialize && matches!(error.code, Code::Invalid | Code::NotFound)
            })
    }

    async fn connect_over_stdio(&self, command: &StdioCommand, handshake: Handshake) -> Result<Connection> {
        let (process, pipes) =
            ServerProcess::spawn(&self.server_name, command, &self.config_directory, self.redactor.clone())?;
        let lifecycle = match handshake {
            // If the server rejects the probe properly, `initialize` follows without a second process.
            Handshake::Discover => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
            },
            _ => ClientLifecycleMode::Initialize,
        };
        let service = start_service(pipes, lifecycle).await.map_err(|error| {
            Code::Unavailable.with_message(format_args!("{error}; see the host's log for its stderr"))
        })?;
        Ok(Connection::new(service, self.redactor.clone(), self.config.timeout, Some(process)))
    }

    async fn connect_over_http(
        &self,
        endpoint: &Endpoint,
        handshake: Handshake,
        owner: &SessionOwner,
    ) -> Result<Connection> {
        let timeout = self.config.timeout;
        let owner_headers = owner.build_id_headers(&self.server_name);
        let http_endpoint =
            HttpEndpoint::new(self.egress.for_tenant(&owner.tenant), endpoint, owner_headers, timeout.0);
        let lifecycle = match handshake {
            Handshake::Discover => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] },
            _ => ClientLifecycleMode::Initialize,
        };
        let service = if handshake == Handshake::HttpSse {
            start_service(HttpSseTransport::connect(http_endpoint, &endpoint.url).await?, lifecycle).await?
        } else {
            let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str());
            let transport = StreamableHttpClientTransport::with_client(StreamableHttp::from(http_endpoint), config);
            start_service(transport, lifecycle).await?
        };
        Ok(Connection::new(service, self.redactor.clone(), timeout, None))
    }
}

async fn start_service<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    lifecycle: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, ClientConfig>> {
    let mut client_config =
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("warren", env!("CARGO_PKG_VERSION")));
    if matches!(lifecycle, ClientLifecycleMode::Initialize) {
        client_config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    }
    client_config.serve_with_lifecycle(transport, lifecycle).await.map_err(convert_initialize_error)
}

fn convert_initialize_error(error: ClientInitializeError) -> Error {
    match error {
        ClientInitializeError::TransportError { error, .. } => convert_transport_error(&error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => convert_initialize_error(*fallback),
        _ => Code::Unavailable.with_message(error),
    }
}

/// Leads with the error of `initialize`, which most servers support, and appends those that differ from it.
fn merge_failures(mut failures: Vec<(Handshake, Error)>) -> Error {
    failures.sort_by_key(|(handshake, _)| *handshake != Handshake::Initialize);
    let mut failures = failures.into_iter();
    let Some((_, mut merged)) = failures.next() else { return Code::Unavailable.with_message("failed to start") };
    for (handshake, error) in failures {
        if !merged.message.contains(&error.message) {
            merged.message += &format!("; with {}: {error}", handshake.as_str());
        }
    }
    merged.with_context("failed to start")
}
