use std::{fs, os::unix::fs::PermissionsExt as _};

use axum::response::Html;
use serde_json::json;

use super::{assert_in_order, create_script_command, run_script};
use crate::services::stub::{Stub, build_text_completion, build_tool_call_completion};

/// A script writes the headlines, so only a real browser can see them.
const PAGE: &str = "<!doctype html><title>News</title><body><script>
    for (let n = 1; n <= 7; n++) document.write(`<h2>Story ${n * 11}</h2>`)</script>";

/// A wrapper at the front of `PATH` that stops Chromium from resolving any host but loopback.
const OFFLINE_CHROMIUM: &str = r#"#!/bin/sh
PATH=${PATH#*:} exec chromium --disable-quic --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "$@"
"#;

#[tokio::test]
async fn the_assistant_reads_five_headlines_through_chromium() {
    let site = Stub::start(|_| Html(PAGE)).await;
    let model = Stub::start(|received_request| {
        let request = received_request.parse_json();
        let last_content = request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        match received_request.index {
            0 => build_tool_call_completion(
                "browser_navigate",
                json!({ "url": last_content.split(' ').find(|word| word.starts_with("http")) }),
            ),
            1 => build_tool_call_completion("browser_snapshot", json!({})),
            _ => {
                let headings = last_content.split("heading \"").skip(1).filter_map(|rest| rest.split('"').next());
                let headlines: String =
                    (1..=5).zip(headings).map(|(position, text)| format!("{position}. {text}\n")).collect();
                build_text_completion(&[if headlines.is_empty() { last_content } else { &headlines }])
            }
        }
    });
    let model = model.await;
    let bin_directory = tempfile::tempdir().unwrap();
    let chromium = bin_directory.path().join("chromium");
    fs::write(&chromium, OFFLINE_CHROMIUM).unwrap();
    fs::set_permissions(&chromium, fs::Permissions::from_mode(0o755)).unwrap();

    let mut script = create_script_command("browser");
    script.env("PATH", format!("{}:{}", bin_directory.path().display(), std::env::var("PATH").unwrap()));
    script.arg(&site.url).env("MODEL_URL", format!("{}/v1", model.url)).env("MODEL_KEY", "key-of-the-model");
    let (result, progress) = run_script(&mut script, "").await;
    assert_eq!(result, "1. Story 11\n2. Story 22\n3. Story 33\n4. Story 44\n5. Story 55\n");
    assert_in_order(&progress, &["Calling browser_navigate", "Calling browser_snapshot"]);
    let first_request = &model.get_requests()[0];
    assert_eq!(first_request.get_header("authorization"), "Bearer key-of-the-model");
    assert_eq!(first_request.parse_json()["tools"].as_array().unwrap().len(), 2, "only the granted tools are offered");
}
