//! Folding task events with `TaskAccumulator`.

use warren_host_a2a::{
    Artifact, ArtifactChunk, JsonObject, Message, Part, Role, State, TaskAccumulator, TaskEvent, TaskMetadata,
    TaskStatus,
    client::{Dialect, decode_event},
};

fn build_message(role: Role, text: &str) -> Message {
    Message::new(role, vec![Part::text(text)])
}

fn build_status(state: State, text: &str) -> TaskStatus {
    TaskStatus::now(state, Some(build_message(Role::Agent, text)))
}

fn build_chunk(artifact_id: &str, text: &str, append: bool) -> ArtifactChunk {
    let artifact = Artifact {
        artifact_id: artifact_id.into(),
        name: None,
        description: None,
        parts: vec![Part::text(text)],
        metadata: None,
        extensions: Vec::new(),
    };
    ArtifactChunk { artifact, append, last_chunk: false }
}

fn collect_artifact_texts(artifacts: &[Artifact]) -> Vec<String> {
    artifacts.iter().map(|artifact| artifact.parts.iter().filter_map(Part::as_text).collect()).collect()
}

#[test]
fn chunks_append_to_or_replace_the_artifact_with_their_id() {
    let mut accumulator = TaskAccumulator::default();
    accumulator.add_chunk(build_chunk("first", "a", false));
    accumulator.add_chunk(build_chunk("second", "draft", false));
    accumulator.add_chunk(build_chunk("first", "b", true));
    accumulator.add_chunk(build_chunk("second", "final", false));
    assert_eq!(accumulator.clone().finish(), None, "no status was applied");

    accumulator.set_status(TaskStatus::now(State::Completed, None));
    assert_eq!(collect_artifact_texts(&accumulator.finish().unwrap().artifacts), ["ab", "final"]);
}

#[test]
fn appended_metadata_is_merged_by_key() {
    let mut accumulator = TaskAccumulator::default();
    accumulator.set_status(TaskStatus::now(State::Working, None));
    for metadata in [r#"{"a":1,"b":1}"#, r#"{"b":2.50}"#] {
        let mut chunk = build_chunk("result", "", true);
        chunk.artifact.metadata = Some(JsonObject::parse(metadata.into()).unwrap());
        accumulator.add_chunk(chunk);
    }
    let task = accumulator.finish().unwrap();
    assert_eq!(task.artifacts[0].metadata.as_ref().unwrap().as_str(), r#"{"a":1,"b":2.50}"#);
}

#[test]
fn history_holds_client_messages_and_superseded_status_messages() {
    let mut accumulator = TaskAccumulator::new(Some("task".into()), "context".into()).with_history();
    accumulator.add_client_message(build_message(Role::User, "request"));
    accumulator.set_status(build_status(State::Working, "progress"));
    accumulator.set_status(build_status(State::InputRequired, "question"));
    accumulator.add_client_message(build_message(Role::User, "answer"));
    accumulator.set_status(build_status(State::Completed, "result"));

    let cases: [(_, &[&str]); 3] =
        [(None, &["request", "progress", "question", "answer"]), (Some(1), &["answer"]), (Some(0), &[])];
    for (history_length, expected) in cases {
        let task = accumulator.clone().into_task(TaskMetadata::default(), history_length).unwrap();
        assert_eq!(Vec::from_iter(task.history.iter().flat_map(Message::iter_texts)), expected);
    }
}

#[test]
fn history_is_not_recorded_by_default() {
    let mut accumulator = TaskAccumulator::default();
    accumulator.set_status(build_status(State::Working, "progress"));
    accumulator.set_status(build_status(State::Completed, "result"));
    assert_eq!(accumulator.finish().unwrap().history, []);
}

#[test]
fn direct_reply_completes_without_a_task_id() {
    let reply = build_message(Role::Agent, "hello");
    let event: TaskEvent = TaskEvent::Message(reply.clone());
    let mut accumulator = TaskAccumulator::new(None, "context".into());
    accumulator.apply_event(event);

    let task = accumulator.finish().unwrap();
    assert_eq!(task.status.state, State::Completed);
    assert_eq!(task.status.message, Some(reply));
    assert_eq!(&*task.context_id, "context");
    assert_eq!(task.into_remote_task(), None);
}

#[test]
fn remote_snapshot_replaces_artifacts_and_keeps_an_omitted_context_id() {
    let v1_events = [
        r#"{"artifactUpdate":{"taskId":"t","contextId":"c","artifact":{"artifactId":"old","parts":[{"text":"a"}]}}}"#,
        r#"{"task":{"id":"t","status":{"state":"TASK_STATE_WORKING"},"metadata":{"n":1.0},
            "artifacts":[{"artifactId":"new","parts":[{"text":"b"}]}]}}"#,
        r#"{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_COMPLETED"}}}"#,
    ];
    let v03_events = [
        r#"{"kind":"artifact-update","taskId":"t","contextId":"c",
            "artifact":{"artifactId":"old","parts":[{"kind":"text","text":"a"}]}}"#,
        r#"{"kind":"task","id":"t","status":{"state":"working"},"metadata":{"n":1.0},
            "artifacts":[{"artifactId":"new","parts":[{"kind":"text","text":"b"}]}]}"#,
        r#"{"kind":"status-update","taskId":"t","status":{"state":"completed"}}"#,
    ];
    for (dialect, events) in [(Dialect::V1, v1_events), (Dialect::V03JsonRpc, v03_events)] {
        let mut accumulator = TaskAccumulator::default();
        for json in events {
            accumulator.apply_event(decode_event(dialect, json).unwrap().unwrap());
        }
        let task = accumulator.finish().unwrap().into_remote_task().unwrap();
        assert_eq!(&*task.id, "t");
        assert_eq!(&*task.context_id, "c");
        assert_eq!(task.status.state, State::Completed);
        assert_eq!(collect_artifact_texts(&task.artifacts), ["b"]);
        assert_eq!(task.metadata.unwrap().as_str(), r#"{"n":1.0}"#);
    }
}
