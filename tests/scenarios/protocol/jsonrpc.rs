//! The JSON-RPC binding's wire format, and version negotiation.

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{Binding, Client, Host, Setup, build_text_message, client::for_each_binding, get_status_text};

use super::{assert_invalid_params, get_card, get_error_reason};

const TUTORIAL_REQUEST: &str = r#"{"jsonrpc":"2.0","id":"req-1","method":"message/send","params":{"message":{"role":"user","parts":[{"kind":"text","text":"Hello, A2A!"}]}}}"#;

async fn post_for_text(client: &Client, route: &str, body: impl ToString) -> String {
    let request = client.build_request(Method::POST, route).header("content-type", "application/json");
    let response = request.body(body.to_string()).send().await.unwrap();
    assert_eq!(response.status(), 200);
    response.text().await.unwrap()
}

async fn post_for_json(client: &Client, route: &str, body: impl ToString) -> Value {
    serde_json::from_str(&post_for_text(client, route, body).await).unwrap()
}

fn build_request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params })
}

#[tokio::test]
async fn tutorial_request_works_blocking_and_streaming() {
    let stock_config =
        std::fs::read_to_string(warren_tests::get_workspace_root().join("examples/stock/warren.toml")).unwrap();
    let host = Setup::new(&["reverse", "echo", "ticker"]).config(&stock_config).start().await;
    let expected_parts = json!([{ "kind": "text", "text": "!A2A ,olleH" }]);
    // The second body has a byte order mark and CRLF line endings.
    for body in [TUTORIAL_REQUEST.into(), format!("\u{feff}{}\r\n", TUTORIAL_REQUEST.replace(",\"", ",\r\n\""))] {
        let response = post_for_json(&host.create_client(""), "/", body).await;
        let status = &response["result"]["status"];
        assert_eq!([&response["id"], &response["result"]["kind"], &status["state"]], ["req-1", "task", "completed"]);
        assert_eq!(status["message"]["parts"], expected_parts);
    }

    let stream =
        post_for_text(&host.create_client(""), "/", TUTORIAL_REQUEST.replace("message/send", "message/stream")).await;
    let data = stream.split_terminator("\n\n").map(|event| event.strip_prefix("data: ").unwrap());
    let events: Vec<Value> = data.map(|data| serde_json::from_str(data).unwrap()).collect();
    assert!(events.iter().all(|event| event["id"] == "req-1"));
    let kinds: Vec<_> = events.iter().map(|event| &event["result"]["kind"]).collect();
    assert_eq!(kinds, ["task", "status-update", "artifact-update", "status-update"]);
    let last_event = &events[3]["result"];
    assert_eq!([&last_event["final"], &last_event["status"]["message"]["parts"]], [&json!(true), &expected_parts]);
}

#[tokio::test]
async fn numbers_keep_their_precision_in_json_bindings_and_the_store() {
    const NUMBERS: &str =
        r#"{"m":1,"n":9007199254740993,"wide":123456789012345678901234567890,"price":1.10,"e":1e999}"#;
    let mut host = Host::start_with_plugins(&["echo"]).await;
    let v1_params = json!({ "message": { "messageId": "m", "role": "ROLE_USER", "parts": [{ "data": "HERE" }] } });
    let v03_params = json!({ "message": { "role": "user", "parts": [{ "kind": "data", "data": "HERE" }] } });
    for (route, body) in [
        ("?A2A-Version=1.0", build_request("SendMessage", v1_params.clone())),
        ("?A2A-Version=1.0", build_request("SendStreamingMessage", v1_params.clone())),
        ("", build_request("message/send", v03_params.clone())),
        ("", build_request("message/stream", v03_params)),
        ("/message:send?A2A-Version=1.0", v1_params.clone()),
        ("/message:stream?A2A-Version=1.0", v1_params),
    ] {
        let response =
            post_for_text(&host.create_client(""), route, body.to_string().replace("\"HERE\"", NUMBERS)).await;
        assert_eq!(response.matches(NUMBERS).count(), 2, "once in the history and once in the artifact: {response}");
    }
    host.restart().await;
    let list_response = post_for_text(
        &host.create_client(""),
        "?A2A-Version=1.0",
        build_request("ListTasks", json!({ "includeArtifacts": true })),
    )
    .await;
    assert_eq!(list_response.matches(NUMBERS).count(), 12);

    let grpc_page = host
        .create_client("")
        .with_binding(Binding::Grpc)
        .call_method("ListTasks", json!({ "includeArtifacts": true }))
        .await
        .unwrap();
    let data = &grpc_page["tasks"][0]["artifacts"][0]["parts"][0]["data"];
    assert_eq!(data, NUMBERS, "data that does not fit in doubles is sent as JSON text");
}

