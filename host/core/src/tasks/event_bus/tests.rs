use std::{pin::pin, sync::Arc};

use futures::{FutureExt as _, poll};
use warren_host_a2a::{ErrorKind, Id, Placement, State, Timestamp};
use warren_host_store::{Owner, Segment, TaskKey, TaskRecord};

use crate::tasks::{
    commit::Commit,
    event_bus::{EventBus, Signal, Subscription},
};

/// A comparable summary of a [`Signal`].
#[derive(Debug, PartialEq)]
enum Received {
    Committed { seq: u64 },
    Invalidated,
    Interrupted(ErrorKind),
}

fn create_commit(task_id: &Id, seq: u64) -> Arc<Commit> {
    let record = TaskRecord {
        key: TaskKey { owner: Owner { tenant: "default".into(), caller: Id::default() }, id: task_id.clone() },
        context_id: "context".into(),
        placement: Placement::default(),
        parent_id: None,
        state: State::Working,
        created_at: Timestamp::now(),
        updated_at: Timestamp::now(),
        seq,
        status_seq: seq,
        message_seq: 1,
        turn_seq: 1,
        read_seq: 1,
        fencing_token: 1,
        owner_host_id: None,
        restart_count: 0,
        has_webhooks: false,
        log_bytes: 0,
    };
    Arc::new(Commit { segment: Arc::new(Segment::new(&record, seq, Vec::new())), record })
}

/// Returns every signal that is available without waiting.
fn drain_signals(subscription: &mut Subscription) -> Vec<Received> {
    let summarize_signal = |signal| match signal {
        Signal::Committed(commit) => Received::Committed { seq: commit.record.seq },
        Signal::Invalidated => Received::Invalidated,
        Signal::Interrupted(error) => Received::Interrupted(error.kind),
    };
    std::iter::from_fn(|| subscription.wait_for_signal().now_or_never()).map(summarize_signal).collect()
}

fn create_bus_and_task_id() -> (Arc<EventBus>, Id) {
    (EventBus::new(), "task".into())
}

#[test]
fn commit_reaches_only_subscribers_of_its_task() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut subscriptions = [bus.subscribe(&task_id), bus.subscribe_as_runner(&task_id)];
    let mut other_subscription = bus.subscribe(&"other".into());
    bus.publish(&create_commit(&task_id, 3));
    for subscription in &mut subscriptions {
        assert_eq!(drain_signals(subscription), [Received::Committed { seq: 3 }]);
    }
    assert_eq!(drain_signals(&mut other_subscription), []);
}

#[test]
fn slow_subscriber_receives_only_latest_commit() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut subscription = bus.subscribe(&task_id);
    let old_commit = create_commit(&task_id, 3);
    bus.publish(&old_commit);
    bus.publish(&create_commit(&task_id, 4));
    assert_eq!(Arc::strong_count(&old_commit), 1, "the bus must not retain a superseded commit");
    assert_eq!(drain_signals(&mut subscription), [Received::Committed { seq: 4 }]);
}

#[test]
fn out_of_order_commit_is_ignored() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut subscription = bus.subscribe(&task_id);
    bus.publish(&create_commit(&task_id, 5));
    bus.publish(&create_commit(&task_id, 4));
    assert_eq!(drain_signals(&mut subscription), [Received::Committed { seq: 5 }]);
}

#[test]
fn pending_signals_are_coalesced_and_delivered_in_priority_order() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut subscription = bus.subscribe(&task_id);
    bus.interrupt(&task_id, &ErrorKind::Internal.into());
    bus.interrupt(&task_id, &ErrorKind::Unavailable.into());
    bus.invalidate(&task_id);
    bus.invalidate(&task_id);
    bus.publish(&create_commit(&task_id, 3));
    let expected =
        [Received::Committed { seq: 3 }, Received::Invalidated, Received::Interrupted(ErrorKind::Unavailable)];
    assert_eq!(drain_signals(&mut subscription), expected);
}

#[test]
fn new_subscription_ignores_earlier_invalidations_and_interruptions() {
    let (bus, task_id) = create_bus_and_task_id();
    let _earlier_subscription = bus.subscribe(&task_id);
    bus.invalidate(&task_id);
    bus.interrupt(&task_id, &ErrorKind::Internal.into());
    assert_eq!(drain_signals(&mut bus.subscribe(&task_id)), []);
}

#[test]
fn invalidate_all_reaches_every_task() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut subscriptions = [bus.subscribe(&task_id), bus.subscribe(&"other".into())];
    bus.invalidate_all();
    for subscription in &mut subscriptions {
        assert_eq!(drain_signals(subscription), [Received::Invalidated]);
    }
}

#[test]
fn interrupt_all_reaches_current_and_future_subscriptions() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut current_subscription = bus.subscribe(&task_id);
    bus.interrupt_all(&ErrorKind::Unavailable.into());
    let expected = [Received::Interrupted(ErrorKind::Unavailable)];
    assert_eq!(drain_signals(&mut current_subscription), expected);
    assert_eq!(drain_signals(&mut bus.subscribe(&"other".into())), expected);
}

#[test]
fn task_has_runner_until_last_runner_subscription_is_dropped() {
    let (bus, task_id) = create_bus_and_task_id();
    let _client_subscription = bus.subscribe(&task_id);
    assert!(!bus.has_runner(&task_id));
    let first_runner = bus.subscribe_as_runner(&task_id);
    let second_runner = bus.subscribe_as_runner(&task_id);
    drop(first_runner);
    assert!(bus.has_runner(&task_id));
    drop(second_runner);
    assert!(!bus.has_runner(&task_id));
}

#[test]
fn bus_retains_no_state_for_task_without_subscribers() {
    let (bus, task_id) = create_bus_and_task_id();
    let commit = create_commit(&task_id, 3);
    let subscription = bus.subscribe(&task_id);
    bus.publish(&commit);
    drop(subscription);
    bus.publish(&commit);
    bus.invalidate(&task_id);
    assert_eq!(Arc::strong_count(&commit), 1);
    assert!(bus.state.lock().channels.is_empty());
}

#[tokio::test]
async fn canceled_wait_loses_no_signal() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut subscription = bus.subscribe(&task_id);
    {
        let mut wait = pin!(subscription.wait_for_signal());
        assert!(poll!(&mut wait).is_pending());
        bus.publish(&create_commit(&task_id, 3));
    }
    assert_eq!(drain_signals(&mut subscription), [Received::Committed { seq: 3 }]);
}

#[tokio::test]
async fn publish_wakes_waiting_subscriber() {
    let (bus, task_id) = create_bus_and_task_id();
    let mut subscription = bus.subscribe(&task_id);
    let mut waiter = tokio::spawn(async move { subscription.wait_for_signal().await });
    tokio::task::yield_now().await;
    assert!(poll!(&mut waiter).is_pending());
    bus.publish(&create_commit(&task_id, 3));
    assert!(matches!(waiter.await.unwrap(), Signal::Committed(commit) if commit.record.seq == 3));
}
