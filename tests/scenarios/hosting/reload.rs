use std::{
    fs,
    os::unix::fs::symlink,
    time::{Duration, Instant},
};

use serde_json::json;
use warren_tests::{
    Client, Host, Setup, address_to_task, build_data_message, build_text_message, compute_sha256, get_state,
    get_status_text, read_plugin, wait_until,
};

use super::components::build_variant;
use crate::operations::LoadGenerator;

async fn get_served_version(agent: &Client) -> Option<String> {
    Some(
        agent.try_send_message(build_text_message("hello")).await.ok()?["metadata"]["warren"]["version"]
            .as_str()?
            .into(),
    )
}

async fn wait_until_serving(agent: &Client, wasm: &[u8]) {
    let expected = compute_sha256(wasm);
    wait_until("the version is served", async || {
        get_served_version(agent).await.filter(|version| *version == expected)
    })
    .await;
}

#[tokio::test]
async fn plugins_are_added_replaced_and_removed() {
    let host = Host::start_with_plugins(&[]).await;
    for (file, base) in [("one.wasm", "/agents/one"), ("acme/two.WASM", "/tenants/acme/agents/two")] {
        let agent = host.create_client(base);
        assert_eq!(agent.try_send_message(build_text_message("hello")).await.unwrap_err().reason, "NOT_FOUND");
        for name in ["reverse", "echo"] {
            host.write_file(file, read_plugin(name));
            wait_until_serving(&agent, &read_plugin(name)).await;
        }
        fs::remove_file(host.get_plugin_directory().join(file)).unwrap();
        let error = wait_until("the agent is removed", async || {
            agent.try_send_message(build_text_message("hello")).await.err()
        })
        .await;
        assert_eq!(error.reason, "NOT_FOUND");
    }
}

#[tokio::test]
async fn fifty_replacements_under_load_fail_no_request() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let agent = host.create_agent_client("reverse");
    let load = LoadGenerator::start_unpaced(agent.clone(), 2);
    for iteration in 0..50 {
        let next_version = build_variant("reverse", iteration % 3);
        if iteration % 2 == 0 {
            host.write_file("reverse.wasm", &next_version);
        } else {
            fs::write(host.get_plugin_directory().join("reverse.wasm"), &next_version).unwrap();
        }
        wait_until_serving(&agent, &next_version).await;
    }
    let tasks = load.stop_expecting_no_errors().await;
    assert!(tasks.len() > 50);
    for task in tasks {
        assert_eq!(get_status_text(&task), "daol rednu");
    }
}

