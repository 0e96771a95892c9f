//! JSON-RPC, in both versions.

use futures::{StreamExt as _, future, stream};
use serde_json::{Value, json};

use super::{
    binding::Binding,
    response::{ClientError, ClientResponse, EventStream},
    transport::Transport,
    v03,
};

async fn post_request(
    transport: &Transport,
    binding: Binding,
    method: &str,
    params: Value,
) -> Result<reqwest::Response, ClientError> {
    let (method, params) =
        if binding == Binding::JsonRpc03 { v03::convert_request(method, params) } else { (method, params) };
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    transport.execute_request(binding, transport.build_request(reqwest::Method::POST, "").json(&body)).await
}

fn decode_reply(binding: Binding, method: &str, mut reply: Value) -> Result<Value, ClientError> {
    match (reply.get("error"), binding) {
        (Some(error), _) => Err(ClientError::from_details(&error["message"], &error["data"])),
        (None, Binding::JsonRpc03) => Ok(v03::convert_result(method, reply["result"].take())),
        (None, _) => Ok(reply["result"].take()),
    }
}

pub(super) async fn call_method(
    transport: &Transport,
    binding: Binding,
    method: &str,
    params: Value,
) -> Result<ClientResponse<Value>, ClientError> {
    let response = post_request(transport, binding, method, params).await?;
    let headers = response.headers().clone();
    let reply = response.json().await.map_err(ClientError::from_transport)?;
    Ok(ClientResponse::new(decode_reply(binding, method, reply)?, &headers, binding))
}

pub(super) async fn open_stream(
    transport: &Transport,
    binding: Binding,
    method: &str,
    params: Value,
) -> Result<ClientResponse<EventStream>, ClientError> {
    let response = post_request(transport, binding, method, params).await?;
    let headers = response.headers().clone();
    let method = method.to_owned();
    if headers["content-type"] != "text/event-stream" {
        let reply = response.json().await.map_err(ClientError::from_transport)?;
        return Err(decode_reply(binding, &method, reply).expect_err("a stream or an error"));
    }
    let mut events = EventStream::from_sse(response, move |reply| decode_reply(binding, &method, reply));
    if binding == Binding::JsonRpc03 {
        // In 0.3 an error is the stream's only event.
        let first_event = events.try_next().await.expect("a first event")?;
        events = EventStream(stream::once(future::ok(first_event)).chain(events.0).boxed());
    }
    Ok(ClientResponse::new(events, &headers, binding))
}
