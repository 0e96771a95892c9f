//! One tenant's FIFO queue of requests for a sandbox.

use std::{collections::VecDeque, time::Duration};

use tokio::sync::oneshot;
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_budget::{Budget, Permit};

use super::capacity::ResourceRequest;

/// `T` is what a waiter is granted. A waiter that is canceled or times out closes its channel, and is removed lazily.
pub(super) struct RequestQueue<T> {
    entries: VecDeque<Entry<T>>,
}

struct Entry<T> {
    request: ResourceRequest,
    waiter: oneshot::Sender<T>,
    _input_permit: Permit,
}

impl<T> Default for RequestQueue<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new() }
    }
}

impl<T> RequestQueue<T> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn count_waiters(&self) -> usize {
        self.entries.iter().filter(|entry| !entry.waiter.is_closed()).count()
    }

    /// A cancel handler has no input. It does not count against a new turn, so canceling a task frees its entry.
    pub fn has_room(&mut self, max_length: usize, is_new_turn: bool) -> bool {
        if self.entries.len() < max_length {
            return true;
        }
        self.remove_closed_entries();
        self.entries.iter().filter(|entry| entry.request.input_bytes > 0 || !is_new_turn).count() < max_length
    }

    /// Fails if the request's input exceeds the tenant's share of `input_budget`.
    pub fn push_request(
        &mut self,
        request: ResourceRequest,
        tenant: &Id,
        input_budget: &Budget,
    ) -> a2a::Result<oneshot::Receiver<T>> {
        let input_permit = match input_budget.acquire_if_available(tenant, request.input_bytes) {
            Some(permit) => permit,
            None => {
                self.remove_closed_entries();
                input_budget.try_acquire(tenant, request.input_bytes)?
            }
        };
        let (waiter, receiver) = oneshot::channel();
        self.entries.push_back(Entry { request, waiter, _input_permit: input_permit });
        Ok(receiver)
    }

    /// Removes the closed entries at the front, and returns the request that [`Self::pop_waiter`] removes next.
    pub fn find_first_request(&mut self) -> Option<ResourceRequest> {
        while self.entries.pop_front_if(|entry| entry.waiter.is_closed()).is_some() {}
        self.entries.front().map(|entry| entry.request)
    }

    pub fn pop_waiter(&mut self) -> Option<oneshot::Sender<T>> {
        self.entries.pop_front().map(|entry| entry.waiter)
    }

    fn remove_closed_entries(&mut self) {
        self.entries.retain(|entry| !entry.waiter.is_closed());
    }
}

pub(super) fn create_exhausted_error(message: impl std::fmt::Display) -> a2a::Error {
    ErrorKind::ResourceExhausted.with_message(message).with_retry_after(Duration::from_secs(1))
}
