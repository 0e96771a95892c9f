//! `warren send` over each binding, to the official JavaScript SDK and to Warren.

use axum::Json;
use serde_json::{Value, json};
use warren_tests::Setup;

use super::start_peer;
use crate::{
    commands::run_warren,
    services::{secrets::SECRET, stub::Stub},
};

#[tokio::test]
async fn send_calls_the_official_javascript_agent_over_each_binding() {
    let mut agent = start_peer("node", "agent.mjs", &[]);
    let url = agent.read_line().await;
    for binding in ["JSONRPC", "HTTP+JSON", "GRPC"] {
        for mode in ["streaming", "polled"] {
            let card_url = format!("{url}/cards/{mode}/{binding}");
            let (succeeded, stdout, stderr) = run_warren(&Setup::new(&[]), &["send", &card_url, "Zoë"], "").await;
            assert_eq!((succeeded, &*stdout), (true, "Hello, Zoë, from north\n"), "{card_url}: {stderr}");
        }
    }
}

#[tokio::test]
async fn send_calls_warren_over_grpc_with_the_tenant_of_the_interface() {
    let setup = Setup::new(&["echo", "reverse"]).config("tenants.default.keys.me.env = 'MINE'").env("MINE", SECRET);
    let host = setup.start().await;
    let card_url = format!("{}/.well-known/agent-card.json", host.create_agent_client("echo").get_url());
    let response = reqwest::Client::new().get(card_url).bearer_auth(SECRET).header("a2a-version", "1.0").send().await;
    let mut card: Value = response.unwrap().json().await.unwrap();
    card["supportedInterfaces"].as_array_mut().unwrap().retain(|interface| interface["protocolBinding"] == "GRPC");
    let image = [0x89, 0, 0xff].repeat(200_000);
    std::fs::write(host.temp_directory().join("photo.png"), &image).unwrap();

    for (index, prefix) in ["", "http://", "dns:///"].into_iter().enumerate() {
        card["supportedInterfaces"][0]["url"] = json!(format!("{prefix}{}", host.get_address()));
        let served_card = card.clone();
        let agent = Stub::start(move |_| Json(served_card.clone())).await;
        let output_directory = format!("out{index}");
        let arguments = ["send", &agent.url, "--key", SECRET, "-f", "photo.png", "--save", &output_directory];
        let (succeeded, _, stderr) = run_warren(&host, &arguments, "").await;
        assert!(succeeded, "{prefix}: {stderr}");
        assert!(std::fs::read(host.temp_directory().join(output_directory).join("photo.png")).unwrap() == image);
    }

    let agent = Stub::start(move |_| Json(card.clone())).await;
    let (succeeded, _, stderr) = run_warren(&host, &["send", &agent.url, "hi"], "").await;
    assert!(!succeeded && stderr.contains("gRPC UNAUTHENTICATED") && stderr.contains("--key"), "{stderr}");
    let arguments = ["send", &agent.url, "--key", SECRET, "--task", "absent", "hi"];
    let (succeeded, _, stderr) = run_warren(&host, &arguments, "").await;
    assert!(!succeeded && stderr.contains("gRPC NOT_FOUND: Task not found"), "{stderr}");
}
