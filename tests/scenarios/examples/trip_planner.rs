use serde_json::json;
use warren_tests::{Setup, build_text_message, get_state, get_status_text, get_texts, get_workspace_root};

use super::{assert_in_order, create_script_command, run_script};

// One test, so that the Python agent is compiled once.
#[tokio::test]
async fn planner_requests_date_merges_results_and_tolerates_missing_agents() {
    let (result, progress) =
        run_script(&mut create_script_command("trip-planner"), "2030-02-30\n 2030-05-04 \r\n").await;
    let question = "On which date do you leave for Lisbon?";
    assert_in_order(&progress, &[question, question, "Asking flights, hotels, currency, guide"]);
    // A Saturday, so not the weekday fare. The flight is 185 euros and the hotel 3 × 90, at 1.1 to the euro.
    let itinerary = [
        "# 3 nights in Lisbon from 2030-05-04",
        "XX103, leaving at 13:40, 204 USD",
        "Casa Exemplo, until 2030-05-07, 297 USD",
        "Alfama; Belém Tower; the Oceanarium\n",
        "501 USD",
        "Sample data",
    ];
    assert_in_order(&result, &itinerary);

    // The flights agent has another name, there is no currency agent, and no hotel takes one night.
    let config = std::fs::read_to_string(get_workspace_root().join("examples/trip-planner/warren.toml")).unwrap();
    let setup = Setup::new(&["planner", "hotels", "guide"]).config(&config.replace("\"flights\"", "\"air\""));
    setup.install_plugin("air", "flights");
    let host = setup.start().await;
    let task = host
        .create_client("")
        .send_message(build_text_message("A trip to TORONTO on 2030-05-06, 1 night, in USD"))
        .await;
    assert_eq!(get_state(&task), "completed", "{task}");
    let artifact = &task["artifacts"][0];
    assert_in_order(get_texts(artifact)[0], &["520 EUR", "**Hotel:** not available", "**Total:** not available"]);
    assert_eq!(artifact["parts"][1]["data"]["guide"], json!({ "sights": ["the CN Tower"] }));
    let tasks =
        host.create_client("").call_method("ListTasks", json!({ "contextId": task["contextId"] })).await.unwrap();
    let mut states = Vec::from_iter(tasks["tasks"].as_array().unwrap().iter().map(get_state));
    states.sort();
    assert_eq!(states, ["completed", "completed", "completed", "rejected"]);

    for (request, question) in [
        ("To Lisbon from Toronto", "leave for Lisbon?"),
        ("From Toronto to Lisbon", "leave for Lisbon?"),
        ("From 4/5, Tokyo", "leave for Tokyo?"),
        ("A trip from Toronto", "Where to?"),
    ] {
        assert_in_order(
            &get_status_text(&host.create_agent_client("planner").send_message(build_text_message(request)).await),
            &[question],
        );
    }
}
