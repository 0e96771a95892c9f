//! HTTP for guests: enforces `allow_hosts`, injects secrets into requests and redacts them from responses.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, header};
use warren_host_config::{AgentConfig, HostMatcher, InjectedSecret};

use crate::{
    egress::{body::ResponseBody, client::EgressClient, origin::Origin, policy::EgressPolicy},
    error::{Code, Error, Result},
    redact::{Redactor, StreamRedactor},
};

/// Request headers that could make a server re-encode or split an echoed secret, so that redaction misses it.
const REDACTION_BYPASS_HEADERS: [HeaderName; 5] =
    [header::ACCEPT_CHARSET, header::ACCEPT_ENCODING, header::IF_RANGE, header::RANGE, header::TE];

/// CONNECT opens a tunnel to any host, and TRACE echoes the request with its injected secrets.
const FORBIDDEN_METHODS: [Method; 2] = [Method::CONNECT, Method::TRACE];

/// The HTTP client of one agent. Cheap to clone.
#[derive(Clone)]
pub struct GuestHttpClient {
    egress: EgressClient,
    grants: Arc<AgentConfig>,
    redactor: Redactor,
}

/// A response body with the agent's secrets redacted.
pub struct RedactedBody {
    body: Option<ResponseBody>,
    redactor: StreamRedactor,
}

impl GuestHttpClient {
    pub fn new(egress: EgressClient, grants: Arc<AgentConfig>) -> Self {
        Self { egress, redactor: Redactor::new(grants.secrets.values().map(|secret| &secret.value)), grants }
    }

    /// `format_grant_hint` receives the missing configuration line, and returns the hint for a denied request's error.
    pub async fn send(
        &self,
        mut request: Request<
            impl http_body::Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
        >,
        timeout: Duration,
        format_grant_hint: impl Fn(String) -> String,
    ) -> Result<Response<RedactedBody>> {
        let origin = Origin::from_uri(request.uri())?;
        let policy = EgressPolicy::AllowList(&self.grants.allow_hosts);
        let build_denied_error = |error: Error, hosts: String| {
            Code::Denied
                .with_message(format_args!("{error}; {}", format_grant_hint(format!("allow_hosts = [{hosts}]"))))
        };
        policy.check_origin(&origin).map_err(|error| build_denied_error(error, format!("\"{origin}\"")))?;
        let method = request.method().as_str();
        if FORBIDDEN_METHODS.iter().any(|forbidden_method| method.eq_ignore_ascii_case(forbidden_method.as_str())) {
            return Err(Code::Invalid.with_message(format_args!("the method {method} is not allowed")));
        }
        let has_secrets = self.inject_secrets(&origin, request.headers_mut());
        let response =
            self.egress.send_streaming(policy, request, timeout).await.map_err(|error| match error.code {
                Code::Denied => build_denied_error(
                    error,
                    format!("\"{origin}\", \"{}\"", Origin { host: "ADDRESS".into(), ..origin.clone() }),
                ),
                _ => self.redactor.redact_error(error),
            })?;
        let is_encoded = response.headers().get_all(header::CONTENT_ENCODING).iter().any(|coding| coding != "identity");
        if has_secrets && is_encoded {
            return Err(Code::Denied.with_message(format_args!(
                "{origin} compressed its response despite `Accept-Encoding: identity`, so secrets cannot be redacted"
            )));
        }
        let mut response =
            response.map(|body| RedactedBody { body: Some(body), redactor: self.redactor.create_stream_redactor() });
        if !self.redactor.is_empty() {
            for value in response.headers_mut().values_mut() {
                let mut bytes = value.as_bytes().to_vec();
                self.redactor.redact_bytes(&mut bytes);
                *value = bytes.try_into().unwrap_or(HeaderValue::from_static(""));
            }
        }
        Ok(response)
    }

    /// Returns whether any secret was injected for `origin`.
    fn inject_secrets(&self, origin: &Origin, headers: &mut HeaderMap) -> bool {
        let secrets: Vec<_> =
            self.grants.secrets.values().filter(|secret| should_send_secret(&self.grants, secret, origin)).collect();
        if !secrets.is_empty() {
            REDACTION_BYPASS_HEADERS.iter().for_each(|name| drop(headers.remove(name)));
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        for secret in &secrets {
            headers.insert(secret.header.clone(), secret.header_value.clone());
        }
        !secrets.is_empty()
    }
}

/// A secret is sent without TLS only if an `allow_hosts` pattern grants plain HTTP to the host without a wildcard.
pub(crate) fn should_send_secret(grants: &AgentConfig, secret: &InjectedSecret, origin: &Origin) -> bool {
    let matches_host = || match secret.host.strip_prefix(&origin.host) {
        Some(port) => port.is_empty() || port.strip_prefix(':').is_some_and(|port| port.parse() == Ok(origin.port)),
        None => false,
    };
    let is_granted_without_wildcard = || {
        let exact_patterns = grants
            .allow_hosts
            .iter()
            .filter(|pattern| !matches!(pattern.hosts, HostMatcher::Any | HostMatcher::Subdomains(_)));
        exact_patterns
            .map(std::slice::from_ref)
            .any(|pattern| EgressPolicy::AllowList(pattern).check_origin(origin).is_ok())
    };
    matches_host() && (origin.tls || is_granted_without_wildcard())
}

/// For a response to a request that carried no secret.
impl From<ResponseBody> for RedactedBody {
    fn from(body: ResponseBody) -> Self {
        Self { body: Some(body), redactor: Redactor::default().create_stream_redactor() }
    }
}

impl RedactedBody {
    /// Sets the timeout of each read.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { body: self.body.map(|body| body.with_timeout(timeout)), ..self }
    }

    /// Returns the next non-empty chunk, or `None` at the end of the body.
    pub async fn read_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        while let Some(body) = &mut self.body {
            let redacted_chunk = match body.next_chunk().await? {
                Some(chunk) => self.redactor.push(&chunk),
                None => {
                    self.body = None;
                    self.redactor.finish()
                }
            };
            if !redacted_chunk.is_empty() {
                return Ok(Some(redacted_chunk));
            }
        }
        Ok(None)
    }
}
