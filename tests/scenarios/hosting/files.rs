//! A plugin's bundled files, `/tmp`, `env` and `server.max_plugin_size`.

use serde_json::{Value, json};
use tar::EntryType;
use warren_tests::{Setup, build_text_message, get_status_text, run_op, try_run_op, try_run_ops};

use super::components::{add_archives, create_archive};

fn build_op(name: &str, path: &str) -> Value {
    json!({ "op": name, "path": path })
}

#[tokio::test]
async fn bundled_files_are_read_only_and_tmp_is_private() {
    let large_content = "0123456789".repeat(300_000);
    let archives = [
        create_archive(&[("./data/a/b.txt", EntryType::Regular, b"old"), ("data/empty/", EntryType::Directory, b"")]),
        create_archive(&[
            ("data/a/b.txt", EntryType::Regular, b"new"),
            ("data/large", EntryType::Regular, large_content.as_bytes()),
            ("docs/name", EntryType::Regular, b"bundled"),
        ]),
    ];
    let setup = Setup::new(&[]).config("tenants.default.agents.probe.folders.'/docs' = 'docs'");
    setup.write_file("docs/name", "granted");
    setup.write_file("probe.wasm", add_archives("probe", &archives));
    let mut host = setup.start().await;
    // After a restart, the files are loaded from the cache.
    host.restart().await;
    let client = host.create_agent_client("probe");

    assert_eq!(run_op(&client, build_op("read-file", "/data/empty/../a/b.txt")).await, "new");
    assert_eq!(run_op(&client, build_op("read-file", "/data/large")).await, large_content);
    assert_eq!(run_op(&client, build_op("read-file", "/docs/name")).await, "granted");
    assert_eq!(run_op(&client, build_op("list-files", "/data")).await, json!(["a", "empty", "large"]));
    let denied_ops = [
        ("write-file", "/data/a/b.txt"),
        ("write-file", "/data/new.txt"),
        ("read-file", "/data/../docs/name"),
        ("read-file", "/data/a"),
        ("write-file", "/tmp/../data/new.txt"),
    ];
    for (name, path) in denied_ops {
        let result = try_run_op(&client, build_op(name, path)).await;
        assert!(result.get("error").is_some(), "{name} {path}: {result}");
    }

    let ops = [build_op("write-file", "/tmp/file"), build_op("read-file", "/tmp/file")];
    assert_eq!(try_run_ops(&client, None, &ops).await[1]["ok"], "written by a guest");
    assert_eq!(run_op(&client, build_op("list-files", "/tmp")).await, json!([]));
}

#[tokio::test]
async fn invalid_archive_is_rejected_while_the_previous_version_serves() {
    let host = Setup::new(&["reverse"]).start().await;
    let build_file_entry = |path| (path, EntryType::Regular, b"text".as_slice());
    let root_paths = Vec::from_iter((0..17).map(|index| format!("{index}/file")));
    let cases = [
        (b"not zstd".to_vec(), "warren:files section is not valid"),
        (create_archive(&[build_file_entry("data/../../escape")]), "without `..`"),
        (create_archive(&[("data/link", EntryType::Symlink, b"")]), "\"data/link\" must be a directory"),
        (create_archive(&[build_file_entry("data/a"), build_file_entry("data/a/b")]), "both a file and a directory"),
        (create_archive(&[("data/zeros", EntryType::Regular, &vec![0; 100 << 20])]), "expand to more than the limit"),
        (
            create_archive(&Vec::from_iter(root_paths.iter().map(|path| build_file_entry(path)))),
            "17 top-level directories",
        ),
    ];
    for (archive, expected) in cases {
        host.write_file("reverse.wasm", add_archives("echo", &[archive]));
        host.wait_for_log(&expected.replace('"', "\\\"")).await;
        assert_eq!(
            get_status_text(&host.create_agent_client("reverse").send_message(build_text_message("abc")).await),
            "cba"
        );
    }
}

#[tokio::test]
async fn a_plugin_over_max_plugin_size_loads_once_the_limit_is_raised() {
    let setup = Setup::new(&["reverse"]).config("server.max_plugin_size = '1KiB'");
    let host = setup.start().await;
    host.wait_for_log("larger than the limit of 1").await;
    assert!(host.read_log().contains("server.max_plugin_size"));
    host.write_file("warren.toml", "server.max_plugin_size = '900MiB'");
    host.wait_for_log("serving").await;
    assert_eq!(
        get_status_text(&host.create_agent_client("reverse").send_message(build_text_message("abc")).await),
        "cba"
    );
}

#[tokio::test]
async fn invalid_env_and_size_settings_name_their_cause() {
    let cases = [
        ("server.max_plugin_size = '2GiB'", "the store holds plugins of up to"),
        ("tenants.default.agents.a.env.KEY = { env = 'KEY' }", "belongs in `secrets`"),
        ("tenants.default.agents.a.env.'A=B' = 'value'", "has no `=`"),
    ];
    for (config, expected) in cases {
        let log = Setup::new(&[]).config(config).try_start().await.err().expect("the host does not start");
        assert!(log.contains(expected), "{log}");
    }
}
