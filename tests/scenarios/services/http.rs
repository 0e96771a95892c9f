//! The `http` import and `wasi:http`.

use axum::{
    http::{StatusCode, header},
    response::IntoResponse as _,
};
use serde_json::{Value, json};
use tokio::process::Command;
use warren_tests::{Host, Setup, assert_op_error, build_text_message, get_state, get_status_text, try_run_ops};

use super::{
    create_probe_setup, run_probe_op,
    stub::{ConnectionDetector, Stub, build_chunked_body, start_node_server},
};

pub const IMPORTS: [&str; 2] = ["http", "wasi-http"];

#[track_caller]
fn assert_denied(result: &Value) {
    assert!(result["error"]["code"] == "denied" || result.to_string().contains("HttpRequestDenied"), "{result}");
}

#[tokio::test]
async fn granted_host_receives_the_request_and_any_status_is_returned() {
    let server =
        Stub::start(|request| (StatusCode::IM_A_TEAPOT, [("x-reply", "yes")], request.body.to_uppercase())).await;
    let host = create_probe_setup(&format!("allow_hosts = [\"{}\"]", server.url)).start().await;
    let url = format!("{}/path?q=1", server.url);
    let body = "tea ".repeat(100_000);
    for op in IMPORTS {
        let result = run_probe_op(
            &host,
            json!({"op": op, "url": url, "method": "PUT", "headers": {"x-ask": "1"}, "body": body}),
        )
        .await;
        assert_eq!((&result["ok"]["status"], &result["ok"]["headers"]["x-reply"]), (&json!(418), &json!("yes")));
        assert!(result["ok"]["body"] == body.to_uppercase());
        let request = server.get_requests().pop().unwrap();
        assert_eq!((&*request.method, &*request.target, request.get_header("x-ask")), ("PUT", "/path?q=1", "1"));
    }
    let headers = json!({"Host": "other.example", "Content-Length": "1", "Transfer-Encoding": "chunked"});
    run_probe_op(&host, json!({"op": "http", "url": url, "method": "post", "headers": headers, "body": "whole"})).await;
    let request = server.get_requests().pop().unwrap();
    assert_eq!((request.get_header("host"), &*request.body), (&server.url["http://".len()..], "whole"));
}

#[tokio::test]
async fn egress_is_denied_by_default_and_the_error_names_the_setting() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let listener = ConnectionDetector::new();
    let url = format!("http://127.0.0.1:{}", listener.get_port());
    let config_hint = format!("`allow_hosts = [\"{url}\"]` under [tenants.default.agents.probe]");
    assert_op_error(&run_probe_op(&host, json!({"op": "http", "url": url})).await, "denied", &config_hint);
    assert_denied(&run_probe_op(&host, json!({"op": "wasi-http", "url": url})).await);
    host.wait_for_log("under [tenants.default.agents.probe]").await;
    assert!(!listener.has_connection());
}

#[tokio::test]
async fn an_ungranted_loopback_server_is_not_reached_by_address_name_or_redirect() {
    let listener = ConnectionDetector::new();
    let port = listener.get_port();
    let server =
        Stub::start(move |_| (StatusCode::FOUND, [(header::LOCATION, format!("http://127.0.0.1:{port}"))])).await;
    let host = create_probe_setup(&format!("allow_hosts = [\"http://*:*\", \"{}\"]", server.url)).start().await;
    for op in IMPORTS {
        for name in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "127.1", "2130706433"] {
            assert_denied(&run_probe_op(&host, json!({"op": op, "url": format!("http://{name}:{port}")})).await);
        }
        assert_eq!(run_probe_op(&host, json!({"op": op, "url": server.url})).await["ok"]["status"], 302);
    }
    // `wasi:http` treats the last two as host names, which the system resolver parses without a DNS query.
    host.wait_for_log("the name resolves to an internal address").await;
    assert!(!listener.has_connection());
}

