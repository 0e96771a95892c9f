//! Outbound HTTP to the hosts that the operator granted. The host adds secrets, and does not follow redirects.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use super::system::to_milliseconds;
use crate::error::{HostError, Result};
use crate::host;
pub use crate::host::http::Response;
pub use crate::types::http::Request;

pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new(), timeout_ms: None }
    }

    /// Adds to the URL's query, with escaping.
    pub fn param(mut self, name: &str, value: impl ToString) -> Self {
        self.url.truncate(self.url.find('#').unwrap_or(self.url.len()));
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{separator}{}={}", percent_encode(name), percent_encode(&value.to_string()));
        self
    }

    /// Adds a header. A request has one content type, so a later one replaces an earlier.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        if is_content_type(&name) {
            self.headers.retain(|(header_name, _)| !is_content_type(header_name));
        }
        self.headers.push((name, value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets the body, and the content type unless there is one.
    pub fn json(mut self, body: &impl Serialize) -> serde_json::Result<Self> {
        if !self.headers.iter().any(|(name, _)| is_content_type(name)) {
            self = self.header("content-type", "application/json");
        }
        Ok(self.body(serde_json::to_vec(body)?))
    }

    /// For the response to begin, and for each later chunk. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_ms: Some(to_milliseconds(timeout)), ..self }
    }

    /// Any status is a response; an error means that none was received.
    pub fn send(&self) -> Result<Response, HostError> {
        host::http::send(self)
    }
}

fn is_content_type(name: &str) -> bool {
    name.eq_ignore_ascii_case("content-type")
}

fn percent_encode(text: &str) -> String {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    text.bytes()
        .map(|byte| if is_unreserved(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}

impl Response {
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers()
            .into_iter()
            .find(|(header_name, _)| header_name.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    /// The rest of the body.
    pub fn bytes(&self) -> Result<Vec<u8>, HostError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.read()? {
            body.extend(chunk);
        }
        Ok(body)
    }

    /// The rest of the body as UTF-8, with U+FFFD for what is not.
    pub fn text(&self) -> Result<String, HostError> {
        let body = self.bytes()?;
        Ok(String::from_utf8_lossy(body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&body)).into_owned())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }
}
