//! Property tests of `Change::apply`, over seeded random sequences of changes.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use warren_host_a2a::State::{self, *};
use warren_host_store::{Change, CommitResult, LogEntry, TaskRecord, Transition};

use crate::samples::*;

/// Generates a change from a host or client, possibly based on a stale view of `record`.
pub fn generate_change(rng: &mut StdRng, record: &TaskRecord) -> (Change, Vec<LogEntry>) {
    let fencing_token = record.fencing_token - u64::from(rng.random_bool(0.2));
    let (transition, entries) = match rng.random_range(0..40) {
        0 => (Transition::Cancel, vec![create_status(Canceled)]),
        1..4 => (Transition::TakeOver { fencing_token }, Vec::new()),
        4..10 => (Transition::Join, vec![create_client_message("also")]),
        10..18 => (Transition::Resume, vec![create_client_message("answer"), create_status(Working)]),
        _ => {
            let mut entries: Vec<_> = (0..rng.random_range(0..3)).map(|_| create_chunk("part")).collect();
            let state = if rng.random_bool(0.1) { &State::ALL[..] } else { &[Working, Working, InputRequired] };
            let state = *state.choose(rng).unwrap();
            entries.extend(
                [None, Some(create_status(state)), Some(create_status_with_text(state, "news"))]
                    .choose(rng)
                    .unwrap()
                    .clone(),
            );
            let read_seq = *[record.read_seq, record.message_seq].choose(rng).unwrap();
            let turn_seq = if rng.random_bool(0.2) { read_seq } else { record.turn_seq };
            (Transition::Advance { fencing_token, turn_seq, read_seq }, entries)
        }
    };
    let mut change = create_change(&record.key, transition, &entries);
    if matches!(change.transition, Transition::Advance { .. }) && rng.random_bool(0.3) {
        change.checkpoint = Some(vec![rng.random(); rng.random_range(0..20)]);
    }
    (change, entries)
}

struct AppliedChange<'a> {
    before: &'a TaskRecord,
    change: &'a Change,
    host_id: i64,
    /// `None` if the change was rejected.
    after: Option<&'a TaskRecord>,
    log: &'a [LogEntry],
}

/// Checks `property` after every change. It returns whether it applied to the change, which must happen often.
fn check_property(property: impl Fn(AppliedChange<'_>) -> bool) {
    let mut relevant_count = 0;
    for seed in 0..150 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut log = vec![create_client_message("hello"), create_status(Submitted)];
        let CommitResult::Committed(mut record) = TaskTemplate::default().build_with_entries(&log).apply(None, 0)
        else {
            panic!("not created")
        };
        for _ in 0..40 {
            let (change, entries) = generate_change(&mut rng, &record);
            let host_id = rng.random_range(0..3);
            let after = match change.apply(Some(record.clone()), host_id) {
                CommitResult::Committed(after) => {
                    log.extend(entries);
                    Some(after)
                }
                CommitResult::Rejected(unchanged) => {
                    assert_eq!(unchanged.as_ref(), Some(&record));
                    None
                }
            };
            relevant_count += u32::from(property(AppliedChange {
                before: &record,
                change: &change,
                host_id,
                after: after.as_ref(),
                log: &log,
            }));
            record = after.unwrap_or(record);
        }
    }
    assert!(relevant_count > 100, "only {relevant_count} changes exercised the property");
}

#[test]
fn terminal_task_is_immutable() {
    check_property(|AppliedChange { before, after, .. }| {
        assert!(!before.state.is_terminal() || after.is_none());
        before.state.is_terminal()
    });
}

#[test]
fn stale_fencing_token_is_rejected() {
    check_property(|AppliedChange { before, change, after, .. }| {
        let is_stale = match change.transition {
            Transition::Advance { fencing_token, .. } | Transition::TakeOver { fencing_token } => {
                fencing_token != before.fencing_token
            }
            _ => false,
        };
        assert!(!is_stale || after.is_none());
        is_stale && before.state.is_active()
    });
}

