//! Cross-origin requests (CORS).

use reqwest::{Method, Response};
use serde_json::json;
use warren_tests::{Host, Setup, build_text_message};

const ALLOWED_ORIGIN: &str = "https://app.test";

async fn send_preflight(host: &Host, route: &str, origin: &str) -> Response {
    let request = host.create_client("").header("origin", origin).build_request(Method::OPTIONS, route);
    let request = request.header("access-control-request-method", "POST");
    request.header("access-control-request-headers", "a2a-version, authorization").send().await.unwrap()
}

async fn send_from_origin(host: &Host, origin: &str) -> Response {
    let request =
        host.create_client("").header("origin", origin).build_request(Method::POST, "/message:send?A2A-Version=1.0");
    request.json(&json!({ "message": build_text_message("x") })).send().await.unwrap()
}

fn get_cors_result(response: &Response) -> (u16, Option<&str>) {
    let allowed_origin = response.headers().get("access-control-allow-origin");
    (response.status().as_u16(), allowed_origin.map(|origin| origin.to_str().unwrap()))
}

#[tokio::test]
async fn only_allowed_origins_may_call_and_only_agent_routes() {
    // The host normalizes the case, the default port and the trailing slash.
    let host = Setup::new(&["echo"]).config("server.cors_origins = [\"https://App.test:443/\"]").start().await;
    let preflight_response = send_preflight(&host, "/agents/echo", ALLOWED_ORIGIN).await;
    assert_eq!(get_cors_result(&preflight_response), (204, Some(ALLOWED_ORIGIN)));
    assert_eq!(preflight_response.headers()["access-control-allow-headers"], "a2a-version, authorization");

    let response = send_from_origin(&host, ALLOWED_ORIGIN).await;
    assert_eq!(get_cors_result(&response), (200, Some(ALLOWED_ORIGIN)));
    assert_eq!(response.headers()["vary"], "Origin");
    assert!(response.headers()["access-control-expose-headers"].to_str().unwrap().contains("A2A-Extensions"));

    for origin in ["https://app.test.other.test", "http://app.test", "null"] {
        assert_eq!(get_cors_result(&send_preflight(&host, "/", origin).await), (403, None));
        assert_eq!(get_cors_result(&send_from_origin(&host, origin).await), (403, None));
    }
    for admin_route in ["/admin/agents", "/metrics", "/console"] {
        assert_eq!(get_cors_result(&send_preflight(&host, admin_route, ALLOWED_ORIGIN).await), (403, None));
    }
}

#[tokio::test]
async fn wildcard_origin_does_not_apply_to_a_loopback_only_tenant() {
    let host = Setup::new(&["echo"]).config("server.cors_origins = [\"*\"]").start().await;
    assert_eq!(send_from_origin(&host, ALLOWED_ORIGIN).await.status(), 403);

    let host =
        Setup::new(&["echo"]).config("server.cors_origins = [\"*\"]\ntenants.default.public = true").start().await;
    assert_eq!(get_cors_result(&send_from_origin(&host, ALLOWED_ORIGIN).await), (200, Some(ALLOWED_ORIGIN)));
}

#[tokio::test]
async fn no_origin_is_allowed_by_default() {
    let host = Setup::new(&["echo"]).config("tenants.default.public = true").start().await;
    assert_eq!(get_cors_result(&send_preflight(&host, "/", ALLOWED_ORIGIN).await), (403, None));
    assert_eq!(get_cors_result(&send_from_origin(&host, ALLOWED_ORIGIN).await).1, None);
}
