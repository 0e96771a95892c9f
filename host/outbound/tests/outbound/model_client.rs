//! Retries and caching in the model client.

use serde_json::json;
use warren_host_config::ModelConfig;
use warren_host_outbound::{Code, EgressClient, ModelClient};

use crate::stub_server::{StubServer, build_json_response, build_response};

fn create_client() -> ModelClient {
    ModelClient::new(EgressClient::new().unwrap())
}

fn create_model_config(server: &StubServer) -> ModelConfig {
    serde_json::from_value(json!({ "url": server.url, "model": "stub" })).unwrap()
}

fn build_embedding_response(embedding: [f32; 2]) -> String {
    build_json_response(json!({ "data": [{ "embedding": embedding }] }))
}

#[tokio::test]
async fn transient_failure_is_retried_up_to_max_retries() {
    for (max_retries, expected_error, expected_request_count) in
        [(0, Some(Code::Unavailable), 1), (1, Some(Code::Unavailable), 2), (2, None, 3)]
    {
        let failure = build_response(503, "retry-after: 0", "");
        let server = StubServer::start(vec![failure.clone(), failure, build_embedding_response([1.0, 0.0])]).await;
        let result =
            create_client().create_embedder(&create_model_config(&server)).embed_texts(&["text"], max_retries).await;
        assert_eq!(result.err().map(|error| error.code), expected_error, "max_retries = {max_retries}");
        assert_eq!(server.get_request_bodies().len(), expected_request_count, "max_retries = {max_retries}");
    }
}

#[tokio::test]
async fn client_error_and_excessive_retry_after_are_not_retried() {
    for (failure, expected_fragment) in [
        (build_response(400, "retry-after: 0", "too many tokens"), "too many tokens"),
        (build_response(429, "retry-after: 3600", ""), "Retry-After is 1h"),
    ] {
        let server = StubServer::start(vec![failure, build_embedding_response([1.0, 0.0])]).await;
        let error = create_client()
            .create_embedder(&create_model_config(&server))
            .embed_texts(&["text"], 3)
            .await
            .err()
            .unwrap();
        assert!(error.message.contains(expected_fragment), "{error}");
        assert_eq!(server.get_request_bodies().len(), 1);
    }
}

#[tokio::test]
async fn only_uncached_groups_are_embedded() {
    let server =
        StubServer::start(vec![build_embedding_response([2.0, 0.0]), build_embedding_response([0.0, 3.0])]).await;
    let client = create_client();
    let model = create_model_config(&server);
    let groups = [vec!["new".to_owned()], vec!["cached".to_owned()]];
    let first_centroids = client.create_embedder(&model).compute_centroids(&groups[1..]).await.unwrap();
    let centroids = client.create_embedder(&model).compute_centroids(&groups).await.unwrap();

    assert_eq!(server.get_request_bodies()[1]["input"], json!(["new"]));
    assert_eq!(centroids[0].compute_similarity(&first_centroids[0]), Some(0.0));
    assert_eq!(centroids[1].compute_similarity(&first_centroids[0]), Some(1.0));
}
