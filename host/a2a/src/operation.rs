//! The A2A operations and their method names.

use crate::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    SendMessage,
    SendStreamingMessage,
    GetTask,
    ListTasks,
    CancelTask,
    SubscribeToTask,
    CreatePushConfig,
    GetPushConfig,
    ListPushConfigs,
    DeletePushConfig,
    GetExtendedCard,
}

/// Each operation with its method name in A2A 1.0 and, if it has one, in A2A 0.3.
const METHOD_NAMES: [(Operation, &str, Option<&str>); 11] = [
    (Operation::SendMessage, "SendMessage", Some("message/send")),
    (Operation::SendStreamingMessage, "SendStreamingMessage", Some("message/stream")),
    (Operation::GetTask, "GetTask", Some("tasks/get")),
    (Operation::ListTasks, "ListTasks", None),
    (Operation::CancelTask, "CancelTask", Some("tasks/cancel")),
    (Operation::SubscribeToTask, "SubscribeToTask", Some("tasks/resubscribe")),
    (Operation::CreatePushConfig, "CreateTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/set")),
    (Operation::GetPushConfig, "GetTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/get")),
    (Operation::ListPushConfigs, "ListTaskPushNotificationConfigs", Some("tasks/pushNotificationConfig/list")),
    (Operation::DeletePushConfig, "DeleteTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/delete")),
    (Operation::GetExtendedCard, "GetExtendedAgentCard", Some("agent/getAuthenticatedExtendedCard")),
];

impl Operation {
    /// Returns the operation called `name`, and the protocol version that defines that name.
    pub fn from_method_name(name: &str) -> Option<(Self, Version)> {
        METHOD_NAMES.iter().find_map(|&(operation, v1_name, v03_name)| {
            if v1_name == name {
                Some((operation, Version::V1))
            } else {
                (v03_name == Some(name)).then_some((operation, Version::V03))
            }
        })
    }

    /// Returns `None` if `version` does not have this operation.
    pub fn get_method_name(self, version: Version) -> Option<&'static str> {
        let &(_, v1_name, v03_name) = METHOD_NAMES.iter().find(|(operation, ..)| *operation == self)?;
        match version {
            Version::V1 => Some(v1_name),
            Version::V03 => v03_name,
        }
    }

    /// Whether the response is a stream of events.
    pub fn is_streaming(self) -> bool {
        matches!(self, Self::SendStreamingMessage | Self::SubscribeToTask)
    }
}
