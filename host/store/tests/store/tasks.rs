use futures::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use warren_host_a2a::State::*;
use warren_host_store::{Change, CommitResult, SegmentSelector, TaskFilter, TaskRecord, Transition};

use crate::state_machine::generate_change;
use crate::{fixture::Fixture, samples::*};

test_each_backend!(
    random_changes_match_state_machine,
    task_is_invisible_to_other_owners,
    duplicate_create_is_rejected_without_failing_its_group,
    exactly_one_concurrent_resume_commits,
    concurrent_messages_are_stored_in_order,
    snapshot_omits_unselected_segments,
    read_after_seq_is_bounded_and_contiguous,
    context_and_caller_accept_any_unicode,
    children_are_listed_oldest_first,
    restart_preserves_tasks_and_orphans_active_ones,
);

async fn random_changes_match_state_machine(store: Fixture) {
    let host_id = store.create_task(Working).await.owner_host_id.unwrap();
    let store = &store;
    let run_lifecycle = |seed| async move {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut log =
            vec![create_client_message("hello"), create_status(if seed % 8 == 0 { Completed } else { Submitted })];
        let mut record = store.commit_accepted(TaskTemplate::default().build_with_entries(&log)).await;
        let mut checkpoint = None;
        for _ in 0..25 {
            let (change, entries) = generate_change(&mut rng, &record);
            let expected = change.apply(Some(record.clone()), host_id);
            let new_checkpoint = change.checkpoint.clone();
            match (store.commit_change(change).await.unwrap(), expected) {
                (CommitResult::Committed(stored), CommitResult::Committed(expected)) => {
                    assert_eq!(stored, expected, "seed {seed}");

                    record = stored;
                    checkpoint = new_checkpoint.or(checkpoint);
                    log.extend(entries);
                }
                (CommitResult::Rejected(stored), CommitResult::Rejected(expected)) => {
                    assert_eq!(stored, expected, "seed {seed}")
                }
                other => panic!("seed {seed}: {other:?}"),
            }
            let history_length = [None, Some(0), Some(1), Some(3)][rng.random_range(0..4)];
            let include_artifacts = rng.random();
            let stored = store
                .load_task(&record.key, SegmentSelector::Snapshot { history_length, include_artifacts })
                .await
                .unwrap()
                .unwrap();
            let all_entries = warren_host_store::Segment::new(&record, record.seq, log.clone()).entries;
            let mut expected = record.build_task(all_entries, history_length).unwrap();
            expected.artifacts.retain(|_| include_artifacts);
            assert_eq!(stored.record, record, "seed {seed}");
            assert_eq!(stored.to_task(history_length, include_artifacts).unwrap(), expected, "seed {seed}");
        }
        assert_eq!(store.get_checkpoint(&record.key).await.unwrap(), checkpoint, "seed {seed}");
        record.log_bytes + checkpoint.map_or(0, |new_checkpoint| new_checkpoint.len() as u64)
    };
    let before = store.get_tenant_bytes("acme").await;
    let added_bytes: u64 = join_all((0..24).map(run_lifecycle)).await.into_iter().sum();
    assert_eq!(store.get_tenant_bytes("acme").await, before + added_bytes);
}

async fn task_is_invisible_to_other_owners(store: Fixture) {
    let record =
        store.commit_accepted(Change { checkpoint: Some(vec![1]), ..TaskTemplate::default().build(Working) }).await;
    store
        .commit_accepted(TaskTemplate { parent: Some(record.key.id.clone()), ..TaskTemplate::default() }.build(Working))
        .await;
    for foreign_key in create_foreign_keys(&record.key) {
        assert!(store.load_task(&foreign_key, SegmentSelector::ALL).await.unwrap().is_none());
        assert_eq!(store.get_record(&foreign_key).await, None);
        assert_eq!(store.get_checkpoint(&foreign_key).await.unwrap(), None);
        assert_eq!(store.list_children(&foreign_key).await.unwrap(), []);
        assert_eq!(store.commit_rejected(create_cancel(&foreign_key)).await, None);
    }
    assert_eq!(store.find_task_key(&record.key.id).await.unwrap().as_ref(), Some(&record.key));
    assert_eq!(store.get_record(&record.key).await, Some(record));
}

