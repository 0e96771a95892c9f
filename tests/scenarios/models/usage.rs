//! Reads metered tokens with `warren usage`.

use serde_json::Value;
use warren_tests::{Host, wait_until};

/// Waits until the usage rows of `agent` have at least `min_tokens`, and returns their tokens.
pub async fn wait_for_tokens(host: &Host, agent: &str, min_tokens: u64) -> u64 {
    wait_until(&format!("{agent} has used {min_tokens} tokens"), async || {
        let mut command = host.build_command();
        command.args(["usage", "--json"]).env("WARREN_URL", &host.url).env("WARREN_DATA", host.get_data_directory());
        let output = command.env_remove("WARREN_TOKEN").env_remove("WARREN_TENANT").output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let usage: Value = serde_json::from_slice(&output.stdout).unwrap();
        let rows = usage["totals"].as_array().unwrap().iter().filter(|row| row["agent"] == agent);
        Some(rows.map(|row| row["tokens"].as_u64().unwrap()).sum()).filter(|tokens| *tokens >= min_tokens)
    })
    .await
}
