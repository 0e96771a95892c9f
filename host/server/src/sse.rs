//! Encodes a task's event stream as server-sent events.

use futures::StreamExt as _;
use http::{HeaderValue, StatusCode, header};
use serde::Serialize;
use warren_host_a2a::{self as a2a, Error, TaskEventRef};
use warren_host_core::EventStream;

use crate::{
    event_chunks::{ChunkEncoder, EventChunks},
    paged::PagedBody,
    response::{self, Response},
};

pub(crate) const MEDIA_TYPE: &str = "text/event-stream";

/// Encodes the items of a stream in one binding's format.
pub(crate) trait EventEncoder: Send + 'static {
    fn encode_event(&mut self, event: TaskEventRef<'_>, output: &mut Vec<u8>);
    /// Encodes the last item of a failed stream.
    fn encode_error(&mut self, error: &Error, output: &mut Vec<u8>);
}

/// Writes one event whose data is `value`.
pub(crate) fn write_data(value: &impl Serialize, output: &mut Vec<u8>) {
    output.extend_from_slice(b"data: ");
    // Cannot fail: every protocol value is representable in JSON, and writing to a `Vec` is infallible.
    let _ = serde_json::to_writer(&mut *output, value);
    output.extend_from_slice(b"\n\n");
}

pub(crate) fn write_error(value: &impl Serialize, output: &mut Vec<u8>) {
    output.extend_from_slice(b"event: error\n");
    write_data(value, output);
}

/// For a stream that has already ended.
pub(crate) fn create_buffered_response(events: Vec<u8>) -> Response {
    disable_caching(response::from_bytes(StatusCode::OK, MEDIA_TYPE, events))
}

pub(crate) fn create_stream_response(events: EventStream, encoder: impl EventEncoder) -> Response {
    let mut chunks = EventChunks::new(events, SseEncoder(encoder));
    match chunks.take_complete_body() {
        Some(body) => create_buffered_response(body),
        None => disable_caching(response::from_chunks(MEDIA_TYPE, chunks.into_stream())),
    }
}

/// `snapshot` is the encoded first event, if `events` does not have it.
pub(crate) fn create_response_with_snapshot(
    snapshot: Option<PagedBody>,
    events: EventStream,
    encoder: impl EventEncoder,
) -> Response {
    let Some(snapshot) = snapshot else { return create_stream_response(events, encoder) };
    let chunks = snapshot.into_stream().chain(EventChunks::new(events, SseEncoder(encoder)).into_stream());
    disable_caching(response::from_chunks(MEDIA_TYPE, chunks))
}

struct SseEncoder<E>(E);

impl<E: EventEncoder> ChunkEncoder for SseEncoder<E> {
    const KEEP_ALIVE: &'static [u8] = b": keep-alive\n\n";

    fn write_event(&mut self, event: TaskEventRef<'_>, output: &mut Vec<u8>) -> a2a::Result<()> {
        self.0.encode_event(event, output);
        Ok(())
    }

    fn write_error(&mut self, error: Error, output: &mut Vec<u8>) -> a2a::Result<()> {
        self.0.encode_error(&error, output);
        Ok(())
    }
}

fn disable_caching(mut response: Response) -> Response {
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    // Otherwise nginx buffers the response and delays events.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
