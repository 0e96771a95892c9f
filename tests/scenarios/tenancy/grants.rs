//! Agent settings and read-only directory grants.

use std::fs;

use serde_json::json;
use warren_tests::{Setup, build_text_message, get_status_text, run_op, try_run_op, wait_until};

use super::AdminClient;

#[tokio::test]
async fn agent_reads_its_own_current_settings() {
    let build_config = |tone: &str| {
        format!(
            r#"[tenants.default.agents]
            twin.plugin = "probe.wasm"
            probe.settings = {{ tone = "{tone}", big = 9007199254740993, day = 2026-01-02, nested = {{ list = [1, true] }} }}"#
        )
    };
    let host = Setup::new(&["probe", "acme/probe"]).config(&build_config("dry")).start().await;
    let get_settings = async |path: &str| run_op(&host.create_client(path), json!({ "op": "settings" })).await;
    let expected =
        json!({ "tone": "dry", "big": 9007199254740993_u64, "day": "2026-01-02", "nested": { "list": [1, true] } });
    assert_eq!(get_settings("/agents/probe").await, expected);
    assert_eq!([get_settings("/agents/twin").await, get_settings("/tenants/acme").await], [json!({}), json!({})]);
    host.write_file("warren.toml", build_config("warm"));
    wait_until("the config is reloaded", async || {
        (get_settings("/agents/probe").await["tone"] == "warm").then_some(())
    })
    .await;
}

#[tokio::test]
async fn granted_directory_is_read_only_and_cannot_be_escaped() {
    let config = "[tenants.default.agents]\nprobe.folders.\"/docs\" = \"docs\"\ntwin.plugin = \"probe.wasm\"";
    let setup = Setup::new(&["probe"]).config(config);
    setup.write_file("docs/a.txt", "granted");
    setup.write_file("docs/more/b.txt", "below");
    setup.write_file("private.txt", "not granted");
    let docs_directory = setup.get_plugin_directory().join("docs");
    let private_path = setup.get_plugin_directory().join("private.txt");
    std::os::unix::fs::symlink(&private_path, docs_directory.join("absolute")).unwrap();
    std::os::unix::fs::symlink("../private.txt", docs_directory.join("relative")).unwrap();
    let host = setup.start().await;
    let client = host.create_agent_client("probe");
    let build_op = |op: &str, path: &str| json!({ "op": op, "path": path });

    assert_eq!(run_op(&client, build_op("read-file", "/docs/a.txt")).await, "granted");
    assert_eq!(run_op(&client, build_op("read-file", "/docs/more/b.txt")).await, "below");
    assert_eq!(
        run_op(&client, build_op("list-files", "/docs")).await,
        json!(["a.txt", "absolute", "more", "relative"])
    );
    for denied_op in [
        build_op("write-file", "/docs/a.txt"),
        build_op("write-file", "/docs/new.txt"),
        build_op("read-file", "/docs/../private.txt"),
        build_op("read-file", "/docs/absolute"),
        build_op("read-file", "/docs/relative"),
        build_op("read-file", private_path.to_str().unwrap()),
        build_op("list-files", "/docs/.."),
    ] {
        assert_eq!(try_run_op(&client, denied_op.clone()).await["error"]["code"], "io", "{denied_op}");
    }
    assert_eq!(fs::read_to_string(docs_directory.join("a.txt")).unwrap(), "granted");
    assert!(!docs_directory.join("new.txt").exists());
    assert_eq!(
        try_run_op(&host.create_agent_client("twin"), build_op("read-file", "/docs/a.txt")).await["error"]["code"],
        "io"
    );
}

/// A manifest is public, and is shared by all tenants that deploy the same bytes.
#[tokio::test]
async fn describe_has_no_access_to_settings_or_directories() {
    let config = "[tenants.acme.agents.misbehave]\nsettings.note = \"hidden\"\nfolders.\"/docs\" = \"docs\"";
    let setup = Setup::new(&["acme/misbehave"]).config(config);
    setup.write_file("docs/a.txt", "hidden");
    let host = setup.start().await;
    let overview = AdminClient::from_host(&host).get_json("/tenants?tenant=acme").await;
    assert_eq!(overview["tenants"][0]["agents"][0]["card"]["version"], "0 settings, 0 folders");
    // A turn has `/docs` and `/tmp`.
    assert_eq!(
        get_status_text(&host.create_client("/tenants/acme").send_message(build_text_message("grants")).await),
        "1 settings, 2 folders"
    );
}
