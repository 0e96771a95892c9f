//! The head of an HTTP request, and accessors for the headers that several handlers read.

use std::{borrow::Cow, net::SocketAddr, sync::Arc};

use http::{header, request::Parts};
use warren_host_a2a::{self as a2a, ErrorKind, Version};
use warren_host_core::Catalog;

use crate::capacity::RequestLease;

pub(crate) const EXTENSIONS_HEADER: &str = "a2a-extensions";
pub(crate) const EXTENSIONS_HEADER_V03: &str = "x-a2a-extensions";

/// The form type is accepted because `curl -d` sends it by default.
const JSON_CONTENT_TYPES: [&str; 3] = ["application/json", "application/a2a+json", "application/x-www-form-urlencoded"];

#[derive(Clone, Copy)]
pub(crate) struct ListenAddress {
    pub socket: SocketAddr,
    pub is_tls: bool,
}

impl ListenAddress {
    pub fn scheme(self) -> &'static str {
        if self.is_tls { "https" } else { "http" }
    }
}

/// A request without its body.
#[derive(Clone)]
pub(crate) struct Request {
    pub head: Parts,
    pub peer: SocketAddr,
    pub listen_address: ListenAddress,
    /// The snapshot that was current when the request arrived.
    pub catalog: Arc<Catalog>,
    pub lease: Arc<RequestLease>,
}

impl Request {
    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    pub fn get_first_segment(&self) -> &str {
        self.path().split('/').nth(1).unwrap_or_default()
    }

    pub fn is_operations_path(&self) -> bool {
        matches!(self.get_first_segment(), "healthz" | "readyz" | "metrics" | "admin" | "console")
    }

    pub fn get_header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub fn parse_query(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes())
    }

    /// Returns the host and port from the request target or the `Host` header.
    pub fn get_authority(&self) -> Option<&str> {
        self.head.uri.authority().map(http::uri::Authority::as_str).or_else(|| self.get_header(header::HOST))
    }

    /// Returns the bearer token or the API key.
    pub fn get_credential(&self) -> Option<&str> {
        let authorization = self.get_header(header::AUTHORIZATION).and_then(|value| value.trim().split_once(' '));
        let token = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        token.or_else(|| self.get_header("x-api-key")).map(str::trim).filter(|credential| !credential.is_empty())
    }

    /// Returns the declared A2A version, or an error if `server.a2a_versions` does not include it.
    pub fn parse_version(&self) -> a2a::Result<Version> {
        let from_query =
            || self.parse_query().find(|(name, _)| name.eq_ignore_ascii_case("a2a-version")).map(|(_, value)| value);
        let from_header = self.head.headers.get("a2a-version").map(|value| String::from_utf8_lossy(value.as_bytes()));
        let declared: Cow<'_, str> = from_header.or_else(from_query).unwrap_or_default();
        let config = &self.catalog.config.server;
        Version::parse(&declared).filter(|version| config.supports_version(version.as_str())).ok_or_else(|| {
            let description = if declared.is_empty() { "no version means 0.3".into() } else { format!("{declared:?}") };
            let supported = config.a2a_versions.join(" or ");
            ErrorKind::VersionNotSupported
                .with_message(format_args!("{description}; send the header A2A-Version with {supported}"))
        })
    }

    /// Rejects a method or path of one A2A version in a request that declares the other.
    pub fn require_version(&self, required: Version) -> a2a::Result<()> {
        if self.parse_version()? == required {
            return Ok(());
        }
        let required = required.as_str();
        Err(ErrorKind::VersionNotSupported.with_message(format_args!(
            "this operation belongs to A2A {required}; send the header `A2A-Version: {required}`"
        )))
    }

    /// Returns the URIs of the requested extensions.
    pub fn parse_extensions(&self) -> Vec<String> {
        let values =
            [EXTENSIONS_HEADER, EXTENSIONS_HEADER_V03].into_iter().flat_map(|name| self.head.headers.get_all(name));
        let uris = values.filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(',')).map(str::trim);
        uris.filter(|uri| !uri.is_empty()).map(Into::into).collect()
    }

    /// Rejects a `Content-Type` that is present and not JSON.
    pub fn check_json_content_type(&self) -> a2a::Result<()> {
        let Some(content_type) = self.get_header(header::CONTENT_TYPE) else { return Ok(()) };
        let media_type = content_type.split(';').next().unwrap_or_default().trim();
        if JSON_CONTENT_TYPES.iter().any(|accepted| accepted.eq_ignore_ascii_case(media_type)) {
            return Ok(());
        }
        Err(ErrorKind::ContentTypeNotSupported.with_message(format_args!("send application/json, not {media_type}")))
    }
}
