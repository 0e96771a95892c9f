//! The URL and headers of a push config's requests.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, header};
use warren_host_a2a::{self as a2a, Error, PushConfig, Version};
use warren_host_config::HostPattern;
use warren_host_outbound::{EgressPolicy, Origin, parse_url};

/// The limit that common servers apply to a URL or to one header.
const MAX_FIELD_BYTES: usize = 8192;

const TOKEN_HEADER: HeaderName = HeaderName::from_static("x-a2a-notification-token");

pub(super) struct WebhookTarget {
    uri: Uri,
    origin: Origin,
    headers: HeaderMap,
}

impl WebhookTarget {
    pub fn from_config(config: &PushConfig) -> a2a::Result<Self> {
        if config.url.len() > MAX_FIELD_BYTES {
            let description = format!("must be at most {MAX_FIELD_BYTES} bytes long, got {}", config.url.len());
            return Err(Error::invalid_field("url", description));
        }
        let parsed_url = parse_url(&config.url).and_then(|uri| Ok((Origin::from_uri(&uri)?, uri)));
        let (origin, uri) = parsed_url.map_err(|error| Error::invalid_field("url", error.message))?;
        let mut headers = HeaderMap::new();
        if let Some(token) = &config.token {
            headers.insert(TOKEN_HEADER, parse_header_value("token", token)?);
        }
        if let Some(a2a::Authentication { scheme, credentials }) = &config.authentication {
            parse_header_value("authentication.scheme", scheme)?;
            if let Some(credentials) = credentials {
                if scheme.trim().is_empty() {
                    let description = "is required with credentials, for example Bearer";
                    return Err(Error::invalid_field("authentication.scheme", description));
                }
                let value = format!("{} {}", scheme.trim(), credentials.trim_matches(' '));
                headers.insert(header::AUTHORIZATION, parse_header_value("authentication.credentials", &value)?);
            }
        }
        Ok(Self { uri, origin, headers })
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The SSRF check that needs no DNS lookup. The egress client checks the resolved addresses at each connection.
    pub fn check_egress_policy(&self, allowed_hosts: &[HostPattern]) -> a2a::Result<()> {
        let origin = &self.origin;
        EgressPolicy::PublicHttpsOr(allowed_hosts).check_origin(origin).map(drop).map_err(|_| {
            let hint = format_args!("the operator can add \"{origin}\" to server.allow_webhooks in warren.toml");
            Error::invalid_field("url", format_args!("a webhook must be a public https address; {hint}"))
        })
    }

    pub fn build_request(&self, version: Version, body: Vec<u8>) -> Request<Bytes> {
        let mut request = Request::new(body.into());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.headers.clone();
        let content_type = if version == Version::V03 { "application/json" } else { "application/a2a+json" };
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        request
    }
}

fn parse_header_value(field: &str, text: &str) -> a2a::Result<HeaderValue> {
    let value = HeaderValue::try_from(text).ok().filter(|value| value.len() <= MAX_FIELD_BYTES);
    let mut value = value.ok_or_else(|| {
        let description = format_args!("must be at most {MAX_FIELD_BYTES} bytes long, without control characters");
        Error::invalid_field(field, description)
    })?;
    value.set_sensitive(true);
    Ok(value)
}
