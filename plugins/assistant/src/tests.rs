use std::cell::RefCell;
use std::rc::Rc;

use warren_sdk::agents::{Peer, Report, Status, TaskState};
use warren_sdk::models::{Answer, ChatMessage, ChatRequest, ToolCall};
use warren_sdk::testing::TestHost;
use warren_sdk::{HostError, Outcome, Part, json, tools};

use crate::AGENT;

type Requests = Rc<RefCell<Vec<ChatRequest>>>;

fn build_text_answer(text: &str) -> Answer {
    Answer { text: text.into(), tool_calls: Vec::new() }
}

fn build_tool_call_answer(name: &str, arguments: &str) -> Answer {
    let call = ToolCall { id: "call-1".into(), name: name.into(), arguments: arguments.into() };
    Answer { text: "Let me see. ".into(), tool_calls: vec![call] }
}

/// The model gives these answers in order, then repeats the last.
fn create_host(script: Vec<Answer>) -> (TestHost, Requests) {
    let requests = Requests::default();
    let recorded_requests = requests.clone();
    let build_tool = |server: &str| tools::Tool {
        server: server.into(),
        name: "look.up".into(),
        description: String::new(),
        input_schema: "{}".into(),
    };
    let host = TestHost {
        settings: Some(json!({"instruction": "Be brief.", "max_steps": 4, "memory_bytes": 400})),
        model: Some(Box::new(move |_, request| {
            recorded_requests.borrow_mut().push(request.clone());
            Ok(script[(recorded_requests.borrow().len() - 1).min(script.len() - 1)].clone())
        })),
        tools: vec![build_tool("first"), build_tool("second")],
        tool_server: Some(Box::new(|server, call| {
            Ok(tools::Output {
                parts: vec![format!("{server} {} {}", call.name, call.arguments).into()],
                is_error: false,
            })
        })),
        ..TestHost::default()
    };
    (host, requests)
}

fn get_last_message(requests: &Requests, index: usize) -> ChatMessage {
    requests.borrow()[index].messages.last().unwrap().clone()
}

fn get_failure_text(outcome: Outcome) -> String {
    match outcome {
        Outcome::Failed(Some(reply)) => reply.text(),
        other => panic!("{other:?}"),
    }
}

fn add_interrupting_peer(host: &mut TestHost) {
    host.peers = vec![Peer {
        address: "flights".into(),
        name: String::new(),
        description: String::new(),
        skills: Vec::new(),
        card: String::new(),
    }];
    host.peer = Some(Box::new(|_, request| {
        let status = match request.task_id.as_deref() {
            Some("child") => Status { state: TaskState::Completed, message: Some(request.message.text().into()) },
            _ => Status { state: TaskState::InputRequired, message: Some("Which day?".into()) },
        };
        Ok(Report { task_id: Some("child".into()), context_id: "shared".into(), status, artifacts: Vec::new() })
    }));
}

