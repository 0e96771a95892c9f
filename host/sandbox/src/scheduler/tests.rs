use std::{
    future::{pending, poll_fn},
    path::Path,
    sync::{Arc, atomic::Ordering},
    task::{Context, Poll, Waker},
    thread,
    time::Duration,
};

use futures::FutureExt as _;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use warren_host_config::Config;

use super::{
    Scheduler,
    metered_sandbox::MeteredSandbox,
    run_queues::{RunQueues, get_thread_cpu_time},
};
use crate::{agent_config::ResolvedAgentConfig, fault::Fault, usage::UsageMeter};

const WORKER_THREAD_NAME: &str = "warren-guest";

/// The agent's `limits.cpu` is 10 ms.
fn create_agent_config(meter: &UsageMeter) -> Arc<ResolvedAgentConfig> {
    let config = Config::parse("[limits]\ncpu = \"10ms\"", Path::new("warren.toml")).unwrap();
    Arc::new(ResolvedAgentConfig::new(meter, &Arc::new(config), &"acme".into(), &"echo".into()))
}

/// The agent's mean poll duration is too long for inline polling.
fn create_slow_agent_config() -> Arc<ResolvedAgentConfig> {
    let agent_config = create_agent_config(&UsageMeter::default());
    agent_config.mean_poll_nanos.store(1_000_000, Ordering::Relaxed);
    agent_config
}

fn create_pending_sandbox(agent_config: &Arc<ResolvedAgentConfig>) -> MeteredSandbox<()> {
    MeteredSandbox::new(pending().boxed(), agent_config.clone())
}

fn poll_for(sandbox: &mut MeteredSandbox<()>, duration: Duration) -> Poll<wasmtime::Result<()>> {
    sandbox.poll(&mut Context::from_waker(Waker::noop()), || duration)
}

/// Spins on the thread's CPU clock, so the amount charged does not depend on the machine's load.
fn consume_cpu_time(duration: Duration) {
    let start = get_thread_cpu_time();
    while get_thread_cpu_time() - start < duration {}
}

fn is_on_worker_thread() -> bool {
    thread::current().name() == Some(WORKER_THREAD_NAME)
}

/// Drives `RunQueues` with a single worker on the test's thread, and records the order of the jobs.
#[derive(Clone, Default)]
struct QueueFixture {
    queues: Arc<RunQueues>,
    run_order: Arc<Mutex<Vec<&'static str>>>,
}

impl QueueFixture {
    fn push_job(&self, tenant: &str, label: &'static str, job: impl FnOnce(&Self) + Send + 'static) {
        let fixture = self.clone();
        let future = async move {
            fixture.run_order.lock().push(label);
            job(&fixture);
        };
        let (runnable, task) = async_task::spawn(future, |_| unreachable!("a job completes in one poll"));
        task.detach();
        self.queues.push_runnable(&tenant.into(), runnable);
    }

    /// Pushes a job that uses `cpu_millis` of CPU time, and stops the worker once `job_count` jobs have run.
    fn push_cpu_job(&self, tenant: &str, label: &'static str, cpu_millis: u64, job_count: usize) {
        self.push_job(tenant, label, move |fixture| {
            consume_cpu_time(Duration::from_millis(cpu_millis));
            if fixture.run_order.lock().len() == job_count {
                fixture.queues.close();
            }
        });
    }

    fn run_jobs(&self) -> Vec<&'static str> {
        self.queues.run_worker();
        self.run_order.lock().clone()
    }
}

#[test]
fn the_tenant_with_the_least_cpu_time_runs_first() {
    let fixture = QueueFixture::default();
    fixture.push_cpu_job("acme", "acme-1", 50, 5);
    fixture.push_cpu_job("acme", "acme-2", 0, 5);
    for label in ["globex-1", "globex-2", "globex-3"] {
        fixture.push_cpu_job("globex", label, 0, 5);
    }
    assert_eq!(fixture.run_jobs(), ["acme-1", "globex-1", "globex-2", "globex-3", "acme-2"]);
}

#[test]
fn an_idle_tenant_accumulates_no_credit() {
    let fixture = QueueFixture::default();
    fixture.push_cpu_job("acme", "acme-1", 80, 5);
    fixture.push_job("acme", "acme-2", |fixture| {
        // With credit for the 80 ms, both of these would run before `acme-3`.
        fixture.push_cpu_job("globex", "globex-1", 30, 5);
        fixture.push_cpu_job("globex", "globex-2", 0, 5);
    });
    fixture.push_cpu_job("acme", "acme-3", 0, 5);
    assert_eq!(fixture.run_jobs().last(), Some(&"globex-2"));
}

#[test]
fn a_completion_is_not_delayed_indefinitely_by_runnable_guests() {
    let fixture = QueueFixture::default();
    let (sender, mut receiver) = oneshot::channel();
    fixture.push_job("acme", "completes", |fixture| fixture.queues.push_completion(sender));
    fixture.push_job("acme", "exceeds the delay", |_| consume_cpu_time(Duration::from_millis(10)));
    fixture.push_job("acme", "closes", |fixture| fixture.queues.close());
    fixture.push_job("acme", "keeps the queue non-empty", |_| {});
    assert_eq!(fixture.run_jobs().len(), 3);
    assert_eq!(receiver.try_recv(), Err(oneshot::error::TryRecvError::Closed));
}

