//! Routing by an embedding model.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{Json, http::StatusCode, response::IntoResponse as _};
use serde_json::{Value, json};
use warren_tests::{Host, Setup, build_text_message, wait_until};

use super::stub::Stub;
use crate::models::usage::wait_for_tokens;

/// One dimension for each topic, and a constant one for other text.
fn embed_text(text: &Value) -> [f32; 3] {
    let contains_any =
        |keywords: [&str; 2]| f32::from(keywords.iter().any(|word| text.as_str().unwrap().contains(word)));
    [contains_any(["weather", "umbrella"]), contains_any(["food", "hungry"]), 0.1]
}

async fn get_routed_skill(host: &Host, message: &str) -> String {
    host.create_client("").send_message(build_text_message(message)).await["metadata"]["warren"]["skill"]
        .as_str()
        .unwrap()
        .into()
}

#[tokio::test]
async fn skills_are_ranked_by_cached_embeddings_with_a_lexical_fallback() {
    let is_down = Arc::new(AtomicBool::new(false));
    let outage_flag = is_down.clone();
    let model = Stub::start(move |request| {
        if is_down.load(Ordering::SeqCst) {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let inputs = request.parse_json()["input"].as_array().unwrap().clone();
        let data =
            inputs.iter().enumerate().rev().map(|(index, text)| json!({"index": index, "embedding": embed_text(text)}));
        Json(json!({"data": Value::from_iter(data)})).into_response()
    })
    .await;
    let build_agent_config = |name: &str, skill: &str| {
        format!("[tenants.default.agents.{name}]\nplugin = \"echo.wasm\"\ncard.skills = [{{ id = \"{skill}\" }}]\n")
    };
    let config = format!(
        "[routing]\nmodel = \"default\"\n{}{}{}",
        model.build_model_config(),
        build_agent_config("echo", "weather"),
        build_agent_config("cook", "food")
    );
    let host = Setup::new(&["echo"]).config(&config).start().await;

    wait_until("the skill embeddings are loaded", async || {
        (get_routed_skill(&host, "do I need an umbrella").await == "weather").then_some(())
    })
    .await;
    assert_eq!(get_routed_skill(&host, "I am hungry").await, "food");
    assert_eq!(get_routed_skill(&host, "something unrelated").await, "");

    host.write_file("warren.toml", config + &build_agent_config("clerk", "forms"));
    wait_until("the new skill is ranked", async || {
        (get_routed_skill(&host, "something unrelated").await == "forms").then_some(())
    })
    .await;
    assert_eq!(
        model.get_requests().iter().filter(|request| request.body.contains("\"weather\"")).count(),
        1,
        "old skills are not embedded again"
    );

    outage_flag.store(true, Ordering::SeqCst);
    assert_eq!(get_routed_skill(&host, "order some food").await, "food");
    host.wait_for_log("using lexical ranking").await;
}

#[tokio::test]
async fn batches_shrink_to_the_server_limit_and_tokens_count_toward_the_quota() {
    const MAX_INPUTS: usize = 10;
    const TOKENS_PER_INPUT: usize = 100;
    let model = Stub::start(|request| {
        let inputs = request.parse_json()["input"].as_array().unwrap().clone();
        if inputs.len() > MAX_INPUTS {
            return (StatusCode::BAD_REQUEST, "batch size is invalid, it should not be larger than 10").into_response();
        }
        let data = Value::from_iter(inputs.iter().map(|text| json!({"embedding": embed_text(text)})));
        Json(json!({"data": data, "usage": {"total_tokens": inputs.len() * TOKENS_PER_INPUT}})).into_response()
    })
    .await;
    let examples = Value::from_iter((0..30).map(|index| format!("weather {index}")));
    // The quota covers the 32 texts of the skills, and one message.
    let config = format!(
        "routing.model = 'default'\n{}[tenants.default]\nquota.tokens = '3300/50years'\n\
         agents.echo.card.skills = [{{ id = 'weather', examples = {examples} }}]\n\
         agents.cook = {{ plugin = 'echo.wasm', card.skills = [{{ id = 'food' }}] }}",
        model.build_model_config()
    );
    let host = Setup::new(&["echo"]).config(&config).start().await;
    wait_until("the skill embeddings are loaded", async || {
        (get_routed_skill(&host, "I am hungry").await == "food").then_some(())
    })
    .await;
    assert_eq!(wait_for_tokens(&host, "(routing)", 3300).await, 3300);

    let request_count = model.get_requests().len();
    assert_eq!(get_routed_skill(&host, "I am hungry").await, "");
    assert_eq!(get_routed_skill(&host, "order some food").await, "food");
    assert_eq!(model.get_requests().len(), request_count, "ranking is lexical once the quota is exhausted");
}
