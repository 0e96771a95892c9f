//! Reads a request body within limits on size, time and the tenant's share of memory.

use std::{mem, sync::Arc, time::Duration};

use bytes::Bytes;
use http::header;
use http_body::Body as _;
use http_body_util::BodyExt as _;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout, timeout_at};
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_budget::Permit;
use warren_host_config::{ConfigDuration, Size};

use crate::{capacity::RequestLease, request::Request, reserved_bytes::attach_guard};

/// The minimum upload rate, which stops a slow client from holding a buffer indefinitely (Slowloris).
const MIN_BYTES_PER_SECOND: f64 = 16_384.0;

/// How long the remainder of a rejected body is drained (lingering close). Closing with unread data would reset the
/// connection, and a client that writes before it reads would never see the error response.
const LINGER_TIMEOUT: Duration = Duration::from_secs(5);

/// A body up to this size needs no reservation: the limit on open requests bounds it.
const MAX_UNRESERVED_BYTES: usize = 16 << 10;

/// How long an HTTP/1.1 request waits for memory. An HTTP/2 request does not wait, because its unread data would use
/// up the flow-control window that it shares with the requests that it waits for.
const RESERVATION_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct RequestBody {
    /// `None` after the body was read or timed out.
    incoming: Option<Incoming>,
    buffer: Vec<u8>,
    /// The length that the content declares, if the headers declare none.
    expected_length: u64,
    start_time: Option<Instant>,
    limit: Size,
    read_timeout: ConfigDuration,
    reservation_timeout: Duration,
    expects_continue: bool,
    lease: Arc<RequestLease>,
}

impl RequestBody {
    pub fn new(incoming: Incoming, request: &Request) -> Self {
        let server = &request.catalog.config.server;
        let is_http2 = request.head.version == http::Version::HTTP_2;
        Self {
            incoming: Some(incoming),
            buffer: Vec::new(),
            expected_length: 0,
            start_time: None,
            limit: server.max_body,
            read_timeout: server.read_timeout,
            reservation_timeout: if is_http2 { Duration::ZERO } else { RESERVATION_TIMEOUT },
            expects_continue: request.head.headers.contains_key(header::EXPECT),
            lease: request.lease.clone(),
        }
    }

    /// Reads as much as needs no reservation. Returns that prefix, or `None` if it is the whole body.
    pub async fn read_prefix(&mut self) -> a2a::Result<Option<&[u8]>> {
        while self.buffer.len() < MAX_UNRESERVED_BYTES {
            let Some(data) = self.read_data(self.limit).await? else { return Ok(None) };
            self.buffer.extend_from_slice(&data);
        }
        Ok(Some(&self.buffer))
    }

    /// Makes the next read reserve `length` bytes at once, instead of growing its reservation.
    pub fn set_expected_length(&mut self, length: u64) {
        self.expected_length = length;
    }

    /// Reads up to `server.max_body` bytes.
    pub async fn read_bytes(self) -> a2a::Result<Bytes> {
        let limit = self.limit;
        self.read_with_limit(limit).await
    }

    /// The returned bytes hold their reservation until they are dropped.
    pub async fn read_with_limit(mut self, limit: Size) -> a2a::Result<Bytes> {
        // Reserving a declared length at once means that concurrent uploads cannot all fail half way.
        let length = self.check_declared_length(limit)?.max(self.expected_length.min(limit.0));
        let mut permit = None;
        if length > MAX_UNRESERVED_BYTES as u64 {
            Box::pin(self.grow_buffer(&mut permit, length, self.reservation_timeout)).await?;
        }
        while let Some(data) = self.read_data(limit).await? {
            let new_length = self.buffer.len() + data.len();
            if new_length > MAX_UNRESERVED_BYTES && new_length as u64 > permit.as_ref().map_or(0, Permit::amount) {
                let capacity = (new_length.next_power_of_two() as u64).min(limit.0);
                Box::pin(self.grow_buffer(&mut permit, capacity, Duration::ZERO)).await?;
            }
            if permit.is_none() && self.buffer.is_empty() && self.incoming.as_ref().is_none_or(Incoming::is_end_stream)
            {
                return Ok(data);
            }
            self.buffer.extend_from_slice(&data);
        }
        let buffer = mem::take(&mut self.buffer);
        Ok(if permit.is_some() { attach_guard(buffer, permit) } else { buffer.into() })
    }

    async fn grow_buffer(&mut self, permit: &mut Option<Permit>, capacity: u64, timeout: Duration) -> a2a::Result<()> {
        match permit {
            Some(permit) => permit.try_grow(capacity.saturating_sub(permit.amount()))?,
            None => *permit = Some(self.lease.reserve_body(capacity, timeout).await?),
        }
        self.buffer.reserve_exact((capacity as usize).saturating_sub(self.buffer.len()));
        Ok(())
    }

    /// Returns the lower bound of the body's length.
    fn check_declared_length(&self, limit: Size) -> a2a::Result<u64> {
        let unread_length = self.incoming.as_ref().map_or(0, |incoming| incoming.size_hint().lower());
        check_length(unread_length.saturating_add(self.buffer.len() as u64), limit)
    }

    /// Returns the next data frame, which the caller appends to `buffer`.
    async fn read_data(&mut self, limit: Size) -> a2a::Result<Option<Bytes>> {
        self.check_declared_length(limit)?;
        self.expects_continue = false;
        let start_time = *self.start_time.get_or_insert_with(Instant::now);
        while let Some(incoming) = self.incoming.as_mut().filter(|incoming| !incoming.is_end_stream()) {
            let rate_deadline = start_time + Duration::from_secs_f64(self.buffer.len() as f64 / MIN_BYTES_PER_SECOND);
            let Ok(frame) = timeout_at(rate_deadline.min(Instant::now()) + self.read_timeout.0, incoming.frame()).await
            else {
                self.incoming = None;
                let read_timeout = self.read_timeout;
                return Err(ErrorKind::Timeout
                    .with_message(format_args!("the body stalled for {read_timeout} (server.read_timeout)")));
            };
            let Some(frame) = frame else { break };
            let frame = frame.map_err(|error| {
                ErrorKind::InvalidRequest.with_message(format_args!("cannot read the request body: {error}"))
            })?;
            if let Ok(data) = frame.into_data() {
                check_length((self.buffer.len() + data.len()) as u64, limit)?;
                return Ok(Some(data));
            }
        }
        self.incoming = None;
        Ok(None)
    }
}

fn check_length(length: u64, limit: Size) -> a2a::Result<u64> {
    if length > limit.0 {
        return Err(ErrorKind::TooLarge.with_message(format_args!("the body is over the limit of {limit}")));
    }
    Ok(length)
}

impl Drop for RequestBody {
    fn drop(&mut self) {
        if let Some(mut unread_body) =
            self.incoming.take().filter(|body| !body.is_end_stream() && !self.expects_continue)
        {
            let lease = self.lease.clone();
            tokio::spawn(timeout(LINGER_TIMEOUT, async move {
                let _lease = lease;
                while let Some(Ok(_)) = unread_body.frame().await {}
            }));
        }
    }
}

/// Decodes a JSON body, and strips the byte order mark that some editors add.
pub(crate) fn decode_utf8(body: &[u8]) -> a2a::Result<&str> {
    let text = std::str::from_utf8(body);
    Ok(text
        .map_err(|error| ErrorKind::Parse.with_message(format_args!("the body is not UTF-8: {error}")))?
        .trim_start_matches('\u{feff}'))
}
