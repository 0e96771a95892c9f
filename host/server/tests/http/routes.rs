//! The status and headers of each kind of route.

use serde_json::{Value, json};
use warren_host_config::KeyHash;
use warren_host_server::admin_api::{ErrorResponse, LogPage, Overview, Role, TaskDetail, TaskPage, UsageReport};

use crate::test_server::TestServer;

const DEPLOY_KEY: &str = "deploy-key-of-acme-0123456789abcdef";

async fn start_server() -> TestServer {
    let key_hash = KeyHash::from_key(DEPLOY_KEY);
    TestServer::start(&format!("tenants.acme.deploy_key.sha256 = '{key_hash}'")).await.unwrap()
}

#[tokio::test]
async fn admin_routes_authorize_before_reporting_an_unknown_route() {
    let server = start_server().await;
    // The statuses without a token, with acme's deploy key, and with the admin token.
    let cases = [
        ("GET /admin/tenants", [401, 200, 200]),
        ("GET /admin/tenants/", [401, 200, 200]),
        ("GET /admin/tenants?tenant=default", [401, 403, 200]),
        ("GET /admin/tenants?unknown=1", [401, 400, 400]),
        ("POST /admin/tenants", [401, 403, 404]),
        ("GET /admin", [401, 403, 404]),
        ("GET /admin/unknown", [401, 403, 404]),
        ("GET /admin/tasks", [401, 403, 200]),
        ("DELETE /admin/tasks", [401, 403, 404]),
        ("GET /admin/tasks/absent", [401, 403, 404]),
        ("GET /admin/tasks/absent/timeline", [401, 403, 404]),
        ("POST /admin/tasks/absent/cancel", [401, 403, 404]),
        ("GET /admin/logs", [401, 403, 200]),
        ("GET /admin/usage", [401, 403, 200]),
        ("POST /admin/route", [401, 403, 400]),
        ("POST /admin/route/tenants/absent", [401, 403, 404]),
        ("POST /admin/playground/", [401, 403, 200]),
        ("POST /admin/playground/tenants/acme", [401, 403, 200]),
        ("POST /admin/playground/unknown", [401, 403, 404]),
        ("GET /admin/tenants/acme/plugins/echo", [401, 404, 404]),
        ("PUT /admin/tenants/acme/plugins/echo", [401, 400, 400]),
        ("PATCH /admin/tenants/acme/plugins/echo", [401, 404, 404]),
        ("POST /admin/tenants/acme/plugins/echo/rollback", [401, 404, 404]),
        ("POST /admin/tenants/acme/plugins/echo/unknown", [401, 404, 404]),
        ("PUT /admin/tenants/acme/plugins/a%2Fb", [401, 400, 400]),
        ("GET /admin/tenants/acme/plugins/%FF", [401, 400, 400]),
        ("PUT /admin/tenants/default/plugins/echo", [401, 403, 400]),
        ("DELETE /admin/tenants/default/plugins/echo", [401, 403, 404]),
    ];
    for (route, expected_statuses) in cases {
        for (token, expected_status) in ["", DEPLOY_KEY, &server.admin_token].into_iter().zip(expected_statuses) {
            let response = server.send_request(route, token, "{}").await;
            assert_eq!(response.status, expected_status, "{route}: {response:?}");
            if expected_status == 200 {
                assert_eq!(response.get_header("cache-control"), Some("no-store"), "{route}");
            } else {
                assert_eq!(response.parse_json::<ErrorResponse>().error.code, expected_status, "{route}");
            }
        }
    }
}

#[tokio::test]
async fn public_routes_return_their_status_and_allowed_methods() {
    let server = start_server().await;
    let cases = [
        ("GET /healthz", 200, None),
        ("GET /readyz/", 200, None),
        ("GET /console/", 308, None),
        ("GET /console/views", 404, None),
        ("PUT /", 405, Some("GET, HEAD, POST")),
        ("PUT /tenants/acme/", 405, Some("GET, HEAD, POST")),
        ("PUT /tenants/acme/agents/echo", 405, Some("GET, HEAD, POST")),
        ("POST /.well-known/agent-card.json", 405, Some("GET, HEAD")),
        ("POST /agents/echo/.well-known/unknown", 405, Some("GET, HEAD")),
        ("GET /message:send", 405, Some("POST")),
    ];
    for (route, expected_status, expected_methods) in cases {
        let response = server.send_request(route, "", "").await;
        assert_eq!((response.status, response.get_header("allow")), (expected_status, expected_methods), "{route}");
    }
}

