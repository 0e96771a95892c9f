use serde_json::{Value, json};
use warren_tests::{Host, address_to_task, build_message, build_text_message, get_state, get_status_text};

use super::{assert_in_order, create_script_command, run_script};

const A2UI: &str = "https://a2ui.org/a2a-extension/a2ui/v0.8";
const A2UI_TYPE: &str = "application/json+a2ui";
const SLOW_SEARCH: &str = "a3ce929d0e0e4736";

fn get_result_parts(task: &Value) -> &[Value] {
    task["artifacts"][0]["parts"].as_array().unwrap_or_else(|| panic!("no result in {task}"))
}

#[tokio::test]
async fn the_script_lists_and_diagnoses() {
    let (result, progress) = run_script(&mut create_script_command("incidents"), "").await;
    assert_in_order(&progress, &["Fetching the open", "Reading trace 4bf92f3577b34da6", "down to payments-db"]);
    assert_in_order(&result, &["Search is slow", "payments-db, connection pool exhausted", "beginRendering"]);
}

#[tokio::test]
async fn metadata_selects_skill_and_trace_and_extension_adds_a2ui_surface() {
    let host = Host::start_with_plugins(&["incidents"]).await;
    let metadata = json!({ "skill": "diagnose_incident", "trace_id": SLOW_SEARCH });
    let build_request = || json!({ "message": build_text_message("List the open incidents"), "metadata": metadata });
    let plain_response = host.create_client("").call_method("SendMessage", build_request()).await.unwrap();
    let [markdown, data] = get_result_parts(&plain_response["task"]) else { panic!("two parts: {plain_response}") };
    assert_eq!(markdown["mediaType"], "text/markdown");
    assert_eq!(data["data"]["trace_id"], SLOW_SEARCH);
    assert_eq!(data["data"]["path"], json!(["storefront", "search"]));

    let client = host.create_client("").header("a2a-extensions", A2UI);
    let extended_response = client.call_with_extensions("SendMessage", build_request()).await.unwrap();
    assert_eq!(extended_response.extensions, [A2UI]);
    let [_, _, update, begin_rendering] = get_result_parts(&extended_response.result["task"]) else {
        panic!("four parts: {}", extended_response.result)
    };
    for part in [update, begin_rendering] {
        assert_eq!([&part["mediaType"], &part["metadata"]["mimeType"]], [A2UI_TYPE; 2]);
    }
    assert_eq!(
        update["data"]["surfaceUpdate"]["components"][0]["id"],
        begin_rendering["data"]["beginRendering"]["root"]
    );

    let list_task = client.send_message(build_text_message("What is open?")).await;
    let components = get_result_parts(&list_task)[2]["data"]["surfaceUpdate"]["components"].as_array().unwrap();
    let action = components.iter().rev().find_map(|component| component.pointer("/component/Button/action")).unwrap();
    let context_entry = &action["context"][0];
    let context = json!({ context_entry["key"].as_str().unwrap(): context_entry["value"]["literalString"] });
    let user_action = json!({ "userAction": { "name": action["name"], "context": context } });
    let action_task =
        client.send_message(build_message(json!([{ "data": user_action, "mediaType": A2UI_TYPE }]))).await;
    assert_eq!(get_result_parts(&action_task)[1], *data);

    let interrupted_task = host.create_client("").send_message(build_text_message("Diagnose trace 1234")).await;
    assert!(
        get_state(&interrupted_task) == "input-required" && get_status_text(&interrupted_task).contains(SLOW_SEARCH),
        "{interrupted_task}"
    );
    assert_eq!(
        get_result_parts(
            &host
                .create_client("")
                .send_message(address_to_task(&interrupted_task, build_text_message(&SLOW_SEARCH.to_uppercase())))
                .await
        )[1],
        *data
    );
}
