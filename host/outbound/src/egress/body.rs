//! A response body with a read timeout and size limits.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures::{Stream, TryStreamExt as _};
use http::HeaderMap;
use http_body::{Frame, SizeHint};
use http_body_util::{BodyExt as _, Either, Limited, StreamBody, combinators::BoxBody};
use hyper::body::Incoming;
use sse_stream::Sse;
use tokio::time::Sleep;
use warren_host_budget::Permit;
use warren_host_config::{ConfigDuration, Size};

use super::sse::SseParser;
use crate::error::{BoxError, Code, Error, Result};

/// Dropping it aborts the response.
pub struct ResponseBody {
    incoming: Either<Incoming, BoxBody<Bytes, Error>>,
    timeout: Duration,
    /// Runs only while a read is pending, so that a slow reader does not cause a timeout.
    read_timer: Option<Pin<Box<Sleep>>>,
    /// Counts the request as in flight until the body is dropped.
    _permit: Option<Permit>,
}

impl ResponseBody {
    pub(super) fn new(incoming: Incoming, timeout: Duration, permit: Permit) -> Self {
        Self { incoming: Either::Left(incoming), timeout, read_timer: None, _permit: Some(permit) }
    }

    /// Creates a body that has no connection, for the mocks of `warren test`.
    pub fn from_stream(chunks: impl Stream<Item = Result<Bytes>> + Send + Sync + 'static, timeout: Duration) -> Self {
        let incoming = Either::Right(BoxBody::new(StreamBody::new(chunks.map_ok(Frame::data))));
        Self { incoming, timeout, read_timer: None, _permit: None }
    }

    /// Sets the timeout of each read.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Returns the next chunk, or `None` at the end of the body.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        while let Some(frame) = self.frame().await {
            if let Ok(data) = frame?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// Reads the whole body, which must not exceed `max_bytes`. The timeout applies to the whole read.
    pub async fn read_to_end(mut self, max_bytes: usize) -> Result<Vec<u8>> {
        let timeout = self.timeout;
        let read_body = async {
            let mut buffer = Vec::new();
            while let Some(chunk) = self.next_chunk().await? {
                if buffer.len() + chunk.len() > max_bytes {
                    return Err(build_too_large_error("the response", max_bytes));
                }
                buffer.extend_from_slice(&chunk);
            }
            Ok(buffer)
        };
        tokio::time::timeout(timeout, read_body).await.map_err(|_| build_read_timeout_error(timeout))?
    }

    /// Discards the body, which must not exceed `max_bytes`, and returns its trailers.
    pub async fn read_trailers(self, max_bytes: usize) -> Result<Option<HeaderMap>> {
        let timeout = self.timeout;
        let result = tokio::time::timeout(timeout, Limited::new(self, max_bytes).collect()).await;
        let result = result.map_err(|_| build_read_timeout_error(timeout))?;
        Ok(result.map_err(|error| Error::from_source_chain(&*error))?.trailers().cloned())
    }

    /// Parses the body as server-sent events. Each event is limited to `max_bytes`, plus at most one chunk.
    pub fn into_event_stream(self, max_bytes: usize) -> impl Stream<Item = Result<Sse>> + Send + Unpin + 'static {
        let state = (self, SseParser::default(), Bytes::new());
        Box::pin(futures::stream::try_unfold(state, move |(mut body, mut parser, mut chunk)| async move {
            loop {
                if let Some(event) = parser.parse_event(&mut chunk) {
                    return Ok(Some((event, (body, parser, chunk))));
                }
                if parser.count_buffered_bytes() > max_bytes {
                    return Err(build_too_large_error("an event", max_bytes));
                }
                let Some(next_chunk) = body.next_chunk().await? else { return Ok(None) };
                chunk = next_chunk;
            }
        }))
    }
}

fn build_too_large_error(subject: &str, max_bytes: usize) -> Error {
    Code::Limit.with_message(format_args!("{subject} is larger than the limit of {}", Size(max_bytes as u64)))
}

fn build_read_timeout_error(timeout: Duration) -> Error {
    Code::Timeout.with_message(format_args!("reading the response timed out after {}", ConfigDuration(timeout)))
}

impl http_body::Body for ResponseBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.incoming).poll_frame(context) {
            self.read_timer = None;
            let convert_error =
                |error: BoxError| Error::from_source_chain(&*error).with_context("cannot read the response body");
            return Poll::Ready(frame.map(|frame| frame.map_err(convert_error)));
        }
        let timeout = self.timeout;
        ready!(self.read_timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(timeout))).as_mut().poll(context));
        self.read_timer = None;
        Poll::Ready(Some(Err(build_read_timeout_error(timeout))))
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}
