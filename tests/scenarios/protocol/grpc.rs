//! The gRPC binding's wire format.

use a2a_pb as pb;
use prost::Message as _;
use reqwest::{Method, Response};
use serde_json::json;
use warren_tests::{Binding, Client, Host, Setup, build_data_message, build_message, build_text_message, get_texts};

use super::{assert_invalid_params, get_error_reason};

/// Encodes a `SendMessage` request with one part as a length-prefixed gRPC frame.
pub fn encode_send_frame(content: pb::part::Content) -> Vec<u8> {
    let parts = vec![pb::Part { content: Some(content), ..Default::default() }];
    let message = pb::Message { message_id: "m".into(), role: pb::Role::User.into(), parts, ..Default::default() };
    let body = pb::SendMessageRequest { message: Some(message), ..Default::default() }.encode_to_vec();
    [&[0], &(body.len() as u32).to_be_bytes()[..], &body].concat()
}

/// `client` must use HTTP/2.
pub async fn post_frame(client: &Client, method: &str, body: Vec<u8>) -> Response {
    let request = client.build_request(Method::POST, &format!("/lf.a2a.v1.A2AService/{method}"));
    request.header("content-type", "application/grpc").header("a2a-version", "1.0").body(body).send().await.unwrap()
}

#[tokio::test]
async fn tenant_field_selects_the_base_path() {
    let host = Host::start_with_plugins(&["echo", "acme/echo", "acme/reverse"]).await;
    let client = host.create_client("").with_binding(Binding::Grpc);
    let send_to_tenant = async |tenant| {
        client.call_method("SendMessage", json!({ "tenant": tenant, "message": build_text_message("ab") })).await
    };
    for (tenant, path, expected_text) in
        [("", "", "ab"), ("default/echo", "", "ab"), ("acme/reverse", "/tenants/acme", "ba")]
    {
        let task = send_to_tenant(tenant).await.unwrap()["task"].take();
        assert_eq!(get_texts(&host.create_client(path).get_task(&task).await["artifacts"][0]), [expected_text]);
    }
    for unknown in ["nobody", "acme/nobody", "acme/echo/more"] {
        assert_eq!(get_error_reason(send_to_tenant(unknown).await), "NOT_FOUND");
    }
}

#[tokio::test]
async fn a_request_is_bounded_by_the_hosts_limits_not_by_grpcs_default() {
    let host = Setup::new(&["echo"]).config("server.max_body = \"6MiB\"").start().await;
    let client = host.create_client("").with_binding(Binding::Grpc);
    let large_text = "x".repeat(5 << 20);
    assert!(get_texts(&client.send_message(build_text_message(&large_text)).await["artifacts"][0]) == [&large_text]);
    assert_eq!(
        get_error_reason(client.try_send_message(build_text_message(&large_text.repeat(2))).await),
        "REQUEST_TOO_LARGE"
    );
    assert_eq!(
        get_error_reason(client.try_send_message(build_data_message(json!(vec![true; 130_000]))).await),
        "REQUEST_TOO_LARGE"
    );

    // The error quotes the skill, and must still fit within the client's header size limit.
    let mut long_skill_message = build_message(json!([{ "text": "x" }]));
    long_skill_message["metadata"] = json!({ "skill": "é".repeat(20_000) });
    assert_invalid_params(client.try_send_message(long_skill_message).await, "éé");
}

#[tokio::test]
async fn data_too_deep_for_protobuf_arrives_as_text_and_the_task_stays_readable() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let client = host.create_client("").with_binding(Binding::Grpc);
    for (depth, is_text) in [(30, false), (31, true), (99, true)] {
        let nested_value = (0..depth).fold(json!(1), |inner, _| json!({ "a": inner }));
        let task = host
            .create_client("")
            .send_message(build_message(json!([{ "data": nested_value, "metadata": { "deep": nested_value } }])))
            .await;
        let params = json!({ "contextId": task["contextId"], "includeArtifacts": true });
        let page = client.call_method("ListTasks", params).await.unwrap();
        let expected = if is_text { nested_value.to_string().into() } else { nested_value };
        let parts = json!([{ "data": expected, "metadata": { "deep": expected } }]);
        assert_eq!(page["tasks"][0]["artifacts"][0]["parts"], parts, "at depth {depth}");
    }
}

#[tokio::test]
async fn malformed_call_gets_a_grpc_status() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let client = host
        .create_client("")
        .with_http_client(reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap());
    let valid_frame = encode_send_frame(pb::part::Content::Text("x".into()));
    for (case, method, body, status) in [
        ("an unknown method", "Juggle", valid_frame.clone(), "12"),
        ("no message", "SendMessage", Vec::new(), "13"),
        ("half a message", "SendMessage", valid_frame[..valid_frame.len() - 3].into(), "13"),
        ("a false length", "SendMessage", vec![0, 255, 255, 255, 255], "13"),
        ("not protobuf", "SendMessage", vec![0, 0, 0, 0, 2, 255, 255], "13"),
    ] {
        let response = post_frame(&client, method, body).await;
        assert_eq!(response.headers().get("grpc-status").map(|code| code.to_str().unwrap()), Some(status), "{case}");
    }
}

#[tokio::test]
async fn response_over_the_protobuf_value_limit_is_rejected_and_a_smaller_view_is_served() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let task = host.create_client("").send_message(build_data_message(json!(vec![0; 1_000_001]))).await;
    let client = host.create_client("").with_binding(Binding::Grpc);
    let error = client.try_get_task(&task).await.unwrap_err();
    assert!(error.reason == "REQUEST_TOO_LARGE" && error.message.contains("1000000 JSON values"), "{error:?}");
    let page = client.call_method("ListTasks", json!({ "historyLength": 0 })).await.unwrap();
    assert_eq!(page["tasks"][0]["id"], task["id"]);
}
