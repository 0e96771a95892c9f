//! The address, headers and connections that all bindings share.

use std::sync::{Arc, OnceLock};

use super::{binding::Binding, response::ClientError};

/// Creates a plain HTTP client for loopback.
pub fn create_http_client() -> reqwest::Client {
    // An empty root store avoids the cost of loading the system's certificates.
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("an HTTP client")
}

#[derive(Clone)]
pub(super) struct Transport {
    pub origin: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub http: reqwest::Client,
    pub channel: Arc<OnceLock<tonic::transport::Channel>>,
}

impl Transport {
    pub fn new(origin: &str, path: &str) -> Self {
        Self {
            origin: origin.into(),
            path: path.into(),
            headers: Vec::new(),
            http: create_http_client(),
            channel: Arc::default(),
        }
    }

    pub fn get_url(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    pub fn build_request(&self, method: reqwest::Method, route: &str) -> reqwest::RequestBuilder {
        let request = self.http.request(method, format!("{}{route}", self.get_url()));
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// Returns the `A2A-Version` value for `binding`, unless the test has set that header.
    pub fn get_default_version(&self, binding: Binding) -> Option<&'static str> {
        let has_version_header = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("a2a-version"));
        (!has_version_header && binding != Binding::JsonRpc03).then_some("1.0")
    }

    pub async fn execute_request(
        &self,
        binding: Binding,
        mut request: reqwest::RequestBuilder,
    ) -> Result<reqwest::Response, ClientError> {
        if let Some(version) = self.get_default_version(binding) {
            request = request.header("a2a-version", version);
        }
        request.send().await.map_err(ClientError::from_transport)
    }
}
