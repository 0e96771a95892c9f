//! `warren route`.

use serde_json::Value;
use warren_tests::Setup;

use super::run_warren;

#[tokio::test]
async fn route_explains_the_decision_while_a_host_is_running() {
    let host =
        Setup::new(&["reverse", "echo", "ticker"]).config("tenants.default.default_agent = \"reverse\"").start().await;
    let (_, stdout, stderr) = run_warren(&host, &["route", "agents", "please echo this"], "").await;
    assert!(
        stdout.starts_with("echo/") && stdout.contains("best match") && stdout.contains("\"echo\" "),
        "{stdout}{stderr}"
    );
    let (_, stdout, _) = run_warren(&host, &["route", "agents", "--json", "Hello, A2A!"], "").await;
    let routing_metadata = &host.create_client("").send_message(warren_tests::build_text_message("Hello, A2A!")).await
        ["metadata"]["warren"];
    assert_eq!(serde_json::from_str::<Value>(&stdout).unwrap()["route"]["skill"], routing_metadata["skill"]);
    assert_eq!(routing_metadata["agent"], "reverse");
    let (succeeded, _, stderr) = run_warren(&host, &["route", "agents", "--tenant", "acme", "hi"], "").await;
    assert!(!succeeded && stderr.contains("the tenants are: default"), "{stderr}");
}