#[test]
fn fencing_token_increments_on_ownership_change() {
    check_property(|AppliedChange { before, change, host_id, after, .. }| {
        let Some(after) = after else { return false };
        let changes_owner =
            matches!(change.transition, Transition::Resume | Transition::Cancel | Transition::TakeOver { .. });
        assert_eq!(after.fencing_token, before.fencing_token + u64::from(changes_owner));
        let owner_host_id = if changes_owner { Some(host_id) } else { before.owner_host_id };
        assert_eq!(after.owner_host_id, owner_host_id.filter(|_| after.state.is_active()));
        assert_eq!(after.owner_host_id.is_some(), after.state.is_active());
        changes_owner
    });
}

#[test]
fn interrupted_task_has_no_unread_message() {
    check_property(|AppliedChange { change, after, .. }| {
        let Some(after) = after.filter(|after| after.state.is_interrupted()) else { return false };
        assert!(matches!(change.transition, Transition::Advance { read_seq, .. } if read_seq == after.message_seq));
        true
    });
}

#[test]
fn non_terminal_task_accepts_cancel_and_either_join_or_resume() {
    check_property(|AppliedChange { before, change, after, .. }| {
        let expected_accepted = match change.transition {
            Transition::Cancel => !before.state.is_terminal(),
            Transition::Join => before.state.is_active(),
            Transition::Resume => before.state.is_interrupted(),
            _ => return false,
        };
        assert_eq!(after.is_some(), expected_accepted);
        true
    });
}

#[test]
fn record_is_consistent_with_log() {
    check_property(|AppliedChange { before, change, after, log, .. }| {
        let Some(after) = after else { return false };
        let find_last_seq = |predicate: fn(&LogEntry) -> bool| log.iter().rposition(predicate).unwrap() as u64 + 1;
        assert_eq!(after.seq, log.len() as u64);
        assert_eq!(after.log_bytes, before.log_bytes + change.batch.body.len() as u64);
        assert_eq!(after.message_seq, find_last_seq(|entry| matches!(entry, LogEntry::Received(_))));
        assert_eq!(after.status_seq, find_last_seq(|entry| matches!(entry, LogEntry::Status(_))));
        let LogEntry::Status(status) = &log[after.status_seq as usize - 1] else { unreachable!() };
        assert_eq!((after.state, after.updated_at), (status.state, status.timestamp));
        assert!(matches!(log[after.turn_seq as usize - 1], LogEntry::Received(_)));
        assert!(after.turn_seq <= after.read_seq && after.read_seq <= after.message_seq);
        let get_immutable_fields = |record: &TaskRecord| {
            (record.key.clone(), record.context_id.clone(), record.placement.clone(), record.created_at)
        };
        assert_eq!(get_immutable_fields(after), get_immutable_fields(before));
        true
    });
}

#[test]
fn restart_count_is_per_turn_and_read_seq_requires_checkpoint() {
    check_property(|AppliedChange { before, change, after, .. }| {
        let Some(after) = after else { return false };
        if after.turn_seq != before.turn_seq {
            assert_eq!(after.restart_count, 0);
            return before.restart_count > 0;
        }
        let is_after_crash = matches!(change.transition, Transition::TakeOver { .. })
            && before.owner_host_id != Some(TaskRecord::HANDOVER_HOST_ID);
        assert_eq!(after.restart_count, before.restart_count + u32::from(is_after_crash));
        assert!(change.checkpoint.is_some() || after.read_seq == before.read_seq);
        after.restart_count > 0
    });
}

#[test]
fn only_first_create_inserts_task() {
    let create = TaskTemplate::default().build(Working);
    let CommitResult::Committed(record) = create.apply(None, 0) else { panic!("not created") };
    assert!(matches!(create.apply(Some(record.clone()), 0), CommitResult::Rejected(Some(_))));
    let mut rng = StdRng::seed_from_u64(0);
    for _ in 0..200 {
        assert!(matches!(generate_change(&mut rng, &record).0.apply(None, 0), CommitResult::Rejected(None)));
    }
}
