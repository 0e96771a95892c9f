//! The `poll` import, and the operations that run while the guest does other work.

use std::{
    future::poll_fn,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt as _, future::MaybeDone};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument as _;
use warren_host_outbound::{Code, Result};
use wasmtime::component::{Resource, ResourceTable};

use crate::{bindings::poll as wit, guest::Guest};

/// A resource that a guest can subscribe to.
pub(super) trait Operation: 'static {
    /// Ready when the guest's next call on the resource would not wait.
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()>;
}

/// Refers to its operation by table index, not as a child, since garbage collectors drop the two in either order.
#[derive(Clone, Copy)]
pub struct Pollable {
    index: u32,
    poll: fn(&mut ResourceTable, u32, &mut Context<'_>) -> Poll<()>,
}

impl Guest {
    pub(super) fn create_pollable<T: Operation>(
        &mut self,
        operation: &Resource<T>,
    ) -> wasmtime::Result<Resource<Pollable>> {
        let poll = |table: &mut ResourceTable, index, context: &mut Context<'_>| {
            table
                .get_mut(&Resource::<T>::new_borrow(index))
                .map_or(Poll::Ready(()), |resource| resource.poll_ready(context))
        };
        Ok(self.table.push(Pollable { index: operation.rep(), poll })?)
    }
}

impl wit::Host for Guest {
    async fn wait(&mut self, handles: Vec<Resource<Pollable>>, timeout_ms: Option<u32>) -> wasmtime::Result<Vec<u32>> {
        // Only duplicate handles can exceed this limit, and each would be polled on every wake-up.
        wasmtime::ensure!(
            handles.len() <= self.turn.agent_config.limits.resources as usize,
            "`poll.wait` got {} pollables, more than limits.resources",
            handles.len()
        );
        let pollables = handles.iter().map(|handle| self.table.get(handle).copied()).collect::<Result<Vec<_>, _>>()?;
        let ready = poll_fn(|context| {
            let mut indexes = Vec::new();
            for (index, pollable) in (0..).zip(&pollables) {
                if (pollable.poll)(&mut self.table, pollable.index, context).is_ready() {
                    indexes.push(index);
                }
            }
            if indexes.is_empty() { Poll::Pending } else { Poll::Ready(indexes) }
        });
        Ok(match timeout_ms {
            None if pollables.is_empty() => Vec::new(),
            None => ready.await,
            // A zero timeout would wait for the timer's next millisecond tick.
            Some(0) => ready.now_or_never().unwrap_or_default(),
            Some(millis) => tokio::time::timeout(Duration::from_millis(millis.into()), ready).await.unwrap_or_default(),
        })
    }
}

impl wit::HostPollable for Guest {
    fn drop(&mut self, pollable: Resource<Pollable>) -> wasmtime::Result<()> {
        Ok(self.table.delete(pollable).map(drop)?)
    }
}

/// A call that runs in a task of its own, so that it progresses while the guest computes. Dropping it aborts the call.
pub struct Spawned<T>(MaybeDone<AbortOnDropHandle<Result<T>>>);

impl<T: Send + 'static> Spawned<T> {
    pub(super) fn new(call: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(MaybeDone::Future(AbortOnDropHandle::new(tokio::spawn(call.in_current_span()))))
    }

    /// Cancel-safe. The result can be taken once.
    pub(super) async fn take_result(&mut self) -> Result<T> {
        poll_fn(|context| self.poll_ready(context)).await;
        let join_result = std::pin::Pin::new(&mut self.0).take_output();
        let join_result =
            join_result.ok_or_else(|| Code::Invalid.with_message("`wait` already returned this call's result"))?;
        join_result.map_err(|error| Code::Unavailable.with_message(error))?
    }
}

impl<T: 'static> Operation for Spawned<T> {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if matches!(self.0, MaybeDone::Gone) { Poll::Ready(()) } else { self.0.poll_unpin(context) }
    }
}
