//! Charges the response of a model call over HTTP, and ends it at `quota.tokens`.

use std::time::Duration;

use warren_host_outbound::{Error, ModelResponseBody, Result};

use super::permits::BufferPermit;
use crate::token_meter::TokenReservation;

/// How long a dropped body is still read. The server's counts come last and include hidden reasoning, so a guest must
/// not avoid them by dropping a finished answer. Reading to the end would pay for output that nobody uses.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub struct MeteredBody {
    /// `None` once the call is settled.
    call: Option<Box<OpenCall>>,
}

/// Dropping it closes the connection and charges the tokens so far.
struct OpenCall {
    body: ModelResponseBody,
    reservation: TokenReservation,
    buffer_permit: BufferPermit,
    /// Set when the tokens pass the quota. It is returned at the next output, so that a finished answer is delivered.
    quota_error: Option<Error>,
}

impl MeteredBody {
    pub fn new(body: ModelResponseBody, reservation: TokenReservation, buffer_permit: BufferPermit) -> Self {
        Self { call: Some(Box::new(OpenCall { body, reservation, buffer_permit, quota_error: None })) }
    }

    /// Returns the next non-empty chunk, or `None` at the end of the body. Cancel-safe.
    pub async fn read_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(call) = &mut self.call else { return Ok(None) };
        let chunk = call.read_chunk().await;
        if !matches!(chunk, Ok(Some(_))) {
            self.call = None;
        }
        chunk
    }
}

impl Drop for MeteredBody {
    fn drop(&mut self) {
        if let Some(mut call) = self.call.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let drain_body = async move { while let Ok(Some(_)) = call.read_chunk().await {} };
            runtime.spawn(tokio::time::timeout(DRAIN_TIMEOUT, drain_body));
        }
    }
}

impl OpenCall {
    async fn read_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let output_event_count = self.body.output_event_count();
            let Some(chunk) = self.body.read_chunk().await? else { return Ok(None) };
            self.buffer_permit.grow_to(self.body.get_buffered_bytes())?;
            match &self.quota_error {
                Some(error) if self.body.output_event_count() > output_event_count => return Err(error.clone()),
                Some(_) => {}
                None => self.quota_error = self.reservation.grow_to(self.body.count_tokens()).err(),
            }
            if !chunk.is_empty() {
                return Ok(Some(chunk));
            }
        }
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.reservation.settle(self.body.count_tokens());
    }
}
