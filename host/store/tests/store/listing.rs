use futures::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use warren_host_a2a::{Id, State, Timestamp};
use warren_host_store::{SegmentSelector, TaskFilter, TaskRecord};

use crate::{fixture::Fixture, samples::*};

test_each_backend!(pages_and_totals_match_model, listed_tasks_include_selected_segments, page_stops_at_max_page_bytes);

const TENANTS: [&str; 2] = ["acme", "globex"];
const CALLERS: [&str; 3] = ["", "alice", "bob"];
const AGENTS: [&str; 3] = ["", "echo", "ticker"];
const CONTEXTS: [&str; 3] = ["red", "green", "blue"];

/// A narrow range, so that many tasks have equal timestamps.
const TIMESTAMPS: std::ops::Range<i64> = 0..12;

async fn create_random_task(store: &Fixture, seed: u64) -> TaskRecord {
    let rng = &mut StdRng::seed_from_u64(seed);
    let [tenant, caller, agent, context] =
        [&TENANTS[..], &CALLERS, &AGENTS, &CONTEXTS].map(|names| *names.choose(rng).unwrap());
    let template = TaskTemplate {
        tenant,
        caller,
        agent,
        context,
        timestamp: rng.random_range(TIMESTAMPS),
        ..TaskTemplate::default()
    };
    let mut record = store.commit_accepted(template.build(*State::ALL.choose(rng).unwrap())).await;
    while record.state.is_active() && rng.random() {
        let next_status = create_status_at(*State::ALL.choose(rng).unwrap(), rng.random_range(TIMESTAMPS));
        record = store.commit_accepted(create_advance(&record, &[next_status])).await;
    }
    record
}

fn generate_filter(rng: &mut StdRng) -> TaskFilter {
    let mut choose_name =
        |names: &[&str], probability| rng.random_bool(probability).then(|| Id::from(*names.choose(rng).unwrap()));
    TaskFilter {
        tenant: choose_name(&TENANTS, 0.7),
        caller: choose_name(&CALLERS, 0.6),
        agent: choose_name(&AGENTS, 0.3),
        context_id: choose_name(&CONTEXTS, 0.4),
        state: rng.random_bool(0.3).then(|| *State::ALL.choose(rng).unwrap()),
        since: rng.random_bool(0.3).then(|| Timestamp::from_millis(rng.random_range(TIMESTAMPS))),
        include_total: true,
        ..TaskFilter::with_limit(rng.random_range(1..40))
    }
}

fn matches_filter(filter: &TaskFilter, record: &TaskRecord) -> bool {
    let matches_field =
        |expected: &Option<Id>, actual: &Id| expected.as_ref().is_none_or(|expected| expected == actual);
    matches_field(&filter.tenant, &record.key.owner.tenant)
        && matches_field(&filter.caller, &record.key.owner.caller)
        && matches_field(&filter.agent, &record.placement.agent)
        && matches_field(&filter.context_id, &record.context_id)
        && filter.state.is_none_or(|state| state == record.state)
        && filter.since.is_none_or(|since| record.updated_at >= since)
}

async fn pages_and_totals_match_model(store: Fixture) {
    let mut model = join_all((0..200).map(|seed| create_random_task(&store, seed))).await;
    model.sort_by_key(|record| std::cmp::Reverse((record.updated_at, record.key.id.clone())));
    let mut rng = StdRng::seed_from_u64(7);
    for iteration in 0..120 {
        if iteration == 80 {
            let cutoff = Timestamp::from_millis(6);
            store.purge_tasks(&"acme".into(), cutoff, 1000).await.unwrap();
            model.retain(|record| {
                &*record.key.owner.tenant != "acme" || record.state.is_active() || record.updated_at >= cutoff
            });
        }
        let mut filter = generate_filter(&mut rng);
        let expected: Vec<TaskRecord> =
            model.iter().filter(|record| matches_filter(&filter, record)).cloned().collect();
        let mut actual = Vec::<TaskRecord>::new();
        loop {
            let page = store.list_tasks(filter.clone()).await.unwrap();
            assert_eq!(page.total_count, expected.len() as u64, "{filter:?}");
            assert_eq!(page.tasks.len(), (expected.len() - actual.len()).min(filter.limit as usize), "{filter:?}");
            actual.extend(page.tasks.into_iter().map(|task| task.record));
            assert_eq!(page.has_more, actual.len() < expected.len(), "{filter:?}");
            if !page.has_more {
                break;
            }
            filter.cursor = actual.last().map(|last| (last.updated_at, last.key.id.clone()));
        }
        assert_eq!(actual, expected, "{filter:?}");
    }
}

async fn listed_tasks_include_selected_segments(store: Fixture) {
    let multi_segment = store.create_task(State::Working).await;
    store
        .commit_accepted(create_advance(
            &multi_segment,
            &[create_chunk("one"), create_status_with_text(State::Working, "busy")],
        ))
        .await;
    store.commit_accepted(create_advance(&multi_segment, &[create_chunk("two")])).await;
    store
        .commit_accepted(TaskTemplate::default().build_with_entries(&[
            create_client_message("hello"),
            create_chunk("all"),
            create_status_with_text(State::Completed, "done"),
        ]))
        .await;
    for (history_length, include_artifacts) in [(None, true), (Some(0), false), (Some(1), true)] {
        let selector = SegmentSelector::Snapshot { history_length, include_artifacts };
        let page = store.list_tasks(TaskFilter { selector, ..TaskFilter::with_limit(10) }).await.unwrap();
        assert_eq!(page.tasks.len(), 2);
        for listed in page.tasks {
            let loaded = store.load_task(&listed.record.key, selector).await.unwrap().unwrap();
            assert_eq!(
                listed.to_task(history_length, include_artifacts).unwrap(),
                loaded.to_task(history_length, include_artifacts).unwrap()
            );
        }
    }
}

async fn page_stops_at_max_page_bytes(store: Fixture) {
    let mut large = TaskTemplate::default().build(State::Completed);
    // Padding JSON with trailing spaces is much faster than encoding a large text.
    large.batch.body.resize(TaskFilter::MAX_PAGE_BYTES, b' ');
    store.commit_accepted(large).await;
    for at in [1, 2000] {
        store.commit_accepted(TaskTemplate { timestamp: at, ..TaskTemplate::default() }.build(State::Completed)).await;
    }
    let page =
        store.list_tasks(TaskFilter { selector: SegmentSelector::ALL, ..TaskFilter::with_limit(10) }).await.unwrap();
    assert_eq!((page.tasks.len(), page.has_more), (2, true));
    let page = store.list_tasks(TaskFilter::with_limit(10)).await.unwrap();
    assert_eq!((page.tasks.len(), page.has_more), (3, false));
}
