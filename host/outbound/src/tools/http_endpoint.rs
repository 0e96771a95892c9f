//! Sends the HTTP requests of one session, for both HTTP transports.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest};
use warren_host_config::{Credential, Endpoint};

use crate::{
    egress::{body::ResponseBody, client::EgressClient, policy::EgressPolicy},
    error::{Error, Result},
    json_api,
    redact::Redactor,
};

#[derive(Clone)]
pub(super) struct HttpEndpoint {
    egress: EgressClient,
    credential: Option<Credential>,
    owner_headers: HeaderMap,
    redactor: Redactor,
    timeout: Duration,
}

impl HttpEndpoint {
    pub fn new(egress: EgressClient, endpoint: &Endpoint, owner_headers: HeaderMap, timeout: Duration) -> Self {
        let redactor = Redactor::from_endpoint(endpoint);
        Self { egress, credential: endpoint.key.clone(), owner_headers, redactor, timeout }
    }

    pub fn build_request(&self, method: Method, url: &str) -> Result<Request<Bytes>> {
        json_api::build_request(method, url, self.credential.as_ref(), Bytes::new())
    }

    /// Only a tool call identifies its owner: the tool list is cached for all owners, so it must not depend on one.
    pub fn build_post_request(&self, url: &str, message: &ClientJsonRpcMessage) -> Result<Request<Bytes>> {
        let body = json_api::encode_json(message)?;
        let mut request = json_api::build_request(Method::POST, url, self.credential.as_ref(), body)?;
        if let ClientJsonRpcMessage::Request(message) = message
            && let ClientRequest::CallToolRequest(_) = message.request
        {
            request.headers_mut().extend(self.owner_headers.clone());
        }
        Ok(request)
    }

    pub async fn send_request(&self, request: Request<Bytes>) -> Result<Response<ResponseBody>> {
        self.egress.send(EgressPolicy::Unrestricted, request, self.timeout).await
    }

    pub async fn read_error_response(&self, response: Response<ResponseBody>) -> Error {
        json_api::read_error_response(response, &self.redactor).await
    }

    /// Converts a non-2xx response into an error.
    pub async fn check_status(&self, response: Response<ResponseBody>) -> Result<Response<ResponseBody>> {
        if response.status().is_success() { Ok(response) } else { Err(self.read_error_response(response).await) }
    }
}