#[test]
fn cpu_time_is_metered_without_rounding_loss() {
    let meter = UsageMeter::default();
    let mut sandbox = create_pending_sandbox(&create_agent_config(&meter));
    for _ in 0..10 {
        assert!(poll_for(&mut sandbox, Duration::from_nanos(1500)).is_pending());
    }
    assert_eq!(meter.get_totals()[0].2.cpu_micros, 15);
}

#[test]
fn a_sandbox_faults_once_it_exceeds_the_cpu_limit() {
    let mut sandbox = create_pending_sandbox(&create_agent_config(&UsageMeter::default()));
    assert!(poll_for(&mut sandbox, Duration::from_millis(10)).is_pending());
    let Poll::Ready(Err(error)) = poll_for(&mut sandbox, Duration::from_nanos(1)) else { panic!("expected a fault") };
    assert!(matches!(error.downcast_ref(), Some(Fault::Cpu(_))));
}

#[test]
fn a_completed_sandbox_keeps_its_result_over_the_cpu_limit() {
    let mut sandbox = MeteredSandbox::new(async { Ok(()) }.boxed(), create_agent_config(&UsageMeter::default()));
    assert!(matches!(poll_for(&mut sandbox, Duration::from_secs(1)), Poll::Ready(Ok(()))));
}

#[test]
fn inline_polling_follows_the_mean_poll_duration() {
    let agent_config = create_agent_config(&UsageMeter::default());
    let poll_new_sandboxes = |sandbox_count, duration| {
        for _ in 0..sandbox_count {
            let _ = poll_for(&mut create_pending_sandbox(&agent_config), duration);
        }
        create_pending_sandbox(&agent_config).can_poll_inline()
    };
    assert!(poll_new_sandboxes(1, Duration::from_secs(1)), "one outlier must not offload the agent");
    assert!(!poll_new_sandboxes(10, Duration::from_millis(1)));
    assert!(poll_new_sandboxes(50, Duration::from_micros(10)));
}

#[tokio::test]
async fn a_fast_agent_runs_inline_and_a_slow_agent_on_a_worker() {
    let scheduler = Scheduler::start().unwrap();
    let run_sandbox = |agent_config| scheduler.run_sandbox(agent_config, async { Ok(is_on_worker_thread()) }.boxed());
    assert!(!run_sandbox(create_agent_config(&UsageMeter::default())).await.unwrap());
    assert!(run_sandbox(create_slow_agent_config()).await.unwrap());
}

#[tokio::test]
async fn a_sandbox_moves_to_a_worker_after_its_inline_budget() {
    let agent_config = Arc::new(ResolvedAgentConfig::new(
        &UsageMeter::default(),
        &Arc::new(Config::parse("", Path::new("warren.toml")).unwrap()),
        &"acme".into(),
        &"echo".into(),
    ));
    let sandbox = async {
        let started_on_worker = is_on_worker_thread();
        consume_cpu_time(Duration::from_millis(2));
        tokio::task::yield_now().await;
        Ok((started_on_worker, is_on_worker_thread()))
    };
    let scheduler = Scheduler::start().unwrap();
    assert_eq!(scheduler.run_sandbox(agent_config, sandbox.boxed()).await.unwrap(), (false, true));
}

#[tokio::test]
async fn a_worker_stops_a_sandbox_that_never_completes() {
    let sandbox = poll_fn(|context| {
        consume_cpu_time(Duration::from_millis(1));
        context.waker().wake_by_ref();
        Poll::<wasmtime::Result<()>>::Pending
    });
    let scheduler = Scheduler::start().unwrap();
    let error = scheduler.run_sandbox(create_slow_agent_config(), sandbox.boxed()).await.unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(Fault::Cpu(_))));
}

#[tokio::test]
async fn dropping_the_future_destroys_an_offloaded_sandbox() {
    let (started_sender, started_receiver) = oneshot::channel();
    let (drop_guard, drop_receiver) = oneshot::channel::<()>();
    let sandbox = async move {
        let _drop_guard = drop_guard;
        started_sender.send(()).unwrap();
        pending::<wasmtime::Result<()>>().await
    };
    let scheduler = Scheduler::start().unwrap();
    tokio::select! {
        result = scheduler.run_sandbox(create_slow_agent_config(), sandbox.boxed()) => panic!("completed: {result:?}"),
        _ = started_receiver => {}
    }
    assert!(drop_receiver.await.is_err());
}

#[tokio::test]
#[should_panic(expected = "host call panicked")]
async fn a_panic_on_a_worker_propagates_to_the_caller() {
    let scheduler = Scheduler::start().unwrap();
    let sandbox = async { panic!("host call panicked") };
    let _: wasmtime::Result<()> = scheduler.run_sandbox(create_slow_agent_config(), sandbox.boxed()).await;
}
