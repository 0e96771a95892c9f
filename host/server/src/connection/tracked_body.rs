//! A response body that reports its progress to the watchdog.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::{Buf, Bytes};
use http_body::{Frame, SizeHint};

use super::watchdog::RequestGuard;
use crate::{
    capacity::RequestLease,
    response::{Body, BoxError},
};

pub(super) struct TrackedBody {
    body: Body,
    request_guard: RequestGuard,
    lease: Arc<RequestLease>,
}

/// Keeps the request's lease, because hyper drops a body while its last chunk may still wait for the client.
pub(super) struct TrackedChunk {
    bytes: Bytes,
    _lease: Arc<RequestLease>,
}

impl Buf for TrackedChunk {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes.chunk()
    }

    fn advance(&mut self, byte_count: usize) {
        self.bytes.advance(byte_count);
    }
}

impl TrackedBody {
    pub fn new(body: Body, mut request_guard: RequestGuard, lease: Arc<RequestLease>) -> Self {
        request_guard.set_response_pending(true);
        Self { body, request_guard, lease }
    }
}

impl http_body::Body for TrackedBody {
    type Data = TrackedChunk;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<TrackedChunk>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.request_guard.set_response_pending(frame.is_ready());
        frame.map_ok(|frame| frame.map_data(|bytes| TrackedChunk { bytes, _lease: self.lease.clone() }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
