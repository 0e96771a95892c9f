//! The A2A client's card cache and polling fallback.

use std::time::Duration;

use http::HeaderMap;
use serde_json::json;
use warren_host_a2a::{Message, Part, Role, SendMessageRequest, State};
use warren_host_config::Endpoint;
use warren_host_outbound::{A2aClient, EgressClient};

use crate::stub_server::{StubServer, build_json_response, build_response};

fn build_card_response() -> String {
    build_json_response(json!({
        "capabilities": { "streaming": true },
        "supportedInterfaces": [{ "url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
    }))
}

#[tokio::test]
async fn clones_share_the_card_cache() {
    let server = StubServer::start(vec![build_card_response(), build_card_response()]).await;
    let endpoint = Endpoint::new(&server.url, None, None).unwrap();
    let client = A2aClient::new(EgressClient::new().unwrap());
    client.clone().connect(&endpoint).await.unwrap();
    client.connect(&endpoint).await.unwrap();
    assert_eq!(server.get_request_bodies().len(), 1);
}

#[tokio::test]
async fn active_task_is_polled_after_its_stream_ends() {
    let build_task = |state| json!({ "id": "task", "contextId": "context", "status": { "state": state } });
    let first_event = json!({ "result": { "task": build_task("TASK_STATE_WORKING") } });
    let server = StubServer::start(vec![
        build_card_response(),
        build_response(200, "content-type: text/event-stream", format!("data: {first_event}\n\n")),
        build_response(503, "content-length: 0", ""),
        build_json_response(json!({ "result": build_task("TASK_STATE_COMPLETED") })),
    ])
    .await;
    let endpoint = Endpoint::new(&server.url, None, None).unwrap();
    let agent = A2aClient::new(EgressClient::new().unwrap()).connect(&endpoint).await.unwrap();
    let message = Message::new(Role::User, vec![Part::text("hello")]);
    let request = SendMessageRequest { message, configuration: Default::default(), metadata: None };
    let turn = agent.send_message(&request, HeaderMap::new(), Duration::from_secs(30)).await.unwrap();

    assert_eq!(turn.finish().await.unwrap().status.state, State::Completed);
    let requests = server.get_request_bodies();
    assert_eq!(requests[1]["method"], "SendStreamingMessage");
    assert_eq!(requests[3], json!({ "jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": { "id": "task" } }));
}
