use std::time::Duration;

use warren_host_a2a::Timestamp;
use warren_host_store::{Usage, UsageRow};

use crate::fixture::Fixture;

test_each_backend!(usage_is_summed_by_interval, token_counts_saturate);

fn create_row(tenant: &str, agent: &str, at: i64, scale: u64) -> UsageRow {
    let usage = Usage {
        tasks: scale,
        turns: 2 * scale,
        failures: 3 * scale,
        cpu_micros: 4 * scale,
        bytes_in: 5 * scale,
        bytes_out: 6 * scale,
        tokens: 7 * scale,
    };
    UsageRow { tenant: tenant.into(), agent: agent.into(), at: Timestamp::from_millis(at), usage }
}

async fn usage_is_summed_by_interval(store: Fixture) {
    store.add_usage(Vec::new()).await.unwrap();
    store
        .add_usage(vec![
            create_row("acme", "echo", 1000, 1),
            create_row("acme", "echo", 1000, 2),
            create_row("acme", "echo", 999, 50),
        ])
        .await
        .unwrap();
    store
        .add_usage(vec![
            create_row("globex", "echo", 1500, 5),
            create_row("acme", "ticker", 2000, 6),
            create_row("acme", "echo", 1999, 4),
        ])
        .await
        .unwrap();
    store.add_usage(vec![create_row("acme", "echo", 1000, 10)]).await.unwrap();
    let since = Timestamp::from_millis(1000);
    assert_eq!(
        store.get_usage(None, since, Duration::from_secs(1)).await.unwrap(),
        [
            create_row("acme", "echo", 1000, 17),
            create_row("globex", "echo", 1000, 5),
            create_row("acme", "ticker", 2000, 6)
        ]
    );
    assert_eq!(
        store.get_usage(Some("globex".into()), since, Duration::MAX).await.unwrap(),
        [create_row("globex", "echo", 0, 5)]
    );
    assert_eq!(store.get_usage(None, since, Duration::ZERO).await.unwrap().len(), 4);
}

/// A model server may report any token count.
async fn token_counts_saturate(store: Fixture) {
    let create_max_row =
        |at| UsageRow { usage: Usage { tokens: u64::MAX, ..Usage::default() }, ..create_row("acme", "echo", at, 0) };
    for _ in 0..2 {
        store.add_usage(vec![create_max_row(1), create_max_row(1), create_max_row(2)]).await.unwrap();
    }
    let rows = store.get_usage(None, Timestamp::default(), Duration::MAX).await.unwrap();
    assert_eq!(rows[0].usage.tokens, i64::MAX as u64);
}
