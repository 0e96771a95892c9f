//! Encodes a task's event stream as chunks of a response body, within the tenant's share of memory.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, stream};
use warren_host_a2a::{self as a2a, Error, TaskEventRef};
use warren_host_core::{EventBatch, EventStream, ResponseBudget};

use crate::reserved_bytes::attach_guard;

/// Well below the idle timeout of proxies and clients, commonly 30 or 60 s.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

/// Encodes the items of a stream in one binding's format.
pub(crate) trait ChunkEncoder: Send + 'static {
    /// Written while there are no events. Empty if the protocol has its own keep-alive.
    const KEEP_ALIVE: &'static [u8];

    /// An error ends the stream, after the events that are already in `output`.
    fn write_event(&mut self, event: TaskEventRef<'_>, output: &mut Vec<u8>) -> a2a::Result<()>;

    /// Writes the last item of a failed stream, or returns `error` to make it the stream's own last item.
    fn write_error(&mut self, error: Error, output: &mut Vec<u8>) -> a2a::Result<()>;
}

pub(crate) struct EventChunks<E> {
    events: EventStream,
    encoder: E,
    /// Encoded, and not yet sent.
    output: Vec<u8>,
    error: Option<Error>,
}

impl<E: ChunkEncoder> EventChunks<E> {
    pub fn new(events: EventStream, encoder: E) -> Self {
        let mut chunks = Self { events, encoder, output: Vec::new(), error: None };
        chunks.encode_small_batches();
        chunks
    }

    /// Returns the whole body if the stream has already ended and is small.
    pub fn take_complete_body(&mut self) -> Option<Vec<u8>> {
        (self.events.has_ended() && self.error.is_none()).then(|| std::mem::take(&mut self.output))
    }

    pub fn into_stream(self) -> impl Stream<Item = a2a::Result<Bytes>> + Send + 'static {
        stream::try_unfold(Some(self), async |chunks| match chunks {
            Some(chunks) => chunks.read_chunk().await,
            None => Ok(None),
        })
    }

    /// Coalesces the events that are ready into one write, as far as they need no reservation.
    fn encode_small_batches(&mut self) {
        while self.error.is_none()
            && let Some(batch) = self.events.peek_batch()
            && self.output.len() + batch.estimate_size() <= ResponseBudget::MAX_UNRESERVED_BYTES
            && let Some(batch) = self.events.try_next()
        {
            self.encode_batch(&batch);
        }
    }

    fn encode_batch(&mut self, batch: &EventBatch) {
        self.error = batch.iter_events().try_for_each(|event| self.encoder.write_event(event, &mut self.output)).err();
    }

    /// Returns the next chunk, and the state unless that chunk is the last.
    async fn read_chunk(mut self) -> a2a::Result<Option<(Bytes, Option<Self>)>> {
        while self.output.is_empty() {
            if let Some(error) = self.error.take() {
                self.encoder.write_error(error, &mut self.output)?;
                return Ok(Some((self.output.into(), None)));
            }
            match tokio::time::timeout(KEEP_ALIVE_INTERVAL, self.events.next()).await {
                Err(_) => self.output.extend_from_slice(E::KEEP_ALIVE),
                Ok(None) => return Ok(None),
                Ok(Some(Err(error))) => self.error = Some(error),
                Ok(Some(Ok(batch))) if batch.estimate_size() <= ResponseBudget::MAX_UNRESERVED_BYTES => {
                    self.encode_batch(&batch);
                    self.encode_small_batches();
                }
                // Boxed, so that an idle stream's future stays small.
                Ok(Some(Ok(batch))) => return Box::pin(self.read_large_chunk(batch)).await,
            }
        }
        Ok(Some((std::mem::take(&mut self.output).into(), Some(self))))
    }

    async fn read_large_chunk(mut self, batch: EventBatch) -> a2a::Result<Option<(Bytes, Option<Self>)>> {
        let budget = self.events.budget().clone();
        let byte_count = batch.estimate_size();
        let permit = match budget.reserve_body(byte_count).await {
            Ok(permit) => permit,
            Err(error) => {
                self.encoder.write_error(error, &mut self.output)?;
                return Ok(Some((self.output.into(), None)));
            }
        };
        let encode_chunk = move || {
            self.output.reserve(byte_count);
            self.encode_batch(&batch);
            Some((attach_guard(std::mem::take(&mut self.output), permit), Some(self)))
        };
        budget.run_sized(byte_count, encode_chunk).await
    }
}