async fn duplicate_create_is_rejected_without_failing_its_group(store: Fixture) {
    let record = store.create_task(Working).await;
    let duplicate = Change { key: record.key.clone(), ..TaskTemplate::default().build(Completed) };
    let (before, rejected, after) =
        tokio::join!(store.create_task(Working), store.commit_rejected(duplicate), store.create_task(Working));
    assert_eq!(rejected.as_ref(), Some(&record));
    assert_eq!(store.get_tenant_bytes("acme").await, record.log_bytes + before.log_bytes + after.log_bytes);
}

async fn exactly_one_concurrent_resume_commits(store: Fixture) {
    let record = store.create_task(InputRequired).await;
    let resume = || {
        store.commit_change(create_change(
            &record.key,
            Transition::Resume,
            &[create_client_message("answer"), create_status(Working)],
        ))
    };
    let results = join_all((0..8).map(|_| resume())).await;
    assert_eq!(results.iter().filter(|result| matches!(result, Ok(CommitResult::Committed(_)))).count(), 1);
    assert_eq!(results.iter().filter(|result| matches!(result, Ok(CommitResult::Rejected(Some(_))))).count(), 7);
    assert_eq!(store.get_task(&record.key).await.history.len(), 2);
}

async fn concurrent_messages_are_stored_in_order(store: Fixture) {
    let record = store.create_task(Working).await;
    let texts: Vec<String> = (0..20).map(|index| index.to_string()).collect();
    join_all(texts.iter().map(|text| {
        store.commit_accepted(create_change(&record.key, Transition::Join, &[create_client_message(text)]))
    }))
    .await;
    let history = store.get_task(&record.key).await.history;
    assert_eq!(history[1..].iter().flat_map(|message| message.iter_texts()).collect::<Vec<_>>(), texts);
}

async fn snapshot_omits_unselected_segments(store: Fixture) {
    let record = store.create_task(Working).await;
    for _ in 0..10 {
        store.commit_accepted(create_advance(&record, &[create_status_with_text(Working, "busy")])).await;
        store.commit_accepted(create_advance(&record, &[create_chunk("part")])).await;
    }
    for (history, include_artifacts, segments) in
        [(Some(0), false, 1), (Some(2), false, 3), (Some(0), true, 11), (None, true, 21)]
    {
        let stored = store
            .load_task(&record.key, SegmentSelector::Snapshot { history_length: history, include_artifacts })
            .await
            .unwrap()
            .unwrap();
        assert_eq!(stored.segments.len(), segments, "{history:?} {include_artifacts}");
        assert!(stored.segments.is_sorted_by(|left, right| left.last_seq < right.last_seq));
    }
    assert!(store.load_task(&record.key, SegmentSelector::RecordOnly).await.unwrap().unwrap().segments.is_empty());
}

async fn read_after_seq_is_bounded_and_contiguous(store: Fixture) {
    let mut record = store.create_task(Working).await;
    let large = "x".repeat(SegmentSelector::MAX_BYTES_PER_READ * 2 / 3);
    for index in 0..SegmentSelector::MAX_SEGMENTS_PER_READ + 10 {
        let text = if index > SegmentSelector::MAX_SEGMENTS_PER_READ + 5 { &large } else { "small" };
        record = store.commit_accepted(create_advance(&record, &[create_chunk(text), create_chunk("more")])).await;
    }
    let mut seq = 0;
    let mut segment_counts = Vec::new();
    while seq < record.seq {
        let segments = store
            .load_task(&record.key, SegmentSelector::After { seq })
            .await
            .unwrap()
            .unwrap()
            .decode_segments()
            .unwrap();
        segment_counts.push(segments.len());
        for segment in segments {
            assert_eq!(segment.first_seq(), seq + 1);
            seq = segment.last_seq;
        }
    }
    assert_eq!(segment_counts, [SegmentSelector::MAX_SEGMENTS_PER_READ, 9, 2]);

    let completed = store.create_task(Completed).await;
    for (key, seq, segments) in
        [(&record.key, record.seq, 0), (&record.key, record.seq - 1, 1), (&completed.key, 1, 1), (&completed.key, 2, 0)]
    {
        assert_eq!(
            store.load_task(key, SegmentSelector::After { seq }).await.unwrap().unwrap().segments.len(),
            segments
        );
    }
}

