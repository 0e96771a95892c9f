//! Sends requests to one remote agent, over the binding of its selected interface.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt as _, TryStreamExt as _};
use http::HeaderMap;
use warren_host_a2a::{
    RemoteTask,
    client::{ClientRequest, Dialect, decode_task},
};
use warren_host_config::{Credential, Endpoint};

use super::{
    bindings::{
        grpc, http_json, json_rpc,
        reply::{Reply, ReplyStream},
    },
    card::RemoteCard,
    discovery::DiscoveredAgent,
    interface::{Binding, PUBLIC_HTTPS_ONLY, VERSION_HEADER},
};
use crate::{
    egress::{client::EgressClient, policy::EgressPolicy},
    error::{Code, Result},
    json_api::{self, build_invalid_response_error},
    redact::Redactor,
};

/// For requests that start no work on the agent: `GetTask` and `CancelTask`. It includes reading the response.
const TASK_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Transport {
    egress: EgressClient,
    agent: Arc<DiscoveredAgent>,
    credential: Option<Credential>,
    redactor: Redactor,
}

impl Transport {
    pub fn new(egress: EgressClient, agent: Arc<DiscoveredAgent>, endpoint: &Endpoint) -> Self {
        Self { egress, agent, credential: endpoint.key.clone(), redactor: Redactor::from_endpoint(endpoint) }
    }

    pub fn card(&self) -> &RemoteCard {
        &self.agent.card
    }

    pub fn dialect(&self) -> Dialect {
        self.agent.interface.dialect
    }

    /// Sends a request whose result is a task.
    pub async fn request_task(&self, request: ClientRequest<'_>) -> Result<RemoteTask> {
        let read_task = async {
            let mut replies = self.send_request(request, HeaderMap::new(), TASK_REQUEST_TIMEOUT).await?;
            match replies.try_next().await? {
                Some(Reply::Result(json)) => Ok(decode_task(self.dialect(), &json)?),
                Some(Reply::Error(error)) => Err(error),
                None => Err(build_invalid_response_error("it is empty")),
            }
        };
        tokio::time::timeout(TASK_REQUEST_TIMEOUT, read_task).await.map_err(|_| {
            let operation = request.operation();
            Code::Timeout.with_message(format_args!("{operation:?} timed out after {TASK_REQUEST_TIMEOUT:?}"))
        })?
    }

    /// Returns the redacted replies. `timeout` applies to the response headers and then to each read of the body.
    pub async fn send_request(
        &self,
        request: ClientRequest<'_>,
        headers: HeaderMap,
        timeout: Duration,
    ) -> Result<ReplyStream> {
        let interface = &self.agent.interface;
        let operation = request.operation();
        let mut http_request = {
            let params = request.encode_params(interface.dialect, interface.tenant.as_deref());
            let params = params.map_err(|error| Code::Invalid.with_message(error))?;
            match interface.binding {
                Binding::JsonRpc => json_rpc::build_request(interface, operation, &params)?,
                Binding::HttpJson => http_json::build_request(interface, request, params)?,
                Binding::Grpc => grpc::build_request(interface, operation, &params)?,
            }
        };
        // The card chose a cross-origin URL, so it gets the SSRF policy and never the operator's credential.
        let policy = if interface.is_cross_origin { PUBLIC_HTTPS_ONLY } else { EgressPolicy::Unrestricted };
        let credential = self.credential.iter().filter(|_| !interface.is_cross_origin);
        http_request.headers_mut().extend(credential.map(|key| (key.header.clone(), key.value.clone())));
        http_request.headers_mut().extend(headers);
        http_request.headers_mut().insert(VERSION_HEADER, interface.version_header.clone());

        let response = self.egress.send(policy, http_request, timeout).await?;
        if !response.status().is_success() {
            return Err(json_api::read_error_response(response, &self.redactor).await);
        }
        let redactor = self.redactor.clone();
        let replies = match interface.binding {
            Binding::JsonRpc => json_rpc::read_replies(response, redactor),
            Binding::HttpJson => http_json::read_replies(response, redactor),
            Binding::Grpc => grpc::read_replies(response, interface.dialect.version(), operation, redactor)?,
        };
        let redactor = self.redactor.clone();
        let redact_reply = move |reply| match reply {
            Ok(Reply::Result(json)) => Ok(Reply::Result(redactor.redact_text(json))),
            Ok(Reply::Error(error)) => Ok(Reply::Error(error)),
            Err(error) => Err(redactor.redact_error(error)),
        };
        Ok(replies.map(redact_reply).boxed())
    }
}
