//! The host that every client is tested against, and a webhook for its push notifications.

use serde_json::Value;
use warren_tests::{Host, Setup};

use crate::protocol::{signing::generate_key, webhook::Webhook};

/// Base paths with their API keys: the root, an agent of a tenant, and a public tenant.
pub const BASE_PATHS: [(&str, Option<&str>); 3] = [
    ("", Some("root-key-0123456789abcdef")),
    ("/tenants/acme/agents/probe", Some("acme-key-0123456789abcdef")),
    ("/tenants/lobby", None),
];

const TENANTS_CONFIG: &str = r#"
[tenants.default]
keys.alice = { env = "ROOT_KEY" }
agents.probe.extended_card.description = "For members"
agents.probe.card.name = "Café"

[tenants.acme]
keys.bob = { env = "ACME_KEY" }
agents.probe.extended_card.description = "For members"
agents.probe.card.name = "Café"

[tenants.lobby]
public = true
agents.probe.card.name = "Café"
"#;

pub struct Fixture {
    host: Host,
    pub webhook: Webhook,
}

impl Fixture {
    /// `server_config` is appended to the `[server]` table.
    pub async fn start(server_config: &str) -> Self {
        let setup = Setup::new(&["probe", "acme/probe", "acme/echo", "lobby/probe"]);
        let key_path = setup.temp_directory().join("signing.pem");
        std::fs::write(&key_path, generate_key().serialize_pem()).unwrap();
        let config = format!(
            "[server]\nallow_webhooks = [\"http://127.0.0.1:*\"]\nsigning_key = {key_path:?}\n{server_config}\n{TENANTS_CONFIG}"
        );
        let setup =
            setup.config(&config).env("ROOT_KEY", BASE_PATHS[0].1.unwrap()).env("ACME_KEY", BASE_PATHS[1].1.unwrap());
        Self { host: setup.start().await, webhook: Webhook::start() }
    }

    pub fn get_url(&self, path: &str) -> String {
        format!("{}{path}", self.host.url)
    }

    pub async fn assert_completion_pushed(&mut self, task: &Value) {
        for notification in self.webhook.collect_until_state(task, "completed").await {
            assert_eq!(notification.headers["x-a2a-notification-token"], "hook-token");
        }
    }
}