#[tokio::test]
async fn invalid_envelope_gets_its_error_code_and_request_id() {
    let host = Host::start_with_plugins(&["echo"]).await;
    for (body, code, id) in [
        (json!([build_request("GetTask", json!({}))]), -32600, json!(null)),
        (json!({ "jsonrpc": "1.0", "id": "a", "method": "tasks/get" }), -32600, json!("a")),
        (json!({ "jsonrpc": "2.0", "id": 1.5 }), -32600, json!(1.5)),
        (json!({ "jsonrpc": "2.0", "id": {}, "method": "tasks/get" }), -32600, json!(null)),
        (json!({ "jsonrpc": "2.0", "method": "tasks/juggle" }), -32601, json!(null)),
        (build_request("tasks/get", json!(["id"])), -32602, json!(7)),
        (
            build_request("message/send", json!({ "message": { "role": "user", "parts": [{ "kind": "x" }] } })),
            -32602,
            json!(7),
        ),
        (build_request("tasks/get", json!({ "id": "none" })), -32001, json!(7)),
    ] {
        let response = post_for_json(&host.create_client(""), "", &body).await;
        assert_eq!([&response["error"]["code"], &response["id"]], [&json!(code), &id], "{body}");
        assert_eq!(response["error"]["data"][0]["domain"], "a2a-protocol.org");
    }
}

#[tokio::test]
async fn every_protojson_encoding_is_accepted() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let parts = json!([{ "raw": "AP_-_w", "media_type": "image/png", "text": null, "data": null }, { "data": null }]);
    let message = json!({ "message_id": "m", "context_id": "c", "task_id": "", "role": 1, "parts": parts, "new": 1 });
    let params = json!({ "message": message, "configuration": { "history_length": "0" }, "metadata": null });
    let response =
        post_for_json(&host.create_agent_client("echo"), "/?a2a-version=1.0.1", build_request("SendMessage", params))
            .await;
    let task = &response["result"]["task"];
    assert_eq!([&task["contextId"], &task["history"]], [&json!("c"), &json!(null)], "{response}");
    assert_eq!(
        task["artifacts"][0]["parts"],
        json!([{ "raw": "AP/+/w==", "mediaType": "image/png" }, { "data": null }])
    );
}

#[tokio::test]
async fn missing_or_unsupported_version_error_names_the_header() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let request = build_request("SendMessage", json!({ "message": build_text_message("ab") }));
    let error = post_for_json(&host.create_client(""), "", &request).await["error"].take();
    assert!(error["code"] == -32009 && error["message"].as_str().unwrap().contains("A2A-Version: 1.0"), "{error}");
    assert_eq!(
        get_status_text(&post_for_json(&host.create_client(""), "?A2A-Version=1.0", &request).await["result"]["task"]),
        "ba"
    );

    let test = async |client: Client| {
        let other_version = if client.binding == Binding::JsonRpc03 { "1.0" } else { "0.3" };
        for version in [other_version, "1.1", "99.0", "one"] {
            let version_error = client
                .clone()
                .header("a2a-version", version)
                .try_send_message(build_text_message("ab"))
                .await
                .unwrap_err();
            assert!(
                version_error.reason == "VERSION_NOT_SUPPORTED" && version_error.message.contains("A2A-Version"),
                "{version_error:?}"
            );
        }
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn disabled_version_is_neither_listed_nor_served() {
    for (enabled_version, interface_count) in [("1.0", 3), ("0.3", 1)] {
        let host = Setup::new(&["echo"]).config(&format!("server.a2a_versions = [{enabled_version:?}]")).start().await;
        let card = get_card(&host.create_client("")).await;
        let versions =
            card["supportedInterfaces"].as_array().unwrap().iter().map(|interface| &interface["protocolVersion"]);
        assert_eq!(Vec::from_iter(versions), vec![enabled_version; interface_count]);
        assert_eq!(card["url"].is_string(), enabled_version == "0.3");
        for_each_binding(Binding::ALL, async |binding| {
            let response = host.create_client("").with_binding(binding).try_send_message(build_text_message("x")).await;
            match (binding == Binding::JsonRpc03) == (enabled_version == "0.3") {
                true => drop(response.unwrap()),
                false => assert_eq!(get_error_reason(response), "VERSION_NOT_SUPPORTED"),
            }
        })
        .await;
    }
}

#[tokio::test]
async fn a_tenant_field_may_repeat_the_url_but_not_contradict_it() {
    let host = Host::start_with_plugins(&["echo", "acme/echo"]).await;
    for_each_binding([Binding::JsonRpc, Binding::Rest], async |binding| {
        let client = host.create_client("/tenants/acme/agents/echo").with_binding(binding);
        let send_to_tenant = async |tenant| {
            client.call_method("SendMessage", json!({ "tenant": tenant, "message": build_text_message("x") })).await
        };
        for tenant in ["", "acme", "acme/echo"] {
            send_to_tenant(tenant).await.unwrap();
        }
        assert_invalid_params(send_to_tenant("default").await, "tenant");
    })
    .await;
}
