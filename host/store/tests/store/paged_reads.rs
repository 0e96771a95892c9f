//! The reads with which a large task is streamed.

use warren_host_a2a::State::*;
use warren_host_store::{SegmentSelector, TaskFilter, TaskKey};

use crate::{fixture::Fixture, samples::*};

test_each_backend!(segments_are_listed_and_read_by_range, small_snapshot_omits_a_log_over_the_limit);

async fn load_sequence_numbers(store: &Fixture, key: &TaskKey, selector: SegmentSelector) -> Vec<u64> {
    store.load_task(key, selector).await.unwrap().unwrap().segments.iter().map(|segment| segment.last_seq).collect()
}

async fn segments_are_listed_and_read_by_range(store: Fixture) {
    let mut record = store.create_task(Working).await;
    for _ in 0..3 {
        let chunk = create_chunk(&"x".repeat(SegmentSelector::MAX_BYTES_PER_READ));
        record = store.commit_accepted(create_advance(&record, &[chunk])).await;
    }
    let inline = store.create_task(Completed).await;
    for (record, after_seq, limit, expected) in [
        (&record, 0, 2, vec![(2, true, false), (3, false, true)]),
        (&record, 4, 9, vec![(5, false, true)]),
        (&inline, 1, 9, vec![(2, true, true)]),
        (&inline, 2, 9, vec![]),
    ] {
        let segments = store.list_segments(&record.key, after_seq, limit).await.unwrap();
        let actual = segments.iter().map(|segment| (segment.last_seq, segment.has_messages, segment.has_artifacts));
        assert_eq!(Vec::from_iter(actual), expected);
    }
    for record in [&record, &inline] {
        let segments = store.list_segments(&record.key, 0, 9).await.unwrap();
        assert_eq!(segments.iter().map(|segment| segment.byte_count).sum::<u64>(), record.log_bytes);
        for key in create_foreign_keys(&record.key) {
            assert_eq!(store.list_segments(&key, 0, 9).await.unwrap(), []);
        }
    }
    for (record, after_seq, last_seq, expected) in [
        (&record, 2, 4, vec![3, 4]),
        (&record, 0, u64::MAX, vec![2, 3, 4, 5]),
        (&inline, 0, 2, vec![2]),
        (&inline, 0, 1, vec![]),
        (&inline, 2, 9, vec![]),
    ] {
        assert_eq!(
            load_sequence_numbers(&store, &record.key, SegmentSelector::Range { after_seq, last_seq }).await,
            expected
        );
    }
}

async fn small_snapshot_omits_a_log_over_the_limit(store: Fixture) {
    for state in [Working, Completed] {
        let record = store.create_task(state).await;
        for (max_log_bytes, expected_count) in [(record.log_bytes, 1), (record.log_bytes - 1, 0)] {
            let selector =
                SegmentSelector::SmallSnapshot { history_length: None, include_artifacts: true, max_log_bytes };
            assert_eq!(load_sequence_numbers(&store, &record.key, selector).await.len(), expected_count);
            let filter = TaskFilter { selector, state: Some(state), ..TaskFilter::with_limit(1) };
            assert_eq!(store.list_tasks(filter).await.unwrap().tasks[0].segments.len(), expected_count);
        }
    }
}
