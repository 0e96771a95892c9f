//! The operations of one remote agent.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use warren_host_a2a::{RemoteTask, SendConfiguration, SendMessageRequest, client::ClientRequest};

use super::{card::RemoteCard, transport::Transport, turn::RemoteTurn};
use crate::error::Result;

/// A remote agent whose card has been fetched.
pub struct RemoteAgent {
    transport: Arc<Transport>,
}

impl RemoteAgent {
    pub(super) fn new(transport: Transport) -> Self {
        Self { transport: Arc::new(transport) }
    }

    pub fn card(&self) -> &RemoteCard {
        self.transport.card()
    }

    /// Starts a turn, with streaming if the card declares it. `headers`, such as `traceparent`, are added to the
    /// request. `timeout` is the longest wait for the next event, whether the task is streamed or polled.
    pub async fn send_message(
        &self,
        request: &SendMessageRequest,
        headers: HeaderMap,
        timeout: Duration,
    ) -> Result<RemoteTurn> {
        let polls_until_done = !request.configuration.return_immediately;
        let is_streaming = polls_until_done && self.card().streaming;
        // A blocking send returns a new task's id only when the task ends, too late to cancel it. Poll instead.
        let needs_task_id = polls_until_done && !is_streaming && request.message.task_id.is_none();
        let non_blocking_request = needs_task_id.then(|| SendMessageRequest {
            configuration: SendConfiguration { return_immediately: true, ..request.configuration.clone() },
            ..request.clone()
        });
        let client_request = if is_streaming {
            ClientRequest::SendStreamingMessage(request)
        } else {
            ClientRequest::SendMessage(non_blocking_request.as_ref().unwrap_or(request))
        };
        let replies = self.transport.send_request(client_request, headers, timeout).await?;
        Ok(RemoteTurn::new(self.transport.clone(), replies, &request.message, polls_until_done, timeout))
    }

    pub async fn get_task(&self, task_id: &str) -> Result<RemoteTask> {
        self.transport.request_task(ClientRequest::GetTask { task_id }).await
    }

    pub async fn cancel_task(&self, task_id: &str) -> Result<RemoteTask> {
        self.transport.request_task(ClientRequest::CancelTask { task_id }).await
    }
}
