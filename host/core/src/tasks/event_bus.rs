//! Notifies subscribers of changes to a task.
//!
//! The bus retains only each task's latest commit. A subscriber that missed one reads the log from the store, so a slow
//! client uses no extra memory and loses no event, and a write by another host needs only an invalidation.

#[cfg(test)]
mod tests;

use std::{collections::HashMap, mem, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::watch;
use warren_host_a2a::{self as a2a, Id};

use crate::tasks::commit::Commit;

#[derive(Default)]
pub struct EventBus {
    state: Mutex<BusState>,
}

#[derive(Default)]
struct BusState {
    channels: HashMap<Id, Channel>,
    /// Set at shutdown, to interrupt subscriptions that are created afterwards.
    shutdown_error: Option<a2a::Error>,
}

#[derive(Default)]
struct Channel {
    sender: watch::Sender<ChannelState>,
    subscription_count: usize,
    runner_count: usize,
}

#[derive(Clone, Default)]
struct ChannelState {
    latest_commit: Option<Arc<Commit>>,
    invalidation_count: u64,
    interruption_count: u64,
    latest_interruption: Option<a2a::Error>,
}

pub(crate) enum Signal {
    /// The latest commit made on this host. Earlier commits may have been skipped.
    Committed(Arc<Commit>),
    /// The store may have changes that were not published on this host.
    Invalidated,
    /// No further commit is expected for now, because of this error.
    Interrupted(a2a::Error),
}

/// Receives a signal for every change made after its creation. Consecutive changes may be coalesced.
pub(crate) struct Subscription {
    bus: Arc<EventBus>,
    task_id: Id,
    is_runner: bool,
    receiver: watch::Receiver<ChannelState>,
    seen_seq: u64,
    seen_invalidation_count: u64,
    seen_interruption_count: u64,
}

impl EventBus {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub(crate) fn subscribe(self: &Arc<Self>, task_id: &Id) -> Subscription {
        self.add_subscription(task_id, false)
    }

    /// Like [`Self::subscribe`], and excludes the task from recovery until the subscription is dropped.
    pub(crate) fn subscribe_as_runner(self: &Arc<Self>, task_id: &Id) -> Subscription {
        self.add_subscription(task_id, true)
    }

    fn add_subscription(self: &Arc<Self>, task_id: &Id, is_runner: bool) -> Subscription {
        let state = &mut *self.state.lock();
        let channel = state.channels.entry(task_id.clone()).or_default();
        channel.subscription_count += 1;
        channel.runner_count += usize::from(is_runner);
        let receiver = channel.sender.subscribe();
        let seen_invalidation_count = receiver.borrow().invalidation_count;
        let seen_interruption_count = receiver.borrow().interruption_count;
        if let Some(error) = &state.shutdown_error {
            channel.interrupt(error);
        }
        Subscription {
            bus: self.clone(),
            task_id: task_id.clone(),
            is_runner,
            receiver,
            seen_seq: 0,
            seen_invalidation_count,
            seen_interruption_count,
        }
    }

    pub(crate) fn has_runner(&self, task_id: &Id) -> bool {
        self.state.lock().channels.get(task_id).is_some_and(|channel| channel.runner_count > 0)
    }

    pub(crate) fn publish(&self, commit: &Arc<Commit>) {
        if let Some(channel) = self.state.lock().channels.get(&commit.record.key.id) {
            // Commits of concurrent writers can be published out of order.
            channel.sender.send_if_modified(|state| {
                let is_newer = state.latest_commit.as_ref().is_none_or(|latest| latest.record.seq < commit.record.seq);
                if is_newer {
                    state.latest_commit = Some(commit.clone());
                }
                is_newer
            });
        }
    }

    pub(crate) fn invalidate(&self, task_id: &Id) {
        if let Some(channel) = self.state.lock().channels.get(task_id) {
            channel.invalidate();
        }
    }

    pub(crate) fn invalidate_all(&self) {
        self.state.lock().channels.values().for_each(Channel::invalidate);
    }

    pub(crate) fn interrupt(&self, task_id: &Id, error: &a2a::Error) {
        if let Some(channel) = self.state.lock().channels.get(task_id) {
            channel.interrupt(error);
        }
    }

    /// Interrupts all current and future subscriptions.
    pub(crate) fn interrupt_all(&self, error: &a2a::Error) {
        let state = &mut *self.state.lock();
        state.shutdown_error = Some(error.clone());
        state.channels.values().for_each(|channel| channel.interrupt(error));
    }
}

impl Channel {
    fn invalidate(&self) {
        self.sender.send_modify(|state| state.invalidation_count += 1);
    }

    fn interrupt(&self, error: &a2a::Error) {
        self.sender.send_modify(|state| {
            state.interruption_count += 1;
            state.latest_interruption = Some(error.clone());
        });
    }
}

impl Subscription {
    /// Cancel safe.
    pub async fn wait_for_signal(&mut self) -> Signal {
        loop {
            if let Some(signal) = self.take_pending_signal() {
                return signal;
            }
            // Cannot fail: the bus keeps the sender while any subscription exists.
            let _ = self.receiver.changed().await;
        }
    }

    fn take_pending_signal(&mut self) -> Option<Signal> {
        let state = self.receiver.borrow_and_update();
        if let Some(commit) = state.latest_commit.as_ref().filter(|commit| commit.record.seq > self.seen_seq) {
            self.seen_seq = commit.record.seq;
            Some(Signal::Committed(commit.clone()))
        } else if mem::replace(&mut self.seen_invalidation_count, state.invalidation_count) != state.invalidation_count
        {
            Some(Signal::Invalidated)
        } else if mem::replace(&mut self.seen_interruption_count, state.interruption_count) != state.interruption_count
        {
            state.latest_interruption.clone().map(Signal::Interrupted)
        } else {
            None
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let channels = &mut self.bus.state.lock().channels;
        if let Some(channel) = channels.get_mut(&self.task_id) {
            channel.subscription_count -= 1;
            channel.runner_count -= usize::from(self.is_runner);
            if channel.subscription_count == 0 {
                channels.remove(&self.task_id);
            }
        }
    }
}
