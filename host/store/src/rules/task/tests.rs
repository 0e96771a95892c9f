use warren_host_a2a::{Placement, PushConfig, State, TaskStatus, Version};

use crate::{
    change::{Change, Transition},
    log::{EncodedBatch, LogEntry},
    rules::task::{Decision, TaskInputs, TaskOperation, TaskWrite, to_put_webhook_result},
    task::{Owner, TaskKey, TaskRecord},
    webhook::{PutWebhookResult, Webhook},
};

const HOST_ID: i64 = 7;

fn create_key(caller: &str) -> TaskKey {
    TaskKey { owner: Owner { tenant: "acme".into(), caller: caller.into() }, id: "task".into() }
}

fn create_webhook() -> Webhook {
    let config = PushConfig { id: None, task_id: None, url: String::new(), token: None, authentication: None };
    Webhook { id: "hook".into(), config, version: Version::V1 }
}

fn create_change(transition: Transition, states: &[State]) -> Change {
    let entries: Vec<_> = states.iter().map(|state| LogEntry::Status(TaskStatus::now(*state, None))).collect();
    Change::new(create_key("alice"), transition, EncodedBatch::encode(&entries).unwrap())
}

fn create_first_change(state: State) -> Change {
    let placement = Placement { agent: "echo".into(), skill: "echo".into(), version: "v1".into() };
    create_change(Transition::Create { context_id: "chat".into(), placement, parent_id: None }, &[state])
}

fn expect_write(operation: &TaskOperation, record: Option<TaskRecord>) -> TaskWrite<'_> {
    match operation.decide(TaskInputs { record, other_webhook_count: 0 }, HOST_ID) {
        Decision::Write(write) => write,
        Decision::Reject(current) => panic!("expected a write, but the operation was rejected with {current:?}"),
    }
}

fn create_record(state: State) -> TaskRecord {
    expect_write(&TaskOperation::Change(create_first_change(state)), None).record
}

#[test]
fn log_is_inline_only_when_first_commit_is_terminal() {
    for state in State::ALL {
        let operation = TaskOperation::Change(Change { checkpoint: Some(vec![1]), ..create_first_change(state) });
        let write = expect_write(&operation, None);
        assert_eq!(write.inline_log.is_some(), state.is_terminal());
        assert_eq!(write.segment.is_some(), !state.is_terminal());
        assert_eq!(write.checkpoint.is_some(), !state.is_terminal());
    }
    let operation = TaskOperation::Change(create_change(Transition::Cancel, &[State::Canceled]));
    let write = expect_write(&operation, Some(create_record(State::Working)));
    assert!(write.inline_log.is_none() && write.segment.is_some());
    assert_eq!(write.previous.unwrap().state, State::Working);
}

#[test]
fn only_new_entries_of_task_with_webhooks_schedule_deliveries() {
    for has_webhooks in [false, true] {
        for states in [&[][..], &[State::Working]] {
            let record = TaskRecord { has_webhooks, ..create_record(State::Working) };
            let operation = TaskOperation::Change(create_change(Transition::Join, states));
            let write = expect_write(&operation, Some(record));
            assert_eq!(write.segment.is_some(), !states.is_empty());
            assert_eq!(write.record.seq > write.webhook_cursor, has_webhooks && !states.is_empty());
        }
    }
}

#[test]
fn inline_webhook_cursor_precedes_its_batch() {
    let change = Change { webhook: Some(create_webhook()), ..create_first_change(State::Completed) };
    assert_eq!(expect_write(&TaskOperation::Change(change), None).webhook_cursor, 0);
}

#[test]
fn put_webhook_starts_at_end_of_log_and_leaves_terminal_record_unchanged() {
    let operation = TaskOperation::PutWebhook { key: create_key("alice"), webhook: create_webhook() };
    for state in State::ALL {
        let record = create_record(state);
        let write = expect_write(&operation, Some(record.clone()));
        assert_eq!(write.webhook_cursor, record.seq);
        assert_eq!(write.record, TaskRecord { has_webhooks: !state.is_terminal(), ..record });
    }
}

#[test]
fn put_webhook_checks_owner_before_limit() {
    for (caller, other_webhook_count, expected) in [
        ("alice", Webhook::MAX_PER_TASK - 1, PutWebhookResult::Stored),
        ("alice", Webhook::MAX_PER_TASK, PutWebhookResult::LimitExceeded),
        ("bob", 0, PutWebhookResult::TaskNotFound),
        ("bob", Webhook::MAX_PER_TASK, PutWebhookResult::TaskNotFound),
    ] {
        let operation = TaskOperation::PutWebhook { key: create_key(caller), webhook: create_webhook() };
        let inputs = TaskInputs { record: Some(create_record(State::Working)), other_webhook_count };
        assert_eq!(to_put_webhook_result(&operation.decide(inputs, HOST_ID).into()), expected);
    }
}
