//! The host's imports, with the signatures that wit-bindgen gives them, implemented on the current [`TestHost`].

use std::cell::RefCell;
use std::collections::VecDeque;

use serde_json::Value;

use super::test_host::{CURRENT_HOST, HttpResponse, IS_CANCELING, TestHost, ToolRequest};
use super::validation;
use crate::error::HostError;
use crate::types::content::{Artifact, Message, Reply};

type Result<T> = std::result::Result<T, HostError>;

fn with_host<T>(access: impl FnOnce(&mut TestHost) -> T) -> T {
    CURRENT_HOST.with_borrow_mut(access)
}

fn require_mock<'a, Mock>(mock: &'a mut Option<Mock>, field: &str, name: &str) -> Result<&'a mut Mock> {
    mock.as_mut()
        .ok_or_else(|| HostError::new("denied", format!("{name} is not granted: set `{field}` on the TestHost")))
}

fn require_execute(function_name: &str) -> Result<()> {
    if IS_CANCELING.get() {
        return Err(HostError::new("denied", format!("the cancel handler cannot call `{function_name}`")));
    }
    Ok(())
}

pub mod task {
    use super::*;

    macro_rules! define_getters {
        ($($field:ident: $type:ty),*) => {$(
            pub fn $field() -> $type {
                with_host(|host| Clone::clone(&host.$field))
            }
        )*};
    }

    define_getters!(skill: String, caller: Option<String>, scopes: Vec<String>, restarts: u32, saved: Option<Vec<u8>>);
    define_getters!(accepted_output_modes: Vec<String>, active_extensions: Vec<String>);

    pub fn id() -> String {
        "test-task".into()
    }

    pub fn context_id() -> String {
        "test-context".into()
    }

    pub fn tenant() -> String {
        "default".into()
    }

    pub fn request_metadata() -> Option<String> {
        with_host(|host| host.request_metadata.as_ref().map(Value::to_string))
    }

    pub fn history(limit: Option<u32>) -> Result<Vec<Message>> {
        require_execute("task.history")?;
        let limit = limit.unwrap_or(u32::MAX) as usize;
        Ok(with_host(|host| host.history[host.history.len().saturating_sub(limit)..].to_vec()))
    }

    pub fn artifacts() -> Result<Vec<Artifact>> {
        require_execute("task.artifacts")?;
        Ok(with_host(|host| host.artifacts.clone()))
    }

    pub fn receive(_wait_ms: u32) -> Result<Option<Message>> {
        require_execute("task.receive")?;
        Ok(with_host(|host| host.inbox.pop_front().inspect(|message| host.record_message(message))))
    }

    pub fn working(progress: Option<&Reply>) -> Result<()> {
        require_execute("task.working")?;
        let Some(mut progress) = progress.cloned() else { return Ok(()) };
        validation::normalize_reply(&mut progress)?;
        with_host(|host| {
            host.progress.push(progress.clone());
            host.replace_progress(Some(progress));
        });
        Ok(())
    }

    pub fn emit(artifact: &Artifact, append: bool, _last: bool, state: Option<&[u8]>) -> Result<String> {
        require_execute("task.emit")?;
        let mut chunk = artifact.clone();
        validation::normalize_artifact(&mut chunk)?;
        let id = with_host(|host| host.add_chunk(chunk, append))?;
        state.map_or(Ok(()), checkpoint)?;
        Ok(id)
    }

    pub fn checkpoint(state: &[u8]) -> Result<()> {
        require_execute("task.checkpoint")?;
        with_host(|host| host.saved = Some(state.to_vec()));
        Ok(())
    }

    pub fn flush() -> Result<()> {
        require_execute("task.flush")
    }
}

pub mod log {
    pub fn write(level: crate::types::log::Level, message: &str) {
        super::with_host(|host| host.logs.push((level, message.into())));
    }
}

pub mod settings {
    pub fn all() -> String {
        super::with_host(|host| host.settings.as_ref().map_or("{}".into(), ToString::to_string))
    }
}

pub mod system {
    use std::hash::{BuildHasher, RandomState};

    pub fn sleep(_milliseconds: u32) {}

    pub fn random(length: u32) -> Vec<u8> {
        let hasher = RandomState::new();
        (0..length).map(|index| hasher.hash_one(index) as u8).collect()
    }
}

pub mod state {
    use super::*;
    use crate::types::state::{MAX_KEYS_PER_CALL, Scope};

    pub fn get(scope: Scope, key: &str) -> Result<Option<Vec<u8>>> {
        validation::check_state_entry(key, None)?;
        Ok(with_host(|host| host.state.get(&(scope, key.into())).cloned()))
    }

    pub fn set(scope: Scope, key: &str, value: Option<&[u8]>) -> Result<()> {
        validation::check_state_entry(key, value)?;
        with_host(|host| match value {
            Some(value) => host.state.insert((scope, key.into()), value.to_vec()),
            None => host.state.remove(&(scope, key.into())),
        });
        Ok(())
    }

    pub fn compare_and_swap(scope: Scope, key: &str, expected: Option<&[u8]>, value: Option<&[u8]>) -> Result<bool> {
        validation::check_state_entry(key, value)?;
        if get(scope, key)?.as_deref() == expected { set(scope, key, value).map(|()| true) } else { Ok(false) }
    }

    pub fn keys(scope: Scope, prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
        validation::check_state_entry(prefix, None)?;
        Ok(with_host(|host| {
            let keys = host.state.keys().filter(|(key_scope, _)| *key_scope == scope).map(|(_, key)| key);
            keys.filter(|key| key.starts_with(prefix) && Some(key.as_str()) > after)
                .take(MAX_KEYS_PER_CALL)
                .cloned()
                .collect()
        }))
    }
}

