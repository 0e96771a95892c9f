use std::{path::Path, sync::Arc, time::Duration};

use tokio::time::Instant;
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_config::Config;

use super::{Admission, Permit, Priority, ResourceRequest, TenantLoad, Ticket, controller::QueuedTicket};
use crate::{agent_config::ResolvedAgentConfig, memory_plan::MemoryPlan, usage::UsageMeter};

const MIB: u64 = 1 << 20;
const SMALL_REQUEST: ResourceRequest = ResourceRequest { slot_count: 1, memory_bytes: MIB, input_bytes: 1 };

struct Fixture {
    admission: Arc<Admission>,
    config: Arc<Config>,
}

/// `quota` is the quota of the tenant `acme`. The host has 1 GiB of memory.
fn parse_config(quota: &str) -> Config {
    let text = format!("[server]\nmemory = \"1GiB\"\n[tenants.acme]\nquota = {{ {quota} }}");
    Config::parse(&text, Path::new("warren.toml")).unwrap()
}

impl Fixture {
    fn new(slot_count: usize, quota: &str) -> Self {
        Self {
            admission: Admission::with_memory_plan(slot_count, MemoryPlan::new(4096 * MIB)),
            config: Arc::new(parse_config(quota)),
        }
    }

    fn request_permit(&self, tenant: &str, request: ResourceRequest, priority: Priority) -> a2a::Result<Ticket> {
        let agent_config =
            ResolvedAgentConfig::new(&UsageMeter::default(), &self.config, &tenant.into(), &"echo".into());
        self.admission.request_permit(&agent_config, request, priority)
    }

    fn request_new_turn(&self, tenant: &str) -> a2a::Result<Ticket> {
        self.request_permit(tenant, SMALL_REQUEST, Priority::New)
    }

    #[track_caller]
    fn acquire_permit(&self, tenant: &str) -> Permit {
        expect_granted(self.request_new_turn(tenant))
    }

    /// Acquires permits until a request is no longer granted immediately.
    fn acquire_all_permits(&self, tenant: &str, request: ResourceRequest, priority: Priority) -> Vec<Permit> {
        std::iter::from_fn(|| match self.request_permit(tenant, request, priority) {
            Ok(Ticket::Granted(permit)) => Some(permit),
            _ => None,
        })
        .collect()
    }

    fn get_load(&self, tenant: &str) -> TenantLoad {
        self.admission.get_tenant_loads().into_iter().find(|load| &*load.tenant == tenant).unwrap()
    }
}

#[track_caller]
fn expect_granted(result: a2a::Result<Ticket>) -> Permit {
    let Ticket::Granted(permit) = result.unwrap() else { panic!("expected a permit, but the request was queued") };
    permit
}

#[track_caller]
fn expect_queued(result: a2a::Result<Ticket>) -> QueuedTicket {
    let Ticket::Queued(receiver) = result.unwrap() else { panic!("expected a queued request, but it was granted") };
    receiver
}

#[track_caller]
fn assert_rejected(result: a2a::Result<Ticket>, expected_message: &str) {
    let Err(error) = result else { panic!("expected a rejection, but the request was accepted") };
    assert_eq!(error.kind, ErrorKind::ResourceExhausted);
    assert!(error.to_string().contains(expected_message), "{error}");
}

#[test]
fn dropping_a_permit_releases_its_resources() {
    let fixture = Fixture::new(10, "");
    let permit = fixture.acquire_permit("acme");
    let load = fixture.get_load("acme");
    assert_eq!((load.running, load.memory), (1, MIB));
    drop(permit);
    let load = fixture.get_load("acme");
    assert_eq!((load.running, load.memory), (0, 0));
}

#[test]
fn requests_over_the_running_quota_are_granted_in_fifo_order() {
    let fixture = Fixture::new(10, "running = 1");
    let permit = fixture.acquire_permit("acme");
    let mut first = expect_queued(fixture.request_new_turn("acme"));
    let mut second = expect_queued(fixture.request_new_turn("acme"));
    assert_eq!(fixture.get_load("acme").queued, 2);
    let _other_tenant_permit = fixture.acquire_permit("globex");

    drop(permit);
    let permit = first.try_recv().unwrap();
    assert!(second.try_recv().is_err());
    drop(permit);
    assert!(second.try_recv().is_ok());
}

