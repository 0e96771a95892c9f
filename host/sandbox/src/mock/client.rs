//! Remote procedure calls from one turn to the mocks in the test process.

use std::fmt::Display;

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use warren_host_outbound::{Code, Error, Result};

use crate::{bindings::types, log_level::LogLevel};

/// Exceeds the default `limits.resources` (256), which bounds the calls that a guest has in flight.
const MAX_QUEUED_CALLS: usize = 1024;

pub(super) type Reply = Result<Value, types::Error>;

pub(super) struct Call {
    pub method: &'static str,
    pub params: Value,
    /// None for a notification.
    pub reply_sender: Option<oneshot::Sender<Reply>>,
}

pub struct MockClient {
    calls: mpsc::Sender<Call>,
    /// Bounded by `limits.log`.
    logs: Mutex<Vec<(LogLevel, String)>>,
    test_error: Mutex<Option<String>>,
}

impl MockClient {
    pub(super) fn new() -> (Self, mpsc::Receiver<Call>) {
        let (calls, receiver) = mpsc::channel(MAX_QUEUED_CALLS);
        (Self { calls, logs: Mutex::default(), test_error: Mutex::default() }, receiver)
    }

    /// Calls `method` with the tuple `params`.
    pub(super) async fn call_method<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: impl Serialize,
    ) -> Result<T> {
        self.receive_reply(method, self.start_call(method, params)).await
    }

    /// Enqueues the call at once, so that the mock gets it even if the turn never waits for the reply.
    pub(super) fn start_call(&self, method: &'static str, params: impl Serialize) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        self.enqueue_call(Call { method, params: json!(params), reply_sender: Some(sender) });
        receiver
    }

    pub(super) async fn receive_reply<T: DeserializeOwned>(
        &self,
        method: &str,
        receiver: oneshot::Receiver<Reply>,
    ) -> Result<T> {
        match receiver.await.map_err(|_| Code::Unavailable.with_message("the test has disconnected"))? {
            Ok(value) => serde_json::from_value(value).map_err(|error| self.reject_reply(method, error)),
            Err(types::Error { code, message }) => {
                use Code::*;
                let mut codes = [Denied, Invalid, NotFound, Limit, Timeout, Unavailable].into_iter();
                Err(match codes.find(|candidate| candidate.as_str() == code) {
                    Some(code) => code.with_message(message),
                    None => self.reject_reply(method, format_args!("{code:?} is not an error code of the host")),
                })
            }
        }
    }

    pub(super) fn send_notification(&self, method: &'static str, params: impl Serialize) {
        self.enqueue_call(Call { method, params: json!(params), reply_sender: None });
    }

    /// The last call waits for space in the queue, since the test would block forever without it.
    pub(super) async fn send_result(&self, result: Result<impl Serialize, String>) {
        // An error means that the test has disconnected.
        let _ = self.calls.send(Call { method: "finish", params: json!([result]), reply_sender: None }).await;
    }

    fn enqueue_call(&self, call: Call) {
        if self.calls.try_send(call).is_err() {
            self.fail_test(format!("more than {MAX_QUEUED_CALLS} calls are waiting for the test's mocks"));
        }
    }

    /// Fails the test too, since the guest may handle the returned error and hide the mistake in the mock.
    pub(super) fn reject_reply(&self, method: &str, cause: impl Display) -> Error {
        let message = format!("the mock's reply to {method} is not valid: {cause}");
        self.fail_test(message.clone());
        Code::Invalid.with_message(message)
    }

    fn fail_test(&self, message: String) {
        self.test_error.lock().get_or_insert(message);
    }

    pub(super) fn take_test_error(&self) -> Option<String> {
        self.test_error.lock().take()
    }

    pub(crate) fn write_log(&self, level: LogLevel, text: &str) {
        self.logs.lock().push((level, text.into()));
    }

    pub(super) fn get_logs(&self, start_index: usize) -> Vec<(LogLevel, String)> {
        self.logs.lock()[start_index..].to_vec()
    }
}
