//! Runs the suite with each official client on each of its bindings.

use serde_json::json;
use tokio::time::timeout;
use warren_tests::TIMEOUT;

use super::{
    bridge::{Bridge, build_python_command},
    fixture::{BASE_PATHS, Fixture},
    rust_client::RustClient,
    suite::{Version, run_suite},
};

macro_rules! define_suite_tests {
    ($($name:ident: $sdk:expr, $binding:literal, $version:ident;)*) => {$(
        #[tokio::test]
        async fn $name() {
            run_suite($sdk, $binding, Version::$version).await;
        }
    )*};
}

define_suite_tests! {
    python_over_jsonrpc: Bridge::start_python("py1"), "JSONRPC", V1;
    python_over_http_json: Bridge::start_python("py1"), "HTTP+JSON", V1;
    python_over_grpc: Bridge::start_python("py1"), "GRPC", V1;
    python_falls_back_to_0_3: Bridge::start_python("py1"), "JSONRPC", V03;
    python_1_3_over_jsonrpc: Bridge::start_python("py13"), "JSONRPC", V1;
    javascript_over_jsonrpc: Bridge::start_javascript(), "JSONRPC", V1;
    javascript_over_http_json: Bridge::start_javascript(), "HTTP+JSON", V1;
    javascript_over_grpc: Bridge::start_javascript(), "GRPC", V1;
    javascript_falls_back_to_0_3: Bridge::start_javascript(), "JSONRPC", V03;
    rust_over_jsonrpc: RustClient::default(), "JSONRPC", V1;
    rust_over_http_json: RustClient::default(), "HTTP+JSON", V1;
    rust_over_grpc: RustClient::default(), "GRPC", V1;
}

/// The 0.3 client has different types and fewer operations, so it has a separate suite.
#[tokio::test]
async fn python_0_3_over_jsonrpc() {
    let mut fixture = Fixture::start("").await;
    for (path, key) in BASE_PATHS {
        let mut command = build_python_command("py03", "suite_v03.py");
        command.arg(fixture.get_url(path)).arg(&fixture.webhook.url).args(key);
        let output = timeout(TIMEOUT, command.output()).await.expect("the suite ends").expect("Python runs");
        assert!(output.status.success(), "at {path:?}: {}", String::from_utf8_lossy(&output.stderr));
        fixture.assert_completion_pushed(&json!({ "id": String::from_utf8_lossy(&output.stdout).trim() })).await;
    }
}
