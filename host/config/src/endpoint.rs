//! The URL and credential of an external service.

use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use url::Url;

use crate::secret::Secret;

/// An operator-configured URL and the credential to send to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub url: Url,
    pub key: Option<Credential>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    pub secret: Secret,
    pub header: HeaderName,
    /// Marked sensitive.
    pub value: HeaderValue,
}

impl Endpoint {
    /// `key` is sent as the entire value of `header` if that is set, and as a bearer token otherwise.
    pub fn new(url: &str, key: Option<Secret>, header: Option<&str>) -> Result<Self, String> {
        let url = match Url::parse(url) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                return Err("a URL must not contain credentials: give them as `key`".into());
            }
            Ok(url) if ["http", "https"].contains(&url.scheme()) => url,
            _ => return Err(format!("{url:?} is not a URL that starts with http:// or https://")),
        };
        let Some(secret) = key else {
            return if header.is_some() { Err("`header` needs a `key`".into()) } else { Ok(Self { url, key: None }) };
        };
        let (header, prefix) = match header {
            Some(name) => (name.trim().parse().map_err(|_| format!("{name:?} is not a valid HTTP header name"))?, ""),
            None => (AUTHORIZATION, "Bearer "),
        };
        let mut value = HeaderValue::try_from(format!("{prefix}{}", secret.expose()))
            .map_err(|_| "`key` contains characters that are invalid in an HTTP header value".to_owned())?;
        value.set_sensitive(true);
        Ok(Self { url, key: Some(Credential { secret, header, value }) })
    }

    /// Returns this URL with `path` appended, preserving the query.
    pub fn join_path(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url
    }

    /// Returns the URL without a trailing slash.
    pub fn as_str(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }
}
