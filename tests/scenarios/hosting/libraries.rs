//! Plugins with shared libraries, which the host merges into one module. The language suites cover their behaviour.

use std::fs;

use warren_tests::{Setup, build_text_message, get_plugin_path, get_state, get_status_text};

/// Marks a component as having a shared library.
const DYLINK_SECTION: &[u8] = b"\0\x09\x08dylink.0";

#[tokio::test]
async fn a_merged_plugin_keeps_its_limits_and_its_functions_names() {
    let setup = Setup::new(&[]);
    setup.write_file("misbehave.wasm", [&fs::read(get_plugin_path("misbehave")).unwrap(), DYLINK_SECTION].concat());
    let host = setup.start().await;
    let failed_task = host.create_client("").send_message(build_text_message("hog")).await;
    assert!(get_status_text(&failed_task).contains("limits.memory"), "{failed_task}");
    assert_eq!(get_state(&host.create_client("").send_message(build_text_message("panic")).await), "failed");
    host.wait_for_log("plugin!misbehave[").await;
}

#[tokio::test]
async fn the_interpreters_of_both_toolchains_are_merged() {
    for name in ["probe-py", "probe-js"] {
        let host = Setup::new(&[name]).config("limits.output = '1KiB'").start().await;
        assert_eq!(
            get_state(&host.create_client("").send_message(build_text_message(&"x".repeat(2000))).await),
            "failed"
        );
        // The backtrace names the module.
        host.wait_for_log("plugin!").await;
    }
}
