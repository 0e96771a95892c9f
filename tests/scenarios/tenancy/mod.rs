//! Multi-tenancy: authentication, isolation, quotas and administration.

mod admin;
mod claims;
mod commands;
mod compiler;
mod deploys;
mod exposure;
mod failed_authentication;
mod grants;
mod input_formats;
mod isolation;
mod issuer;
mod keys;
mod oauth_discovery;
mod quotas;
mod state;
mod tokens;

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{Client, Host, build_ops_message, client::create_http_client, compute_sha256};

/// Formats `key` as a hashed key entry of `warren.toml`.
fn format_hashed_key(key: &str) -> String {
    format!("{{ sha256 = \"{}\" }}", compute_sha256(key))
}

/// Starts a `probe` task that runs until it is canceled.
async fn start_running_task(client: &Client) -> Value {
    let task = client.start_task(build_long_running_message()).await;
    client.wait_for_state(&task, "working").await
}

fn build_long_running_message() -> Value {
    build_ops_message(json!([{ "op": "working" }, { "op": "sleep", "ms": 800_000 }]))
}

async fn create_waiting_task(client: &Client) -> Value {
    client.send_message(build_ops_message(json!([{ "op": "end", "state": "input-required", "text": "which?" }]))).await
}

fn get_column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    rows.as_array().into_iter().flatten().map(|row| &row[field]).collect()
}

/// A client of the admin API.
struct AdminClient {
    url: String,
    token: String,
}

impl AdminClient {
    fn from_host(host: &Host) -> Self {
        Self::with_token(host, std::fs::read_to_string(host.get_data_directory().join("admin-token")).unwrap().trim())
    }

    fn with_token(host: &Host, token: &str) -> Self {
        Self { url: format!("{}/admin", host.url), token: token.into() }
    }

    async fn send_request(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> (u16, Value) {
        let request =
            create_http_client().request(method, format!("{}{path}", self.url)).bearer_auth(&self.token).body(body);
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    async fn expect_success(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> Value {
        let (status, response_body) = self.send_request(method, path, body).await;
        assert_eq!(status, 200, "{path}: {response_body}");
        response_body
    }

    async fn get_json(&self, path: &str) -> Value {
        self.expect_success(Method::GET, path, "").await
    }

    /// Asserts that the response has `status`, and returns its error message.
    async fn expect_error(&self, status: u16, method: Method, path: &str, body: impl Into<reqwest::Body>) -> String {
        let (actual_status, response_body) = self.send_request(method, path, body).await;
        assert_eq!(actual_status, status, "{path}: {response_body}");
        response_body["error"]["message"].as_str().unwrap().into()
    }
}
