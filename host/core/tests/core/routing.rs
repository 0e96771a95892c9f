use std::sync::Arc;

use serde_json::{Value, json};
use warren_host_a2a::{self as a2a, ErrorKind, JsonObject, Message};
use warren_host_config::{Card, Config};
use warren_host_core::{Route, RouteExplanation, RouteQuery, Router, RoutingModels};
use warren_host_outbound::{EgressClient, ModelClient};

pub fn create_routing_models() -> RoutingModels {
    RoutingModels::without_store(ModelClient::new(EgressClient::new().unwrap()))
}

pub fn build_router(agents: Value, default_agent: Option<&str>) -> Router {
    let resolve_card = |(name, card): (&String, &Value)| {
        let card: Card = serde_json::from_value(card.clone()).unwrap();
        (name.as_str().into(), Arc::new(card.resolve(name, &Default::default())))
    };
    Router::new(agents.as_object().unwrap().iter().map(resolve_card).collect(), default_agent.map(Into::into))
}

fn build_office_router(default_agent: Option<&str>) -> Router {
    let agents = json!({
        "travel": {"skills": [
            {"id": "bookFlight", "description": "Finds and books plane tickets", "examples": ["Fly me to Lisbon"]},
            {"id": "search", "name": "Hotel search", "tags": ["room", "lodging"], "examples": ["Hello, I need a bed"]},
        ]},
        "money": {"description": "An A2A agent", "inputModes": ["text/plain", "application/json"], "skills": [
            {"id": "refund", "description": "Pays money back", "scopes": ["finance"]},
            {"id": "convert", "description": "Converts between currencies", "tags": ["euro", "dollar", "café"]},
            {"id": "search", "name": "Invoice search"},
        ]},
        "vision": {"skills": [{"id": "caption", "description": "Describes a photo", "inputModes": ["image/*", "text/plain"]}]},
    });
    build_router(agents, default_agent)
}

/// `request` has the message's `parts` or `text`, and any of `metadata`, `requestMetadata`, `agent`, `scopes`, `last`.
async fn explain_route(router: &Router, request: Value) -> a2a::Result<RouteExplanation> {
    let parts = request.get("parts").cloned().unwrap_or_else(|| json!([{"text": request["text"]}]));
    let message = json!({"messageId": "m", "role": "ROLE_USER", "parts": parts, "metadata": request["metadata"]});
    let message: Message = a2a::decode_request(&message.to_string()).unwrap();
    let request_metadata = JsonObject::encode(&request["requestMetadata"]).ok();
    let scopes: Vec<String> = serde_json::from_value(request["scopes"].clone()).unwrap_or_default();
    let query = RouteQuery {
        message: &message,
        request_metadata: request_metadata.as_ref(),
        agent: request["agent"].as_str(),
        scopes: &scopes,
        tenant: &"default".into(),
        config: &Arc::default(),
        models: &create_routing_models(),
    };
    let last_agent = async || Ok(request["last"].as_str().map(Into::into));
    let (routed, explained) =
        (router.route_query(query, last_agent()).await, router.explain_route(query, last_agent()).await);
    assert_eq!(routed.ok(), explained.as_ref().ok().map(|explained| explained.route.clone()));
    explained
}

async fn describe_route(router: &Router, request: Value) -> String {
    match explain_route(router, request).await.map(|explained| explained.route) {
        Ok(Route::Matched { agent, skill, rule }) => format!("{agent}/{skill} {rule:?}"),
        Ok(Route::Unmatched { explanation }) => explanation,
        Err(error) => error.to_string(),
    }
}

