//! `tools/call`: one turn of a task, with progress notifications and cancellation.

use std::{collections::HashMap, mem, sync::Arc};

use http::{StatusCode, header};
use parking_lot::Mutex;
use serde::Serialize;
use tracing::Instrument as _;
use warren_host_a2a::{
    Error, ErrorKind, Id, Message, SendMessageRequest, TaskAccumulator, TaskEvent, TaskEventRef,
    jsonrpc::{self, RequestId},
};
use warren_host_core::{RequestContext, TaskService};

use super::{
    arguments,
    messages::{Params, ResponseEncoder, SESSION_HEADER},
    tool_result::ToolResult,
    tools,
};
use crate::{
    request::Request,
    response::{self, Response},
    sse,
};

/// Identifies the request that a `notifications/cancelled` refers to.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CallKey {
    tenant: Id,
    caller: Id,
    session_id: String,
    request_id: String,
}

impl CallKey {
    /// Returns `None` if the client has no session.
    fn new(request: &Request, context: &RequestContext, request_id: &RequestId) -> Option<Self> {
        Some(Self {
            tenant: context.tenant.name.clone(),
            caller: context.caller.name.clone(),
            session_id: request.get_header(SESSION_HEADER)?.into(),
            request_id: request_id.as_str().into(),
        })
    }
}

struct ActiveCall {
    context: RequestContext,
    task_id: Id,
}

pub(super) struct ToolCalls {
    tasks: Arc<TaskService>,
    /// The calls that this host is streaming to clients that have a session.
    active_calls: Mutex<HashMap<CallKey, ActiveCall>>,
}

impl ToolCalls {
    pub fn new(tasks: Arc<TaskService>) -> Arc<Self> {
        Arc::new(Self { tasks, active_calls: Mutex::default() })
    }

    pub async fn call_tool(
        self: &Arc<Self>,
        request: &Request,
        mut context: RequestContext,
        params: Params,
        encoder: ResponseEncoder,
    ) -> Response {
        let name = params.name.unwrap_or_default();
        let tool = tools::iter_tools(&context).find(|tool| tool.name == name);
        let Some((agent, skill_id)) = tool.map(|tool| (tool.agent.clone(), tool.skill.id.clone())) else {
            let error = Error::invalid_field("name", format_args!("there is no tool {name:?}"));
            return encoder.encode_error(StatusCode::OK, &error);
        };
        context.agent = Some(agent);
        let send_request = match arguments::build_send_request(params.arguments, &skill_id) {
            Ok(send_request) => send_request,
            Err(error) => return encoder.encode_result(ToolResult::from_error(&error)),
        };
        if !request.get_header(header::ACCEPT).is_some_and(|accept| accept.contains(sse::MEDIA_TYPE)) {
            let result = self.tasks.send_message(&context, send_request).await.and_then(|response| {
                accumulate_event(&mut TaskAccumulator::default(), response.result.into())
                    .ok_or(ErrorKind::Internal.into())
            });
            return encoder.encode_result(result.unwrap_or_else(|error| ToolResult::from_error(&error)));
        }
        let progress_encoder = ProgressEncoder {
            calls: self.clone(),
            key: encoder.id.as_ref().and_then(|id| CallKey::new(request, &context, id)),
            context,
            encoder,
            progress_token: params.meta.progress_token,
            accumulator: TaskAccumulator::default(),
            event_count: 0,
        };
        // Spawned, so that a disconnect before the task is stored still cancels the task.
        let stream_task = tokio::spawn(progress_encoder.start_stream(send_request).in_current_span());
        stream_task.await.unwrap_or_else(|_| response::from_error(&ErrorKind::Internal.into()))
    }

    pub fn cancel_call(&self, request: &Request, context: &RequestContext, request_id: &RequestId) {
        let key = CallKey::new(request, context, request_id);
        if let Some(call) = key.and_then(|key| self.active_calls.lock().remove(&key)) {
            self.spawn_cancellation(call);
        }
    }

    fn spawn_cancellation(&self, ActiveCall { context, task_id }: ActiveCall) {
        let tasks = self.tasks.clone();
        // An error means that the task has just ended.
        tokio::spawn(async move { drop(tasks.cancel_task(&context, &task_id).await) });
    }
}

/// If `event` ends the turn, resets `accumulator` and returns the result.
fn accumulate_event(accumulator: &mut TaskAccumulator, event: TaskEvent) -> Option<ToolResult> {
    accumulator.apply_event(event);
    if accumulator.status()?.state.is_active() {
        return None;
    }
    mem::take(accumulator).finish().map(ToolResult::from_task)
}

/// Encodes a turn as progress notifications, followed by its result.
struct ProgressEncoder {
    calls: Arc<ToolCalls>,
    key: Option<CallKey>,
    context: RequestContext,
    encoder: ResponseEncoder,
    progress_token: Option<RequestId>,
    /// Has a task id only while the turn is running.
    accumulator: TaskAccumulator,
    event_count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    progress_token: &'a RequestId,
    progress: u64,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
}

impl ProgressEncoder {
    async fn start_stream(self, send_request: SendMessageRequest) -> Response {
        match self.calls.tasks.send_streaming_message(&self.context, send_request).await {
            Ok(response) => sse::create_stream_response(response.result, self),
            Err(error) => self.encoder.encode_result(ToolResult::from_error(&error)),
        }
    }

    fn create_active_call(&self, task_id: &Id) -> ActiveCall {
        ActiveCall { context: self.context.clone(), task_id: task_id.clone() }
    }
}

impl sse::EventEncoder for ProgressEncoder {
    fn encode_event(&mut self, event: TaskEventRef<'_>, output: &mut Vec<u8>) {
        self.event_count += 1;
        if let Some(result) = accumulate_event(&mut self.accumulator, event.into_owned()) {
            return sse::write_data(&self.encoder.wrap_result(result), output);
        }
        if let (TaskEventRef::Task(task), Some(key)) = (event, &self.key) {
            self.calls.active_calls.lock().insert(key.clone(), self.create_active_call(&task.id));
        }
        let Some(progress_token) = &self.progress_token else {
            // Events reset the keep-alive timer, so each one must write at least an SSE comment.
            return output.extend_from_slice(b":\n\n");
        };
        let status_message = match event {
            TaskEventRef::StatusUpdate { status, .. } => status.message.as_ref(),
            _ => None,
        };
        let message = status_message.into_iter().flat_map(Message::iter_texts).collect();
        let params = ProgressParams { progress_token, progress: self.event_count, message };
        sse::write_data(&jsonrpc::Request::notification("notifications/progress", params), output);
    }

    fn encode_error(&mut self, error: &Error, output: &mut Vec<u8>) {
        // Prevents cancellation on drop: the client did not disconnect, and recovery may still finish the task.
        self.accumulator = TaskAccumulator::default();
        sse::write_data(&self.encoder.wrap_result(ToolResult::from_error(error)), output);
    }
}

impl Drop for ProgressEncoder {
    fn drop(&mut self) {
        if let Some(key) = &self.key {
            self.calls.active_calls.lock().remove(key);
        }
        // Since revision 2026-07-28, closing the stream cancels the call. In earlier revisions it must not.
        if let Some(task_id) = self.accumulator.task_id().filter(|_| self.encoder.is_stateless_revision) {
            self.calls.spawn_cancellation(self.create_active_call(task_id));
        }
    }
}
