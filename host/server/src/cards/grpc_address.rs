//! The form of the gRPC interface's address in a card.

use http::header;
use warren_host_a2a::Version;

use crate::request::Request;

/// No form suits every client. grpc-js and grpcio resolve only a target, and Google ADK rejects a card unless each
/// address in it is a URL with the card's own origin.
pub(super) enum GrpcAddressForm {
    /// `host:port`, as the specification requires.
    Target,
    /// `scheme://host:port`.
    Origin,
}

impl GrpcAddressForm {
    /// ADK's card request is identical to that of the Python SDK's `ClientFactory`, so both get `Origin`. That SDK passes
    /// the address to a channel factory of the application, which can remove the scheme.
    pub fn from_request(request: &Request) -> Self {
        let is_httpx = request.get_header(header::USER_AGENT).is_some_and(|agent| agent.starts_with("python-httpx"));
        if is_httpx && matches!(request.parse_version(), Ok(Version::V1)) { Self::Origin } else { Self::Target }
    }
}
