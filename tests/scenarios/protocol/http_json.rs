//! The HTTP+JSON binding's wire format.

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{Host, build_text_message, get_state};

use super::script::build_input_required_message;

#[tokio::test]
async fn an_error_has_its_status_and_names_its_cause() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let client = host.create_client("").header("a2a-version", "1.0");
    for (method, route, body, status, fragment) in [
        (Method::GET, "/tasks/none", "", 404, "Task not found"),
        (Method::GET, "/tasks/%ff%00", "", 404, "Task not found"),
        (Method::GET, "/tasks?status=RUNNING", "", 400, "TASK_STATE_WORKING"),
        (Method::GET, "/tasks?pageSize=many", "", 400, "pageSize"),
        (Method::GET, "/tasks?statusTimestampAfter=yesterday", "", 400, "statusTimestampAfter"),
        (Method::GET, "/tasks/a/b/c/d", "", 404, "no route"),
        (Method::GET, "/acme/tasks", "", 400, "tenant"),
        (Method::GET, "/message:send", "", 405, "allows POST"),
        (Method::POST, "/v1/message:send", "{}", 404, "JSON-RPC only"),
        (Method::POST, "/message:send", "{\"message\":", 400, "Parse error"),
        (Method::POST, "/message:send", "[]", 400, "JSON object"),
        (Method::POST, "/message:stream", "", 400, "message"),
    ] {
        let request = client.build_request(method, route).header("content-type", "application/json");
        let response = request.body(body).send().await.unwrap();
        assert_eq!(response.status(), status, "{route}");
        let error = response.json::<Value>().await.unwrap()["error"].take();
        assert!(error["code"] == status && error["message"].as_str().unwrap().contains(fragment), "{route}: {error}");
        assert_eq!(error["details"][0]["@type"], "type.googleapis.com/google.rpc.ErrorInfo");
    }
}

#[tokio::test]
async fn response_has_the_a2a_media_type_unless_only_json_is_named() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let client = host.create_client("").header("a2a-version", "1.0");
    for (request_type, accept_header, status, response_type) in [
        ("application/json", "*/*", 200, "application/json"),
        ("Application/A2A+JSON; charset=utf-8", "*/*", 200, "application/a2a+json"),
        ("application/json", "text/html, application/a2a+json;q=0.9", 200, "application/a2a+json"),
        ("text/plain", "*/*", 415, "application/a2a+json"),
        ("text/plain", "application/json", 415, "application/json"),
    ] {
        let request = client.build_request(Method::POST, "/message:send").header("content-type", request_type);
        let body = json!({ "message": build_text_message("x") }).to_string();
        let response = request.header("accept", accept_header).body(body).send().await.unwrap();
        assert_eq!(response.status(), status, "{request_type}");
        assert_eq!(response.headers()["content-type"], response_type);
    }
}

#[tokio::test]
async fn route_accepts_a_tenant_prefix_and_path_parameters_override_the_body() {
    let host = Host::start_with_plugins(&["acme/probe"]).await;
    let client = host.create_client("/tenants/acme").header("a2a-version", "1.0");
    let target_task = host.create_client("/tenants/acme").send_message(build_input_required_message()).await;
    let other_task = host.create_client("/tenants/acme").send_message(build_input_required_message()).await;
    let route = format!("/acme/tasks/{}%3Acancel/", target_task["id"].as_str().unwrap());
    let response =
        client.build_request(Method::POST, &route).json(&json!({ "id": other_task["id"] })).send().await.unwrap();
    let canceled_task: Value = response.json().await.unwrap();
    assert_eq!((&canceled_task["id"], get_state(&canceled_task).as_str()), (&target_task["id"], "canceled"));
    assert_eq!(client.get_task(&other_task).await, other_task);
}