#[test]
fn duplicate_tool_names_get_a_suffix_and_the_artifact_is_the_final_answer() {
    let (mut host, requests) =
        create_host(vec![build_tool_call_answer("look_up_2", r#"{"q":1}"#), build_text_answer("It is so.")]);
    assert_eq!(host.send(&AGENT, "Is it?"), Outcome::DONE);
    assert_eq!(get_last_message(&requests, 1), ChatMessage::tool("call-1", r#"second look.up {"q":1}"#));
    assert_eq!(host.artifacts[0].parts, ["It is so.".into()]);
}

#[test]
fn structured_content_is_omitted_only_if_the_text_repeats_it() {
    for (texts, data, expected) in [
        (vec![r#"{ "b": 2, "a": 1 }"#], json!({"a": 1, "b": 2}), r#"{ "b": 2, "a": 1 }"#),
        (vec!["sunny"], json!({"result": "sunny"}), "sunny"),
        (vec!["5"], json!({"result": 5}), "5"),
        (vec!["Oslo", "7"], json!({"result": ["Oslo", 7]}), "Oslo\n7"),
        (vec!["1 row"], json!({"rows": [4]}), "1 row\n{\"rows\":[4]}"),
        (vec![], json!({"rows": []}), r#"{"rows":[]}"#),
    ] {
        let (mut host, requests) = create_host(vec![build_tool_call_answer("look_up", "{}"), build_text_answer("Ok")]);
        let parts = Vec::from_iter(texts.into_iter().map(Part::from).chain([data.into()]));
        host.tool_server = Some(Box::new(move |_, _| Ok(tools::Output { parts: parts.clone(), is_error: false })));
        host.send(&AGENT, "Go");
        assert_eq!(get_last_message(&requests, 1), ChatMessage::tool("call-1", expected));
    }
}

#[test]
fn invalid_tool_calls_return_errors_to_the_model() {
    let (mut host, requests) = create_host(vec![
        build_tool_call_answer("nothing", "{}"),
        build_tool_call_answer("look_up", "{broken"),
        build_text_answer("Sorry."),
    ]);
    assert_eq!(host.send(&AGENT, "Go"), Outcome::DONE);
    assert_eq!(get_last_message(&requests, 1), ChatMessage::tool("call-1", "Error: there is no tool named nothing"));
    assert_eq!(
        get_last_message(&requests, 2),
        ChatMessage::tool("call-1", "Error: the arguments must be a JSON object")
    );
}

#[test]
fn exceeding_max_steps_fails_and_names_the_setting() {
    let (mut host, requests) = create_host(vec![build_tool_call_answer("look_up", "")]);
    assert!(get_failure_text(host.send(&AGENT, "Go")).contains("after 4 steps; `max_steps`"));
    assert_eq!(requests.borrow().len(), 4);
}

#[test]
fn a_limit_error_fails_the_task() {
    let (mut host, _) = create_host(vec![build_tool_call_answer("look_up", "{}")]);
    host.tool_server = Some(Box::new(|_, _| Err(HostError::new("limit", "the budget is spent"))));
    assert_eq!(get_failure_text(host.send(&AGENT, "Go")), "the budget is spent");
}

#[test]
fn input_required_is_relayed_between_peer_and_user() {
    let (mut host, requests) = create_host(vec![
        build_tool_call_answer("ask_flights", r#"{"message":"To Oslo"}"#),
        build_text_answer("Booked."),
    ]);
    add_interrupting_peer(&mut host);
    assert_eq!(host.send(&AGENT, "Fly me"), Outcome::input_required("Which day?"));
    assert_eq!(host.send(&AGENT, "Friday"), Outcome::DONE);
    assert_eq!(requests.borrow()[1].messages[1], ChatMessage::user("Fly me"));
    assert_eq!(get_last_message(&requests, 1), ChatMessage::tool("call-1", "Friday"));
}

#[test]
fn cancel_propagates_to_an_interrupted_peer() {
    let (mut host, _) = create_host(vec![build_tool_call_answer("ask_flights", r#"{"message":"To Oslo"}"#)]);
    add_interrupting_peer(&mut host);
    host.send(&AGENT, "Fly me");
    host.cancel(&AGENT);
    assert_eq!(host.canceled, [("flights".into(), "child".into())]);
}

#[test]
fn history_retains_the_newest_exchanges_within_memory_bytes() {
    let (mut host, requests) = create_host(vec![build_text_answer("Noted.")]);
    for number in 0..20 {
        host.send(&AGENT, format!("fact {number}"));
    }
    let messages = requests.borrow()[19].messages.clone();
    assert_eq!(messages[1..3], [ChatMessage::user("fact 14"), ChatMessage::assistant("Noted.")]);

    host.send(&AGENT, "é".repeat(10_000));
    assert!(host.state.values().all(|value| value.len() < 600));
}

#[test]
fn an_empty_answer_fails_and_is_not_stored() {
    let (mut host, requests) =
        create_host(vec![build_text_answer(""), build_text_answer("\n"), build_text_answer("Hello.")]);
    for _ in 0..2 {
        assert_eq!(get_failure_text(host.send(&AGENT, "Hi")), "the model gave no answer");
    }
    host.send(&AGENT, "Anyone there?");
    assert_eq!(requests.borrow()[2].messages[1..], [ChatMessage::user("Anyone there?")]);
}

#[test]
fn missing_and_unknown_settings_are_named() {
    let (mut host, _) = create_host(vec![build_text_answer("Hi")]);
    host.settings = None;
    assert!(get_failure_text(host.send(&AGENT, "Hi")).contains("missing field `instruction`"));
    host.settings = Some(json!({"instruction": "", "maxsteps": 1}));
    assert!(get_failure_text(host.send(&AGENT, "Hi")).contains("unknown field `maxsteps`"));
}