async fn context_and_caller_accept_any_unicode(store: Fixture) {
    let names = generate_edge_case_names();
    let create = |name| {
        TaskTemplate { caller: name, context: name, ..TaskTemplate::default() }
            .build_with_entries(&[create_client_message(name), create_status(Working)])
    };
    let records = join_all(names.iter().map(|name| store.commit_accepted(create(name)))).await;
    for (name, record) in names.iter().zip(records) {
        assert_eq!(store.get_task(&record.key).await.history[0].iter_texts().next(), Some(name.as_str()));
        let name = Some(name.as_str().into());
        let owned = TaskFilter {
            tenant: Some("acme".into()),
            caller: name.clone(),
            include_total: true,
            ..TaskFilter::with_limit(10)
        };
        let in_context = TaskFilter { context_id: name.clone(), include_total: true, ..TaskFilter::with_limit(10) };
        for filter in [owned.clone(), in_context, TaskFilter { context_id: name, ..owned }] {
            let page = store.list_tasks(filter).await.unwrap();
            assert_eq!((page.total_count, page.tasks.len(), &page.tasks[0].record), (1, 1, &record));
        }
    }
    for name in &names {
        let mut key = TaskTemplate::default().build(Working).key;
        key.id = name.as_str().into();
        assert_eq!(store.get_record(&key).await, None);
        assert_eq!(store.find_task_key(name).await.unwrap(), None);
        assert_eq!(store.commit_rejected(create_cancel(&key)).await, None);
    }
}

async fn children_are_listed_oldest_first(store: Fixture) {
    let parent = store.create_task(Working).await;
    let build_child = |at, state| {
        TaskTemplate { parent: Some(parent.key.id.clone()), timestamp: at, ..TaskTemplate::default() }.build(state)
    };
    // A short task is first stored when it ends, which can be after a task that was created later.
    let newer = store.commit_accepted(build_child(2000, Working)).await;
    let older = store.commit_accepted(build_child(1500, Completed)).await;
    assert_eq!(store.list_children(&parent.key).await.unwrap(), [older, newer]);
}

async fn restart_preserves_tasks_and_orphans_active_ones(store: Fixture) {
    store.renew_lease(HOUR).await.unwrap();
    let running = store
        .commit_accepted(Change { checkpoint: Some(vec![0, 255]), ..TaskTemplate::default().build(Working) })
        .await;
    let interrupted = store.create_task(InputRequired).await;
    let completed = store.create_task(Completed).await;
    assert_eq!(store.list_orphaned_tasks(false).await.unwrap(), []);
    assert_eq!(store.list_orphaned_tasks(true).await.unwrap(), std::slice::from_ref(&running));

    let store = store.restart().await;
    let running = TaskRecord { owner_host_id: Some(TaskRecord::HANDOVER_HOST_ID), ..running };
    store.ping().await.unwrap();
    store.renew_lease(HOUR).await.unwrap();
    for record in [&running, &interrupted, &completed] {
        assert_eq!(store.get_record(&record.key).await.as_ref(), Some(record));
    }
    assert_eq!(store.get_checkpoint(&running.key).await.unwrap(), Some(vec![0, 255]));
    assert_eq!(store.list_orphaned_tasks(false).await.unwrap(), std::slice::from_ref(&running));
    let taken_over = store.commit_accepted(create_takeover(&running)).await;
    assert_eq!(taken_over.restart_count, 0, "a handover is not a crash");
    assert_eq!(store.list_orphaned_tasks(false).await.unwrap(), []);
    assert_eq!(store.commit_rejected(create_advance(&running, &[create_chunk("late")])).await, Some(taken_over));
}
