//! A socket wrapper that reports reads and writes to the watchdog.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::watchdog::ConnectionActivity;
use crate::capacity::{CONNECTION_BYTES, ConnectionSlot};

const REQUEST_TIMEOUT_RESPONSE: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: text/plain\r\n\
    content-length: 65\r\n\r\nThe request's headers did not arrive within server.read_timeout.\n";

pub(super) struct MonitoredStream<S> {
    stream: S,
    activity: Arc<ConnectionActivity>,
    slot: Arc<ConnectionSlot>,
    /// The bytes of a request's headers that have arrived, while they are incomplete.
    header_bytes: u64,
}

impl<S> MonitoredStream<S> {
    pub fn new(stream: S, activity: Arc<ConnectionActivity>, slot: Arc<ConnectionSlot>) -> Self {
        Self { stream, activity, slot, header_bytes: 0 }
    }

    /// Reports the part of incomplete headers that exceeds a connection's usual memory.
    fn set_header_bytes(&mut self, header_bytes: u64) {
        let previous_excess = self.header_bytes.saturating_sub(CONNECTION_BYTES);
        let excess = header_bytes.saturating_sub(CONNECTION_BYTES);
        if excess > previous_excess {
            self.slot.add_unadmitted_bytes(excess - previous_excess);
        } else {
            self.slot.subtract_unadmitted_bytes(previous_excess - excess);
        }
        self.header_bytes = header_bytes;
    }
}

impl<S> Drop for MonitoredStream<S> {
    fn drop(&mut self) {
        self.set_header_bytes(0);
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for MonitoredStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.activity.has_header_timeout() {
            // Best effort: if the write would block, the client is not reading anyway.
            let _ = Pin::new(&mut self.stream).poll_write(context, REQUEST_TIMEOUT_RESPONSE);
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        let previous_length = buffer.filled().len();
        let result = Pin::new(&mut self.stream).poll_read(context, buffer);
        let bytes = &buffer.filled()[previous_length..];
        let is_continuation = self.activity.is_awaiting_headers();
        self.activity.record_read(bytes);
        let previous_bytes = if is_continuation { self.header_bytes } else { 0 };
        let header_bytes = if self.activity.is_awaiting_headers() { previous_bytes + bytes.len() as u64 } else { 0 };
        self.set_header_bytes(header_bytes);
        result
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for MonitoredStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.activity.record_write(result.is_pending());
        result
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.activity.record_write(result.is_pending());
        result
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
