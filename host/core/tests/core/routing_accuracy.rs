//! Measures routing on a labelled set that is not part of the project.

use std::{env, fs, path::Path, sync::Arc, time::Instant};

use serde_json::{Value, json};
use warren_host_a2a::{Message, Part, Role};
use warren_host_config::Config;
use warren_host_core::{RankedSkill, RankingMethod, Route, RouteQuery};

use crate::routing::{build_router, create_routing_models};

fn read_json_lines(name: &str) -> Vec<Value> {
    let data_directory = env::var("WARREN_TEST_ROUTING_DATA").expect("WARREN_TEST_ROUTING_DATA must name a directory");
    let text = fs::read_to_string(Path::new(&data_directory).join(name)).expect(name);
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What reranking could do for one query.
struct RerankCase {
    /// The lead of the best match over the runner-up, in the unit of the margin. Infinite if it is never reranked.
    lead: f32,
    is_first_correct: bool,
    is_in_top_five: bool,
}

impl RerankCase {
    fn new(ranking: &[RankedSkill], method: RankingMethod, expected_skill: &Value) -> Self {
        let scale = if method == RankingMethod::Lexical { ranking[0].score } else { 1.0 };
        let position = ranking.iter().position(|ranked| ranked.score > 0.0 && *expected_skill == *ranked.skill);
        Self {
            lead: if ranking[0].strong { (ranking[0].score - ranking[1].score) / scale } else { f32::INFINITY },
            is_first_correct: ranking[0].strong && position == Some(0),
            is_in_top_five: position.is_some_and(|position| position < 5),
        }
    }
}

/// Prints, for each margin, the queries that are reranked and those that a rerank model with no errors would get right.
fn print_margin_table(cases: &[RerankCase]) {
    for margin in [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.99] {
        let reranked_count = cases.iter().filter(|case| case.lead <= margin).count();
        let is_correct =
            |case: &&RerankCase| if case.lead <= margin { case.is_in_top_five } else { case.is_first_correct };
        println!(
            "margin {margin}: {reranked_count} reranked, at best {} right",
            cases.iter().filter(is_correct).count()
        );
    }
}

/// Returns the fraction of in-scope queries that are routed to their labelled skill. A rejection counts as a miss.
async fn measure_top_1_accuracy(config_text: &str, method: RankingMethod) -> f64 {
    let agents = read_json_lines("skills.jsonl").into_iter().enumerate();
    let router =
        build_router(agents.map(|(index, skill)| (format!("a{index}"), json!({ "skills": [skill] }))).collect(), None);
    let config = Arc::new(Config::parse(config_text, "warren.toml".as_ref()).unwrap());
    let models = create_routing_models();
    let explain_text = async |text: &str| {
        let message = Message::new(Role::User, vec![Part::text(text)]);
        let query = RouteQuery {
            message: &message,
            request_metadata: None,
            agent: None,
            scopes: &[],
            tenant: &"default".into(),
            config: &config,
            models: &models,
        };
        router.explain_route(query, async { Ok(None) }).await.unwrap()
    };
    let started_at = Instant::now();
    while explain_text("hello").await.method != method {
        assert!(started_at.elapsed().as_secs() < 120, "the skills were never embedded");
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    // Right, wrong and rejected.
    let (mut in_scope, mut out_of_scope) = ([0; 3], [0; 3]);
    let mut rerank_cases = Vec::new();
    for query in read_json_lines("queries.jsonl") {
        let explained = explain_text(query["text"].as_str().unwrap()).await;
        assert_eq!(explained.method, method);
        if !query["skill"].is_null() {
            rerank_cases.push(RerankCase::new(&explained.ranking, method, &query["skill"]));
        }
        let outcome = match explained.route {
            Route::Matched { skill, .. } => usize::from(query["skill"] != *skill),
            Route::Unmatched { .. } => 2,
        };
        (if query["skill"].is_null() { &mut out_of_scope } else { &mut in_scope })[outcome] += 1;
    }
    println!("{method:?}: right, wrong, rejected: {in_scope:?} in scope, {out_of_scope:?} out of scope");
    print_margin_table(&rerank_cases);
    f64::from(in_scope[0]) / f64::from(in_scope.iter().sum::<i32>())
}

#[tokio::test]
#[ignore = "needs a data set: see docs/routing.md"]
async fn lexical_ranking_meets_accuracy_target() {
    assert!(measure_top_1_accuracy("", RankingMethod::Lexical).await >= 0.75);
}

#[tokio::test]
#[ignore = "needs a data set and an embedding model: see docs/routing.md"]
async fn embedding_ranking_meets_accuracy_target() {
    let [url, name] = ["WARREN_TEST_EMBEDDING_URL", "WARREN_TEST_EMBEDDING"].map(|name| env::var(name).expect(name));
    let config_text = format!("routing.model = 'm'\nmodels.m = {{ url = {url:?}, model = {name:?} }}");
    assert!(measure_top_1_accuracy(&config_text, RankingMethod::Embedding).await >= 0.87);
}
