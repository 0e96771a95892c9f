//! A load generator that records every task that the host acknowledges.

use std::time::Duration;

use futures::StreamExt as _;
use serde_json::Value;
use tokio::{sync::watch, task::JoinSet, time::timeout};
use warren_tests::{Client, ClientError, TIMEOUT, build_text_message};

use super::health::assert_retryable;

const CLIENT_COUNT: usize = 6;

/// Limits CPU usage, since other tests run concurrently.
const REQUEST_INTERVAL: Duration = Duration::from_millis(20);

/// Concurrent clients that each make blocking sends in a loop.
pub struct LoadGenerator {
    acknowledged: watch::Sender<Vec<Value>>,
    failures: watch::Sender<Vec<ClientError>>,
    clients: JoinSet<()>,
}

impl LoadGenerator {
    pub fn start_paced(agent: Client) -> Self {
        Self::start(agent, CLIENT_COUNT, true)
    }

    /// Does not pause after a successful response, so that a request is always in flight.
    pub fn start_unpaced(agent: Client, client_count: usize) -> Self {
        Self::start(agent, client_count, false)
    }

    fn start(agent: Client, client_count: usize, is_paced: bool) -> Self {
        let mut load = Self { acknowledged: Default::default(), failures: Default::default(), clients: JoinSet::new() };
        for _ in 0..client_count {
            let agent = agent.clone();
            let acknowledged = load.acknowledged.clone();
            let failures = load.failures.clone();
            load.clients.spawn(async move {
                loop {
                    let result = agent.try_send_message(build_text_message("under load")).await;
                    let should_pause = is_paced || result.is_err();
                    match result {
                        Ok(task) => acknowledged.send_modify(|tasks| tasks.push(task)),
                        Err(failure) => failures.send_modify(|failures| failures.push(failure)),
                    }
                    if should_pause {
                        tokio::time::sleep(REQUEST_INTERVAL).await;
                    }
                }
            });
        }
        load
    }

    /// Waits for `additional_count` more tasks, and returns all acknowledged tasks.
    pub async fn wait_for_tasks(&self, additional_count: usize) -> Vec<Value> {
        let expected_count = self.acknowledged.borrow().len() + additional_count;
        let mut tasks = self.acknowledged.subscribe();
        let count_reached = tasks.wait_for(|tasks| tasks.len() >= expected_count);
        timeout(TIMEOUT, count_reached).await.expect("the host acknowledges more tasks").unwrap().clone()
    }

    /// Returns all acknowledged tasks. Asserts that every error was a transport error or retryable.
    pub async fn stop(mut self) -> Vec<Value> {
        self.clients.abort_all();
        while let Some(join_result) = self.clients.join_next().await {
            assert!(join_result.unwrap_err().is_cancelled(), "a client panicked");
        }
        self.failures.borrow().iter().filter(|failure| failure.reason != "TRANSPORT").for_each(assert_retryable);
        self.acknowledged.send_replace(Vec::new())
    }

    /// Like `stop`, but asserts that no request failed.
    pub async fn stop_expecting_no_errors(self) -> Vec<Value> {
        let failures = self.failures.clone();
        let tasks = self.stop().await;
        assert!(failures.borrow().is_empty(), "{:?}", *failures.borrow());
        tasks
    }
}

pub async fn assert_persisted(agent: &Client, tasks: &[Value]) {
    let check_task = async |task: &Value| assert_eq!(&agent.get_task(task).await, task);
    futures::stream::iter(tasks).for_each_concurrent(CLIENT_COUNT, check_task).await;
}
