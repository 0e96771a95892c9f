//! The result of an A2A operation, and the interface through which a binding encodes it.

use serde_json::Value;
use warren_host_a2a::{self as a2a, PushConfig, PushConfigPage, SendResult, Task, TaskPage, Version};
use warren_host_core::EventStream;

use crate::{
    paged::{Envelope, PagedBody},
    response::Response,
};

pub(crate) enum OperationOutput {
    SendResult(SendResult),
    /// With the encoded first event, if it is a large task.
    Stream(EventStream, Option<PagedBody>),
    Task(Task),
    TaskPage(TaskPage),
    /// A large result, already in the binding's envelope.
    Paged(PagedBody),
    PushConfig(PushConfig),
    PushConfigPage(PushConfigPage),
    Card(Value),
    Empty,
}

impl OperationOutput {
    /// The approximate size of the tasks and messages that are in memory.
    pub fn estimate_size(&self) -> usize {
        match self {
            Self::SendResult(result) => result.as_event().estimate_borrowed_size(),
            Self::Task(task) => task.estimate_size(),
            Self::TaskPage(page) => page.tasks.iter().map(Task::estimate_size).sum(),
            _ => 0,
        }
    }
}

pub(crate) trait OutputEncoder: Clone + Send + Sync + 'static {
    fn get_version(&self) -> Version {
        Version::V1
    }

    fn create_envelope(&self) -> Envelope;

    fn encode_output(&self, output: OperationOutput) -> a2a::Result<Response>;
}
