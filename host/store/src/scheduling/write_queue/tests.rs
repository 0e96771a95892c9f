use super::*;

const MILLISECOND: Duration = Duration::from_millis(1);

/// A queue with a simulated clock. Each job is the name of its tenant.
struct Simulation {
    queue: WriteQueue<&'static str>,
    now: Instant,
}

impl Simulation {
    fn new() -> Self {
        Self { queue: WriteQueue::new(create_write_budget()), now: Instant::now() }
    }

    fn push_jobs(&self, tenant: &'static str, cost: usize, job_count: usize) {
        for _ in 0..job_count {
            let permit = (tenant != "host").then(|| self.queue.budget.try_acquire(&tenant.into(), 1).unwrap());
            self.queue.state.lock().push_job(tenant, cost, permit, self.now);
        }
    }

    /// Returns the sorted jobs of the next group, whose commit takes `duration`.
    fn commit_group(&mut self, duration: Duration) -> Vec<&'static str> {
        let mut state = self.queue.state.lock();
        let mut group = state.take_group(self.now);
        self.now += duration;
        state.finish_group(self.now);
        group.sort_unstable();
        group
    }
}

#[test]
fn quantum_is_small_only_while_another_tenant_is_active() {
    let mut simulation = Simulation::new();
    simulation.push_jobs("a", MAX_CONTENDED_QUANTUM / 2, 100);
    assert_eq!(simulation.commit_group(MILLISECOND).len(), 32);
    simulation.push_jobs("b", 100, 1);
    simulation.push_jobs("host", 100, 1);
    assert_eq!(simulation.commit_group(MILLISECOND), ["a", "a", "b", "host"]);
    assert_eq!(simulation.commit_group(ACTIVITY_WINDOW), ["a", "a"]);
    assert_eq!(simulation.commit_group(MILLISECOND).len(), 32);
}

#[test]
fn oversized_write_is_committed_alone_and_pauses_its_tenant() {
    let mut simulation = Simulation::new();
    simulation.push_jobs("a", 8 << 20, 2);
    simulation.push_jobs("b", 100, 1);
    assert_eq!(simulation.commit_group(MILLISECOND), ["b"]);
    simulation.push_jobs("b", 100, 1);
    assert_eq!(simulation.commit_group(50 * MILLISECOND), ["a"], "small writes must not starve a large one");
    assert_eq!(simulation.commit_group(MILLISECOND), ["b"]);
    let ready_at = simulation.queue.state.lock().get_ready_time(simulation.now);
    assert_eq!(ready_at, Some(simulation.now + 49 * MILLISECOND));
    assert!(simulation.commit_group(49 * MILLISECOND).is_empty());
    assert_eq!(simulation.commit_group(MILLISECOND), ["a"]);
    assert_eq!(simulation.queue.get_job_count(), 0);
}

#[test]
fn only_active_tenant_is_never_paused() {
    let mut simulation = Simulation::new();
    simulation.push_jobs("a", 8 << 20, 2);
    assert_eq!(simulation.commit_group(50 * MILLISECOND), ["a"]);
    assert_eq!(simulation.commit_group(50 * MILLISECOND), ["a"]);
}

#[tokio::test]
async fn full_share_blocks_only_its_tenant() {
    use futures::FutureExt as _;
    let queue = WriteQueue::new(create_write_budget());
    let try_enqueue =
        |tenant: Option<&str>| queue.enqueue_job(tenant.map(Id::from).as_ref(), 64 << 20, ()).now_or_never();
    let accepted_count = std::iter::from_fn(|| try_enqueue(Some("a"))).take(100).count();
    assert_eq!(accepted_count, 6);
    assert!(matches!([try_enqueue(Some("b")), try_enqueue(None)], [Some(Ok(())), Some(Ok(()))]));
}
