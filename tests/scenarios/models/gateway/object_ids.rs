//! References to the objects that the Responses API stores.

use axum::{Json, response::IntoResponse as _};
use serde_json::{Value, json};
use warren_tests::{assert_op_error, try_run_op};

use super::fixture::{build_post_op, get_success_body, post_json, start_host};
use crate::services::stub::{Stub, build_sse_response};

#[tokio::test]
async fn only_the_tenant_that_received_an_id_can_refer_to_it() {
    let server = Stub::start(|request| {
        let item = json!({"type": "reasoning", "id": "rs_1", "summary": []});
        let response = json!({"id": "resp_1", "output": [item]});
        if request.parse_json()["stream"] != true {
            return Json(response).into_response();
        }
        build_sse_response(&[json!({"item": item}), json!({"item_id": "rs_1"}), json!({"response": response})], false)
    })
    .await;
    let mut host = start_host(&server, "[tenants.other.agents.probe]\nmodels = ['default']").await;
    let url = format!("{}/v1/responses", server.url);
    let response: Value = serde_json::from_str(get_success_body(&post_json(&host, &url, &json!({})).await)).unwrap();
    let item_id = &response["output"][0]["id"];
    let stream = post_json(&host, &url, &json!({"stream": true})).await;
    assert_eq!(get_success_body(&stream).matches(item_id.as_str().unwrap()).count(), 3, "{stream}");

    host.install_plugin("other/probe", "probe");
    host.restart().await;
    let build_follow_up = |response_id: &Value, item_id: &Value| {
        let input = json!([{"type": "item_reference", "id": item_id}]);
        json!({"model": "scripted", "previous_response_id": response_id, "input": input})
    };
    get_success_body(&post_json(&host, &url, &build_follow_up(&response["id"], item_id)).await);
    assert_eq!(server.get_requests()[2].parse_json(), build_follow_up(&json!("resp_1"), &json!("rs_1")));

    let other_client = host.create_client("/tenants/other");
    let post_as_other_tenant = async |body: Value| try_run_op(&other_client, build_post_op(&url, &body)).await;
    for body in [
        json!({"previous_response_id": response["id"]}),
        json!({"previous_response_id": "resp_1"}),
        json!({"input": [{"type": "item_reference", "id": item_id}]}),
        json!({"input": [{"id": "rs_1"}]}),
    ] {
        assert_op_error(&post_as_other_tenant(body).await, "denied", "is not an id that this tenant received");
    }
    get_success_body(
        &post_as_other_tenant(json!({"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]})).await,
    );
    assert_eq!(server.get_requests()[3].parse_json()["input"], json!([{"type": "reasoning", "summary": []}]));
}
