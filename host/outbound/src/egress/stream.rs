//! An open connection, as the pool holds it.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll},
};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use warren_host_budget::Permit;

pub(super) trait Io: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin> Io for T {}

/// TCP, under any layers of TLS and tunneling.
pub(super) type BoxedIo = Box<dyn Io>;

pub(super) struct EgressStream {
    io: BoxedIo,
    connected: Connected,
    /// Counts the socket toward its tenant's share until it closes, including while it is idle.
    _permit: Permit,
}

impl EgressStream {
    pub fn new(io: BoxedIo, connected: Connected, permit: Permit) -> Self {
        Self { io, connected, _permit: permit }
    }
}

impl Connection for EgressStream {
    fn connected(&self) -> Connected {
        let connected = Connected::new().proxy(self.connected.is_proxied());
        if self.connected.is_negotiated_h2() { connected.negotiated_h2() } else { connected }
    }
}

impl Read for EgressStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl Write for EgressStream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, buffer)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(context, buffers)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
