//! The console: its files, and its views in headless Chromium, which `tests/console` drives.

use serde_json::json;
use tokio::process::Command;
use warren_tests::{Host, Setup, client::create_http_client, get_plugin_path, get_workspace_root};

const TOKEN: &str = "an-admin-token-of-some-length-0123456789";
const DEPLOY_KEY: &str = "a-deploy-key-of-some-length-0123456789";

/// XSS payload: if parsed as HTML, it adds an element or sets the title.
const MARKUP: &str = r#""'><img class=injected src=x onerror="document.title='run'"><script class=injected>document.title='run'</script>"#;

#[tokio::test]
async fn static_files_are_served_with_a_strict_content_security_policy() {
    let host = Host::start_with_plugins(&[]).await;
    let get_path = async |path: &str| create_http_client().get(format!("{}{path}", host.url)).send().await.unwrap();
    for (path, media_type) in
        [("/console", "text/html"), ("/console/", "text/html"), ("/console/main.js", "text/javascript")]
    {
        let response = get_path(path).await;
        let get_header = |name: &str| response.headers()[name].to_str().unwrap();
        assert!(get_header("content-type").starts_with(media_type), "{path}");
        let policy = get_header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    }
    for path in ["/console/missing.js", "/console/views", "/console/..%2F..%2FCargo.toml"] {
        assert_eq!(get_path(path).await.status(), 404, "{path}");
    }
}

#[tokio::test]
async fn every_view_works_in_a_browser() {
    let config = format!(
        r#"
        server.admin_token = {{ env = "ADMIN" }}
        tenants.default.public = true
        [tenants.acme]
        keys.alice = {{ env = "ALICE" }}
        deploy_key = {{ env = "DEPLOY" }}
        [tenants.default.agents.probe]
        agents = ["reverse"]
        card.name = {markup}
        card.description = {markup}
        card.version = {markup}
        card.skills = [{{ id = "probe", name = {markup}, description = {markup}, tags = [{markup}], examples = [{markup}] }}]
        "#,
        markup = json!(MARKUP),
    );
    let setup = Setup::new(&["probe", "reverse", "ticker", "acme/echo"]).config(&config);
    setup.write_file("broken.wasm", "not a component");
    let host = setup.env("ADMIN", TOKEN).env("DEPLOY", DEPLOY_KEY).env("ALICE", &"a".repeat(32)).start().await;

    let test_parameters = json!({
        "url": host.url,
        "token": TOKEN,
        "deployKey": DEPLOY_KEY,
        "markup": MARKUP,
        "plugins": { "echo": get_plugin_path("echo"), "reverse": get_plugin_path("reverse"), "broken": host.get_plugin_directory().join("broken.wasm") },
    });
    let mut node = Command::new("node");
    node.arg(get_workspace_root().join("tests/console/views.test.js"))
        .env("CONSOLE_TEST", test_parameters.to_string())
        .kill_on_drop(true);
    let output = node.output().await.expect("Node.js is installed");
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stdout}{stderr}");
}
