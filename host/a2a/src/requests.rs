//! The parameters and results of the operations. The `tenant` field is omitted: the server reads it for routing.

use serde::{Deserialize, Serialize};

use crate::{
    id::Id,
    json::JsonObject,
    message::Message,
    protojson::{deserialize_integer, deserialize_non_empty, deserialize_nullable},
    task::{State, Task},
    timestamp::Timestamp,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SendMessageRequest {
    pub message: Message,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub configuration: SendConfiguration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<JsonObject>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SendConfiguration {
    #[serde(
        alias = "accepted_output_modes",
        deserialize_with = "deserialize_nullable",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub accepted_output_modes: Vec<String>,
    #[serde(rename = "taskPushNotificationConfig", alias = "task_push_notification_config")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push: Option<PushConfig>,
    #[serde(
        alias = "history_length",
        deserialize_with = "deserialize_integer",
        skip_serializing_if = "Option::is_none"
    )]
    pub history_length: Option<i32>,
    #[serde(alias = "return_immediately", deserialize_with = "deserialize_nullable")]
    pub return_immediately: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetTaskRequest {
    pub id: Id,
    #[serde(default, alias = "history_length", deserialize_with = "deserialize_integer")]
    pub history_length: Option<i32>,
}

/// The parameters of `CancelTask` and `SubscribeToTask`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct TaskRef {
    pub id: Id,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListTasksRequest {
    #[serde(alias = "context_id", deserialize_with = "deserialize_non_empty")]
    pub context_id: Option<Id>,
    #[serde(deserialize_with = "State::deserialize_optional")]
    pub status: Option<State>,
    #[serde(alias = "page_size", deserialize_with = "deserialize_integer")]
    pub page_size: Option<i32>,
    #[serde(alias = "page_token", deserialize_with = "deserialize_non_empty")]
    pub page_token: Option<String>,
    #[serde(alias = "history_length", deserialize_with = "deserialize_integer")]
    pub history_length: Option<i32>,
    #[serde(alias = "status_timestamp_after")]
    pub status_timestamp_after: Option<Timestamp>,
    #[serde(alias = "include_artifacts", deserialize_with = "deserialize_nullable")]
    pub include_artifacts: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskPage {
    pub tasks: Vec<Task>,
    pub next_page_token: String,
    pub page_size: u32,
    pub total_size: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PushConfig {
    #[serde(default, deserialize_with = "deserialize_non_empty", skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    #[serde(
        default,
        alias = "task_id",
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub task_id: Option<Id>,
    pub url: String,
    #[serde(default, deserialize_with = "deserialize_non_empty", skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<Authentication>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Authentication {
    pub scheme: String,
    #[serde(default, deserialize_with = "deserialize_non_empty", skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
}

/// The parameters of `GetTaskPushNotificationConfig` and `DeleteTaskPushNotificationConfig`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PushConfigRef {
    #[serde(alias = "task_id")]
    pub task_id: Id,
    pub id: Id,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListPushConfigsRequest {
    #[serde(alias = "task_id")]
    pub task_id: Id,
    #[serde(default, alias = "page_size", deserialize_with = "deserialize_integer")]
    pub page_size: Option<i32>,
    #[serde(default, alias = "page_token", deserialize_with = "deserialize_non_empty")]
    pub page_token: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PushConfigPage {
    pub configs: Vec<PushConfig>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub next_page_token: String,
}
