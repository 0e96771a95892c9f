//! The outbound proxy. Every proxy here runs on loopback, and only it can reach the `.invalid` names.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use warren_tests::{Setup, assert_op_error, wait_until};

use super::{
    create_probe_setup, run_probe_op,
    stub::{ConnectionDetector, Stub, build_text_completion},
};

const MODEL_CONFIG: &str =
    "models = [\"default\"]\n[models.default]\nurl = \"http://model.invalid/v1\"\nmodel = \"m\"\n";
/// `user:p@ss`.
const AUTHORIZATION: &str = "Basic dXNlcjpwQHNz";

/// Answers each CONNECT request with a tunnel to one upstream address.
struct TunnelProxy {
    address: String,
    request_heads: Arc<Mutex<Vec<String>>>,
    _accept_task: JoinSet<()>,
}

impl TunnelProxy {
    async fn start(upstream_address: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let request_heads = Arc::<Mutex<Vec<String>>>::default();
        let recorded_heads = request_heads.clone();
        let mut accept_task = JoinSet::new();
        accept_task.spawn(async move {
            loop {
                let mut client = BufReader::new(listener.accept().await.unwrap().0);
                let mut head = String::new();
                while client.read_line(&mut head).await.unwrap() > "\r\n".len() {}
                recorded_heads.lock().unwrap().push(head);
                let mut upstream = TcpStream::connect(&upstream_address).await.unwrap();
                client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut upstream).await });
            }
        });
        Self { address, request_heads, _accept_task: accept_task }
    }
}

#[tokio::test]
async fn https_is_tunneled_with_credentials_and_the_certificate_is_verified() {
    let certified_key = rcgen::generate_simple_self_signed(["agents.invalid".to_owned()]).unwrap();
    let remote_config = "server.tls = { cert = \"cert.pem\", key = \"key.pem\" }\ntenants.default.public = true";
    let remote = Setup::new(&["reverse"]).config(remote_config);
    remote.write_file("cert.pem", certified_key.cert.pem());
    remote.write_file("key.pem", certified_key.signing_key.serialize_pem());
    let remote = remote.start().await;
    let proxy = TunnelProxy::start(remote.get_address().into()).await;

    let config = r#"tools = ["remote", "mismatched"]
        [tools]
        remote.url = "https://agents.invalid/mcp"
        mismatched.url = "https://other.invalid/mcp""#;
    let host = create_probe_setup(config)
        .env("HTTPS_PROXY", &format!("http://user:p%40ss@{}", proxy.address))
        .env("SSL_CERT_FILE", remote.get_plugin_directory().join("cert.pem").to_str().unwrap())
        .start()
        .await;
    let build_op =
        |server| json!({"op": "tool", "server": server, "name": "reverse-text", "arguments": {"message": "abc"}});
    let result = run_probe_op(&host, build_op("remote")).await;
    assert!(result["ok"]["parts"][0]["text"].as_str().is_some_and(|text| text.contains("cba")), "{result}");
    let head = proxy.request_heads.lock().unwrap()[0].clone();
    assert!(head.starts_with("CONNECT agents.invalid:443 ") && head.contains(AUTHORIZATION), "{head}");
    assert_op_error(&run_probe_op(&host, build_op("mismatched")).await, "unavailable", "certificate");
}

#[tokio::test]
async fn setting_overrides_the_environment_and_is_reloaded() {
    let environment_proxy = Stub::start(|_| build_text_completion(&["environment"])).await;
    let configured_proxy = Stub::start(|_| build_text_completion(&["configured"])).await;
    let host = create_probe_setup(MODEL_CONFIG)
        .env("http_proxy", &environment_proxy.url)
        .env("PROXY_URL", &configured_proxy.url.replace("//", "//user:p%40ss@"))
        .start()
        .await;
    let get_answer = async || run_probe_op(&host, json!({"op": "chat", "text": "hi"})).await["ok"]["text"].clone();
    assert_eq!(get_answer().await, "environment");
    assert_eq!(environment_proxy.get_requests()[0].target, "http://model.invalid/v1/chat/completions");

    let setting = "server.outbound_proxy = { env = \"PROXY_URL\" }";
    host.write_file("warren.toml", format!("{setting}\n[tenants.default.agents.probe]\n{MODEL_CONFIG}"));
    wait_until("the configured proxy is used", async || (get_answer().await == "configured").then_some(())).await;
    assert_eq!(configured_proxy.get_requests()[0].get_header("proxy-authorization"), AUTHORIZATION);
}

#[tokio::test]
async fn loopback_bypasses_the_proxy_and_still_needs_a_grant() {
    let proxy = Stub::start(|_| StatusCode::BAD_GATEWAY).await;
    let granted_server = Stub::start(|_| "direct").await;
    let ungranted_server = ConnectionDetector::new();
    let setup = create_probe_setup(&format!("allow_hosts = [\"{}\", \"http://*:*\"]", granted_server.url));
    let host = setup.env("ALL_PROXY", &proxy.url.replace("//", "//user:secret@")).start().await;

    assert_eq!(run_probe_op(&host, json!({"op": "http", "url": granted_server.url})).await["ok"]["body"], "direct");
    assert_eq!(granted_server.get_requests()[0].get_header("proxy-authorization"), "");
    for url in [format!("http://127.0.0.1:{}", ungranted_server.get_port()), proxy.url.clone()] {
        assert_op_error(&run_probe_op(&host, json!({"op": "http", "url": url})).await, "denied", "is not allowed");
    }
    assert!(proxy.get_requests().is_empty() && !ungranted_server.has_connection());
}

#[tokio::test]
async fn invalid_proxy_setting_is_rejected_without_showing_it() {
    let setup = Setup::new(&[]).config("server.outbound_proxy = { env = \"PROXY_URL\" }");
    let log = setup.env("PROXY_URL", "ftp://user:hunter2@127.0.0.1").try_start().await.err().unwrap();
    assert!(log.contains("socks5://") && !log.contains("hunter2"), "{log}");
}
