//! `warren send`.

use std::process::Stdio;

use axum::{Json, http::StatusCode, response::IntoResponse as _};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt as _;
use warren_tests::{Host, Setup, get_state};

use super::run_warren;
use crate::delegation::support::{build_result_response, start_json_rpc_agent};
use crate::services::{
    secrets::SECRET,
    stub::{ConnectionDetector, Stub, build_sse_response},
};

#[tokio::test]
async fn send_streams_prompts_and_reports_failure_in_both_versions() {
    for version in ["1.0", "0.3"] {
        let setup =
            Setup::new(&["reverse", "ticker", "probe"]).config(&format!("server.a2a_versions = [\"{version}\"]"));
        let host = setup.start().await;
        let [reverse, ticker, probe] =
            ["reverse", "ticker", "probe"].map(|name| format!("{}/agents/{name}", host.get_address()));
        assert_eq!(run_warren(&host, &["send", &reverse, "Hello,", "A2A!"], "").await.1, "!A2A ,olleH\n");
        assert_eq!(
            run_warren(&host, &["send", &host.url, "--skill", "reverse-text", "-"], "\u{feff}abc\r\n").await.1,
            "cba\n"
        );
        assert!(
            run_warren(&host, &["send", &ticker, "--data", r#"{"chunks":3,"delayMs":1}"#], "")
                .await
                .1
                .starts_with("123\n")
        );

        let task: Value =
            serde_json::from_str(&run_warren(&host, &["send", &reverse, "--json", "ab"], "").await.1).unwrap();
        assert_eq!((get_state(&task), &task["artifacts"][0]["parts"][0]["text"]), ("completed".into(), &json!("ba")));
        assert_eq!(task["metadata"]["warren"]["agent"], "reverse");

        let input_required_args =
            ["send", &probe, "--data", r#"{"op":"end","state":"input-required","text":"Which city?"}"#];
        let (succeeded, stdout, stderr) = run_warren(&host, &input_required_args, "Lisbon\n").await;
        assert!(succeeded && stderr == "Which city?\n" && stdout.contains(r#""text":"Lisbon""#), "{stdout}{stderr}");
        let (succeeded, _, stderr) = run_warren(&host, &input_required_args, "").await;
        let id = stderr.split("--task ").nth(1).expect("a --task hint").trim();
        assert!(
            !succeeded && run_warren(&host, &["send", &probe, "--task", id, "Porto"], "").await.1.contains("Porto")
        );

        let failing_op = r#"{"op":"end","state":"failed","text":"no \u001b[2Jluck"}"#;
        let (succeeded, _, stderr) = run_warren(&host, &["send", &probe, "--data", failing_op], "").await;
        assert!(!succeeded && stderr.ends_with("ended as failed: no \u{fffd}[2Jluck\n"), "{stderr}");
        let (succeeded, stdout, _) =
            run_warren(&host, &["send", &probe, "--data", r#"{"op":"end","state":"reply","text":"bare"}"#], "").await;
        assert!(succeeded && stdout == "bare\n", "{stdout}");
    }
}

#[tokio::test]
async fn send_attaches_and_saves_files_and_sends_the_api_key() {
    let setup = Setup::new(&["echo"]).config("tenants.default.keys.me = { env = \"MINE\" }").env("MINE", SECRET);
    let host = setup.start().await;
    let image = [0x89, 0, 0xff];
    std::fs::write(host.temp_directory().join("photo.png"), image).unwrap();
    let (succeeded, _, stderr) = run_warren(&host, &["send", &host.url, "hi"], "").await;
    assert!(!succeeded && stderr.contains("401") && stderr.contains("--key"), "{stderr}");
    for name in ["out/photo.png", "out/photo-2.png"] {
        let (succeeded, _, stderr) =
            run_warren(&host, &["send", &host.url, "--key", SECRET, "-f", "photo.png", "--save", "out"], "").await;
        assert!(succeeded && stderr.contains(name), "{stderr}");
        assert_eq!(std::fs::read(host.temp_directory().join(name)).unwrap(), image);
    }
    for (arguments, cause) in [
        ([&*host.url, "-f", "absent.txt"], "cannot read absent.txt"),
        ([&*host.create_agent_client("x").get_url(), "a", "b"], "no agent card"),
    ] {
        let (succeeded, _, stderr) =
            run_warren(&host, &[&["send", "--key", SECRET], &arguments[..]].concat(), "").await;
        assert!(!succeeded && stderr.contains(cause), "{stderr}");
    }
}

#[tokio::test]
async fn sigint_cancels_the_task() {
    let host = Host::start_with_plugins(&["ticker"]).await;
    let mut command = host.build_command();
    command
        .args(["send", &host.url, "--data", r#"{"chunks":1000,"delayMs":200}"#])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    assert_eq!(child.stdout.as_mut().unwrap().read_u8().await.unwrap(), b'1');
    kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
    assert!(!child.wait_with_output().await.unwrap().status.success());
    assert_eq!(
        get_state(&host.create_client("").call_method("ListTasks", json!({})).await.unwrap()["tasks"][0]),
        "canceled"
    );
}

#[tokio::test]
async fn a_task_is_polled_when_its_agent_does_not_stream_or_the_stream_breaks() {
    for streaming in [false, true] {
        let other_listener = ConnectionDetector::new();
        let card = json!({"url": format!("http://127.0.0.1:{}/rpc", other_listener.get_port()), "capabilities": {"streaming": streaming}});
        let agent = Stub::start(move |request| {
            let file = json!({"kind": "file", "file": {"name": "../.profile", "bytes": "aGk="}});
            let build_reply = |state, parts| {
                let artifacts = json!([{"artifactId": "a", "parts": parts}]);
                json!({"result": {"kind": "task", "id": "t", "contextId": "c", "status": {"state": state}, "artifacts": artifacts}})
            };
            let [first_part, second_part] = ["one ", "two"].map(|text| json!({"kind": "text", "text": text}));
            match &*request.target {
                "/.well-known/agent.json" => Json(card.clone()).into_response(),
                "/rpc" if request.parse_json()["method"] == "tasks/get" => {
                    Json(build_reply("completed", json!([first_part, second_part, file]))).into_response()
                }
                "/rpc" if streaming => build_sse_response(&[build_reply("working", json!([first_part]))], false),
                "/rpc" => Json(build_reply("working", json!([first_part]))).into_response(),
                _ => StatusCode::NOT_FOUND.into_response(),
            }
        });
        let agent = agent.await;
        let setup = Setup::new(&[]);
        let (succeeded, stdout, stderr) = run_warren(&setup, &["send", &agent.url, "hi", "--save", "out"], "").await;
        assert!(succeeded && stdout == "one two\n", "{stdout}{stderr}");
        assert_eq!(std::fs::read(setup.temp_directory().join("out/profile")).unwrap(), b"hi");
        assert_eq!(agent.get_requests()[2].parse_json()["params"]["configuration"]["blocking"], streaming);
        assert!(
            !other_listener.has_connection(),
            "the card's URL must not redirect the client to another internal address"
        );
    }
}

#[tokio::test]
async fn an_answer_is_printed_once_however_the_agent_repeats_it() {
    let build_parts = |texts: &[&str]| Value::from_iter(texts.iter().map(|text| json!({ "text": text })));
    let build_chunk = |id: &str, parts: Value, append: bool| json!({ "artifactUpdate": { "taskId": "t", "artifact": { "artifactId": id, "parts": parts }, "append": append } });
    let build_status = |parts: Value| json!({ "statusUpdate": { "taskId": "t", "status": { "state": "TASK_STATE_COMPLETED", "message": { "parts": parts } } } });
    let first_chunk = build_chunk("a", build_parts(&["one "]), false);
    let second_chunk = build_chunk("a", build_parts(&["two"]), true);
    let data_parts = json!([{ "data": { "n": 1 } }]);
    let merged_artifacts = json!([{ "artifactId": "a", "parts": build_parts(&["one two", " three"]) }]);
    let snapshot =
        json!({ "task": { "id": "t", "status": { "state": "TASK_STATE_COMPLETED" }, "artifacts": merged_artifacts } });
    for (last_events, expected_output) in [
        (vec![build_status(json!([]))], "one two\n"),
        (vec![build_status(build_parts(&["one two\n"]))], "one two\n"),
        (vec![build_status(build_parts(&["one ", "two"]))], "one two\n"),
        (vec![build_status(build_parts(&["one two", "Done."]))], "one two\nDone.\n"),
        (vec![build_chunk("a", build_parts(&["one two"]), false), build_status(json!([]))], "one two\n"),
        (vec![build_chunk("a", build_parts(&["other"]), false), build_status(json!([]))], "one two\nother\n"),
        (
            vec![build_chunk("b", build_parts(&["three"]), false), build_status(build_parts(&["one two"]))],
            "one two\nthree\n",
        ),
        (vec![build_chunk("b", data_parts.clone(), false), build_status(data_parts)], "one two\n{\"n\":1}\n"),
        (vec![snapshot], "one two three\n"),
    ] {
        let events = [first_chunk.clone(), second_chunk.clone()].into_iter().chain(last_events);
        let events = Vec::from_iter(events.map(|event| json!({ "result": event })));
        let agent = start_json_rpc_agent("1.0", true, move |_| build_sse_response(&events, false)).await;
        let (succeeded, stdout, stderr) = run_warren(&Setup::new(&[]), &["send", &agent.url, "hi"], "").await;
        assert_eq!((succeeded, &*stdout), (true, expected_output), "{stderr}");
    }
}

#[tokio::test]
async fn timeout_applies_to_a_polled_task_that_does_not_change() {
    let task = json!({ "id": "t", "status": { "state": "TASK_STATE_WORKING" } });
    let agent = start_json_rpc_agent("1.0", false, move |_| build_result_response(json!({ "task": task }))).await;
    let (succeeded, _, stderr) = run_warren(&Setup::new(&[]), &["send", &agent.url, "hi", "--timeout", "2s"], "").await;
    assert!(!succeeded && stderr.contains("did not change for 2s"), "{stderr}");
}