#[test]
fn a_small_request_does_not_overtake_a_queued_one() {
    let fixture = Fixture::new(10, r#"memory = "10MiB""#);
    let _permit = fixture.acquire_permit("acme");
    let large_request = ResourceRequest { memory_bytes: 10 * MIB, ..SMALL_REQUEST };
    let _large = expect_queued(fixture.request_permit("acme", large_request, Priority::New));
    expect_queued(fixture.request_new_turn("acme"));
}

#[test]
fn waiting_tenants_are_served_round_robin() {
    let fixture = Fixture::new(1, "");
    let mut permit = fixture.acquire_permit("acme");
    let mut receivers =
        ["acme", "acme", "globex", "globex"].map(|tenant| expect_queued(fixture.request_new_turn(tenant)));
    for expected_index in [0, 2, 1, 3] {
        drop(permit);
        permit = receivers[expected_index].try_recv().unwrap_or_else(|_| panic!("request {expected_index} is queued"));
    }
}

#[test]
fn one_tenant_cannot_take_every_slot() {
    let fixture = Fixture::new(200, "");
    let permits = fixture.acquire_all_permits("acme", SMALL_REQUEST, Priority::New);
    // 190 slots are unreserved, and the tenant must leave 1/32 of its own count free.
    assert_eq!(permits.len(), 185);
    fixture.acquire_permit("globex");
}

#[test]
fn one_tenant_cannot_take_all_memory() {
    let fixture = Fixture::new(1000, "");
    let request = ResourceRequest { memory_bytes: 16 * MIB, ..SMALL_REQUEST };
    let permits = fixture.acquire_all_permits("acme", request, Priority::New);
    assert_eq!(permits.len(), 62);
    expect_granted(fixture.request_permit("globex", request, Priority::New));
}

#[test]
fn delegated_turns_use_the_reserve_and_never_queue() {
    let fixture = Fixture::new(20, "");
    let permits = fixture.acquire_all_permits("acme", SMALL_REQUEST, Priority::New);
    assert_eq!(permits.len(), 19);
    let _delegated = expect_granted(fixture.request_permit("acme", SMALL_REQUEST, Priority::Delegated));
    assert_rejected(fixture.request_permit("acme", SMALL_REQUEST, Priority::Delegated), "delegated task");
}

#[test]
fn delegated_turns_bypass_the_running_quota_and_the_queue() {
    let fixture = Fixture::new(10, "running = 1");
    let _parent = fixture.acquire_permit("acme");
    let mut queued = expect_queued(fixture.request_new_turn("acme"));
    let child = expect_granted(fixture.request_permit("acme", SMALL_REQUEST, Priority::Delegated));
    assert_eq!(fixture.get_load("acme").running, 1);
    drop(child);
    assert!(queued.try_recv().is_err());
}

#[test]
fn a_full_queue_rejects_new_turns_and_queues_accepted_turns_up_to_their_limit() {
    let fixture = Fixture::new(2, "running = 1, queued = 1");
    let _permit = fixture.acquire_permit("acme");
    let _queued = expect_queued(fixture.request_new_turn("acme"));
    assert_rejected(fixture.request_new_turn("acme"), "queue is full at 1");
    let request_accepted_turn = || fixture.request_permit("acme", SMALL_REQUEST, Priority::Accepted);
    let _accepted: Vec<_> = (0..7).map(|_| expect_queued(request_accepted_turn())).collect();
    assert_rejected(request_accepted_turn(), "queue is full at 8");
}

#[test]
fn abandoned_requests_and_cancel_handlers_do_not_fill_the_queue() {
    let fixture = Fixture::new(10, "running = 1, queued = 1");
    let _permit = fixture.acquire_permit("acme");
    drop(expect_queued(fixture.request_new_turn("acme")));
    assert_eq!(fixture.get_load("acme").queued, 0);
    let cancel_request = ResourceRequest { input_bytes: 0, ..SMALL_REQUEST };
    let _cancel_handler = expect_queued(fixture.request_permit("acme", cancel_request, Priority::Accepted));
    expect_queued(fixture.request_new_turn("acme"));
}

#[test]
fn queued_input_bytes_are_bounded() {
    let fixture = Fixture::new(10, "running = 1");
    let permit = fixture.acquire_permit("acme");
    let large_request = ResourceRequest { input_bytes: 100 * MIB, ..SMALL_REQUEST };
    let mut large = expect_queued(fixture.request_permit("acme", large_request, Priority::New));
    assert_rejected(fixture.request_permit("acme", large_request, Priority::New), "queued message bytes");
    drop(permit);
    let _permit = large.try_recv().unwrap();
    expect_queued(fixture.request_permit("acme", large_request, Priority::New));
}

#[test]
fn a_memory_loan_delays_requests_until_it_is_dropped() {
    let fixture = Fixture::new(10, "");
    let loans = [1024 * MIB, 600 * MIB].map(|bytes| fixture.admission.borrow_memory(bytes).unwrap());
    assert!(fixture.admission.borrow_memory(400 * MIB).is_none());
    let request = ResourceRequest { memory_bytes: 900 * MIB, ..SMALL_REQUEST };
    let mut queued = expect_queued(fixture.request_permit("acme", request, Priority::New));
    drop(loans);
    assert!(queued.try_recv().is_ok());
}

#[test]
fn a_request_that_can_never_fit_is_rejected() {
    let fixture = Fixture::new(10, r#"memory = "8MiB""#);
    for (tenant, memory_bytes) in [("acme", 9 * MIB), ("globex", 1025 * MIB)] {
        let request = ResourceRequest { memory_bytes, ..SMALL_REQUEST };
        assert_rejected(fixture.request_permit(tenant, request, Priority::New), "quota.memory or server.memory");
    }
}

#[test]
fn memory_growth_stops_at_the_quota() {
    let fixture = Fixture::new(10, r#"memory = "8MiB""#);
    let mut permit = fixture.acquire_permit("acme");
    assert!(permit.try_grow_memory(8 * MIB));
    assert!(!permit.try_grow_memory(8 * MIB + 1));
    assert!(permit.try_grow_memory(MIB));
    assert_eq!(fixture.get_load("acme").memory, 8 * MIB);
    drop(permit);
    assert_eq!(fixture.get_load("acme").memory, 0);
}

#[test]
fn raising_the_quota_grants_queued_requests() {
    let fixture = Fixture::new(10, "running = 1");
    let _permit = fixture.acquire_permit("acme");
    let mut queued = expect_queued(fixture.request_new_turn("acme"));
    fixture.admission.reconfigure(&parse_config("running = 2"));
    assert!(queued.try_recv().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_request_that_times_out_is_skipped() {
    let fixture = Fixture::new(1, "");
    let permit = fixture.acquire_permit("acme");
    let first = fixture.request_new_turn("acme").unwrap();
    let second = fixture.request_new_turn("acme").unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    assert!(first.wait_for_permit(deadline).await.is_none());
    assert_eq!(Instant::now(), deadline);
    drop(permit);
    assert!(second.wait_for_permit(deadline + Duration::from_secs(60)).await.is_some());
}