#[tokio::test]
async fn first_matching_rule_selects_route() {
    let office_router = build_office_router(Some("vision"));
    for (request, expected) in [
        (json!({"text": "book a flight", "metadata": {"skill": " convert "}}), "money/convert Named"),
        (
            json!({"text": "x", "metadata": {"skill": "convert"}, "requestMetadata": {"skill": "caption"}}),
            "vision/caption Named",
        ),
        (json!({"text": "x", "metadata": {"skill": "money/search"}}), "money/search Named"),
        (json!({"text": "x", "metadata": {"skill": "search"}, "agent": "travel"}), "travel/search Named"),
        (json!({"text": "a room", "metadata": {"skill": null, "a": {"skill": 1}}}), "travel/search Ranked"),
        (json!({"text": "euros and a hotel", "agent": "travel"}), "travel/search Addressed"),
        (json!({"text": "zzz", "agent": "money"}), "money/convert Addressed"),
        (json!({"text": "BOOKING two flights", "last": "money"}), "travel/bookFlight Ranked"),
        (json!({"text": "Cafe"}), "money/convert Ranked"),
        (json!({"text": "and tomorrow?", "last": "travel"}), "travel/bookFlight LastAgent"),
        (json!({"text": "and tomorrow?", "last": "removed"}), "vision/caption DefaultAgent"),
        (json!({"text": "Hello, A2A!"}), "vision/caption DefaultAgent"),
        (json!({"text": ""}), "vision/caption DefaultAgent"),
    ] {
        assert_eq!(describe_route(&office_router, request.clone()).await, expected, "{request}");
    }
    let single_agent_router = build_router(json!({"a": {"skills": [{"id": "s"}]}}), None);
    assert_eq!(describe_route(&single_agent_router, json!({"text": "anything"})).await, "a/s OnlyAgent");
}

#[tokio::test]
async fn last_agent_lookup_is_lazy() {
    let config = Arc::new(Config::default());
    let models = create_routing_models();
    for (text, is_lookup_expected) in [("book a flight", false), ("zzz", true)] {
        let message = Message::new(a2a::Role::User, vec![a2a::Part::text(text)]);
        let query = RouteQuery {
            message: &message,
            request_metadata: None,
            agent: None,
            scopes: &[],
            tenant: &"default".into(),
            config: &config,
            models: &models,
        };
        assert_eq!(
            build_office_router(None).route_query(query, async { Err(ErrorKind::Unavailable.into()) }).await.is_err(),
            is_lookup_expected
        );
    }
}

