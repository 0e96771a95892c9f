use std::{pin::pin, time::Duration};

use futures::poll;
use rand::{RngExt as _, SeedableRng as _, rngs::StdRng};
use warren_host_a2a::{self as a2a, ErrorKind, Id};

use crate::{Budget, Permit, budget::MAX_WAITERS_PER_TENANT, get_budget_usage, get_refusal_counts};

const TIMEOUT: Duration = Duration::from_secs(5);

fn create_tenants() -> [Id; 3] {
    ["a".into(), "b".into(), "c".into()]
}

fn acquire_all(budget: &Budget, tenant: &Id) -> Vec<Permit> {
    std::iter::from_fn(|| budget.acquire_if_available(tenant, 1)).collect()
}

#[test]
fn each_tenant_leaves_capacity_for_the_next() {
    let budget = Budget::new("test", 1000);
    let permits = create_tenants().map(|tenant| acquire_all(&budget, &tenant));
    assert_eq!(permits.each_ref().map(Vec::len), [800, 160, 32]);
}

#[test]
fn unshared_budget_and_capacity_of_one_are_fully_usable() {
    let [a, ..] = create_tenants();
    assert_eq!(acquire_all(&Budget::new("test", 1), &a).len(), 1);
    let budget = Budget::new("test", 8);
    budget.set_shared(false);
    assert_eq!(acquire_all(&budget, &a).len(), 8);
}

#[test]
fn competing_tenants_converge_on_equal_shares() {
    let [a, b, _] = create_tenants();
    let budget = Budget::new("test", 900);
    let mut permits_of_a = acquire_all(&budget, &a);
    let mut permits_of_b = Vec::new();
    for _ in 0..900 {
        permits_of_a.pop();
        permits_of_a.extend(acquire_all(&budget, &a));
        permits_of_b.extend(acquire_all(&budget, &b));
    }
    assert!(permits_of_a.len().abs_diff(permits_of_b.len()) <= 8, "{} {}", permits_of_a.len(), permits_of_b.len());
}

#[test]
fn refusal_is_retryable_and_counted() {
    let [a, ..] = create_tenants();
    let budget = Budget::new("counted_bytes", 100);
    let mut permit = budget.try_acquire(&a, 70).unwrap();
    let error = a2a::Error::from(budget.try_acquire(&a, 11).unwrap_err());
    assert_eq!(error.kind, ErrorKind::ResourceExhausted);
    assert!(error.retry_after.is_some() && error.detail.contains("counted bytes"), "{error}");
    permit.try_grow(11).unwrap_err();
    permit.try_grow(10).unwrap();
    let counts = get_refusal_counts().into_iter().filter(|refusals| refusals.resource == "counted_bytes");
    assert_eq!(counts.map(|refusals| refusals.count).collect::<Vec<_>>(), [2]);
    assert_eq!(get_budget_usage()["counted_bytes"].used, 80);
}

#[tokio::test(start_paused = true)]
async fn tenant_that_holds_least_is_granted_first() {
    let [a, b, _] = create_tenants();
    let budget = Budget::new("test", 2);
    budget.set_shared(false);
    let mut permits = acquire_all(&budget, &a);
    let mut waiter_of_a = pin!(budget.acquire(&a, 1, TIMEOUT));
    let mut waiter_of_b = pin!(budget.acquire(&b, 1, TIMEOUT));
    assert!(poll!(&mut waiter_of_a).is_pending() && poll!(&mut waiter_of_b).is_pending());
    permits.pop();
    let _permit_of_b = waiter_of_b.await.unwrap();
    waiter_of_a.await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn canceled_waiter_unblocks_the_waiters_behind_it() {
    let [a, ..] = create_tenants();
    let budget = Budget::new("test", 100);
    let _permit = budget.try_acquire(&a, 50).unwrap();
    let mut large_waiter = Box::pin(budget.acquire(&a, 60, TIMEOUT));
    let mut small_waiter = pin!(budget.acquire(&a, 1, TIMEOUT));
    assert!(poll!(&mut large_waiter).is_pending() && poll!(&mut small_waiter).is_pending());
    drop(large_waiter);
    assert!(poll!(&mut small_waiter).is_ready());
}

#[tokio::test(start_paused = true)]
async fn unsatisfiable_amount_and_full_queue_are_refused_without_waiting() {
    let [a, ..] = create_tenants();
    let budget = Budget::new("test", 100);
    assert!(poll!(pin!(budget.acquire(&a, 81, TIMEOUT))).is_ready());
    let _permit = budget.try_acquire(&a, 80).unwrap();
    let mut waiters: Vec<_> = (0..MAX_WAITERS_PER_TENANT).map(|_| Box::pin(budget.acquire(&a, 1, TIMEOUT))).collect();
    for waiter in &mut waiters {
        assert!(poll!(waiter).is_pending());
    }
    assert!(poll!(pin!(budget.acquire(&a, 1, TIMEOUT))).is_ready());
}

#[tokio::test(start_paused = true)]
async fn random_operations_never_exceed_or_leak_capacity() {
    let tenants = create_tenants();
    let count_held = |budget: &Budget| tenants.iter().map(|tenant| budget.get_held(tenant)).sum::<u64>();
    for seed in 0..50 {
        let mut random = StdRng::seed_from_u64(seed);
        let budget = Budget::new("test", 100);
        let mut permits = Vec::new();
        let mut waiters = Vec::new();
        for _ in 0..200 {
            let tenant = &tenants[random.random_range(0..tenants.len())];
            let amount = random.random_range(0..40);
            match random.random_range(0..4) {
                0 if !permits.is_empty() => drop(permits.swap_remove(random.random_range(0..permits.len()))),
                1 if !waiters.is_empty() => drop(waiters.swap_remove(random.random_range(0..waiters.len()))),
                2 => permits.extend(budget.acquire_if_available(tenant, amount)),
                _ => {
                    let mut waiter = Box::pin(budget.acquire(tenant, amount, TIMEOUT));
                    if poll!(&mut waiter).is_pending() {
                        waiters.push(waiter);
                    }
                }
            }
            assert!(count_held(&budget) <= 100, "seed {seed}");
        }
        drop((permits, waiters));
        assert_eq!(count_held(&budget), 0, "seed {seed}");
    }
}