#[tokio::test]
async fn pooled_connection_is_not_shared_between_agents() {
    let server = Stub::start(|_| "hello").await;
    let other_config = "[tenants.default.agents.other]\nplugin = \"probe.wasm\"\nallow_hosts = [\"http://*:*\"]";
    let host = create_probe_setup(&format!("allow_hosts = [\"http://*:*\", \"{}\"]\n{other_config}", server.url))
        .start()
        .await;
    let hostname_op = json!({"op": "wasi-http", "url": format!("http://127.1:{}", server.port)});
    assert_eq!(run_probe_op(&host, hostname_op.clone()).await["ok"]["body"], "hello");
    assert_denied(&try_run_ops(&host.create_agent_client("other"), None, &[hostname_op]).await[0]);
    assert_eq!(server.get_requests().len(), 1);
}

#[tokio::test]
async fn invalid_requests_and_timeouts_return_errors_to_the_guest() {
    let stalling_server = Stub::start(|_| build_chunked_body(vec!["a".into()], true).into_response()).await;
    let silent_listener = ConnectionDetector::new();
    let silent_url = format!("http://127.0.0.1:{}", silent_listener.get_port());
    let host =
        create_probe_setup(&format!("allow_hosts = [\"{}\", \"{silent_url}\"]", stalling_server.url)).start().await;
    for (mut op, code, fragment) in [
        (json!({"url": "nonsense"}), "invalid", "not a valid URL"),
        (json!({"url": "ftp://127.0.0.1/"}), "invalid", "http:// or https://"),
        (json!({"url": stalling_server.url, "method": "G E T"}), "invalid", "not an HTTP method"),
        (json!({"url": stalling_server.url, "method": "TRACE"}), "invalid", "not allowed"),
        (json!({"url": stalling_server.url, "headers": {"x": "a\r\nb: c"}}), "invalid", "characters"),
        (json!({"url": stalling_server.url, "headers": {"x": "a".repeat(40_000)}}), "limit", "headers"),
        (json!({"url": stalling_server.url, "timeoutMs": 500}), "timeout", "500ms"),
        (json!({"url": silent_url, "timeoutMs": 100}), "timeout", "did not respond"),
    ] {
        op["op"] = "http".into();
        assert_op_error(&run_probe_op(&host, op).await, code, fragment);
    }
}

#[tokio::test]
async fn https_needs_a_certificate_that_the_system_trusts() {
    const SERVER_SCRIPT: &str = "
        const { KEY: key, CERT: cert } = process.env;
        const server = http2.createSecureServer({ key, cert }, (request, response) => response.end(request.httpVersion));
        server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));";
    let [server_certificate, other_certificate] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let mut command = Command::new("node");
    let (_server, port) = start_node_server(
        command
            .args(["-e", SERVER_SCRIPT])
            .env("KEY", server_certificate.signing_key.serialize_pem())
            .env("CERT", server_certificate.cert.pem()),
    )
    .await;
    let url = format!("https://127.0.0.1:{port}");
    for (trusted_certificate, expected) in [(server_certificate, r#""body":"2.0""#), (other_certificate, "certificate")]
    {
        let setup = create_probe_setup(&format!("allow_hosts = [\"{url}\"]"));
        let roots_path = setup.temp_directory().join("roots.pem");
        std::fs::write(&roots_path, trusted_certificate.cert.pem()).unwrap();
        let host = setup.env("SSL_CERT_FILE", roots_path.to_str().unwrap()).start().await;
        for op in IMPORTS {
            let result = run_probe_op(&host, json!({"op": op, "url": url})).await.to_string();
            assert!(result.contains(expected), "{result}");
        }
    }
}

#[tokio::test]
async fn wasi_http_resources_held_by_a_guest_are_bounded() {
    let host = Setup::new(&["misbehave"]).start().await;
    let initial_memory = host.read_memory_usage("VmRSS");
    for (case, cause) in [
        ("http-fields", "limits.resources"),
        ("http-bodies", "limits.resources"),
        ("http-method", "the method was rejected"),
    ] {
        let task = host.create_agent_client("misbehave").send_message(build_text_message(case)).await;
        assert!(get_state(&task) == "failed" && get_status_text(&task).contains(cause), "{case}: {task}");
    }
    let growth = host.read_memory_usage("VmRSS").saturating_sub(initial_memory);
    assert!(growth < 100 << 20, "the host grew by {growth} bytes");
}
