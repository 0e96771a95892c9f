//! Commits a group of writes so that a failing write fails alone.
//!
//! A savepoint for each write would journal every page that it changes. Failures are rare, so the group is instead
//! rolled back and run again in parts.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use crate::{
    error::{Result, StoreError},
    sqlite::transaction::Transaction,
};

/// Bounds the search for the write that made a commit fail, because a broken disk fails every attempt.
const MAX_BISECTION_TIME: Duration = Duration::from_secs(2);

pub(super) trait Job: Send {
    /// Runs again after a rollback.
    fn execute(&mut self, transaction: &mut Transaction) -> Result<()>;
    fn send_result(self: Box<Self>, commit_result: Result<()>);
}

struct PendingWrite<F, T> {
    write: F,
    output: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: Fn(&mut Transaction) -> Result<T> + Send, T: Send> Job for PendingWrite<F, T> {
    fn execute(&mut self, transaction: &mut Transaction) -> Result<()> {
        let result = catch_unwind(AssertUnwindSafe(|| (self.write)(transaction)));
        self.output = Some(result.map_err(|_| StoreError::unavailable("the write panicked"))??);
        Ok(())
    }

    fn send_result(self: Box<Self>, commit_result: Result<()>) {
        let Self { output, reply, .. } = *self;
        // The write is committed even if the caller has dropped the receiver.
        if let Some(result) = commit_result.map(|()| output).transpose() {
            let _ = reply.send(result);
        }
    }
}

pub(super) fn create_job<T: Send + 'static>(
    write: impl Fn(&mut Transaction) -> Result<T> + Send + 'static,
) -> (Box<dyn Job>, oneshot::Receiver<Result<T>>) {
    let (reply, receiver) = oneshot::channel();
    (Box::new(PendingWrite { write, output: None, reply }), receiver)
}

/// The step at which a transaction failed.
enum Step {
    Begin,
    Job { index: usize },
    Commit,
}

/// Commits `group` in order, and returns each job with its result.
pub(super) fn commit_group(transaction: &mut Transaction, group: Vec<Box<dyn Job>>) -> Vec<(Box<dyn Job>, Result<()>)> {
    let started_at = Instant::now();
    let mut results = Vec::with_capacity(group.len());
    // A stack, with the earliest jobs on top.
    let mut batches = vec![group];
    while let Some(mut batch) = batches.pop() {
        if batch.is_empty() {
            continue;
        }
        match run_batch(transaction, &mut batch).inspect_err(|_| transaction.roll_back()) {
            Ok(()) => results.extend(batch.into_iter().map(|job| (job, Ok(())))),
            Err((Step::Job { index: 0 }, error)) => {
                results.push((batch.remove(0), Err(error)));
                batches.push(batch);
            }
            // The job may have failed only because an earlier one filled the disk, so it gets a second attempt.
            Err((Step::Job { index }, _)) => batches.extend([batch.split_off(index), batch]),
            Err((Step::Commit, _)) if batch.len() > 1 && started_at.elapsed() < MAX_BISECTION_TIME => {
                batches.extend([batch.split_off(batch.len() / 2), batch]);
            }
            Err((_, error)) => results.extend(batch.into_iter().map(|job| (job, Err(error.clone())))),
        }
    }
    results
}

fn run_batch(transaction: &mut Transaction, batch: &mut [Box<dyn Job>]) -> std::result::Result<(), (Step, StoreError)> {
    transaction.begin().map_err(|error| (Step::Begin, error))?;
    for (index, job) in batch.iter_mut().enumerate() {
        job.execute(transaction).map_err(|error| (Step::Job { index }, error))?;
    }
    transaction.commit().map_err(|error| (Step::Commit, error))
}