pub mod http {
    use super::*;

    #[derive(Debug)]
    pub struct Response(RefCell<HttpResponse>);

    impl Response {
        pub fn status(&self) -> u16 {
            self.0.borrow().status
        }

        pub fn headers(&self) -> Vec<(String, String)> {
            self.0.borrow().headers.clone()
        }

        pub fn read(&self) -> Result<Option<Vec<u8>>> {
            Ok(Some(std::mem::take(&mut self.0.borrow_mut().body)).filter(|body| !body.is_empty()))
        }
    }

    pub fn send(request: &crate::types::http::Request) -> Result<Response> {
        let mut request = request.clone();
        validation::normalize_http_request(&mut request)?;
        let mut response =
            with_host(|host| require_mock(&mut host.http, "http", &request.url)?(&request.url, &request))?;
        validation::lowercase_header_names(&mut response.headers);
        Ok(Response(response.into()))
    }
}

pub mod models {
    use super::*;
    use crate::types::models::{Answer, ChatRequest, Completion};

    /// Streams its answer word by word.
    #[derive(Debug)]
    pub struct Chat {
        answer: Answer,
        pending: RefCell<Vec<String>>,
    }

    impl Chat {
        pub fn next(&self) -> Result<Option<String>> {
            Ok(self.pending.borrow_mut().pop())
        }

        pub fn finish(&self) -> Result<Completion> {
            self.pending.take();
            let finish_reason = if self.answer.tool_calls.is_empty() { "stop" } else { "tool_calls" }.into();
            Ok(Completion { answer: self.answer.clone(), finish_reason, input_tokens: 0, output_tokens: 0 })
        }
    }

    pub fn granted() -> Vec<String> {
        with_host(|host| host.model.iter().map(|_| "default".into()).collect())
    }

    pub fn start(model: &str, request: &ChatRequest) -> Result<Chat> {
        let answer = with_host(|host| {
            let mock = require_mock(&mut host.model, "model", model)?;
            validation::check_chat_request(request)?;
            mock(model, request)
        })?;
        let pending = RefCell::new(answer.text.split_inclusive(' ').rev().map(Into::into).collect());
        Ok(Chat { answer, pending })
    }
}

pub mod tools {
    use super::*;
    use crate::types::tools::{Output, Tool};

    pub fn granted() -> Result<Vec<Tool>> {
        Ok(with_host(|host| host.tools.clone()))
    }

    pub fn call(server: &str, name: &str, arguments: &str) -> Result<Output> {
        with_host(|host| {
            let mock = require_mock(&mut host.tool_server, "tool_server", server)?;
            let arguments = serde_json::from_str(arguments)
                .map_err(|error| HostError::new("invalid", format!("arguments must be a JSON object: {error}")))?;
            mock(server, &ToolRequest { name: name.into(), arguments: Value::Object(arguments) })
        })
    }
}

pub mod agents {
    use super::*;
    use crate::types::agents::{Chunk, Peer, Report, Request, Status, TaskState, Update};

    /// A turn that has already ended: its updates are its artifacts, then its status.
    #[derive(Debug)]
    pub struct Call {
        address: String,
        report: RefCell<Report>,
        pending: RefCell<VecDeque<Update>>,
    }

    impl Call {
        pub fn next(&self) -> Result<Option<Update>> {
            Ok(self.pending.borrow_mut().pop_front())
        }

        pub fn wait(&self) -> Result<Report> {
            self.pending.take();
            Ok(self.report.borrow().clone())
        }

        pub fn cancel(&self) -> Result<()> {
            let mut report = self.report.borrow_mut();
            if matches!(report.status.state, TaskState::InputRequired | TaskState::AuthRequired) {
                report.status = Status { state: TaskState::Canceled, message: None };
                self.pending.borrow_mut().push_back(Update::Status(report.status.clone()));
            }
            report.task_id.as_ref().map_or(Ok(()), |id| cancel_task(&self.address, id))
        }
    }

    pub fn granted() -> Result<Vec<Peer>> {
        Ok(with_host(|host| host.peers.clone()))
    }

    pub fn send(address: &str, request: &Request) -> Result<Call> {
        let report = with_host(|host| {
            let mock = require_mock(&mut host.peer, "peer", address)?;
            require_execute("agents.send")?;
            let mut request = request.clone();
            validation::normalize_reply(&mut request.message)?;
            for id in [&mut request.skill, &mut request.task_id, &mut request.context_id] {
                validation::clear_if_empty(id);
            }
            mock(address, &request)
        })?;
        let chunks =
            report.artifacts.iter().cloned().map(|artifact| Chunk { artifact, append: false, last_chunk: true });
        let updates = chunks.map(Update::Artifact).chain([Update::Status(report.status.clone())]);
        let pending = RefCell::new(updates.collect());
        Ok(Call { address: address.into(), report: report.into(), pending })
    }

    pub fn ready(calls: &[&Call]) -> Result<u32> {
        if calls.is_empty() { Err(HostError::new("invalid", "`ready` needs at least one call")) } else { Ok(0) }
    }

    pub fn cancel_task(address: &str, task_id: &str) -> Result<()> {
        with_host(|host| {
            if host.peers.is_empty() {
                require_mock(&mut host.peer, "peer", address)?;
            }
            host.canceled.push((address.into(), task_id.into()));
            Ok(())
        })
    }
}
