//! `warren.adk.SessionService`, with an agent that counts its calls in session, user, app and temporary state.

use serde_json::{Value, json};
use warren_tests::build_message;

use super::fixture::{Project, create_caller, get_last_artifact_text};

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_adk_state_is_shared_by_scope() {
    let project = Project::create("python-adk").await;
    project.use_guest("session-py");
    let host = project.build_and_serve("").await;
    let file = json!({ "raw": "AP/+gA==", "mediaType": "image/png" });
    let text = json!({ "text": "count" });
    let cases = [
        ("alice", "first", &file, [1, 1, 1, 1], vec!["00fffe80"]),
        ("alice", "first", &text, [2, 2, 2, 1], vec!["00fffe80"]),
        ("alice", "second", &text, [1, 3, 3, 1], vec![]),
        ("bob", "first", &text, [1, 1, 4, 1], vec![]),
    ];
    for (caller, context_id, part, counters, files) in cases {
        let mut request_message = build_message(json!([part]));
        request_message["contextId"] = context_id.into();
        let task = create_caller(&host, caller).send_message(request_message).await;
        let result: Value = serde_json::from_str(&get_last_artifact_text(&task)).unwrap();
        assert_eq!(
            result,
            json!({ "counters": counters, "files": files, "sessionCount": 1 }),
            "{caller}, {context_id}"
        );
    }
}
