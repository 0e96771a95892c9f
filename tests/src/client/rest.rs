//! HTTP+JSON.

use reqwest::Method;
use serde_json::Value;

use super::{
    binding::Binding,
    response::{ClientError, ClientResponse, EventStream},
    transport::Transport,
};

async fn send_request(
    transport: &Transport,
    method: &str,
    mut params: Value,
) -> Result<reqwest::Response, ClientError> {
    let mut take_segment = |field: &str| {
        let value = params.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default();
        let bytes = value.as_str().unwrap_or_default().bytes();
        bytes.map(|byte| format!("%{byte:02X}")).collect::<String>()
    };
    let mut build_configs_route = || format!("/tasks/{}/pushNotificationConfigs", take_segment("taskId"));
    let (http_method, route) = match method {
        "SendMessage" => (Method::POST, "/message:send".into()),
        "SendStreamingMessage" => (Method::POST, "/message:stream".into()),
        "GetTask" => (Method::GET, format!("/tasks/{}", take_segment("id"))),
        "ListTasks" => (Method::GET, "/tasks".into()),
        "CancelTask" => (Method::POST, format!("/tasks/{}:cancel", take_segment("id"))),
        "SubscribeToTask" => (Method::POST, format!("/tasks/{}:subscribe", take_segment("id"))),
        "CreateTaskPushNotificationConfig" => (Method::POST, build_configs_route()),
        "ListTaskPushNotificationConfigs" => (Method::GET, build_configs_route()),
        "GetTaskPushNotificationConfig" => (Method::GET, build_configs_route() + "/" + &take_segment("id")),
        "DeleteTaskPushNotificationConfig" => (Method::DELETE, build_configs_route() + "/" + &take_segment("id")),
        "GetExtendedAgentCard" => (Method::GET, "/extendedAgentCard".into()),
        other => panic!("HTTP+JSON has no {other}"),
    };
    let request = transport.build_request(http_method.clone(), &route);
    let fields = params.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let query = fields.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), Into::into)));
    let request =
        if http_method == Method::POST { request.json(&params) } else { request.query(&Vec::from_iter(query)) };
    let response = transport.execute_request(Binding::Rest, request).await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value = response.json().await.map_err(ClientError::from_transport)?;
    assert_eq!(body["error"]["code"], status.as_u16(), "{body}");
    Err(decode_body(body).expect_err("an error"))
}

fn decode_body(body: Value) -> Result<Value, ClientError> {
    match body.get("error") {
        Some(error) => Err(ClientError::from_details(&error["message"], &error["details"])),
        None => Ok(body),
    }
}

pub(super) async fn call_method(
    transport: &Transport,
    method: &str,
    params: Value,
) -> Result<ClientResponse<Value>, ClientError> {
    let response = send_request(transport, method, params).await?;
    let headers = response.headers().clone();
    Ok(ClientResponse::new(response.json().await.map_err(ClientError::from_transport)?, &headers, Binding::Rest))
}

pub(super) async fn open_stream(
    transport: &Transport,
    method: &str,
    params: Value,
) -> Result<ClientResponse<EventStream>, ClientError> {
    let response = send_request(transport, method, params).await?;
    let headers = response.headers().clone();
    assert_eq!(headers["content-type"], "text/event-stream");
    Ok(ClientResponse::new(EventStream::from_sse(response, decode_body), &headers, Binding::Rest))
}
