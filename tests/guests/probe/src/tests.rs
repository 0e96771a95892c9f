//! Runs the cases of `tests/fixtures` on the SDK's `TestHost`. The README there defines the format and the services.

#[path = "../../../fixtures/cases.rs"]
mod cases;

use std::path::Path;

use warren_sdk::agents::{self, Peer, Report, Status, TaskState};
use warren_sdk::models::{Answer, ChatMessage, ChatRequest, ToolCall};
use warren_sdk::state::Scope;
use warren_sdk::testing::{HttpResponse, TestHost, ToolRequest};
use warren_sdk::{HostError, Outcome, Part, Reply, Value, http, json, tools};

use crate::{AGENT, render};
use cases::{TurnResult, check_cancel_record, check_turn, get_array, list_inputs, load_cases};

const SERVER_AUTHORITY: &str = "service.example.com";

fn handle_http(url: &str, request: &http::Request) -> Result<HttpResponse, HostError> {
    assert_eq!(url, format!("http://{SERVER_AUTHORITY}/echo"));
    assert!(request.headers.iter().all(|(name, _)| name == "x-sent"), "{:?}", request.headers);
    let headers = request.headers.iter().map(|(_, value)| ("X-Seen".into(), value.clone())).collect();
    Ok(HttpResponse { status: 418, headers, body: [request.method.as_bytes(), b" ", &request.body].concat() })
}

fn handle_chat(_model: &str, request: &ChatRequest) -> Result<Answer, HostError> {
    let get_role = |message: &ChatMessage| if matches!(message, ChatMessage::System(_)) { "system" } else { "user" };
    let roles = Vec::from_iter(request.messages.iter().map(get_role)).join(" ");
    let options = render::parse_json(request.options.as_deref().unwrap());
    let call = ToolCall { id: "c1".into(), name: request.tools[0].name.clone(), arguments: "{}".into() };
    Ok(Answer { text: format!("{roles} at {}", options["temperature"]), tool_calls: vec![call] })
}

fn handle_tool_call(_server: &str, request: &ToolRequest) -> Result<tools::Output, HostError> {
    let sum: u64 = get_array(&request.arguments, "numbers").iter().filter_map(Value::as_u64).sum();
    Ok(tools::Output { parts: vec![sum.to_string().into()], is_error: false })
}

fn handle_send(address: &str, request: &agents::Request) -> Result<Report, HostError> {
    assert_eq!([&request.skill, &request.task_id, &request.context_id], [&None; 3]);
    let (status, artifacts) = if address == "peer" {
        (Status { state: TaskState::InputRequired, message: Some("When?".into()) }, Vec::new())
    } else {
        let reversed = String::from_iter(request.message.text().chars().rev());
        (Status { state: TaskState::Completed, message: None }, vec![reversed.into()])
    };
    Ok(Report { task_id: Some("child".into()), context_id: "test-context".into(), status, artifacts })
}

fn create_peer(address: &str, skill_id: &str) -> Peer {
    let skill = agents::Skill { id: skill_id.into(), name: String::new(), description: String::new(), tags: vec![] };
    let name = address.into();
    Peer { address: address.into(), name, description: String::new(), skills: vec![skill], card: "{}".into() }
}

fn create_host_with_mocks() -> TestHost {
    let input_schema = json!({"type": "object"}).to_string();
    TestHost {
        settings: Some(json!({"colour": "grün", "sizes": [1, 2]})),
        http: Some(Box::new(handle_http)),
        model: Some(Box::new(handle_chat)),
        tools: vec![tools::Tool {
            server: "adder".into(),
            name: "add".into(),
            description: "Adds".into(),
            input_schema,
        }],
        tool_server: Some(Box::new(handle_tool_call)),
        peers: vec![create_peer("reverse", "reverse-text"), create_peer("peer", "probe")],
        peer: Some(Box::new(handle_send)),
        ..TestHost::default()
    }
}

fn list_results(host: &TestHost) -> Vec<Value> {
    let results = host.artifacts.iter().filter(|artifact| artifact.name.as_deref() == Some("result"));
    results.map(|artifact| artifact.data().unwrap().unwrap()).collect()
}

fn run_turn(host: &mut TestHost, turn: &Value) -> TurnResult {
    let earlier_count = list_results(host).len();
    host.inbox.extend(get_array(turn, "inbox").iter().map(|text| text.as_str().unwrap().into()));
    let (state, reply) = match host.send(&AGENT, Vec::from_iter(list_inputs(turn).into_iter().map(Part::from))) {
        Outcome::Completed(reply) => ("completed", reply),
        Outcome::InputRequired(reply) => ("input-required", reply),
        Outcome::AuthRequired(reply) => ("auth-required", reply),
        Outcome::Rejected(reply) => ("rejected", reply),
        Outcome::Failed(reply) => ("failed", reply),
        Outcome::Reply(reply) => ("reply", Some(reply)),
    };
    let text = reply.as_ref().map(Reply::text).unwrap_or_default();
    let metadata = reply.and_then(|reply| reply.metadata).as_deref().map(render::parse_json);
    let outcome = json!({"state": state, "text": text, "metadata": metadata});
    TurnResult { outcome, results: list_results(host).split_off(earlier_count) }
}

#[test]
fn test_host_matches_the_fixtures() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
    for case in load_cases(&directory, SERVER_AUTHORITY, "rust") {
        let mut host = if case["granted"] == false { TestHost::default() } else { create_host_with_mocks() };
        for turn in get_array(&case, "turns") {
            check_turn(&case, turn, &run_turn(&mut host, turn));
        }
        if case["cancelRecord"].is_string() {
            host.cancel(&AGENT);
            let record = &host.state[&(Scope::Agent, "canceled/test-task".into())];
            check_cancel_record(&case, &String::from_utf8_lossy(record));
        }
    }
}
