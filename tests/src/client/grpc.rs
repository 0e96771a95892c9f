//! gRPC, through the official stubs and their own JSON mapping.

use a2a_pb::{a2a_service_client::A2aServiceClient, protojson};
use futures::{StreamExt as _, TryStreamExt as _};
use prost::Message;
use serde_json::{Value, json};
use tonic::{
    Request, Status,
    transport::{Channel, Endpoint},
};
use tonic_types::StatusExt as _;

use super::{
    binding::Binding,
    response::{ClientError, ClientResponse, EventStream},
    transport::Transport,
};

fn create_stub(transport: &Transport) -> A2aServiceClient<Channel> {
    let connect = || Endpoint::from_shared(transport.origin.clone()).expect("a URL").connect_lazy();
    A2aServiceClient::new(transport.channel.get_or_init(connect).clone()).max_decoding_message_size(usize::MAX)
}

/// Adds the `tenant` field that corresponds to the transport's base path, unless `params` has one.
fn add_tenant(transport: &Transport, mut params: Value) -> Value {
    let tenant = match Vec::from_iter(transport.path.split('/').skip(1)).as_slice() {
        ["tenants", tenant, "agents", agent] => format!("{tenant}/{agent}"),
        ["tenants", tenant] => tenant.to_string(),
        ["agents", agent] => format!("default/{agent}"),
        _ => String::new(),
    };
    if params["tenant"].is_null() {
        params["tenant"] = tenant.into();
    }
    params
}

/// The stubs and the JSON mapping each have their own copy of every message type.
fn transcode_message<T: Message + Default>(message: &impl Message) -> T {
    T::decode(message.encode_to_vec().as_slice()).expect("the same message")
}

fn build_request<T: Message + Default>(transport: &Transport, message: &impl Message) -> Request<T> {
    let mut request = Request::new(transcode_message(message));
    let client_headers = transport.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in
        client_headers.chain(transport.get_default_version(Binding::Grpc).map(|version| ("a2a-version", version)))
    {
        let name: tonic::metadata::AsciiMetadataKey = name.parse().expect("a header name");
        request.metadata_mut().append(name, value.parse().expect("a header value"));
    }
    request
}

fn convert_status(status: Status) -> ClientError {
    let Some(info) = status.get_details_error_info() else { return ClientError::from_transport(status) };
    let has_retry_hint = status.get_details_retry_info().is_some();
    ClientError { reason: info.reason, message: status.message().into(), has_retry_hint }
}

/// Protobuf has only doubles. Converts whole numbers back to integers, for comparison with what a test sent.
fn restore_integers(value: Value) -> Value {
    match value {
        Value::Number(number) => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < 1e18 => (float as i64).into(),
            _ => number.into(),
        },
        Value::Array(items) => items.into_iter().map(restore_integers).collect(),
        Value::Object(members) => members.into_iter().map(|(key, value)| (key, restore_integers(value))).collect(),
        other => other,
    }
}

macro_rules! to_json {
    ($message:expr, $type:ident) => {
        restore_integers(json!(transcode_message::<protojson::$type>(&$message)))
    };
}

/// Calls a stub method with JSON parameters, and returns the response's headers and message.
macro_rules! call_stub {
    ($transport:expr, $params:expr, $method:ident($type:ident)) => {{
        let message: protojson::$type =
            serde_json::from_value(add_tenant($transport, $params)).expect("valid ProtoJSON");
        let (metadata, message, _) = create_stub($transport)
            .$method(build_request($transport, &message))
            .await
            .map_err(convert_status)?
            .into_parts();
        (metadata.into_headers(), message)
    }};
}

pub(super) async fn call_method(
    transport: &Transport,
    method: &str,
    params: Value,
) -> Result<ClientResponse<Value>, ClientError> {
    macro_rules! call_unary {
        ($method:ident($request:ident) -> $response:ident) => {{
            let (headers, message) = call_stub!(transport, params, $method($request));
            (headers, to_json!(message, $response))
        }};
    }
    let (headers, mut result) = match method {
        "SendMessage" => call_unary!(send_message(SendMessageRequest) -> SendMessageResponse),
        "GetTask" => call_unary!(get_task(GetTaskRequest) -> Task),
        "ListTasks" => call_unary!(list_tasks(ListTasksRequest) -> ListTasksResponse),
        "CancelTask" => call_unary!(cancel_task(CancelTaskRequest) -> Task),
        "CreateTaskPushNotificationConfig" => {
            call_unary!(create_task_push_notification_config(TaskPushNotificationConfig) -> TaskPushNotificationConfig)
        }
        "GetTaskPushNotificationConfig" => {
            call_unary!(get_task_push_notification_config(GetTaskPushNotificationConfigRequest) -> TaskPushNotificationConfig)
        }
        "ListTaskPushNotificationConfigs" => call_unary!(
            list_task_push_notification_configs(ListTaskPushNotificationConfigsRequest)
                -> ListTaskPushNotificationConfigsResponse
        ),
        "DeleteTaskPushNotificationConfig" => {
            let (headers, ()) = call_stub!(
                transport,
                params,
                delete_task_push_notification_config(DeleteTaskPushNotificationConfigRequest)
            );
            (headers, json!({}))
        }
        "GetExtendedAgentCard" => call_unary!(get_extended_agent_card(GetExtendedAgentCardRequest) -> AgentCard),
        other => panic!("gRPC has no unary {other}"),
    };
    // The JSON bindings always write these fields; protobuf omits default values.
    let defaults = match method {
        "ListTasks" => vec![("tasks", json!([])), ("nextPageToken", json!("")), ("totalSize", json!(0))],
        "ListTaskPushNotificationConfigs" => vec![("configs", json!([]))],
        _ => Vec::new(),
    };
    for (field, default) in defaults {
        result.as_object_mut().expect("an object").entry(field).or_insert(default);
    }
    Ok(ClientResponse::new(result, &headers, Binding::Grpc))
}

pub(super) async fn open_stream(
    transport: &Transport,
    method: &str,
    params: Value,
) -> Result<ClientResponse<EventStream>, ClientError> {
    let (headers, stream) = match method {
        "SendStreamingMessage" => call_stub!(transport, params, send_streaming_message(SendMessageRequest)),
        "SubscribeToTask" => call_stub!(transport, params, subscribe_to_task(SubscribeToTaskRequest)),
        other => panic!("gRPC has no stream {other}"),
    };
    let events = stream.map_ok(|event| to_json!(event, StreamResponse)).map_err(convert_status);
    Ok(ClientResponse::new(EventStream(events.boxed()), &headers, Binding::Grpc))
}