#[tokio::test]
async fn invalid_file_is_logged_and_the_last_valid_version_serves_across_a_restart() {
    let mut host = Host::start_with_plugins(&["reverse"]).await;
    let valid_component = read_plugin("reverse");
    let parse_wat = |text: &str| wat::parse_str(text).unwrap();
    let build_with_import = |import: &str| {
        parse_wat(&format!(
            r#"(component (import "{import}" (instance (export "f" (func))))
                 (instance $none) (export "warren:agent/agent@1.0.0" (instance $none)))"#
        ))
    };
    let cases = [
        (valid_component[..valid_component.len() / 2].to_vec(), "truncated"),
        (Vec::new(), "the file is empty"),
        (b"<html>".to_vec(), "not a WebAssembly component"),
        (parse_wat("(module)"), "a core module, not a component"),
        (parse_wat(r#"(component (instance $i) (export "wasi:cli/run@0.2.0" (instance $i)))"#), "another world"),
        (build_with_import("acme:db/query@1.0.0"), "acme:db/query@1.0.0 (not offered"),
        (build_with_import("wasi:clocks/types@0.3.0"), "this host offers 0.2.x"),
        (build_with_import("warren:agent/later@1.9.0"), "possibly from a later release"),
        (parse_wat(r#"(component (instance $i) (export "warren:agent/agent@1.0.0" (instance $i)))"#), "do not match"),
    ];
    for (invalid_component, expected_log) in cases {
        fs::write(host.get_plugin_directory().join("reverse.wasm"), invalid_component).unwrap();
        host.wait_for_log(expected_log).await;
        assert_eq!(get_served_version(&host.create_client("")).await, Some(compute_sha256(&valid_component)));
    }
    host.restart().await;
    assert_eq!(get_served_version(&host.create_client("")).await, Some(compute_sha256(&valid_component)));
    host.install_plugin("reverse", "echo");
    wait_until_serving(&host.create_client(""), &read_plugin("echo")).await;
}

#[tokio::test]
async fn a_plugin_built_against_contract_1_0_loads() {
    // The plugin imports only 1.0 functions, so a 1.0 build differs only in the version of its interface names.
    let mut component = read_plugin("reverse");
    let offsets = Vec::from_iter((0..component.len()).filter(|offset| component[*offset..].starts_with(b"@1.1.0")));
    assert!(!offsets.is_empty());
    for offset in offsets {
        component[offset..][..6].copy_from_slice(b"@1.0.0");
    }
    let setup = Setup::new(&[]);
    setup.write_file("reverse.wasm", component);
    assert_eq!(
        get_status_text(&setup.start().await.create_client("").send_message(build_text_message("abc")).await),
        "cba"
    );
}

#[tokio::test]
async fn briefly_missing_file_does_not_remove_the_agent() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let file = host.get_plugin_directory().join("reverse.wasm");
    let backup = host.get_plugin_directory().join("reverse.wasm~");
    // An invalid marker file is logged only by a directory scan that started after it was written.
    let wait_for_rescan = async |marker: &str| {
        host.write_file(marker, "");
        host.wait_for_log(marker).await;
    };
    let start_time = Instant::now();
    fs::rename(&file, &backup).unwrap();
    wait_for_rescan("while-gone.wasm").await;
    fs::write(&file, build_variant("reverse", 0)).unwrap();
    wait_for_rescan("once-back.wasm").await;
    let is_within_grace_period = start_time.elapsed() < Duration::from_secs(1);
    wait_until_serving(&host.create_client(""), &build_variant("reverse", 0)).await;
    assert!(!(is_within_grace_period && host.read_log().contains("removed")));
}

#[tokio::test]
async fn symlink_swaps_are_followed_as_in_a_config_map() {
    let setup = Setup::new(&[]);
    let swap_symlink = |setup: &Setup, iteration: u8| {
        setup.write_file(&format!("..{iteration}/agent.wasm"), build_variant("reverse", iteration));
        symlink(format!("..{iteration}"), setup.get_plugin_directory().join("..next")).unwrap();
        fs::rename(setup.get_plugin_directory().join("..next"), setup.get_plugin_directory().join("..data")).unwrap();
    };
    swap_symlink(&setup, 0);
    symlink("..data/agent.wasm", setup.get_plugin_directory().join("agent.wasm")).unwrap();
    let host = setup.start().await;
    for iteration in 1..=2 {
        swap_symlink(&host, iteration);
        fs::remove_dir_all(host.get_plugin_directory().join(format!("..{}", iteration - 1))).unwrap();
        wait_until_serving(&host.create_client(""), &build_variant("reverse", iteration)).await;
    }
}

#[tokio::test]
async fn change_without_a_file_system_event_is_detected_by_polling() {
    let setup = Setup::new(&[]);
    let target_path = setup.temp_directory().join("elsewhere.wasm");
    fs::write(&target_path, read_plugin("reverse")).unwrap();
    symlink(&target_path, setup.get_plugin_directory().join("agent.wasm")).unwrap();
    let host = setup.start().await;
    fs::write(&target_path, read_plugin("echo")).unwrap();
    wait_until_serving(&host.create_client(""), &read_plugin("echo")).await;
}

#[tokio::test]
async fn task_is_pinned_to_its_initial_version() {
    let mut host = Host::start_with_plugins(&["probe"]).await;
    let waiting_task = host
        .create_client("")
        .send_message(build_data_message(json!({ "op": "end", "state": "input-required" })))
        .await;
    host.install_plugin("probe", "reverse");
    wait_until_serving(&host.create_client(""), &read_plugin("reverse")).await;
    host.restart().await;

    let task = build_data_message(json!({ "op": "end", "state": "completed", "text": "by the probe" }));
    let final_task = host.create_client("").send_message(address_to_task(&waiting_task, task)).await;
    assert_eq!((get_state(&final_task), get_status_text(&final_task)), ("completed".into(), "by the probe".into()));
    assert_eq!(final_task["metadata"]["warren"]["version"], compute_sha256(read_plugin("probe")));
}

#[tokio::test]
async fn a_file_removed_while_the_host_was_down_is_no_longer_served() {
    let mut host = Host::start_with_plugins(&["reverse", "echo"]).await;
    host.kill().await;
    fs::remove_file(host.get_plugin_directory().join("echo.wasm")).unwrap();
    host.restart().await;
    assert_eq!(
        host.create_agent_client("echo").try_send_message(build_text_message("hello")).await.unwrap_err().reason,
        "NOT_FOUND"
    );
}

#[tokio::test]
async fn compiled_code_is_cached_and_a_corrupt_entry_is_recompiled() {
    let setup = Setup::new(&["reverse"]);
    let cache = setup.temp_directory().join("cache");
    let mut host = setup.env("WARREN_CACHE", cache.to_str().unwrap()).start().await;
    let [compiled_path] = &fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()[..]
    else {
        panic!("one compiled file");
    };
    assert!(compiled_path.to_str().unwrap().contains(&compute_sha256(read_plugin("reverse"))));
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&cache.metadata().unwrap()) & 0o077, 0);
    let modified_time = compiled_path.metadata().unwrap().modified().unwrap();
    host.restart().await;
    assert_eq!(get_status_text(&host.create_client("").send_message(build_text_message("ab")).await), "ba");
    assert_eq!(compiled_path.metadata().unwrap().modified().unwrap(), modified_time);

    host.kill().await;
    fs::write(compiled_path, &fs::read(compiled_path).unwrap()[..5000]).unwrap();
    host.restart().await;
    assert_eq!(get_status_text(&host.create_client("").send_message(build_text_message("ab")).await), "ba");
}

#[tokio::test]
async fn compilation_cache_evicts_the_oldest_entries() {
    let setup = Setup::new(&["reverse"]);
    let cache = setup.temp_directory().join("cache");
    fs::create_dir(&cache).unwrap();
    for (name, age_hours) in [("older.cwasm", 2), ("newer.cwasm", 1), ("notes.txt", 3)] {
        let sparse_file = fs::File::create(cache.join(name)).unwrap();
        sparse_file.set_len(700 << 20).unwrap();
        sparse_file.set_modified(std::time::SystemTime::now() - Duration::from_hours(age_hours)).unwrap();
    }
    let _host = setup.env("WARREN_CACHE", cache.to_str().unwrap()).start().await;
    wait_until("the oldest cache entry is evicted", async || (!cache.join("older.cwasm").exists()).then_some(())).await;
    assert!(cache.join("newer.cwasm").exists() && cache.join("notes.txt").exists());
    assert_eq!(fs::read_dir(&cache).unwrap().count(), 3);
}