#[tokio::test]
async fn card_routes_exist_under_every_base() {
    let server = start_server().await;
    let bases = [
        ("", "no agent is deployed"),
        ("/tenants/acme", "no agent is deployed"),
        ("/agents/absent", "no agent \"absent\""),
        ("/tenants/acme/agents/absent", "no agent \"absent\""),
    ];
    for (base, card_error) in bases {
        let routes = [
            ("/", card_error),
            ("/.well-known/agent-card.json", card_error),
            ("/.well-known/jwks.json", "server.signing_key"),
            ("/.well-known/unknown", "agent-card.json"),
        ];
        for (route, expected_message) in routes {
            let response = server.send_request(&format!("GET {base}{route}"), "", "").await;
            let message = response.parse_json::<ErrorResponse>().error.message;
            assert!(message.contains(expected_message), "{base}{route}: {message}");
        }
    }
}

#[tokio::test]
async fn console_files_have_media_types_and_security_headers() {
    let server = start_server().await;
    let files = [
        ("/console", "text/html; charset=utf-8"),
        ("/console/main.js", "text/javascript; charset=utf-8"),
        ("/console/icon.svg", "image/svg+xml"),
    ];
    for (path, expected_type) in files {
        let response = server.send_request(&format!("GET {path}"), "", "").await;
        assert_eq!(response.get_header("content-type"), Some(expected_type));
        assert_eq!(response.get_header("x-content-type-options"), Some("nosniff"));
        assert!(response.get_header("content-security-policy").is_some());

        let head_response = server.send_request(&format!("HEAD {path}"), "", "").await;
        assert_eq!(head_response.get_header("content-length"), Some(&*response.body.len().to_string()));
        assert_eq!(head_response.body, "");
    }
}

#[tokio::test]
async fn sent_message_is_visible_in_other_bindings_the_admin_api_and_metrics() {
    let server = start_server().await;
    let message = json!({ "messageId": "m", "role": "ROLE_USER", "parts": [{ "data": { "count": 1 } }] });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": message } });
    let response: Value = server.send_request("POST /", "", &request.to_string()).await.parse_json();
    let task_id = response["result"]["task"]["id"].as_str().unwrap();

    let task: Value = server.send_request(&format!("GET /tasks/{task_id}"), "", "").await.parse_json();
    assert_eq!(task["status"], response["result"]["task"]["status"]);

    let get_admin =
        async |path: &str| server.send_request(&format!("GET /admin/{path}"), &server.admin_token, "").await;
    assert_eq!(get_admin("tasks?state=rejected").await.parse_json::<TaskPage>().total, 1);
    let detail: TaskDetail = get_admin(&format!("tasks/{task_id}")).await.parse_json();
    assert!(detail.timeline.entries[0].received.is_some());
    assert_eq!(get_admin("tenants").await.parse_json::<Overview>().role, Role::Operator);
    assert_eq!(get_admin("usage").await.parse_json::<UsageReport>().step_seconds, 300);
    assert!(get_admin("logs").await.parse_json::<LogPage>().lines.is_empty());

    let metrics = server.send_request("GET /metrics", "", "").await.body;
    let expected_lines = [
        r#"warren_requests_total{surface="jsonrpc",outcome="ok"} 1"#,
        r#"warren_requests_total{surface="grpc",outcome="ok"} 0"#,
        r#"warren_request_duration_seconds_count{surface="rest"} 1"#,
        r#"warren_request_duration_seconds_bucket{le="0.00025",surface="mcp"} 0"#,
    ];
    for expected_line in expected_lines {
        assert!(metrics.lines().any(|line| line == expected_line), "{expected_line} is not in:\n{metrics}");
    }
}