#[tokio::test]
async fn routing_errors_suggest_valid_skills() {
    let office_router = build_office_router(None);
    for (request, expected) in [
        (json!({"text": "what about the plane to nowhere, my dear friend"}), r#"nearest are: bookFlight, "#),
        (json!({"text": "zzz"}), r#""metadata": {"skill":"convert"}"#),
        (
            json!({"text": "x", "metadata": {"skill": "fly"}}),
            r#"Invalid params: metadata.skill: no agent here has the skill "fly""#,
        ),
        (json!({"text": "x", "metadata": {"skill": "search"}}), "money/search, travel/search"),
        (json!({"text": "x", "metadata": {"skill": "convert"}, "agent": "travel"}), "Invalid params"),
        (json!({"text": "x", "metadata": {"skill": 7}}), "as a string"),
        (json!({"text": "x", "agent": "nobody"}), "Not found"),
    ] {
        let description = describe_route(&office_router, request).await;
        assert!(description.contains(expected) && !description.contains("refund"), "{description}");
    }
    assert!(describe_route(&build_router(json!({}), None), json!({"text": "x"})).await.contains("No agent"));
}

#[tokio::test]
async fn scoped_skill_requires_caller_scopes() {
    let office_router = build_office_router(Some("vision"));
    assert_eq!(
        describe_route(&office_router, json!({"text": "refund", "scopes": ["finance"]})).await,
        "money/refund Ranked"
    );
    assert_eq!(describe_route(&office_router, json!({"text": "refund"})).await, "vision/caption DefaultAgent");
    assert!(
        describe_route(&office_router, json!({"text": "x", "metadata": {"skill": "refund"}}))
            .await
            .starts_with("Forbidden")
    );
    let single_agent_router = build_router(json!({"a": {"skills": [{"id": "s", "scopes": ["x", "y"]}]}}), None);
    assert!(describe_route(&single_agent_router, json!({"text": "s", "scopes": ["x"]})).await.starts_with("Forbidden"));
}

#[tokio::test]
async fn declared_media_types_filter_and_implied_types_lower_score() {
    let office_router = build_office_router(None);
    let (photo, audio) = (json!({"raw": "", "mediaType": "image/png"}), json!({"raw": "", "mediaType": "audio/wav"}));
    for (request, expected) in [
        (json!({"parts": [{"text": "describe this photo of a hotel room"}, photo]}), "vision/caption Ranked"),
        (json!({"parts": [photo], "agent": "travel"}), "Content type is not supported: agent travel takes text/plain"),
        (json!({"parts": [{"text": "a room"}, audio]}), "Content type is not supported"),
        (json!({"parts": [{"raw": ""}], "agent": "travel"}), "travel/bookFlight Addressed"),
        (json!({"parts": [{"text": "lodging or dollar"}, {"data": {}}]}), "money/convert Ranked"),
        (json!({"parts": [{"data": {"euro": 3}}]}), "money/convert Ranked"),
    ] {
        let description = describe_route(&office_router, request.clone()).await;
        assert!(description.starts_with(expected), "{request}: {description}");
    }
}

#[tokio::test]
async fn long_message_is_ranked_by_prefix_and_suffix() {
    let (office_router, padding) = (build_office_router(Some("vision")), "lörem ".repeat(10_000));
    for (text, expected) in [
        (format!("book a flight {padding}"), "travel/bookFlight Ranked"),
        (format!("{padding} book a flight"), "travel/bookFlight Ranked"),
        (format!("{padding} book a flight {padding}"), "vision/caption DefaultAgent"),
    ] {
        assert_eq!(describe_route(&office_router, json!({"text": text})).await, expected);
    }
}

#[tokio::test]
async fn text_without_spaces_is_ranked() {
    let skill = |id, name, example| json!({"skills": [{"id": id, "name": name, "examples": [example]}]});
    let agents = json!({
        "a": skill("weather", "天气预报", "明天会下雨吗"),
        "b": skill("tickets", "预订机票", "我想飞去上海"),
        "c": skill("translate", "翻訳", "英語にしてください"),
        "d": skill("food", "สั่งอาหาร", "ฉันหิว"),
    });
    let router = build_router(agents, None);
    for (text, agent) in [
        ("北京今天的天气怎么样？", "a/"),
        ("帮我订一张去深圳的机票", "b/"),
        ("この文を翻訳して", "c/"),
        ("อยากได้อาหารไทย", "d/"),
    ] {
        assert!(describe_route(&router, json!({"text": text})).await.starts_with(agent), "{text}");
    }
}

#[tokio::test]
async fn term_scores_sum_to_skill_score() {
    let ranking =
        explain_route(&build_office_router(None), json!({"text": "refund the hotel rooms"})).await.unwrap().ranking;
    for ranked in &ranking {
        assert!((ranked.reasons.iter().map(|reason| reason.score).sum::<f32>() - ranked.score).abs() < 1e-4);
    }
    let ranking_json = serde_json::to_value(&ranking).unwrap();
    assert!(
        ranking_json[0]["reasons"]
            .as_array()
            .unwrap()
            .iter()
            .any(|reason| reason["term"] == "room" && reason["fields"] == json!(["tags"]))
    );
    assert_eq!(
        (&ranking_json[1]["skill"], &ranking_json[1]["excluded"]),
        (&json!("refund"), &json!("the caller lacks its scopes"))
    );
}

#[test]
fn card_exceeding_expanded_size_limit_is_rejected() {
    let check = |skills: usize, mut card: Value| {
        card["skills"] = (0..skills).map(|number| json!({"id": format!("s{number}")})).collect();
        serde_json::from_value::<Card>(card).unwrap().validate()
    };
    for card in [json!({"description": "word ".repeat(1000)}), json!({"outputModes": vec!["a/b"; 200]})] {
        assert_eq!(check(1000, card.clone()), Ok(()));
        assert!(check(2000, card).unwrap_err().contains("once for each of its 2000 skills"));
    }
}
